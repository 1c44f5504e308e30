"""What `apply` can be asked to do. `assess` asks for the first kinds, and people and stages for the last two."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from kds_etl.identity import Stage
from kds_etl.pipeline.recovery.state import Versions


@dataclass(frozen=True)
class CatchUp:
    """Take into the ledger the journal's entries that it lacks."""


@dataclass(frozen=True)
class Resync:
    """Compare the whole journal with the ledger, and give each what only the other has."""

    # Go on without entries that both have lost.
    accept_gaps: bool = False


@dataclass(frozen=True)
class Adopt:
    """Note the versions under which a tenant's first rows will be read."""

    versions: Versions


@dataclass(frozen=True)
class Reprocess:
    """Read every raw batch again, for some staging tables or with None for all."""

    versions: Versions
    cause: str
    tables: Sequence[str] | None = None
    is_refill: bool = False


@dataclass(frozen=True)
class UpdateModels:
    """Run the curated stage though nothing has arrived."""

    versions: Versions


@dataclass(frozen=True)
class NoteLostRaw:
    days: set[date]


@dataclass(frozen=True)
class Republish:
    days: dict[str, list[int]]


@dataclass(frozen=True)
class Rebuild:
    """Recompute the curated tables from all of staging."""


@dataclass(frozen=True)
class Redo:
    """Make a stage take again some raw batches, or those of a day."""

    stage: Stage
    batch_ids: Sequence[str] = ()
    day: date | None = None


Action = CatchUp | Resync | Adopt | Reprocess | UpdateModels | NoteLostRaw | Republish | Rebuild | Redo

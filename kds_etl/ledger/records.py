"""What the ledger stores and returns. Times are UTC without a zone."""

import hashlib
import json
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from typing import Any, Literal

from kds_etl.identity import Stage


def utc_now() -> datetime:
    return datetime.now(UTC).replace(tzinfo=None)


def fingerprint(*parts: object) -> str:
    """A short name that is the same for equal values, in any process."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:16]


@dataclass(frozen=True, order=True)
class Partition:
    source_type: str
    tenant_id: str
    business_date: date


@dataclass
class Counts:
    """What became of the input. Each stage adds only what it is the first to know."""

    received: int = 0
    loaded: int = 0
    duplicate: int = 0
    ignored: int = 0
    set_aside: int = 0

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(*(a + b for a, b in zip(vars(self).values(), vars(other).values(), strict=True)))

    def __sub__(self, other: "Counts") -> "Counts":
        return self + Counts(*(-count for count in vars(other).values()))

    @property
    def reconciles(self) -> bool:
        return self.received == self.loaded + self.duplicate + self.ignored + self.set_aside

    def __str__(self) -> str:
        return ", ".join(f"{count:,} {name.replace('_', ' ')}" for name, count in vars(self).items() if count)


@dataclass(frozen=True)
class Batch:
    """One execution of one stage. `number` rises in the order of starting."""

    number: int
    batch_id: str
    upstream_batch_id: str | None
    source_type: str
    ingestion_mode: str
    tenant_id: str
    company_id: str
    business_date: date
    stage: str
    trigger: str
    requested_by: str
    run_id: str | None
    status: str
    started_at: datetime
    finished_at: datetime | None
    counts: dict[str, int]
    details: dict[str, Any]
    error: str | None


@dataclass(frozen=True)
class RawBatch:
    """What one extract_raw batch took in. `size` is roughly its rows, and bounds how much is worked on at once."""

    batch_id: str
    number: int
    business_date: date
    size: int
    files: tuple[str, ...]
    # The tenant's id when it was taken in, if that may have changed since.
    taken_as: str | None = None
    is_partial: bool = False


@dataclass(frozen=True)
class Decision:
    """Such as that the package `key` is dismissed, or that the file `key` is withdrawn."""

    kind: str
    key: str
    value: Any = None


@dataclass(frozen=True)
class Pass:
    """What a stage's batch did to the raw batches that it moves on: those it consumed, or the new one that it made."""

    counts: dict[str, Counts]
    packages: list["FailedPackage"] = field(default_factory=list)
    new_raw: RawBatch | None = None
    # The parts of `counts` that belong to single tables, by table and raw batch.
    table_counts: dict[str, dict[str, Counts]] = field(default_factory=dict)
    # The tables whose earlier counts and packages it replaces. None stands for all.
    only_tables: Collection[str] | None = None
    # Which other raw batches that wait for the stage it has done the work of.
    covers: Literal["all", "partial"] | None = None


@dataclass(frozen=True)
class Waiting:
    """A partition with unfinished work."""

    partition: Partition
    stage: Stage
    since: datetime


@dataclass(frozen=True)
class FailedPackage:
    """Input that was set aside. `stage` and `raw_batch_id` are null if intake did it; `files` hold its bytes."""

    id: str
    source_type: str
    ingestion_mode: str
    tenant_id: str | None
    reason: str
    count: int
    files: list[str]
    raw_batch_id: str | None = None
    stage: str | None = None
    details: dict[str, Any] = field(default_factory=dict)
    created_at: datetime = field(default_factory=utc_now)
    resolution: str | None = None

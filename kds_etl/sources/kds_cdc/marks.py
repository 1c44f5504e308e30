"""Marks: what the log says about a whole table or snapshot, and not about one row."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

# The loader's own staging tables, which _loader.yml declares.
MARKS, CUTOFFS = "log_marks", "cutoffs"


class Kind(StrEnum):
    TRUNCATE = "truncate"
    # Some rows of a snapshot. The detail is their flag, such as `first`.
    SNAPSHOT = "snapshot"
    # A snapshot row was set aside, and its key could not be read.
    UNKNOWN_ROW = "unknown_row"
    # A message could not be read at all.
    UNREAD = "unread"
    # The column in the detail was loaded as null, since the unit of its number could not be told.
    NO_UNIT = "no_unit"
    # Positions ran against time.
    RESTART = "restart"
    # This origin changed a row of the one in the detail, so one of the two was probably renamed or moved.
    SUCCESSOR = "successor"
    # The queue held nothing that was sent before `received_at`.
    DRAINED = "drained"
    # What a person or `verify` decided about the doubt in the detail.
    REMOVE = "remove"
    KEEP = "keep"


@dataclass(frozen=True)
class Mark:
    """A row of the marks table. `table_name` is null for a table that is not captured."""

    kind: str
    table_name: str | None
    detail: str | None
    received_at: datetime
    origin: str
    position: str
    arrival: int
    committed_at: datetime | None
    seen_at: datetime | None
    batch_id: str


# In the order of `Mark`'s fields.
MARK_COLUMNS = (
    "kind, table_name, detail, received_at, _cdc_origin, _cdc_position, _cdc_arrival, _cdc_committed_at, _cdc_seen_at"
)

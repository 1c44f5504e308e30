"""What a pulled source says of itself: how to ask for a location's day, and how to read the reply."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from typing import TYPE_CHECKING, Any

from kds_etl.pipeline.pulls.settings import PullSettings
from kds_etl.settings.models import Tenant

if TYPE_CHECKING:
    from kds_etl.pipeline.pulls.calls import Call

Row = dict[str, object]


@dataclass(frozen=True)
class Record:
    """Of the records in a reply that have one `key`, the one with the latest `at` is kept."""

    key: Hashable
    # Each with the name of its staging table. The first is the record's own, and any others are its parts.
    rows: list[tuple[str, Row]]
    at: datetime | None = None
    # The business date that it says it has, which wins over the one that was asked for.
    own_date: date | None = None


@dataclass(frozen=True, eq=False)
class Operation:
    """One kind of call."""

    name: str
    fetch: "Callable[[Call], bytes]"
    # Splits a reply into its records. It raises PullError unless the reply is a whole success.
    records: Callable[[bytes], Iterable[Any]]
    # Raises UnreadableError, and the record is then set aside.
    read: Callable[[Any], Record]
    # The staging tables in which a later reply replaces the day. With none, its replies belong to no day.
    tables: tuple[str, ...] = ()
    # The key of a record that cannot be read whole, or None if that cannot be read either.
    key: Callable[[Any], Hashable] = lambda record: None
    # Equal for the same record in two replies.
    as_text: Callable[[Any], Hashable] = repr
    is_wanted: Callable[[Any], bool] = lambda settings: True


@dataclass(frozen=True)
class PulledSource:
    name: str
    description: str
    settings: type[PullSettings]
    # A location has its day once the first has succeeded.
    operations: Sequence[Operation]
    # Of the replies' files in raw.
    suffix: str = "json"
    # Raise it when the same replies are read differently, so that tenants are reprocessed.
    version: int = 1

    def __post_init__(self) -> None:
        if not all(operation.name.isidentifier() for operation in self.operations) or not self.main.tables:
            raise ValueError(
                f"{self.name}: name each operation in letters, digits and '_', and give the first `tables`"
            )

    @property
    def main(self) -> Operation:
        return self.operations[0]

    def operation(self, name: str) -> Operation:
        return next(operation for operation in self.operations if operation.name == name)

    def settings_of(self, tenant: Tenant) -> PullSettings:
        return tenant.source(self.name, self.settings)

"""What every warehouse offers. All SQL follows `Statement`'s conventions and is one statement."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import TYPE_CHECKING, Any, TypeVar

from kds_etl.errors import KdsEtlError, PermanentError
from kds_etl.warehouse.sql import Column, casts, no_rows, portable, quote

if TYPE_CHECKING:
    import pyarrow as pa

T = TypeVar("T")
Parameters = Mapping[str, object] | None


class WarehouseUnavailableError(KdsEtlError):
    """The warehouse is locked, unreachable, or out of memory or disk."""


class RefusedError(WarehouseUnavailableError):
    """It answered with an error that may or may not pass. One that keeps coming back is taken as permanent."""


class SqlError(PermanentError):
    """The warehouse refused a statement."""


def failed_statement(error: BaseException | None) -> str | None:
    """The SQL that Redshift refused, if that is what led to the error."""
    return (getattr(error, "statement", None) or failed_statement(error.__cause__)) if error else None


@dataclass(frozen=True)
class Described:
    is_view: bool
    # With the engine's own names for their types.
    columns: list[Column]

    @property
    def kind(self) -> str:
        return "view" if self.is_view else "table"


class Warehouse(ABC):
    @abstractmethod
    def execute(self, sql: str, parameters: Parameters = None) -> int:
        """Returns the number of rows that it changed."""

    @abstractmethod
    def query(self, sql: str, parameters: Parameters = None) -> list[tuple[Any, ...]]: ...

    @abstractmethod
    def read(self, sql: str) -> tuple[list[str], Iterator[tuple[Any, ...]]]:
        """The column names and rows of a person's query, taken as written."""

    def read_arrow(self, sql: str) -> "pa.Table":
        """As `read`. Unless the engine says otherwise, a column's type is that of its values."""
        import pyarrow as pa

        columns, rows = self.read(sql)
        values = list(zip(*rows, strict=True)) or [() for _ in columns]
        return pa.table(list(map(pa.array, values)), columns)

    @abstractmethod
    def transact(self, work: Callable[[], T], locking: Sequence[str] = ()) -> T:
        """Commit all of `work` or none. It may be called again after a rollback. `locking` names existing tables."""

    @abstractmethod
    def temp_table(self, name: str, select: str, parameters: Parameters = None) -> int:
        """Create or replace a temporary table, and return its number of rows."""

    @abstractmethod
    def attach_parquet(self, name: str, columns: Sequence[Column], keys: Sequence[str]) -> None:
        """Create or replace a temporary relation with the rows of lake objects that have exactly these columns."""

    @abstractmethod
    def relations(self) -> set[str]:
        """The tables and views that exist, as `staging.name` or `curated.name`."""

    @abstractmethod
    def describe(self, relation: str) -> Described | None:
        """A table or view in any of the tenant's schemas, whoever made it. None if there is none."""

    @abstractmethod
    def export(self, table: str, key: str, where: str = "true") -> int:
        """Replace a lake object with the table's rows, and return their number."""

    @abstractmethod
    def export_days(self, table: str, keys: Mapping[date | None, str]) -> dict[date | None, int]:
        """Replace each lake object with the rows of its `service_date`. Days without rows are not written or listed."""

    @abstractmethod
    def close(self) -> None: ...

    def new_session(self) -> None:  # noqa: B027
        """Frees what temporary tables hold in this process, for a caller that keeps it open between stages."""

    def storable(self, table: str, columns: Sequence[Column]) -> str:
        """A table to export. Parquet would hold the 128-bit integers of DuckDB's sums as floats."""
        wide = [portable(column) for column in columns if column.data_type == "HUGEINT"]
        return f"(select * replace ({casts(wide)}) from {table}) as stored" if wide else table

    def stored_name(self, column: str) -> str:
        """What exported files call it."""
        return column

    def no_rows(self, columns: Sequence[Column]) -> str:
        """A query that stands in for a table that the tenant lacks."""
        return no_rows(columns)

    def sql_schema(self, relation: str) -> str:
        return quote(relation.partition(".")[0])

    def sql_name(self, relation: str) -> str:
        return f"{self.sql_schema(relation)}.{quote(relation.partition('.')[2])}"

    def create_temp_table(self, name: str, select: str, parameters: Parameters = None) -> None:
        """As `temp_table`, for callers that need no count, which may cost a statement."""
        self.temp_table(name, select, parameters)

    def create_table_sql(self, table: str, columns: Sequence[Column], key: Sequence[str] = ()) -> str:
        return f"create table {table} ({', '.join(f'{quote(c.name)} {c.data_type}' for c in columns)})"

    def create_view_sql(self, view: str, select: str, *, is_checked: bool = False) -> str:
        """`is_checked` says that the query is known to fit the tables, so that an engine need not try it."""
        return f"create view {view} as\n{select}\n"

    def drop_sql(self, kind: str, relation: str) -> str:
        return f"drop {kind} if exists {relation}"

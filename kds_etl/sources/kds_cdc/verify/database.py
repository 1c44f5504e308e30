"""A source database, read in short read-only statements. Rows leave it as CSV, where a null is an empty field."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import Enum, auto
from pathlib import Path
from typing import Any

from kds_etl.errors import KdsEtlError, UsageError
from kds_etl.sources.kds_cdc.verify import ranges

CONNECT_SECONDS = 10
# For a table that a migration has locked.
LOCK_SECONDS = 60


class Family(Enum):
    """Types whose values are compared in one way."""

    TEXT = auto()
    INTEGER = auto()
    DECIMAL = auto()
    FLOAT = auto()
    DOUBLE = auto()
    BOOLEAN = auto()
    DATE = auto()
    TIMESTAMP = auto()
    # A timestamp with a zone, read in UTC.
    INSTANT = auto()
    TIME = auto()
    # Read as hexadecimal digits.
    BYTES = auto()
    JSON = auto()
    # Arrays, read as JSON.
    TEXTS = auto()
    DECIMALS = auto()
    DATES = auto()
    TIMESTAMPS = auto()
    OTHER = auto()


@dataclass(frozen=True)
class SourceColumn:
    name: str
    type_name: str
    family: Family
    # The SQL that selects it.
    sql: str


@dataclass(frozen=True)
class SourceTable:
    server: "Database"
    database: str
    # Empty in MySQL.
    schema: str
    name: str

    @property
    def parts(self) -> tuple[str, str]:
        """As SQL and Debezium's signals name it."""
        return self.schema or self.database, self.name

    def __str__(self) -> str:
        return ".".join(filter(None, (self.database, self.schema, self.name)))


class Database(ABC):
    """`variable` stands for its URL in messages. `name` is the database that the URL chose, if it chose one."""

    variable: str
    name: str
    has_schemas: bool
    has_zero_dates: bool
    # SQL for something that changes whenever a row is written, even back to the values that it had.
    row_version: str

    @abstractmethod
    def tables(self) -> list[SourceTable]: ...

    @abstractmethod
    def columns(self, table: SourceTable) -> list[SourceColumn]: ...

    @abstractmethod
    def now(self) -> datetime:
        """In UTC, by the clock that stamps its commits."""

    @abstractmethod
    def quote(self, identifier: str) -> str: ...

    @abstractmethod
    def literal(self, value: Any) -> str: ...

    @abstractmethod
    def is_among(self, column: SourceColumn, values: Sequence[str]) -> str:
        """A condition that keeps at least the rows with these values, through an index where it can."""

    @abstractmethod
    def write_csv(self, table: SourceTable, expressions: Sequence[str], condition: str, path: Path) -> None: ...

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def _primary_key(self, table: SourceTable) -> list[str]: ...

    @abstractmethod
    def _key_at(self, table: SourceTable, key: list[str], condition: str, offset: int) -> list[str] | None:
        """As literals."""

    def _after(self, key: list[str], bound: list[str]) -> str:
        return ranges.after(key, bound)

    def _up_to(self, key: list[str], bound: list[str]) -> str:
        return ranges.up_to(key, bound)

    def sql_name(self, table: SourceTable) -> str:
        return ".".join(map(self.quote, table.parts))

    def ranges(self, table: SourceTable) -> Iterator[str]:
        """Conditions that split the table along its primary key, in the database's own order."""
        key, start = [self.quote(name) for name in self._primary_key(table)], "true"
        while key and (bound := self._key_at(table, key, start, ranges.SOURCE_ROWS - 1)):
            yield f"{start} and {self._up_to(key, bound)}"
            start = self._after(key, bound)
        yield start


class LoginFault(Enum):
    """A driver's own message quotes the URL's parts, so one of these is given in its place."""

    LOGIN = "the server refused the user or the password, or does not admit this machine"
    DATABASE = "its database does not exist, or the user may not connect to it"
    OPTION = "it has an option that is unknown or has a wrong value"
    TLS = "TLS could not be set up as it asks"
    UNREACHABLE = "the server cannot be reached, or takes no more connections"

    def error(self, variable: str) -> KdsEtlError:
        kind = KdsEtlError if self is LoginFault.UNREACHABLE else UsageError
        return kind(f"Could not connect with the URL in {variable}: {self.value}.")

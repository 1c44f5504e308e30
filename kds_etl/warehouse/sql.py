"""Building blocks for SQL text."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

_TYPE_NAMES = {
    "int": "integer",
    "int4": "integer",
    "int8": "bigint",
    "bool": "boolean",
    "double": "double precision",
    "numeric": "decimal",
    "string": "varchar",
    "character varying": "varchar",
    "timestamp without time zone": "timestamp",
}
_PORTABLE_TYPES = {"varchar": "varchar(65535)", "double": "double precision", "hugeint": "decimal(38,0)"}


@dataclass(frozen=True)
class Column:
    name: str
    data_type: str

    @property
    def max_bytes(self) -> int | None:
        """The declared size of a text column, which Redshift enforces. It takes bare `text` or `varchar` as 256."""
        match = re.fullmatch(r"(?:varchar|text)(?:\((\d+)\))?", self.data_type)
        return int(match[1] or 256) if match else None

    @property
    def cast_type(self) -> str:
        """On Redshift a cast cuts text short in silence. With room for one more character, storing it fails instead."""
        return f"varchar({min(self.max_bytes + 4, 65535)})" if self.max_bytes else self.data_type


@dataclass(frozen=True)
class Statement:
    """SQL in which `${staging}` and `${curated}` stand for a tenant's schemas, and `${name}` for a parameter."""

    sql: str
    parameters: Mapping[str, object] = field(default_factory=dict)


def quote(identifier: str) -> str:
    return '"' + identifier.replace('"', '""') + '"'


def literal(text: str) -> str:
    """For DuckDB, or for text of our own making. Redshift also reads backslashes, so bind users' text there."""
    return "'" + text.replace("'", "''") + "'"


def literals(texts: Iterable[str]) -> str:
    return ", ".join(map(literal, texts))


def parquet_sql(paths: Iterable[Path]) -> str:
    """For DuckDB: the rows of local files, with no columns taken from their folders' names."""
    return f"read_parquet([{literals(map(str, paths))}], hive_partitioning = false)"


def names(identifiers: Iterable[str], table: str = "") -> str:
    return ", ".join(f"{table}.{quote(name)}" if table else quote(name) for name in identifiers)


def casts(columns: Iterable[Column]) -> str:
    """A select list that gives the columns their declared types."""
    return ", ".join(f"cast({quote(c.name)} as {c.cast_type}) as {quote(c.name)}" for c in columns)


def declared_type(text: str) -> str:
    """One spelling for each type."""
    name, bracket, size = text.partition("(")
    return _TYPE_NAMES.get(name.strip(), name.strip()) + bracket + size.replace(", ", ",").replace(" )", ")")


def portable(column: Column) -> Column:
    """With a type that DuckDB has named, as Redshift knows it too."""
    return Column(column.name, _PORTABLE_TYPES.get(column.data_type.lower(), column.data_type.lower()))


def no_rows(columns: Iterable[Column]) -> str:
    return "select " + ", ".join(f"cast(null as {c.data_type}) as {quote(c.name)}" for c in columns) + " where false"


def fill(sql: str, values: Mapping[str, str]) -> str:
    """Replace each `${name}` that has a value, and leave the others."""
    return re.sub(r"\$\{(\w+)\}", lambda match: values.get(match[1], match[0]), sql)


def insert_rows(table: str, columns: Iterable[Column], rows: Iterable[Iterable[object]]) -> Statement:
    """One statement for a few rows, with every value bound."""
    columns, parameters, tuples = list(columns), dict[str, object](), []
    for row in rows:
        slots = []
        for column, value in zip(columns, row, strict=True):
            name = f"value_{len(parameters)}"
            parameters[name] = value
            slots.append(f"cast(${{{name}}} as {column.cast_type})")
        tuples.append(f"({', '.join(slots)})")
    return Statement(f"insert into {table} ({names(c.name for c in columns)}) values {', '.join(tuples)}", parameters)

"""PostgreSQL as a source database."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any

import psycopg2

from kds_etl.errors import KdsEtlError, UsageError
from kds_etl.sources.kds_cdc.verify.database import (
    CONNECT_SECONDS,
    LOCK_SECONDS,
    Database,
    Family,
    LoginFault,
    SourceColumn,
    SourceTable,
)
from kds_etl.sources.kds_cdc.verify.logins import Login
from kds_etl.warehouse.sql import quote

# Local to each transaction, which a connection pool respects. With row security off, a policy that would hide rows
# is an error, and they are not taken for deleted.
_SETTINGS = f"""
    set local timezone = 'UTC'; set local datestyle = 'ISO'; set local extra_float_digits = 3;
    set local standard_conforming_strings = on; set local row_security = off;
    set local lock_timeout = '{LOCK_SECONDS}s'"""
_TEXTS = ("text", "varchar", "bpchar", "name", "citext", "uuid", "enum", "inet", "cidr", "macaddr", "macaddr8", "ltree")
_INTEGERS = ("int2", "int4", "int8")
_TYPES = {
    **dict.fromkeys((*_TEXTS, "xml", "int4range", "int8range", "numrange", "daterange"), (Family.TEXT, "{}")),
    **dict.fromkeys((*_INTEGERS, "oid"), (Family.INTEGER, "{}")),
    **dict.fromkeys(("json", "jsonb"), (Family.JSON, "{}")),
    **dict.fromkeys((f"_{name}" for name in (*_TEXTS, *_INTEGERS, "bool")), (Family.TEXTS, "to_json({}::text[])")),
    "_bpchar": (Family.TEXTS, "to_json({})"),
    "_inet": (Family.TEXTS, "to_json({})"),
    "_numeric": (Family.DECIMALS, "to_json({}::text[])"),
    "_date": (Family.DATES, "to_json({}::text[])"),
    **dict.fromkeys(("_timestamp", "_timestamptz"), (Family.TIMESTAMPS, "to_json({}::timestamp[]::text[])")),
    "numeric": (Family.DECIMAL, "{}"),
    "money": (Family.DECIMAL, "{}::numeric"),
    "float4": (Family.FLOAT, "{}"),
    "float8": (Family.DOUBLE, "{}"),
    "bool": (Family.BOOLEAN, "{}::int"),
    "bit(1)": (Family.BOOLEAN, "{}::int"),
    "date": (Family.DATE, "{}"),
    "timestamp": (Family.TIMESTAMP, "{}"),
    "timestamptz": (Family.INSTANT, "{}::timestamp"),
    "time": (Family.TIME, "{}"),
    "timetz": (Family.TIME, "({} at time zone 'UTC')::time"),
    "bytea": (Family.BYTES, "encode({}, 'hex')"),
}
_FAULTS = {
    r"authentication|password|pg_hba|role .* (does not exist|is not permitted)": LoginFault.LOGIN,
    r"database .* does not exist|permission denied for database": LoginFault.DATABASE,
    r"invalid": LoginFault.OPTION,
    r"SSL|certificate": LoginFault.TLS,
}


class PostgreSql(Database):
    has_schemas, has_zero_dates, row_version = True, False, "xmin"

    def __init__(self, login: Login) -> None:
        self.variable = login.variable
        connection = _connect(login)
        if isinstance(connection, LoginFault):
            raise connection.error(login.variable)
        self._connection = connection
        self._connection.set_session(readonly=True)
        self._partitioned: set[SourceTable] = set()
        [(self.name,)] = self._rows("select current_database()")

    def tables(self) -> list[SourceTable]:
        rows = self._rows(
            """select nspname, relname, relkind from pg_class join pg_namespace as n on n.oid = relnamespace
               where relkind in ('r', 'p') and nspname !~ '^(pg_|information_schema$)' order by 1, 2"""
        )
        kinds = {SourceTable(self, self.name, schema, name): kind for schema, name, kind in rows}
        self._partitioned = {table for table, kind in kinds.items() if kind == "p"}
        return list(kinds)

    def columns(self, table: SourceTable) -> list[SourceColumn]:
        rows = self._rows(
            f"""select attname, format_type(atttypid, atttypmod), attgenerated <> '', case
                    when base.typtype = 'e' then 'enum' when member.typtype = 'e' then '_enum' else base.typname end
                from pg_attribute
                join pg_type as own on own.oid = atttypid
                join pg_type as base on base.oid = coalesce(nullif(own.typbasetype, 0), own.oid)
                left join pg_type as member on member.oid = base.typelem
                where attrelid = {self._oid(table)} and attnum > 0 and not attisdropped"""
        )
        columns = []
        for name, type_name, is_generated, base in rows:
            family, sql = _TYPES.get(type_name) or _TYPES.get(base, (Family.OTHER, "{}"))
            if is_generated:
                # The log leaves these out.
                family, type_name = Family.OTHER, f"generated {type_name}"
            columns.append(SourceColumn(name, type_name, family, sql.format(quote(name))))
        return columns

    def now(self) -> datetime:
        moment: datetime = self._rows("select clock_timestamp()::timestamp")[0][0]
        return moment

    def quote(self, identifier: str) -> str:
        return quote(identifier)

    def literal(self, value: Any) -> str:
        text = "'" + str(value).replace("'", "''") + "'"
        return "E" + text.replace("\\", "\\\\") if "\\" in text else text

    def is_among(self, column: SourceColumn, values: Sequence[str]) -> str:
        # A value that the column's type cannot hold would be an error, where it should match nothing.
        name, pattern = quote(column.name), r"[^\0]*"
        if column.family in (Family.INTEGER, Family.DECIMAL):
            numbers = [value for value in values if re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", value)]
            return f"{column.sql} in ({', '.join(numbers) or 'null'})"
        if column.type_name == "uuid":
            pattern = r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"
        elif not column.type_name.startswith(("text", "character")):
            name = f"concat({name})"
        return f"{name} in ({', '.join(self.literal(v) for v in values if re.fullmatch(pattern, v)) or 'null'})"

    def write_csv(self, table: SourceTable, expressions: Sequence[str], condition: str, path: Path) -> None:
        select = f"select {', '.join(expressions)} from {self._rows_of(table)} where {condition}"
        with path.open("wb") as file, self._transaction() as cursor:
            cursor.copy_expert(f"copy ({select}) to stdout (format csv)", file)

    def close(self) -> None:
        self._connection.close()

    def _primary_key(self, table: SourceTable) -> list[str]:
        rows = self._rows(
            f"""select attname
                from pg_index, unnest(indkey::int2[]) with ordinality as part (number, place), pg_attribute
                where indrelid = {self._oid(table)} and indisprimary and place <= indnkeyatts
                    and attrelid = indrelid and attnum = number
                order by place"""
        )
        return [name for (name,) in rows]

    def _key_at(self, table: SourceTable, key: list[str], condition: str, offset: int) -> list[str] | None:
        columns = ", ".join(key)
        rows = self._rows(
            f"select {', '.join(f'{name}::text' for name in key)} from (select {columns} from {self._rows_of(table)} "
            f"where {condition} order by {columns} offset {offset} limit 1) as bound"
        )
        return [self.literal(value) for value in rows[0]] if rows else None

    def _after(self, key: list[str], bound: list[str]) -> str:
        """Only a comparison of rows lets PostgreSQL start in the middle of an index."""
        return f"({', '.join(key)}) > ({', '.join(bound)})"

    def _up_to(self, key: list[str], bound: list[str]) -> str:
        return f"({', '.join(key)}) <= ({', '.join(bound)})"

    def _rows_of(self, table: SourceTable) -> str:
        """A table that inherits from it is captured under its own name."""
        return self.sql_name(table) if table in self._partitioned else f"only {self.sql_name(table)}"

    def _oid(self, table: SourceTable) -> str:
        return f"{self.literal(self.sql_name(table))}::regclass"

    def _rows(self, sql: str) -> list[tuple[Any, ...]]:
        with self._transaction() as cursor:
            cursor.execute(sql)
            return list(cursor.fetchall())

    @contextmanager
    def _transaction(self) -> Iterator[Any]:
        try:
            with self._connection, self._connection.cursor() as cursor:
                cursor.execute(_SETTINGS)
                yield cursor
        except psycopg2.Error as error:
            cause = error.diag.message_primary or "the connection was lost"
            if error.pgcode == "42501":
                advice = "Its user needs SELECT on all the rows of the captured tables"
                raise UsageError(f"The database in {self.variable} cannot be read: {cause}. {advice}.") from None
            raise KdsEtlError(f"The database in {self.variable} cannot be read: {cause}.") from None


def _connect(login: Login) -> Any:
    """The fault is returned, since an error raised here would carry the driver's as its context."""
    defaults = {"connect_timeout": CONNECT_SECONDS, "application_name": "kds-etl verify"}
    options: dict[str, Any] = defaults | login.parts | {"client_encoding": "UTF8"}
    # JDBC's spelling.
    if options.pop("ssl", None) == "true":
        options.setdefault("sslmode", "verify-full")
    try:
        return psycopg2.connect(**options)
    except psycopg2.OperationalError as error:
        return next((fault for text, fault in _FAULTS.items() if re.search(text, str(error))), LoginFault.UNREACHABLE)
    except (psycopg2.Error, TypeError, ValueError):
        return LoginFault.OPTION

"""The `Warehouse` interface on Redshift."""

import random
import re
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import date
from functools import cached_property
from typing import TYPE_CHECKING, Any

from kds_etl.errors import KdsEtlError
from kds_etl.lake import Lake
from kds_etl.settings.production import Redshift
from kds_etl.warehouse.base import Described, Parameters, SqlError, T, Warehouse
from kds_etl.warehouse.redshift.connection import ConflictError, connect, explained
from kds_etl.warehouse.redshift.names import development_schema, schema_name, schemas, string
from kds_etl.warehouse.sql import Column, casts, declared_type, fill, literals, quote
from kds_etl.warehouse.state import UNPUBLISHED

if TYPE_CHECKING:
    from kds_etl.warehouse.redshift.transfers import Transfers

ATTEMPTS = 5
_FIRST_DELAY_SECONDS = 0.2
# The first that a table has. Reports filter on the day, and runs on the batch, whose id starts with its date.
_SORT_KEYS = ("service_date", "_etl_batch_id")
# A tenant has too few of each to spread its rows evenly.
_COARSE_IDS = ("tenant_id", "location_id", "_etl_batch_id")


class RedshiftWarehouse(Warehouse):
    """`confirm_lock` raises if the tenant's lock has been lost. It is asked before anything becomes visible."""

    def __init__(
        self,
        settings: Redshift,
        tenant_id: str,
        lake: Callable[[], Lake],
        confirm_lock: Callable[[], None] = lambda: None,
        *,
        read_only: bool = False,
    ) -> None:
        self._settings, self._tenant_id, self._lake, self._confirm_lock = settings, tenant_id, lake, confirm_lock
        self._schemas = schemas(tenant_id)
        self._read_only = read_only
        # Only these are ever dropped by their bare names, which could otherwise mean someone's table in `public`.
        self._temporary: set[str] = set()
        self._connection = connect(settings)

    def execute(self, sql: str, parameters: Parameters = None) -> int:
        return max(int(self._run(sql, parameters).rowcount), 0)

    def query(self, sql: str, parameters: Parameters = None) -> list[tuple[Any, ...]]:
        cursor = self._run(sql, parameters)
        return list(map(tuple, cursor.fetchall())) if cursor.description else []

    def read(self, sql: str) -> tuple[list[str], Iterator[tuple[Any, ...]]]:
        from kds_etl.warehouse.redshift.query_guard import confined

        cursor = self._send_read_only(confined(sql, self._schemas))
        return [column[0] for column in cursor.description], map(tuple, cursor.fetchall())

    def transact(self, work: Callable[[], T], locking: Sequence[str] = ()) -> T:
        def locked_work() -> T:
            # Before any read, which would fix the snapshot; in one order, so that no two of us can deadlock.
            if locking:
                self.execute(f"lock {', '.join(sorted(set(locking)))}")
            outcome = work()
            self._confirm_lock()
            return outcome

        return self._retrying(locked_work, "commit")

    def create_temp_table(self, name: str, select: str, parameters: Parameters = None) -> None:
        # Redshift documents parameters only for SELECT, INSERT, UPDATE and DELETE.
        values = {key: "null" if value is None else string(str(value)) for key, value in (parameters or {}).items()}
        self._replace_temporary(name, f"as\n{self._filled(select, values)}\n")

    def temp_table(self, name: str, select: str, parameters: Parameters = None) -> int:
        self.create_temp_table(name, select, parameters)
        return int(self.query(f"select count(*) from {name}")[0][0])

    def attach_parquet(self, name: str, columns: Sequence[Column], keys: Sequence[str]) -> None:
        if not keys or not any(map(_is_time, columns)):
            self._replace_temporary(name, _definitions(columns))
            if keys:
                self._transfers.copy(name, keys)
            return
        self._replace_temporary("etl_times_as_text", _definitions(_with_times_as_text(columns)))
        self._transfers.copy_as("etl_times_as_text", keys, _with_times_as_text(columns))
        self.create_temp_table(name, f"select {casts(columns)} from etl_times_as_text")

    def storable(self, table: str, columns: Sequence[Column]) -> str:
        as_text = casts(_with_times_as_text(columns))
        return f"(select {as_text} from {table}) as stored" if any(map(_is_time, columns)) else table

    def stored_name(self, column: str) -> str:
        return column.lower()

    def no_rows(self, columns: Sequence[Column]) -> str:
        """Redshift refuses a constant in a window's PARTITION BY, so each column stems from a real table's."""
        sources = ("is_whole_table" if column.data_type == "boolean" else "table_name" for column in columns)
        values = (f"cast({s} as {c.data_type}) as {quote(c.name)}" for s, c in zip(sources, columns, strict=True))
        return f"select {', '.join(values)} from {UNPUBLISHED} where table_name is null"

    def relations(self) -> set[str]:
        layers = {name: layer for layer, name in self._schemas.items()}
        rows = self.query(
            "select n.nspname, c.relname from pg_catalog.pg_class as c "
            "inner join pg_catalog.pg_namespace as n on c.relnamespace = n.oid "
            f"where c.relkind in ('r', 'v') and n.nspname in ({literals(layers)})"
        )
        return {f"{layers[schema]}.{name}" for schema, name in rows}

    def describe(self, relation: str) -> Described | None:
        schema, name = relation.split(".", 1)
        kinds = self.query(
            "select c.relkind from pg_catalog.pg_class as c "
            "inner join pg_catalog.pg_namespace as n on c.relnamespace = n.oid "
            f"where n.nspname = {string(schema_name(self._tenant_id, schema))} "
            f"and lower(c.relname) = {string(name.lower())}"
        )
        return Described(kinds[0][0] == "v", self._columns(self.sql_name(relation))) if kinds else None

    def sql_schema(self, relation: str) -> str:
        return quote(schema_name(self._tenant_id, relation.partition(".")[0]))

    def export(self, table: str, key: str, where: str = "true") -> int:
        with self._transfers.unload(f"select * from {self._filled(table)} where {where}") as parts:
            self._confirm_lock()
            if not parts:
                self._transfers.publish_empty(self._columns_of_query(table), key)
                return 0
            [whole] = parts.values()
            self._transfers.publish(whole, key)
            return whole.rows

    def export_days(self, table: str, keys: Mapping[date | None, str]) -> dict[date | None, int]:
        dated = {str(day): day for day in keys if day}
        conditions = ["service_date is null"] * (None in keys)
        conditions += [f"service_date in ({literals(sorted(dated))})"] * bool(dated)
        if not conditions:
            return {}
        select = f"select * from {self._filled(table)} where {' or '.join(conditions)}"
        with self._transfers.unload(select, partition_by="service_date") as parts:
            self._confirm_lock()
            for name, part in parts.items():
                self._transfers.publish(part, keys[dated.get(name)])
            return {dated.get(name): part.rows for name, part in parts.items()}

    def drop_schemas(self) -> list[str]:
        """Drop all of the tenant's, those of plain dbt included, and return their names."""
        development = development_schema(self._tenant_id)
        own = [
            name
            for (name,) in self.query("select nspname from pg_catalog.pg_namespace order by nspname")
            if name.partition("$")[0] in self._schemas.values() or f"{name}_".startswith(f"{development}_")
        ]
        if own:
            self.execute(f"drop schema {', '.join(map(quote, own))} cascade")
        return own

    def close(self) -> None:
        with suppress(KdsEtlError), explained():
            self._connection.close()

    def create_table_sql(self, table: str, columns: Sequence[Column], key: Sequence[str] = ()) -> str:
        """Rows are spread by the finest id in their key, which is what runs join, rank and delete on."""
        ids = [name for name in key if name.lower().endswith("id") and name not in _COARSE_IDS]
        order = [name for name in _SORT_KEYS if name in {column.name for column in columns}]
        distribution = f"diststyle key distkey ({quote(ids[-1])})" if ids else "diststyle auto"
        sorting = f"compound sortkey ({quote(order[0])})" if order else "sortkey auto"
        return f"create table {table} {_definitions(columns)} {distribution} {sorting}"

    def create_view_sql(self, view: str, select: str, *, is_checked: bool = False) -> str:
        return f"{super().create_view_sql(view, select)}with no schema binding"

    @cached_property
    def _transfers(self) -> "Transfers":
        from kds_etl.lake.s3 import S3Lake
        from kds_etl.warehouse.redshift.transfers import Transfers

        lake = self._lake()
        assert isinstance(lake, S3Lake), "the settings allow Redshift only with a lake on S3"
        return Transfers(self, lake, self._tenant_id, self._settings.iam_role)

    def _retrying(self, work: Callable[[], T], end: str) -> T:
        """Redshift has no savepoints, so a conflict costs the whole transaction."""
        for attempt in range(ATTEMPTS - 1):
            with suppress(ConflictError):
                return self._transaction(work, end)
            time.sleep(_FIRST_DELAY_SECONDS * 2**attempt * random.random())
        return self._transaction(work, end)

    def _transaction(self, work: Callable[[], T], end: str) -> T:
        temporary = set(self._temporary)
        self._send("begin")
        try:
            outcome = work()
            self._send(end)
        except BaseException as error:
            self._temporary = temporary
            if isinstance(error, Exception):
                with suppress(KdsEtlError):
                    self._send("rollback")
            else:
                # An interrupt may have left a reply half read. Closing rolls back without waiting for it.
                self.close()
            raise
        return outcome

    def _replace_temporary(self, name: str, definition: str) -> None:
        if name in self._temporary:
            self.execute(f"drop table {name}")
            self._temporary.remove(name)
        self._send(f"create temp table {name} {definition}")
        self._temporary.add(name)

    def _columns_of_query(self, table: str) -> list[Column]:
        self.create_temp_table("etl_shape", f"select * from {table} limit 0")
        return self._columns("etl_shape")

    def _columns(self, table: str) -> list[Column]:
        rows = self.query(
            "select attname, format_type(atttypid, atttypmod) from pg_catalog.pg_attribute "
            f"where attrelid = cast({string(self._filled(table))} as regclass) and attnum > 0 and not attisdropped "
            "order by attnum"
        )
        return [Column(name, declared_type(data_type)) for name, data_type in rows]

    def _filled(self, sql: str, values: Mapping[str, str] | None = None) -> str:
        return fill(sql, {layer: quote(name) for layer, name in self._schemas.items()} | dict(values or {}))

    def _run(self, sql: str, parameters: Parameters) -> Any:
        used = {name: value for name, value in (parameters or {}).items() if f"${{{name}}}" in sql}
        sql = self._filled(sql, {name: f":{name}" for name in used})
        if not self._read_only:
            return self._send(sql, used)
        if re.match(r"\s*(insert|update|delete|create|alter|drop|copy|unload)\b", sql):
            raise SqlError("The warehouse was opened read-only.")
        return self._send_read_only(sql, used)

    def _send_read_only(self, sql: str, parameters: Parameters = None) -> Any:
        """Redshift can refuse to select from a view in a READ ONLY transaction, so this one is never committed."""
        return self._retrying(lambda: self._send(sql, parameters), "rollback")

    def _send(self, sql: str, parameters: Parameters = None) -> Any:
        with explained(sql):
            cursor = self._connection.cursor()
            cursor.paramstyle = "named"
            return cursor.execute(sql, parameters or None)


def _is_time(column: Column) -> bool:
    return bool(re.fullmatch(r"time(\(\d\))?( without time zone)?", column.data_type))


def _with_times_as_text(columns: Sequence[Column]) -> list[Column]:
    """Redshift's Parquet has no TIME."""
    return [Column(column.name, "varchar(32)") if _is_time(column) else column for column in columns]


def _definitions(columns: Sequence[Column]) -> str:
    typed = (f"{quote(c.name)} {f'varchar({c.max_bytes})' if c.max_bytes else c.data_type}" for c in columns)
    return f"({', '.join(typed)})"

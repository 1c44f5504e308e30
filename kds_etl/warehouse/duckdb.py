"""A warehouse in one DuckDB file."""

import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from datetime import date
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import duckdb

from kds_etl.lake import Lake
from kds_etl.threads import two_at_a_time
from kds_etl.warehouse.base import Described, Parameters, SqlError, T, Warehouse, WarehouseUnavailableError
from kds_etl.warehouse.local import OBEY_LIMITS, attached, connect, create_file, session
from kds_etl.warehouse.sql import Column, casts, fill, literal, literals, parquet_sql, quote

if TYPE_CHECKING:
    import pyarrow as pa

LOCK_WAIT_SECONDS = 10
# Below DuckDB's limit of 100 open partitions, past which it would split a day over several files.
_DAYS_PER_EXPORT, _FEW_DAYS = 64, 8
_FEW_FILES, _TINY_BYTES = 10, 20_000
_SEARCH_PATH = "warehouse.main"
# Half of DuckDB's default. A checkpoint rewrites the groups that a load left part full, on one thread.
_ROW_GROUP = 61_440
# A column with many distinct values is quicker to write without a dictionary, and compresses about as well.
_PARQUET = "format parquet, compression zstd, compression_level 1, dictionary_size_limit 1000"
_OUT_OF_MEMORY = re.compile("Out of Memory|failed to pin block|could not allocate block")
# The second is DuckDB's default, which is most of the machine's memory.
_WIDER_LIMITS = ("set threads = 1; set memory_limit = '2GB'", "reset memory_limit")
_LONG_SQL, _MOST_PARSED = 1000, 200
_PARSED: dict[str, list[duckdb.Statement]] = {}


class DuckDbWarehouse(Warehouse):
    def __init__(self, path: Path, lake: Lake, *, read_only: bool = False) -> None:
        self._lake, self._is_read_only = lake, read_only
        # What lasts as long as the warehouse is open, and what one session reads.
        self._open, self._attached = ExitStack(), ExitStack()
        with _explained():
            if not path.exists():
                _create(path)
            self._instance = _connect_when_free(path, read_only, self._open)
            self._connection = self._instance if read_only else session(self._instance, _SEARCH_PATH)
            if read_only:
                self._connection.execute(OBEY_LIMITS)
                # A query must not read another tenant's files, or write any.
                self._connection.execute("set enable_external_access = false; set lock_configuration = true")

    def execute(self, sql: str, parameters: Parameters = None) -> int:
        rows = self.query(sql, parameters)
        return int(rows[0][0]) if rows else 0

    def query(self, sql: str, parameters: Parameters = None) -> list[tuple[Any, ...]]:
        used = {name: value for name, value in (parameters or {}).items() if f"${{{name}}}" in sql}
        with _explained(), self._obeying_limits(sql):
            return self._connection.execute(self._parsed(_filled(sql, used)), used or None).fetchall()

    def _parsed(self, sql: str) -> "str | duckdb.Statement":
        """Each small batch sends the same long statements, and parsing is a quarter of what they cost."""
        if len(sql) < _LONG_SQL:
            return sql
        if not (statements := _PARSED.get(sql)):
            if len(_PARSED) >= _MOST_PARSED:
                _PARSED.clear()
            statements = _PARSED[sql] = self._connection.extract_statements(sql)
        return statements[0] if len(statements) == 1 else sql

    @contextmanager
    def _obeying_limits(self, sql: str) -> Iterator[None]:
        """A writer does so only for a statement that has one, since loading is slower without the statistics."""
        if self._is_read_only or not ("limit" in sql.lower() and re.search(r"(?i)\blimit\b", sql)):
            yield
            return
        self._connection.execute(OBEY_LIMITS)
        yield
        self._connection.execute("reset disabled_optimizers")

    def read(self, sql: str) -> tuple[list[str], Iterator[tuple[Any, ...]]]:
        def fetch() -> list[tuple[Any, ...]]:
            with _explained():
                return self._connection.fetchmany(10_000)

        with _explained():
            description = self._ready_for(sql).execute(sql).description
        return [column[0] for column in description], chain.from_iterable(iter(fetch, []))

    def read_arrow(self, sql: str) -> "pa.Table":
        with _explained():
            if (rows := self._ready_for(sql).sql(sql)) is None:
                raise SqlError("The statement gives no rows.")
            return rows.to_arrow_table()

    def _ready_for(self, sql: str) -> duckdb.DuckDBPyConnection:
        self._connection.execute("set search_path = 'curated'")
        if not self._connection.extract_statements(sql):
            raise SqlError("The query is empty.")
        return self._connection

    def transact(self, work: Callable[[], T], locking: Sequence[str] = ()) -> T:
        return self._with_room(lambda: self._transact_once(work))

    def _with_room(self, work: Callable[[], T]) -> T:
        """The memory limit makes DuckDB spill to disk. Very long rows cannot be spilled, and get what they need."""
        for limit in _WIDER_LIMITS:
            try:
                return work()
            except WarehouseUnavailableError as error:
                if not _OUT_OF_MEMORY.search(str(error)):
                    raise
                self.query(limit)
        return work()

    def _transact_once(self, work: Callable[[], T]) -> T:
        self.query("begin")
        try:
            outcome = work()
            self.query("commit")
        except BaseException:
            # A failed commit has rolled back already.
            with suppress(duckdb.Error):
                self._connection.rollback()
            raise
        return outcome

    def temp_table(self, name: str, select: str, parameters: Parameters = None) -> int:
        return self.execute(f"create or replace temp table {name} as\n{select}\n", parameters)

    def attach_parquet(self, name: str, columns: Sequence[Column], keys: Sequence[str]) -> None:
        paths = self._attached.enter_context(self._lake.reading(keys))
        rows = parquet_sql(paths)
        # A load reads them several times, and opening a tiny file costs more than its rows.
        if len(paths) > _FEW_FILES and sum(path.stat().st_size for path in paths) < len(paths) * _TINY_BYTES:
            self.temp_table(gathered := quote(f"etl_rows_of {name}"), f"from {rows}")
            rows = gathered
        self.query(f"create or replace temp view {name} as select {casts(columns)} from {rows}")

    def relations(self) -> set[str]:
        rows = self.query(
            "select schema_name || '.' || table_name from duckdb_tables() where not temporary union all "
            "select schema_name || '.' || view_name from duckdb_views() where not internal and not temporary"
        )
        return {name for (name,) in rows}

    def describe(self, relation: str) -> Described | None:
        kinds = self.query(
            "select table_type from information_schema.tables where table_catalog = current_database() "
            "and lower(table_schema || '.' || table_name) = lower(${relation})",
            {"relation": relation},
        )
        if not kinds:
            return None
        columns = self.query(
            "select column_name, data_type from duckdb_columns() where database_name = current_database() "
            "and lower(schema_name || '.' || table_name) = lower(${relation}) order by column_index",
            {"relation": relation},
        )
        return Described(kinds[0][0] == "VIEW", [Column(*column) for column in columns])

    def export(self, table: str, key: str, where: str = "true") -> int:
        with self._lake.writing(key) as path:
            copy = f"copy (from {table} where {where}) to {literal(str(path))} ({_PARQUET})"
            return self._with_room(lambda: self.execute(copy))

    def export_days(self, table: str, keys: Mapping[date | None, str]) -> dict[date | None, int]:
        days, written = sorted(keys, key=str), {}
        for start in range(0, len(days), _DAYS_PER_EXPORT):
            chosen = days[start : start + _DAYS_PER_EXPORT]
            with self._lake.scratch() as folder:
                for day, (path, rows) in self._with_room(partial(self._copy_days, table, chosen, folder)).items():
                    self._lake.put_file(keys[day], path)
                    written[day] = rows
        return written

    def _copy_days(self, table: str, days: list[date | None], folder: Path) -> dict[date | None, tuple[Path, int]]:
        def copy(chosen: list[date | None], target: Path, options: str) -> list[tuple[Any, ...]]:
            conditions = ["service_date is null"] if None in chosen else []
            if dated := [str(day) for day in chosen if day]:
                conditions.append(f"service_date in ({literals(dated)})")
            rows = f"select * from {_filled(table)} where {' or '.join(conditions)}"
            with _explained(), closing(session(self._instance, _SEARCH_PATH)) as own:
                sql = f"copy ({rows}) to {literal(str(target))} ({_PARQUET}, return_stats{options})"
                return own.execute(sql).fetchall()

        # A statement for each day is a third quicker for each row, and slower for each file. It uses one core.
        if len(days) <= _FEW_DAYS:
            found = zip(days, two_at_a_time(lambda day: copy([day], folder / str(day), ""), days), strict=True)
            return {day: (Path(path), rows) for day, [(path, rows, *_)] in found if rows}
        written: dict[date | None, tuple[Path, int]] = {}
        for path, rows, *_ in copy(days, folder, ", partition_by (service_date), write_partition_columns, overwrite"):
            day = {str(day): day for day in days}.get(Path(path).parent.name.partition("=")[2])
            if day in written:
                raise SqlError(f"DuckDB split {day} of {table} over several files.")
            written[day] = Path(path), rows
        return written

    def create_view_sql(self, view: str, select: str, *, is_checked: bool = False) -> str:
        # Binding all the views costs half as much as a small run.
        return super().create_view_sql(f"{view} with (defer_binding)" if is_checked else view, select)

    def new_session(self) -> None:
        with self._attached, _explained():
            self._connection.close()
            self._connection = session(self._instance, _SEARCH_PATH)

    def close(self) -> None:
        with _explained(), self._open, self._attached:
            self._connection.close()


def _filled(sql: str, parameters: Iterable[str] = ()) -> str:
    return fill(sql, {"staging": "staging", "curated": "curated"} | {name: f"${name}" for name in parameters})


def _create(path: Path) -> None:
    """Under another name first: a file whose header was cut short could never be opened again."""
    path.parent.mkdir(parents=True, exist_ok=True)
    new = path.with_suffix(".new")
    new.unlink(missing_ok=True)
    # The log of a file that was deleted after a crash would keep the new one from opening.
    path.with_name(f"{path.name}.wal").unlink(missing_ok=True)
    create_file(new, "v1.5.0")
    new.rename(path)


def _connect_when_free(path: Path, read_only: bool, stack: ExitStack) -> duckdb.DuckDBPyConnection:
    """Our own processes take turns, but a person's DuckDB client may have the file open."""
    deadline = time.monotonic() + LOCK_WAIT_SECONDS
    while True:
        try:
            if read_only:
                return stack.enter_context(closing(connect(path, read_only=True)))
            spill_to, options = path.with_name(f"{path.name}.tmp"), f"(row_group_size {_ROW_GROUP})"
            return stack.enter_context(attached("warehouse", str(path), spill_to, options))
        except duckdb.Error as error:
            if "Could not set lock" not in str(error):
                raise WarehouseUnavailableError(
                    f"{path} cannot be opened. If it is damaged, delete it: the next run refills it from raw. {error}"
                ) from None
            if time.monotonic() > deadline:
                raise WarehouseUnavailableError(
                    f"Another program has locked {path}. Close it, and read with `kds-etl query` or `export`. {error}"
                ) from None
            time.sleep(0.2)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (duckdb.OperationalError, duckdb.FatalException, duckdb.InterruptException) as error:
        raise WarehouseUnavailableError(str(error)) from error
    except duckdb.Error as error:
        raise SqlError(str(error)) from error
    except UnicodeDecodeError as error:
        # DuckDB's message quoted a value, and cut it inside a character.
        raise SqlError(error.object.decode(errors="replace")) from error

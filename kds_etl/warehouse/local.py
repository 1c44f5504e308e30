"""DuckDB connections with the settings that every use needs."""

import fcntl
import os
import re
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from kds_etl.lake import Lake
from kds_etl.warehouse.plans import Plans
from kds_etl.warehouse.sql import literal

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

# DuckDB spills to disk beyond this. It needs a share for each thread, so larger machines get more.
_MEGABYTES_PER_THREAD = 320
# Starting DuckDB is much of a small batch's cost. After longer work it is nothing, and closing frees the memory.
_KEPT_IF_DONE_IN_SECONDS = 5
# DuckDB 2.0.1 takes a left join to an empty side for empty, and so drops a LIMIT above it as needless.
OBEY_LIMITS = "set disabled_optimizers = 'statistics_propagation'"
_SESSION = "set timezone = 'UTC'; set enable_progress_bar = false"


@dataclass
class _Instance:
    root: "DuckDBPyConnection"
    limits: object
    plans: Plans
    macros: set[str] = field(default_factory=set)


_idle: list[_Instance] = []
_of_parent: list[_Instance] = []


def _forget_instances() -> None:
    """A forked child lacks their threads, so it can neither use nor close them."""
    _of_parent.extend(_idle)
    _idle.clear()


os.register_at_fork(after_in_child=_forget_instances)


def close_idle_instances() -> None:
    with suppress(IndexError):
        while True:
            _idle.pop().root.close()


def connect(database: Path | str, *, read_only: bool = False) -> "DuckDBPyConnection":
    import duckdb

    connection = duckdb.connect(database, read_only=read_only, config={"autoinstall_known_extensions": False})
    connection.execute(_SESSION)
    [(threads,)] = connection.execute("select current_setting('threads')").fetchall()
    # Trying those two on every column costs a tenth of a large insert, and they seldom win.
    # Row groups that are written one by one use the same memory again.
    connection.execute(
        f"set memory_limit = '{max(threads, 2) * _MEGABYTES_PER_THREAD}MB'; set preserve_insertion_order = false; "
        "set disabled_compression_methods = 'rle,zstd'; set enable_external_file_cache = false; "
        "set write_buffer_row_group_count = 1"
    )
    return connection


def create_file(path: Path, readable_since: str) -> None:
    with attached("new", str(path), path.with_name(f"{path.name}.tmp"), f"(storage_version {literal(readable_since)})"):
        pass


def holder_of(path: Path) -> str | None:
    """The program that has a database open. This process must not: closing any of its files would drop its lock."""
    try:
        with path.open("r+b") as file:
            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        import duckdb

        try:
            connect(path).close()
        except duckdb.Error as error:
            return named[1] if (named := re.search(r"held in (.*?\(PID \d+\))", str(error))) else "Another program"
    except OSError:
        pass
    return None


def session(connection: "DuckDBPyConnection", search_path: str) -> "DuckDBPyConnection":
    """Another connection. Its temporary tables end with it."""
    cursor = connection.cursor()
    cursor.execute(f"{_SESSION}; set search_path = {literal(search_path)}")
    return cursor


@contextmanager
def attached(name: str, database: str, spill_to: Path, options: str = "") -> Iterator["DuckDBPyConnection"]:
    """An instance that has only this database. Leaving frees its file."""
    with _attached_instance(name, database, spill_to, options) as instance:
        yield instance.root


@contextmanager
def _attached_instance(
    name: str, database: str, spill_to: Path, options: str = "", macros: str = ""
) -> Iterator[_Instance]:
    """`macros` are created in `memory`, where they stay."""
    import duckdb

    instance, started = _take_instance(spill_to), time.monotonic()
    is_sound = False
    try:
        if macros and macros not in instance.macros:
            instance.root.execute(macros)
            instance.macros.add(macros)
        instance.root.execute(f"attach {literal(database)} as {name} {options}")
        yield instance
        instance.root.execute(f"detach {name}")
        is_quick = time.monotonic() - started < _KEPT_IF_DONE_IN_SECONDS
        is_sound = is_quick and _limits(instance.root) == instance.limits
    finally:
        if is_sound:
            _idle.append(instance)
        else:
            with suppress(duckdb.Error):
                instance.root.close()


def _take_instance(spill_to: Path) -> _Instance:
    import duckdb

    spill = f"set temp_directory = {literal(str(spill_to))}"
    # One that has spilled cannot change its folder.
    with suppress(IndexError, duckdb.Error):
        instance = _idle.pop()
        instance.root.execute(f"{spill}; reset disabled_optimizers")
        return instance
    root = connect(":memory:").execute(spill)
    return _Instance(root, _limits(root), Plans(root))


def _limits(connection: "DuckDBPyConnection") -> object:
    """Work on very long rows widens them."""
    return connection.execute("select current_setting('threads'), current_setting('memory_limit')").fetchall()


@contextmanager
def workbench(lake: Lake, macros: str = "") -> Iterator["DuckDBPyConnection"]:
    """An empty database for bulk work outside the warehouse. `macros` is a script that creates some."""
    with workbench_and_plans(lake, macros) as (connection, _):
        yield connection


@contextmanager
def workbench_and_plans(lake: Lake, macros: str = "") -> Iterator[tuple["DuckDBPyConnection", Plans]]:
    """The plans can use the macros, and outlast the workbench."""
    with (
        lake.scratch() as folder,
        _attached_instance("bench", ":memory:", folder, macros=macros) as instance,
        closing(workbench_session(instance.root)) as connection,
    ):
        yield connection, instance.plans


def workbench_session(connection: "DuckDBPyConnection") -> "DuckDBPyConnection":
    """Another connection to an open workbench, for another thread."""
    return session(connection, "bench.main,memory.main")

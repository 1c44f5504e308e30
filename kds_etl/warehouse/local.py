"""DuckDB connections with the settings that every use needs."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from kds_etl.lake import Lake

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

# DuckDB spills to disk beyond this. It needs a share for each thread, so larger machines get more.
_MEGABYTES_PER_THREAD = 320


def connect(database: Path | str, *, read_only: bool = False, spill_to: Path | None = None) -> "DuckDBPyConnection":
    import duckdb

    config: dict[str, str | bool | int | float | list[str]] = {"autoinstall_known_extensions": False}
    if spill_to:
        config["temp_directory"] = str(spill_to)
    connection = duckdb.connect(database, read_only=read_only, config=config)
    [(threads,)] = connection.execute("select current_setting('threads')").fetchall()
    connection.execute(
        f"set memory_limit = '{max(threads, 2) * _MEGABYTES_PER_THREAD}MB'; set timezone = 'UTC'; "
        "set enable_progress_bar = false; set preserve_insertion_order = false"
    )
    return connection


@contextmanager
def workbench(lake: Lake) -> Iterator["DuckDBPyConnection"]:
    """An empty database for bulk work outside the warehouse."""
    with lake.scratch() as folder, closing(connect(":memory:", spill_to=folder)) as connection:
        yield connection

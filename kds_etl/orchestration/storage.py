"""Dagster's SQLite storage with its connections kept open, for runs in the CLI's own process.

Dagster makes an engine and a connection for each statement, which is three quarters of the time of a small run. The
files are the same as its own classes write, so the UI and the daemon need nothing from here. These override private
methods, which is one reason why Dagster is pinned.
"""

import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import sqlalchemy as sa
from dagster._core.storage.event_log.sqlite.sqlite_event_log import INDEX_SHARD_NAME, SqliteEventLogStorage
from dagster._core.storage.runs.sqlite.sqlite_run_storage import SqliteRunStorage


def _open(path: str) -> sqlite3.Connection:
    connection = sqlite3.connect(path, timeout=60, check_same_thread=False)
    # A power cut may then lose the last events. The ledger, and not this history, says what has been done.
    connection.execute("pragma synchronous = normal")
    return connection


class KeptRunStorage(SqliteRunStorage):
    @classmethod
    def from_config_value(cls, inst_data: Any, config_value: Any) -> Self:
        return cls.from_local(inst_data=inst_data, **config_value)

    @cached_property
    def _engine(self) -> sa.Engine:
        return sa.create_engine(self._conn_string, creator=lambda: _open(self._conn_string.removeprefix("sqlite:///")))

    @contextmanager
    def connect(self) -> Iterator[sa.Connection]:
        with self._engine.begin() as connection:
            yield connection

    def dispose(self) -> None:
        self._engine.dispose()


class KeptEventLogStorage(SqliteEventLogStorage):
    """Each run has a file of its own, and an index file holds what is asked across runs."""

    _run_id = ""

    @classmethod
    def from_config_value(cls, inst_data: Any, config_value: Any) -> Self:
        return cls(inst_data=inst_data, **config_value)

    @cached_property
    def _index(self) -> sa.Engine:
        return sa.create_engine("sqlite:///index", creator=lambda: _open(self.path_for_shard(INDEX_SHARD_NAME)))

    @cached_property
    def _run(self) -> sa.Engine:
        """One engine for every run in turn, so that its compiled statements last."""
        return sa.create_engine("sqlite:///run", creator=lambda: _open(self.path_for_shard(self._run_id)))

    @cached_property
    def _empty_file(self) -> bytes:
        """A run's file has the index's tables."""
        with tempfile.TemporaryDirectory() as folder, self._index.connect() as index:
            schema = index.exec_driver_sql("select sql from sqlite_master where name not like 'sqlite_%'")
            with closing(sqlite3.connect(path := Path(folder, "empty"))) as empty:
                empty.executescript(f"pragma synchronous = off; begin; {'; '.join(schema.scalars())}; commit")
                revisions = index.exec_driver_sql("select version_num from alembic_version")
                empty.executemany("insert into alembic_version values (?)", map(tuple, revisions))
                empty.executescript("pragma journal_mode = wal")
            return path.read_bytes()

    @contextmanager
    def _connect(self, shard: str) -> Iterator[sa.Connection]:
        with self._db_lock:
            if shard not in (INDEX_SHARD_NAME, self._run_id):
                self._run.dispose()
                self._run_id = shard
                if not (path := Path(self.path_for_shard(shard))).exists():
                    path.with_suffix(".new").write_bytes(self._empty_file)
                    path.with_suffix(".new").rename(path)
            with (self._index if shard == INDEX_SHARD_NAME else self._run).begin() as connection:
                yield connection

    def has_table(self, table_name: str) -> bool:
        return table_name in self._tables

    @cached_property
    def _tables(self) -> list[str]:
        return sa.inspect(self._index).get_table_names()

    def dispose(self) -> None:
        super().dispose()
        self._run.dispose()
        self._index.dispose()

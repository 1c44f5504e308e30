"""Runs queries on a piece's raw messages: on its files, or for a small batch through a plan that is kept."""

from base64 import b64encode
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import pyarrow.parquet as pq

from kds_etl.sources.kds_cdc.messages import TABLE
from kds_etl.sources.kds_cdc.normalize.raw_files import RawFile, raw_messages_sql, some_of
from kds_etl.warehouse.plans import Plans, given_rows_sql

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

# Each message passes through Python and JSON, which only a small batch can afford.
_FEW_MESSAGES, _FEW_BYTES, _FEW_FILES = 300, 300_000, 20
_SAMPLE_MESSAGES = 500
_COLUMNS = dict.fromkeys(("body", "format", "carrier", "sequence", TABLE), "varchar")
_COLUMNS |= {"line": "bigint", "received_at": "timestamp"}
_GIVEN = f"(select * replace (from_base64(body) as body) from {given_rows_sql(_COLUMNS | {'arrival': 'bigint'})})"


class RawQueries:
    def __init__(self, db: "DuckDBPyConnection", files: Sequence[RawFile], plans: Plans | None) -> None:
        self.db, self.files = db, files
        self._plans = plans if _is_small(files) else None

    @property
    def is_planned(self) -> bool:
        return self._plans is not None

    def sample(self) -> "RawQueries":
        """From the middle, since a backlog that is a snapshot and then a stream is mostly what its middle is."""
        if self._plans:
            return self
        start = max(sum(len(file.rows) for file in self.files) - _SAMPLE_MESSAGES, 0) // 2
        return RawQueries(self.db, some_of(self.files, range(start, start + _SAMPLE_MESSAGES)), None)

    def select(self, query: Callable[[str], str]) -> str:
        """SQL for `db`, good until the next call, with the rows of `query`, which is given a relation of messages."""
        if not self._plans:
            return query(raw_messages_sql(self.files))
        self.db.register("planned", self._plans.run(query(_GIVEN), self._messages))
        return "from planned"

    @cached_property
    def _messages(self) -> list[dict[str, object]]:
        messages = []
        for file in self.files:
            rows = pq.ParquetFile(file.path).read(list(_COLUMNS), use_threads=False).to_pylist()
            for arrival, row in enumerate(rows, file.first_arrival):
                messages.append(row | {"body": b64encode(row["body"]).decode(), "arrival": arrival})
        return messages


def _is_small(files: Sequence[RawFile]) -> bool:
    return (
        len(files) <= _FEW_FILES
        and all(file.is_whole and file.names_tables for file in files)
        and sum(len(file.rows) for file in files) <= _FEW_MESSAGES
        and sum(len(file.rows) * file.message_bytes for file in files) <= _FEW_BYTES
    )

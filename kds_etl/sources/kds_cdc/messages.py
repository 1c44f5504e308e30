"""Messages as intake passes them on and raw stores them: their bytes, and how they came."""

import hashlib
from collections.abc import Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from kds_etl.lake import Lake
from kds_etl.pipeline.intake import inbox
from kds_etl.sources.kds_cdc import limits
from kds_etl.sources.kds_cdc.settings import SOURCE

# Small enough for every thread to have some to read, and for a reader to hold.
_GROUP_MESSAGES, _GROUP_BYTES = 16_384, 12 * limits.MEBIBYTE
# Work is taken in pieces by its size, in which a long message counts as several of this length.
_USUAL_BYTES = 1024
# Only a backlog gives larger files. LZ4 makes them two thirds larger than zstd does, and is twice as quick to read.
_BACKLOG_BYTES = 16 * limits.MEBIBYTE

SCHEMA = pa.schema(
    [
        ("body", pa.binary()),
        # The message as received, if `body` was inside SNS, EventBridge or a pointer.
        ("wrapper", pa.binary()),
        # Which reader recognised the body. Null until one has.
        ("format", pa.string()),
        # The file, object or queue, for people.
        ("origin", pa.string()),
        ("line", pa.int64()),
        # Messages of one carrier arrived in the order sent. A standard queue promises no order, and is none.
        ("carrier", pa.string()),
        # Digits that, followed by the line, stand in for a missing log position.
        ("sequence", pa.string()),
        ("received_at", pa.timestamp("us")),
    ]
)
# Raw may also have this column, the upstream table, so that a reader can pass over the others' messages.
TABLE = "upstream_table"


def numbers(count: int, start: int = 0) -> pa.Array:
    return pa.arange(start, start + count)


def messages_of(bodies: pa.ChunkedArray, first_line: int, **shared: str | datetime | None) -> pa.Table:
    """Consecutive lines of one file."""
    columns = {"body": bodies, "line": numbers(len(bodies), first_line)}
    filled = {
        f.name: pa.repeat(pa.scalar(shared.get(f.name), f.type), len(bodies)) for f in SCHEMA if f.name not in columns
    }
    return pa.table(columns | filled, SCHEMA)


def from_rows(rows: Sequence[Mapping[str, Any]]) -> pa.Table:
    return pa.Table.from_pylist(list(rows), SCHEMA)


def write(messages: pa.Table, path: Path) -> str:
    """Returns a name that is the same whenever the messages are."""
    pq.write_table(
        messages.select([*SCHEMA.names, TABLE] if TABLE in messages.column_names else SCHEMA.names),
        path,
        compression="lz4" if messages["body"].nbytes > _BACKLOG_BYTES else "zstd",
        use_dictionary=["format", "origin", "carrier", "sequence", "received_at", TABLE],
        write_statistics=["format", TABLE],
        column_encoding={"line": "DELTA_BINARY_PACKED", "body": "DELTA_LENGTH_BYTE_ARRAY"},
        row_group_size=min(_GROUP_MESSAGES, max(_GROUP_BYTES * len(messages) // (messages["body"].nbytes + 1), 1)),
    )
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:12]


def deliver(lake: Lake, tenant_id: str, messages: pa.Table, at: datetime) -> None:
    size = max(len(messages), messages["body"].nbytes // _USUAL_BYTES)
    with lake.scratch() as scratch:
        name = f"{write(messages, scratch / 'messages')}.parquet"
        inbox.deliver(lake, SOURCE, tenant_id, scratch / "messages", at=at, size=size, name=name)


def count(lake: Lake, keys: Sequence[str]) -> int:
    with lake.reading(keys) as paths:
        return sum(pq.read_metadata(path).num_rows for path in paths)


def read(lake: Lake, key: str) -> pa.Table:
    with lake.reading([key]) as [path]:
        return pq.ParquetFile(path).read(SCHEMA.names)

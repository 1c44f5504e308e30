"""Raw's files, and the pieces of them that are read at once."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pyarrow.parquet as pq

from kds_etl.ledger.records import RawBatch
from kds_etl.pipeline.adapter import StageContext
from kds_etl.pipeline.normalized import BatchOf
from kds_etl.sources.kds_cdc import limits
from kds_etl.sources.kds_cdc.messages import TABLE
from kds_etl.sources.kds_cdc.packages import ARRIVAL_BITS
from kds_etl.warehouse.sql import literal, literals, parquet_sql

# Parsed messages are large, so only about this many are held at a time. Fewer would leave a thread idle.
_MESSAGES_AT_ONCE, _BYTES_AT_ONCE = 500_000, 256 * limits.MEBIBYTE
# DuckDB holds several copies of 2,048 messages at a time, whatever their size.
_LONG_MESSAGE_BYTES, _LONG_BYTES_AT_ONCE = 8192, 24 * limits.MEBIBYTE


@dataclass(frozen=True)
class RawFile:
    path: Path
    # The `_cdc_arrival` of its first message.
    first_arrival: int
    # The messages to read, by their place in the file.
    rows: range
    message_bytes: int = 0
    names_tables: bool = False
    # A table of arrivals, if only those among `rows` are meant.
    only: str | None = None
    is_whole: bool = False

    def part(self, rows: range) -> "RawFile":
        return replace(self, rows=rows, is_whole=self.is_whole and rows == self.rows)


def raw_files(batches: Sequence[RawBatch], paths: Sequence[Path]) -> Iterator[RawFile]:
    remaining = iter(paths)
    for raw in batches:
        arrival = raw.number << ARRIVAL_BITS
        for _, path in zip(raw.files, remaining, strict=False):
            metadata = pq.read_metadata(path)
            size = sum(metadata.row_group(n).total_byte_size for n in range(metadata.num_row_groups))
            each = size // max(metadata.num_rows, 1)
            yield RawFile(path, arrival, range(metadata.num_rows), each, TABLE in metadata.schema.names, is_whole=True)
            arrival += metadata.num_rows


def streams(files: Iterable[RawFile]) -> Iterator[list[RawFile]]:
    """For a query that holds only the messages that it is at. Very long ones are read apart, a few at a time."""
    usual = []
    for file in files:
        if file.message_bytes > _LONG_MESSAGE_BYTES and len(file.rows) * file.message_bytes > _LONG_BYTES_AT_ONCE:
            step = max(_LONG_BYTES_AT_ONCE // file.message_bytes, 1)
            yield from ([file.part(file.rows[start : start + step])] for start in range(0, len(file.rows), step))
        else:
            usual.append(file)
    if usual:
        yield usual


def pieces(files: Iterable[RawFile]) -> Iterator[list[RawFile]]:
    """For a query that holds all of its messages."""
    piece: list[RawFile] = []
    messages = size = 0
    for file in files:
        piece.append(file)
        messages, size = messages + len(file.rows), size + len(file.rows) * file.message_bytes
        if messages >= _MESSAGES_AT_ONCE or size >= _BYTES_AT_ONCE:
            yield piece
            piece, messages, size = [], 0, 0
    if piece:
        yield piece


def some_of(files: Sequence[RawFile], chosen: range) -> list[RawFile]:
    """The messages at these places in a piece. With none chosen, its first file with no rows."""
    parts, offset = [], 0
    for file in files:
        if rows := file.rows[max(chosen.start - offset, 0) : max(chosen.stop - offset, 0)]:
            parts.append(file.part(rows))
        offset += len(file.rows)
    return parts or [files[0].part(range(0))]


def raw_messages_sql(files: Sequence[RawFile]) -> str:
    def of_file(values: list[int]) -> str:
        return f"({values}::bigint[])[file_index::bigint + 1]"

    starts, stops = [file.rows.start for file in files], [file.rows.stop for file in files]
    # One file's bounds are constants, which lets DuckDB skip its other row groups.
    start, stop = (starts[0], stops[0]) if len(files) == 1 else (of_file(starts), of_file(stops))
    bounds = f"file_row_number >= {start} and file_row_number < {stop}"
    only = f"and arrival in (select arrival from {files[0].only})" if files[0].only else ""
    return f"""(
        select *, {of_file([file.first_arrival for file in files])} + file_row_number as arrival
        from {parquet_sql(file.path for file in files)}
        where {"true" if all(file.is_whole for file in files) else bounds} {only})"""


def may_be_of_sql(files: Sequence[RawFile], upstream: str) -> str:
    """A quick condition on `raw_messages_sql`, which spares the parser most of other tables' messages."""
    if all(file.names_tables for file in files):
        return f"{TABLE} = {literal(upstream)}"
    return f"contains(decode(body), {literal(upstream)})"


def batch_of_sql(context: StageContext, files: Sequence[RawFile]) -> BatchOf:
    ids = {raw.number: raw.batch_id for raw in context.raw_batches}
    numbers = sorted({file.first_arrival >> ARRIVAL_BITS for file in files})
    own = [ids[number] for number in numbers]
    return BatchOf(own, f"[{literals(own)}][list_position({numbers}, _cdc_arrival >> {ARRIVAL_BITS})]")

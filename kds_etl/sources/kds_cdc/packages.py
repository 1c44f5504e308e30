"""Finds raw messages by their `_cdc_arrival`, to set them aside or to show them."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from kds_etl.lake import Lake, layout
from kds_etl.ledger.records import FailedPackage, RawBatch, fingerprint
from kds_etl.pipeline.adapter import SetAside, StageContext
from kds_etl.pipeline.workspace import Workspace
from kds_etl.sources.kds_cdc import messages
from kds_etl.sources.kds_cdc.settings import SOURCE

# An arrival is its raw batch's number, followed by this many bits for its place in the batch.
ARRIVAL_BITS = 32
_SHOWN_MESSAGES, _SHOWN_BYTES = 5, 3000


def messages_at(lake: Lake, raw: RawBatch, arrivals: Sequence[int] | pa.Array) -> pa.Table:
    """In the order of arrival."""
    wanted, first, found = pa.array(arrivals, pa.int64()), raw.number << ARRIVAL_BITS, []
    with lake.reading(raw.files) as paths:
        for file in map(pq.ParquetFile, paths):
            is_wanted = pc.is_in(messages.numbers(file.metadata.num_rows, first), wanted)
            if is_wanted.true_count:
                found.append(file.read(messages.SCHEMA.names).filter(is_wanted))
            first += file.metadata.num_rows
    return pa.concat_tables(found)


def set_aside(context: StageContext, raw: RawBatch, reason: str, arrivals: Sequence[int] | pa.Array) -> SetAside:
    name = f"{raw.batch_id}-{fingerprint(context.batch.stage, reason)[:8]}.parquet"
    key = f"{layout.failed(SOURCE, context.tenant.id)}/{name}"
    if raw.batch_id in context.state.lost_raw.get(raw.business_date, ()) and not all(map(context.lake.has, raw.files)):
        return SetAside(raw.batch_id, reason, len(arrivals), [key] if context.lake.has(key) else [])
    with context.lake.writing(key) as path:
        messages.write(messages_at(context.lake, raw, arrivals), path)
    return SetAside(raw.batch_id, reason, len(arrivals), [key])


def preview(workspace: Workspace, package: FailedPackage) -> list[str]:
    if not package.files:
        return ["Its messages were lost with their raw files."]
    with workspace.lake.reading(package.files[:1]) as [path], path.open("rb") as file:
        if "file" in package.details:
            return [_shown(file.read(_SHOWN_BYTES + 1))]
        rows = next(pq.ParquetFile(file).iter_batches(_SHOWN_MESSAGES)).to_pylist()
    more = [f"... and {package.count - len(rows):,} more."] * (package.count > len(rows))
    return [line for row in rows for line in (f"{place(row)}:", f"  {_shown(row['body'])}")] + more


def place(message: dict[str, object]) -> str:
    return f"{message['origin']}, line {message['line']}" if message["line"] else str(message["origin"])


def _shown(body: bytes) -> str:
    return body[:_SHOWN_BYTES].rstrip().decode(errors="backslashreplace") + " ..." * (len(body) > _SHOWN_BYTES)

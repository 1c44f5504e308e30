"""The texts that stored messages give to declared columns, which forgetting a name must leave as they are."""

import json
from collections.abc import Iterator
from contextlib import suppress

import pyarrow as pa
import pyarrow.parquet as pq

from kds_etl.pipeline.personal.fields import is_about_people
from kds_etl.pipeline.workspace import Workspace
from kds_etl.sources.kds_cdc import messages
from kds_etl.sources.kds_cdc.declarations import captured_tables
from kds_etl.sources.kds_cdc.settings import SOURCE

# Where an envelope says whose change it is.
_ADDRESS = {"db", "schema", "table", "__db", "__schema", "__table", "schema-name", "table-name"}


def read_texts(workspace: Workspace, key: str, content: bytes) -> Iterator[str]:
    if not content.startswith(b"PAR1"):
        return
    declared = {
        name.lower(): {each.lower() for c in table.columns if not is_about_people(c.name) for each in c.upstream_names}
        for table in captured_tables(workspace.project().staging_of(SOURCE))
        for name in table.upstream_names
    }
    # A message that names no table may be of any.
    of_any = set[str]().union(*declared.values())
    for batch in pq.ParquetFile(pa.BufferReader(content)).iter_batches():
        for row in batch.to_pylist():
            table = (row.get(messages.TABLE) or "").lower()
            wanted = _ADDRESS | (declared.get(table, set()) if table else of_any)
            with suppress(ValueError, RecursionError):
                yield from _values(json.loads(row["body"] or b""), wanted)


def _values(node: object, wanted: set[str], *, is_wanted: bool = False) -> Iterator[str]:
    if isinstance(node, dict):
        for name, value in node.items():
            yield from _values(value, wanted, is_wanted=name.lower() in wanted)
    elif isinstance(node, list):
        for value in node:
            yield from _values(value, wanted, is_wanted=is_wanted)
    elif isinstance(node, str) and is_wanted:
        yield node

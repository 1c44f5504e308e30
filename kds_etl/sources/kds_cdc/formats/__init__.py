"""One small reader for each wire format, behind one change record."""

import json
from dataclasses import replace
from typing import Any

from kds_etl.sources.kds_cdc.control import SNAPSHOT_MARK
from kds_etl.sources.kds_cdc.formats import debezium, dms, unwrapped
from kds_etl.sources.kds_cdc.formats.reader import Reader
from kds_etl.sources.kds_cdc.settings import CdcSettings


def readers(settings: CdcSettings) -> dict[str, Reader]:
    """By the name that raw records, in the order in which intake tries them."""
    bare = (debezium.reader(settings), unwrapped.reader(settings))
    found = (bare[0], bare[0].with_schema(), *dms.readers(settings), bare[1], bare[1].with_schema())
    return {reader.name: reader for reader in found}


def stored_readers(settings: CdcSettings) -> dict[str, Reader]:
    """Raw also holds the marks that intake passed on."""
    return readers(settings) | {SNAPSHOT_MARK: replace(debezium.reader(settings), name=SNAPSHOT_MARK)}


def source_block(change: dict[str, Any]) -> dict[str, Any]:
    """Debezium's `source`, in any of its forms."""
    if "op" in change and isinstance(change.get("source"), dict):
        return dict(change["source"])
    added = {name: value for name, value in sorted(change.items()) if name.startswith("__")}
    return {name.removeprefix("__").removeprefix("source_"): value for name, value in added.items()}


def row_of(change: dict[str, Any]) -> dict[str, Any]:
    row = (change.get("after") or change.get("before")) if "op" in change and "source" in change else change
    return row if isinstance(row, dict) else {}


def change_of(body: bytes) -> dict[str, Any]:
    """A message that a reader has recognised, less its schema. For the few that Python must look into."""
    try:
        message: dict[str, Any] = json.loads(body)
    except (ValueError, RecursionError):
        # DuckDB's parser allows a little more than Python's, such as a comma at the end.
        return {}
    payload = message.get("payload")
    return payload if isinstance(payload, dict) and message.keys() <= {"schema", "payload"} else message

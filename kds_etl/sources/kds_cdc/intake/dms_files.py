"""Turns the rows of DMS's CSV and Parquet files into its JSON records, so that one reader serves both."""

import base64
import csv
import json
import re
from collections.abc import Collection, Iterator
from datetime import datetime
from decimal import Decimal
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from kds_etl.plurals import counted
from kds_etl.sources.kds_cdc import limits
from kds_etl.sources.kds_cdc.formats.dms import POSITIONAL
from kds_etl.sources.kds_cdc.intake.wrappers import UnreadableError
from kds_etl.sources.kds_cdc.settings import DmsSettings

_OPERATIONS = {"I": "insert", "U": "update", "D": "delete", "INSERT": "insert", "UPDATE": "update", "DELETE": "delete"}
_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(\.\d+)?")
_ROWS_AT_ONCE = 20_000


class DmsFile:
    """An object at `[folder/]schema/table/[date, segment or partition folders/]name`."""

    def __init__(self, key: str, modified_at: datetime, settings: DmsSettings, schemas: Collection[str] = ()) -> None:
        *folders, self._name = key.split("/")
        while len(folders) > 2 and re.fullmatch(r"[\d_-]+|SEGMENT\d+", folders[-1]):
            folders.pop()
        # A parallel load has a folder for each of a table's partitions, which can have any name.
        if (root := settings.bucket_folder) is not None and key.startswith(f"{root.strip('/')}/".lstrip("/")):
            folders = key.removeprefix(root.strip("/")).lstrip("/").split("/")[:-1][:2]
        elif len(folders) > 2 and folders[-2] not in schemas and folders[-3] in schemas:
            folders.pop()
        self._settings, self._modified_at = settings, modified_at
        self._is_load = bool(re.match(r"(SEGMENT\d+_)?LOAD[0-9A-F]{8}\.", self._name))
        self._is_mixed = self._name.startswith("CDC_TXN")
        if len(folders) < 2 and not self._is_mixed:
            raise UnreadableError("is not in a schema/table/ folder, as DMS's files are")
        self._table = folders[-2:]
        self._misshapen = 0

    def bodies(self, path: Path) -> Iterator[pa.ChunkedArray]:
        records = self._parquet(path) if ".parquet" in self._name.lower() else self._csv(path)
        # A row that is left out becomes a blank line, since the numbers of the others stand in for log positions.
        encoded = (
            json.dumps(r, ensure_ascii=False, default=_as_text).encode(errors="surrogateescape") if r else b"\n"
            for r in records
        )
        try:
            while chunk := list(islice(encoded, _ROWS_AT_ONCE)):
                yield pa.chunked_array([chunk], pa.binary())
        except (csv.Error, pa.ArrowException, ValueError, OverflowError) as error:
            raise UnreadableError(f"cannot be read to its end ({error})") from None
        if self._misshapen:
            raise UnreadableError(f"has {counted(self._misshapen, 'row')} not as wide as its header. The rest loaded")

    def _parquet(self, path: Path) -> Iterator[dict[str, Any]]:
        file = pq.ParquetFile(path, coerce_int96_timestamp_unit="us")
        groups = map(file.metadata.row_group, range(file.metadata.num_row_groups))
        if sum(group.total_byte_size for group in groups) > limits.OBJECT_BYTES:
            raise UnreadableError(f"unpacks to more than the limit of {limits.OBJECT_BYTES >> 20:,} MiB")
        for batch in file.iter_batches(_ROWS_AT_ONCE):
            columns = list(map(_for_python, batch.columns))
            yield from map(self._named, pa.record_batch(columns, batch.schema.names).to_pylist())

    def _csv(self, path: Path) -> Iterator[dict[str, Any]]:
        csv.field_size_limit(limits.MESSAGE_BYTES)
        with path.open(encoding="utf-8-sig", errors="surrogateescape", newline="") as file:
            rows = filter(None, csv.reader(iter(lambda: file.readline(limits.MESSAGE_BYTES), ""), strict=True))
            if not (first := next(rows, None)):
                return
            nulls = self._settings.csv_nulls
            header = first if self._is_header(first) else None
            for row in rows if header else chain([first], rows):
                cells = [None if cell in nulls else cell for cell in row]
                if header and len(cells) != len(header):
                    self._misshapen += 1
                    yield {}
                    continue
                yield self._named(dict(zip(header, cells, strict=True))) if header else self._positional(cells, first)

    def _is_header(self, row: list[str]) -> bool:
        """A load file has no Op column to go by. Its header is all distinct names, one of which is an id or a key."""
        if not self._is_load or row[0] in ("Op", "I"):
            return row[0] == "Op"
        are_names = len(set(row)) == len(row) and all(re.fullmatch(r"[^\W\d]\w*", cell) for cell in row)
        return are_names and any(re.search(r"(?i:(^|_)(id|key|no|code))$|[a-z](Id|ID|Key|No)$", cell) for cell in row)

    def _named(self, row: dict[str, Any]) -> dict[str, Any]:
        op, at = row.pop("Op", None), row.pop(self._settings.timestamp_column or "", None)
        return self._record("data", op, at, self._table, row)

    def _positional(self, cells: list[str | None], first: list[str]) -> dict[str, Any]:
        """Op, then table and schema in a transaction file, then the optional timestamp, then the table's columns."""
        start = 3 if self._is_mixed else int(not self._is_load or first[0] == "I")
        table = [*cells, None, None][2:0:-1] if self._is_mixed else self._table
        has_time = len(first) > start and bool(_TIMESTAMP.fullmatch(first[start]))
        at = cells[start] if has_time and len(cells) > start else None
        data = {str(n): cell for n, cell in enumerate(cells[start + has_time :], 1)}
        return self._record(POSITIONAL, cells[0] if start else None, at, table, data)

    def _record(self, kind: str, op: Any, at: Any, table: list[Any], data: dict[str, Any]) -> dict[str, Any]:
        metadata = {
            "record-type": kind,
            "operation": "load" if self._is_load else _OPERATIONS.get(str(op), op),
            "schema-name": table[0],
            "table-name": table[1],
            "timestamp": self._modified_at,
            # A load row's timestamp is when it was transferred.
            "commit-timestamp": None if self._is_load else at,
        }
        return {"data": data, "metadata": metadata}


def _for_python(column: pa.Array) -> pa.Array:
    """Python's times hold only microseconds, and its floats would make 4.099999904632568 of a 32-bit 4.1."""
    if pa.types.is_float32(column.type):
        return column.cast(pa.string()).cast(pa.float64())
    return column.cast(pa.string()) if pa.types.is_temporal(column.type) else column


def _as_text(value: object) -> str:
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return format(value, "f") if isinstance(value, Decimal) else str(value)

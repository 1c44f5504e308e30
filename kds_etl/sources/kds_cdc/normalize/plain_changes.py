"""Reads the plain changes of some raw files in one pass for each table, and leaves the rest to the checking path.

A plain change is an insert, update or delete that has the shape of those at the start of the files, with every value
in a usual form. Nothing about it needs a reason, a mark or a warning. Its row is read by the same rules as any other's.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from kds_etl.pipeline.normalized import Encoded, encode
from kds_etl.sources.kds_cdc.declarations import CapturedTable
from kds_etl.sources.kds_cdc.formats import positions
from kds_etl.sources.kds_cdc.formats.reader import Reader
from kds_etl.sources.kds_cdc.normalize import drift, envelopes
from kds_etl.sources.kds_cdc.normalize.raw_files import RawFile, batch_of_sql, may_be_of_sql, raw_messages_sql, some_of
from kds_etl.sources.kds_cdc.normalize.reading import Reading, has_no_key
from kds_etl.sources.kds_cdc.normalize.rows import RowReader
from kds_etl.warehouse.sql import literal, literals

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_SAMPLE_MESSAGES = 500
# A table's pass scans every message, which is not worth it for a few rows among many.
_LEAST_SHARE = 0.02


@dataclass(frozen=True)
class _Kind:
    """Sampled changes that are alike."""

    upstream: str
    schema_id: int
    is_delete: bool
    keys: list[str]
    log: str
    count: int
    example: int
    origin: dict[str, str | None]


@dataclass
class PlainRows:
    table: CapturedTable
    upstream: str
    shapes: list[list[str]]
    sighting: drift.Sighting
    # Its typed rows, for the warning about local times.
    select: str
    files: list[Encoded]


class PlainChanges:
    """Of one piece. It changes nothing that others share, so several pieces can be read at once."""

    def __init__(self, reading: Reading, db: "DuckDBPyConnection", scratch: Path) -> None:
        self._reading, self._db, self._scratch = reading, db, scratch

    def read(self, files: Sequence[RawFile]) -> tuple[list[PlainRows], list[RawFile]]:
        """Also returns what is left of the files."""
        import duckdb

        try:
            found = [rows for kinds in self._usual_kinds(files) if (rows := self._read_table(files, *kinds))]
            return found, self._left(files, [file for rows in found for file in rows.files])
        # The checking path finds the message that is to blame.
        except (duckdb.DataError, duckdb.InvalidInputException, duckdb.OutOfMemoryException, UnicodeDecodeError):
            return [], list(files)

    def _usual_kinds(self, files: Sequence[RawFile]) -> Iterator[tuple[Reader, _Kind, _Kind | None]]:
        """For each captured table, its commonest kind of change with a whole row, and its commonest delete."""
        sample = some_of(files, range(_SAMPLE_MESSAGES))
        [(name,)] = self._db.execute(f"select mode(format) from {raw_messages_sql(sample)}").fetchall()
        if not (reader := self._reading.readers.get(name)):
            return
        changes = self._reading.changes_sql(sample, reader)
        origin = ", ".join(f"{part} := {part}" for part in envelopes.ORIGIN_PARTS)
        found = self._db.execute(
            f"""select table_name, schema_id, op = 'd', json_keys(image) as keys, {positions.log_sql("position")},
                    count(*) as count, min(arrival) as example, first(struct_pack({origin}))
                from ({changes}) where op in ('c', 'u', 'd') and position is not null and keys is not null
                group by all order by count desc, example"""
        ).fetchall()
        by_table, counts = defaultdict[str, list[_Kind]](list), Counter[str]()
        for kind in (_Kind(*row) for row in found):
            if table := self._reading.captured.get(kind.upstream.lower()):
                by_table[table.name].append(kind)
                counts[table.name] += kind.count
        least = _LEAST_SHARE * sum(len(file.rows) for file in sample)
        for name, kinds in by_table.items():
            whole = next((kind for kind in kinds if not kind.is_delete), None)
            if whole and counts[name] >= least:
                alike = (k for k in kinds if (k.upstream, k.schema_id) == (whole.upstream, whole.schema_id))
                yield reader, whole, next((kind for kind in alike if kind.is_delete), None)

    def _read_table(
        self, files: Sequence[RawFile], reader: Reader, whole: _Kind, delete: _Kind | None
    ) -> PlainRows | None:
        table = self._reading.captured[whole.upstream.lower()]
        fields = self._reading.schema_fields(self._db, files, reader, whole.example)
        rows: RowReader = self._reading.row_reader(table, reader, fields, {0: whole.keys})
        of_delete = delete.keys if delete else rows.key_fields()
        rows = replace(rows, shapes={0: whole.keys, 1: of_delete})
        if has_no_key(fields) or not rows.has_plain_shapes():
            return None
        narrowed = _for_log(reader, whole.log)
        if all(file.names_tables for file in files):
            narrowed = replace(narrowed, table=literal(whole.upstream))
        changes = self._reading.changes_sql(files, narrowed, may_be_of_sql(files, whole.upstream))
        is_alike = f"""table_name = {literal(whole.upstream)} and schema_id = {whole.schema_id}
            and op in ('c', 'u', 'd') and position is not null
            and shape = if(op = 'd', hash([{literals(of_delete)}]), hash([{literals(whole.keys)}]))"""
        select = rows.select_plain(changes, is_alike, envelopes.usual_origin_sql(whole.origin))
        context = self._reading.context
        encoded = encode(context, self._db, table.staging, select, batch_of_sql(context, files), self._scratch)
        if not encoded:
            return None
        newest = f"select _cdc_op = 'd', max(_cdc_position) from {_rows_sql(encoded)} group by 1"
        last = dict(self._db.execute(newest).fetchall())
        shapes = [keys for is_delete, keys in ((False, whole.keys), (True, of_delete)) if is_delete in last]
        whole_rows = {f"{last[False]} 0": whole.keys} if False in last else {}
        return PlainRows(table, whole.upstream, shapes, drift.Sighting(table, reader, whole_rows), select, encoded)

    def _left(self, files: Sequence[RawFile], taken: Sequence[Encoded]) -> list[RawFile]:
        if not taken:
            return list(files)
        if sum(file.rows for file in taken) == sum(len(file.rows) for file in files):
            return []
        arrivals = _arrivals_left(files, taken)
        left_over, left = f"left_over_{files[0].first_arrival + files[0].rows.start}", []
        self._db.from_arrow(pa.table({"arrival": pa.chunked_array(arrivals)})).create(left_over)
        for file, own in zip(files, arrivals, strict=True):
            if len(own):
                first, last = (own[n].as_py() - file.first_arrival for n in (0, -1))
                left.append(replace(file.part(range(first, last + 1)), only=left_over))
        return left


def _arrivals_left(files: Sequence[RawFile], taken: Sequence[Encoded]) -> list[pa.Array]:
    """For each file, in order. An anti join of them all takes five times as long."""
    read = (pq.ParquetFile(file.path).read(["_cdc_arrival"]) for file in taken)
    done, left = pa.concat_tables(read)[0].combine_chunks(), []
    for file in files:
        first, count = file.first_arrival + file.rows.start, len(file.rows)
        own = done.filter(pc.and_(pc.greater_equal(done, first), pc.less(done, first + count)))
        is_left = pc.inverse_permutation(pc.subtract(own, first), max_index=count - 1).is_null()
        left.append(pa.arange(first, first + count).filter(is_left))
    return left


def _rows_sql(files: Sequence[Encoded]) -> str:
    return f"read_parquet([{literals(str(file.path) for file in files)}], hive_partitioning = false)"


def _for_log(reader: Reader, log: str) -> Reader:
    """Without the fields that cannot matter to a streamed change which has a position in that kind of log."""
    fields, unread = reader.log_fields, positions.LogFields()
    if log == positions.POSTGRESQL:
        fields = positions.LogFields(lsn=fields.lsn, sequence_text=fields.sequence_text)
    elif log == positions.MYSQL:
        fields = replace(fields, other_position=unread.other_position)
    takes_carrier_order = reader.takes_carrier_order and log not in (positions.POSTGRESQL, positions.MYSQL)
    return replace(
        reader,
        log_fields=replace(fields, is_start_up=unread.is_start_up),
        takes_carrier_order=takes_carrier_order,
        connector_type=Reader.connector_type,
    )

"""Reads the plain changes of some raw files in one pass for each table, and leaves the rest to the checking path.

A plain change is an insert, update or delete that has the shape of those in a sample of the files, with every value
in a usual form. Nothing about it needs a reason, a mark or a warning. Its row is read by the same rules as any other's.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from kds_etl.pipeline.normalized import Encoded, encode
from kds_etl.sources.kds_cdc.declarations import CapturedTable
from kds_etl.sources.kds_cdc.formats import positions
from kds_etl.sources.kds_cdc.formats.reader import Reader
from kds_etl.sources.kds_cdc.normalize import drift, envelopes
from kds_etl.sources.kds_cdc.normalize.raw_files import RawFile, batch_of_sql, may_be_of_sql, raw_messages_sql
from kds_etl.sources.kds_cdc.normalize.raw_queries import RawQueries
from kds_etl.sources.kds_cdc.normalize.reading import Reading, has_no_key
from kds_etl.sources.kds_cdc.normalize.rows import RowReader
from kds_etl.sources.kds_cdc.normalize.usual_kinds import Usual, sampled
from kds_etl.sources.kds_cdc.packages import ARRIVAL_BITS
from kds_etl.warehouse.sql import literal, literals, parquet_sql


@dataclass
class PlainRows:
    table: CapturedTable
    upstream: str
    shapes: list[list[str]]
    sighting: drift.Sighting
    # Its typed rows, for the warning about local times.
    select: Callable[[], str]
    files: list[Encoded]


class PlainChanges:
    def __init__(self, reading: Reading, raw: RawQueries, scratch: Path) -> None:
        self._reading, self._raw, self._scratch = reading, raw, scratch
        self._db, self._files = raw.db, raw.files

    def read(self) -> tuple[list[PlainRows], list[RawFile]]:
        """Also returns what is left of the files."""
        import duckdb

        try:
            found = [rows for usual in sampled(self._reading, self._raw) if (rows := self._read_table(usual))]
            return found, self._left([file for rows in found for file in rows.files])
        # The checking path finds the message that is to blame.
        except (duckdb.DataError, duckdb.InvalidInputException, duckdb.OutOfMemoryException, UnicodeDecodeError):
            return [], list(self._files)

    def _read_table(self, usual: Usual) -> PlainRows | None:
        files, reader, whole = self._files, usual.reader, usual.whole
        table = self._reading.captured[whole.upstream.lower()]
        fields = self._reading.schema_fields(self._db, files, reader, whole.example)
        rows: RowReader = self._reading.row_reader(table, reader, fields, {0: whole.keys})
        of_delete = usual.delete.keys if usual.delete else rows.key_fields()
        rows = replace(rows, shapes={0: whole.keys, 1: of_delete})
        if has_no_key(fields) or not rows.has_plain_shapes():
            return None
        narrowed = _for_log(reader, whole.log)
        if all(file.names_tables for file in files):
            narrowed = replace(narrowed, table=literal(whole.upstream))
        is_alike = f"""table_name = {literal(whole.upstream)} and schema_id = {whole.schema_id}
            and op in ('c', 'u', 'd') and position is not null
            and shape = if(op = 'd', hash([{literals(of_delete)}]), hash([{literals(whole.keys)}]))"""
        # A plan that names no origin serves every tenant.
        origin = envelopes.ORIGIN if self._raw.is_planned else envelopes.usual_origin_sql(whole.origin)

        def rows_sql(messages: str) -> str:
            changes = self._reading.changes_sql(messages, narrowed, may_be_of_sql(files, whole.upstream))
            return rows.select_plain(changes, is_alike, origin)

        context, select = self._reading.context, self._raw.select(rows_sql)
        encoded = encode(context, self._db, table.staging, select, batch_of_sql(context, files), self._scratch)
        if not encoded:
            return None
        written = parquet_sql(file.path for file in encoded)
        last = dict(self._db.execute(f"select _cdc_op = 'd', max(_cdc_position) from {written} group by 1").fetchall())
        shapes = [keys for is_delete, keys in ((False, whole.keys), (True, of_delete)) if is_delete in last]
        whole_rows = {f"{last[False]} 0": whole.keys} if False in last else {}
        sighting = drift.Sighting(table, reader, whole_rows)
        return PlainRows(table, whole.upstream, shapes, sighting, lambda: rows_sql(raw_messages_sql(files)), encoded)

    def _left(self, taken: Sequence[Encoded]) -> list[RawFile]:
        files = self._files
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
    # A raw batch's arrivals are consecutive numbers.
    for _, group in groupby(files, lambda file: file.first_arrival >> ARRIVAL_BITS):
        spans = [range(file.first_arrival + file.rows.start, file.first_arrival + file.rows.stop) for file in group]
        first, end = spans[0].start, spans[-1].stop
        own = done.filter(pc.and_(pc.greater_equal(done, first), pc.less(done, end)))
        is_left = pc.inverse_permutation(pc.subtract(own, first), max_index=end - first - 1).is_null()
        left += [pa.arange(s.start, s.stop).filter(is_left[s.start - first : s.stop - first]) for s in spans]
    return left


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

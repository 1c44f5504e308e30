"""The normalize_load stage. Python runs for each kind of message, and DuckDB for each message."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from kds_etl.identity import Stage
from kds_etl.pipeline.adapter import StageContext, StageResult
from kds_etl.pipeline.normalized import NormalizedWriter
from kds_etl.sources.kds_cdc.bisection import failing_messages
from kds_etl.sources.kds_cdc.marks import MARKS
from kds_etl.sources.kds_cdc.normalize import drift, values
from kds_etl.sources.kds_cdc.normalize.loadable import loadable_sql
from kds_etl.sources.kds_cdc.normalize.piece import Piece
from kds_etl.sources.kds_cdc.normalize.plain_changes import PlainChanges, PlainRows
from kds_etl.sources.kds_cdc.normalize.raw_files import RawFile, batch_of_sql, pieces, raw_files, some_of, streams
from kds_etl.sources.kds_cdc.normalize.raw_queries import RawQueries
from kds_etl.sources.kds_cdc.normalize.reading import Reading
from kds_etl.sources.kds_cdc.packages import ARRIVAL_BITS, set_aside
from kds_etl.sources.kds_cdc.settings import SOURCE
from kds_etl.warehouse.local import workbench_and_plans
from kds_etl.warehouse.plans import Plans

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


def normalize_load(context: StageContext) -> StageResult:
    keys = [key for raw in context.raw_batches for key in raw.files]
    with workbench_and_plans(context.lake, values.MACROS) as (db, plans), context.lake.reading(keys) as paths:
        normalizer = _Normalizer(context, db)
        for files in streams(raw_files(context.raw_batches, paths)):
            normalizer.read(files, plans)
        return normalizer.finish()


class _Normalizer:
    def __init__(self, context: StageContext, db: "DuckDBPyConnection") -> None:
        self._context, self._db, self._result = context, db, StageResult()
        self._marks = context.project.staging_table(SOURCE, MARKS)
        self._reading = Reading(context)
        self._reading.names.check(self._reading.declared)
        self._raw = {raw.number: raw for raw in context.raw_batches}
        self._writer = NormalizedWriter(context, db)
        waiting = context.workspace.ledger.checkpoints.raw_batches(
            SOURCE, context.tenant.id, next_stage=Stage.NORMALIZE_LOAD
        )
        self._is_latest = waiting[-1].number in self._raw
        self._sightings: list[drift.Sighting] = []
        # A null reason means that the message is ignored.
        db.execute("create table unloaded (arrival bigint, reason varchar)")

    def read(self, files: Sequence[RawFile], plans: Plans) -> None:
        with self._context.lake.scratch() as scratch:
            plain, left = PlainChanges(self._reading, RawQueries(self._db, files, plans), scratch).read()
            for rows in plain:
                self._writer.store(rows.table.staging, rows.files)
                self._reading.names.saw(rows.table, rows.upstream, rows.shapes)
                self._sightings.append(rows.sighting)
        for piece in pieces(left):
            self._check(piece, plain)

    def _check(self, files: Sequence[RawFile], plain: Sequence[PlainRows]) -> None:
        def attempt(chosen: range) -> None:
            self._read_all(some_of(files, chosen), plain)

        for place, reason in failing_messages(attempt, range(sum(len(file.rows) for file in files))):
            [file] = some_of(files, range(place, place + 1))
            self._db.execute("insert into unloaded values (?, ?)", [file.first_arrival + file.rows.start, reason])
            self._note_unread(file)

    def _note_unread(self, file: RawFile) -> None:
        """It may have been a row of a snapshot."""
        piece = Piece(self._reading, self._db, [file])
        with piece.tables():
            piece.mark_as_unread()
            self._write(piece, [file])

    def _read_all(self, files: Sequence[RawFile], plain: Sequence[PlainRows]) -> None:
        piece = Piece(self._reading, self._db, files)
        with piece.tables():
            piece.read()
            for typed, table in piece.typed.items():
                others = [rows.select() for rows in plain if rows.table is table]
                piece.warnings += drift.time_drift(self._db, table, typed, others)
            with self._writer.all_or_none():
                self._write(piece, files)
            self._db.execute("insert into unloaded from piece_unloaded")
        self._result.warnings += piece.warnings
        self._sightings += piece.sightings

    def _write(self, piece: Piece, files: Sequence[RawFile]) -> None:
        selects = [(self._marks, "from marks")] if piece.has_marks else []
        selects += [(table.staging, loadable_sql(table, typed)) for typed, table in piece.typed.items()]
        for staging, select in selects:
            self._writer.write(staging, select, batch_of_sql(self._context, files))

    def finish(self) -> StageResult:
        db, result = self._db, self._result
        result.rows = self._writer.finish()
        unloaded = f"select arrival >> {ARRIVAL_BITS}, reason, list(arrival) from unloaded group by all order by 1, 2"
        for number, reason, arrivals in zip(*db.sql(unloaded).to_arrow_table().columns, strict=True):
            raw = self._raw[number.as_py()]
            if reason.is_valid:
                result.set_aside.append(set_aside(self._context, raw, reason.as_py(), arrivals.values))
            else:
                result.counts[raw.batch_id].ignored += len(arrivals)
        result.warnings += drift.column_drift(self._context, self._sightings, is_latest=self._is_latest)
        result.warnings = list(dict.fromkeys(result.warnings))
        self._reading.names.save()
        return result

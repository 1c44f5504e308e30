"""Reads all of a tenant's marks, brings its cutoffs up to date, and notes what needs attention."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, astuple
from datetime import datetime
from functools import partial

from kds_etl.dbt.project import StagingTable
from kds_etl.identity import Stage
from kds_etl.pipeline.intake import inbox
from kds_etl.pipeline.staging import StagingLoad
from kds_etl.sources.kds_cdc.declarations import captured_tables
from kds_etl.sources.kds_cdc.doubts import FINDINGS_NOTE
from kds_etl.sources.kds_cdc.marks import CUTOFFS, MARK_COLUMNS, MARKS, Kind, Mark
from kds_etl.sources.kds_cdc.origins import Origin
from kds_etl.sources.kds_cdc.settings import SOURCE
from kds_etl.sources.kds_cdc.staging import restarts
from kds_etl.sources.kds_cdc.staging.cutoffs import CUTOFF_COLUMNS, SNAPSHOT, TRUNCATE, Cutoff, TableCutoffs
from kds_etl.sources.kds_cdc.staging.rival_connectors import rival_connectors
from kds_etl.sources.kds_cdc.staging.snapshot_faults import SnapshotFaults
from kds_etl.sources.kds_cdc.staging.snapshots import Snapshot, snapshots_in
from kds_etl.warehouse.sql import insert_rows, literal
from kds_etl.warehouse.state import run_all

# In the warehouse's state: the generation in which the marks were last read, and the tables that have a truncate.
_SURVEYED, _TRUNCATED = f"surveyed:{SOURCE}", f"truncated:{SOURCE}"
_ROWS_PER_INSERT = 500


class Survey:
    def __init__(self, load: StagingLoad) -> None:
        self._load, self._context, self._ledger = load, load.context, load.context.workspace.ledger
        self._marks_table, self._cutoffs_table = (
            load.context.project.staging_table(SOURCE, n) for n in (MARKS, CUTOFFS)
        )
        self._generation = str(load.context.state.generation)
        self._tables = captured_tables(load.context.staging_tables)

    def run(self, new_marks: list[Mark]) -> None:
        """A load that brings no mark, as nearly all do, costs nothing here."""
        load = self._load
        has_marks = new_marks or {self._marks_table.name, self._cutoffs_table.name} & {*load.incoming, *load.repeated}
        if not has_marks and load.state[_SURVEYED] == self._generation:
            new_marks = self._across_truncates(load.tables)
            if not new_marks:
                return
        self._add_marks(new_marks)
        marks = [
            Mark(*row)
            for row in load.warehouse.query(f"select {MARK_COLUMNS}, _etl_batch_id from {self._marks_table.sql_name}")
        ]
        snapshots = snapshots_in(marks)
        load.state[_SURVEYED] = self._generation
        findings = self._update_cutoffs(marks, snapshots)
        self._add_marks(crossing := self._across_truncates([table.staging for table in self._tables]))
        restarted = [(m.origin, m.committed_at or m.seen_at) for m in marks + crossing if m.kind == Kind.RESTART]
        out_of_step = [*restarts.between_marks(marks, snapshots)]
        for table in self._tables:
            out_of_step += restarts.across_snapshots(load, table.staging, snapshots)
        restarted += [(origin, times.committed_at) for origin, times in out_of_step]
        findings["rivals"] = sorted({pair for t in self._tables for pair in rival_connectors(load, t.staging, marks)})
        if restarted:
            findings["restart"] = {
                "origins": sorted({str(Origin.parse(origin)) for origin, _ in restarted}),
                "at": min(at for _, at in restarted if at).isoformat(),
            }
        findings["without_unit"] = sorted({f"{m.table_name}.{m.detail}" for m in marks if m.kind == Kind.NO_UNIT})
        # Before the commit: after a crash the load is repeated, and notes it again.
        self._ledger.notes.put(SOURCE, FINDINGS_NOTE, self._context.tenant.id, findings)

    def _across_truncates(self, tables: Sequence[StagingTable]) -> list[Mark]:
        truncated = (table for table in tables if table.name in (self._load.state[_TRUNCATED] or ()))
        return [mark for table in truncated for mark in restarts.across_truncates(self._load, table)]

    def _update_cutoffs(self, marks: list[Mark], snapshots: list[Snapshot]) -> dict[str, object]:
        load = self._load
        stored = {
            Cutoff(*row) for row in load.warehouse.query(f"select {CUTOFF_COLUMNS} from {self._cutoffs_table.sql_name}")
        }
        drains = sorted(mark.received_at for mark in marks if mark.kind == Kind.DRAINED)
        finished, awaited = [], []
        for snapshot in snapshots:
            if not snapshot.ended_at:
                continue
            if not (drained_at := next((at for at in drains if at >= snapshot.ended_at), None)):
                awaited.append(snapshot.ended_at.isoformat())
            elif any(cutoff.position == snapshot.position for cutoff in stored) or self._has_staged_all(drained_at):
                finished.append((snapshot, drained_at))
            else:
                # The load that brings the rest must look again.
                load.state[_SURVEYED] = None
        cutoffs, doubts, idle = set[Cutoff](), list[object](), set[Cutoff]()
        faults = SnapshotFaults(load, marks)
        for table in self._tables:
            decided = TableCutoffs(load, table, marks, stored)
            decided.add_truncates(snapshots)
            for snapshot, drained_at in finished:
                decided.add_snapshot(snapshot, partial(faults.outer_fault, table, snapshot, drained_at))
            cutoffs |= decided.cutoffs
            idle |= {c for c in decided.cutoffs if c.op == SNAPSHOT and c.position in decided.lacking_nothing}
            doubts += map(asdict, decided.doubts)
        self._replace_cutoffs(stored, cutoffs, idle)
        load.state[_TRUNCATED] = sorted({cutoff.table_name for cutoff in cutoffs if cutoff.op == TRUNCATE}) or None
        return {"doubts": doubts, "awaits_drain": max(awaited, default=None)}

    def _has_staged_all(self, drained_at: datetime) -> bool:
        """Partitions can be run in any order, so a snapshot's rows may still be on their way to staging."""
        scope, checkpoints = (SOURCE, self._context.tenant.id), self._ledger.checkpoints
        waiting = {
            raw.batch_id
            for stage in (Stage.NORMALIZE_LOAD, Stage.LOAD_TO_STAGING)
            for raw in checkpoints.raw_batches(*scope, next_stage=stage)
        }
        in_inbox = (arrival.received_at <= drained_at for arrival in inbox.arrivals(self._context.lake, *scope))
        return waiting <= {*self._context.raw_batch_ids} and not any(in_inbox)

    def _replace_cutoffs(self, stored: set[Cutoff], cutoffs: set[Cutoff], idle: set[Cutoff]) -> None:
        """A new cutoff belongs to this load, so that the models replace its origin's rows, unless it removes none."""
        replacing = {(cutoff.table_name, cutoff.origin, cutoff.op) for cutoff in cutoffs - idle}
        for old in stored - cutoffs:
            self._load.warehouse.execute(
                f"""delete from {self._cutoffs_table.sql_name}
                    where table_name = ${{name}} and _cdc_origin = ${{origin}} and _cdc_op = {literal(old.op)}""",
                {"name": old.table_name, "origin": old.origin},
            )
            if (old.table_name, old.origin, old.op) not in replacing:
                self._load.state.request_rebuild(SOURCE)
        batch_id = self._context.raw_batch_ids[-1]
        rows = [(*astuple(cutoff), "" if cutoff in idle else batch_id) for cutoff in cutoffs - stored]
        self._insert(self._cutoffs_table, CUTOFF_COLUMNS, rows)

    def _add_marks(self, marks: Iterable[Mark]) -> None:
        self._insert(self._marks_table, MARK_COLUMNS, [astuple(mark) for mark in marks])

    def _insert(self, table: StagingTable, listed: str, rows: Sequence[tuple[object, ...]]) -> None:
        by_name = {column.name: column for column in table.columns}
        columns = [by_name[name] for name in (*listed.split(", "), "_etl_batch_id")]
        chunks = (rows[start : start + _ROWS_PER_INSERT] for start in range(0, len(rows), _ROWS_PER_INSERT))
        run_all(self._load.warehouse, [insert_rows(table.sql_name, columns, chunk) for chunk in chunks])

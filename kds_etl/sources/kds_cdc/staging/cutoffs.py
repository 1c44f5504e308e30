"""Decides which truncates and full snapshots remove a table's earlier rows. The macro `cdc_current_rows` applies them.

A snapshot that holds every row acts as a truncate followed by inserts. Deleting a live row is worse than keeping a dead
one, so where that is not certain the rows stay, and a doubt is raised.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property

from kds_etl.pipeline.staging import StagingLoad
from kds_etl.sources.kds_cdc.declarations import CapturedTable
from kds_etl.sources.kds_cdc.doubts import Doubt, earlier_rows_sql
from kds_etl.sources.kds_cdc.formats.positions import without_commit
from kds_etl.sources.kds_cdc.marks import Kind, Mark
from kds_etl.sources.kds_cdc.origins import Origin
from kds_etl.sources.kds_cdc.settings import tenant_settings
from kds_etl.sources.kds_cdc.staging.ordering import Times, overtakes
from kds_etl.sources.kds_cdc.staging.snapshots import Snapshot

TRUNCATE, SNAPSHOT = "t", "r"
# More than this many rows, and more than half of a table, are not removed unasked.
_FEW_ROWS = 20


@dataclass(frozen=True)
class Cutoff:
    """A row of the cutoffs table."""

    table_name: str
    origin: str
    op: str
    position: str
    committed_at: datetime | None
    seen_at: datetime | None
    overtaken_snapshot: str | None = None


CUTOFF_COLUMNS = "table_name, _cdc_origin, _cdc_op, _cdc_position, _cdc_committed_at, _cdc_seen_at, overtaken_snapshot"


class TableCutoffs:
    def __init__(self, load: StagingLoad, table: CapturedTable, marks: Sequence[Mark], stored: set[Cutoff]) -> None:
        self._load, self._table = load, table
        self._marks = [mark for mark in marks if mark.table_name == table.name]
        self._setting = tenant_settings(load.context.tenant).snapshots
        decided = sorted((m for m in marks if m.kind in (Kind.REMOVE, Kind.KEEP)), key=lambda m: m.received_at)
        self._decisions = {mark.detail: mark.kind for mark in decided}
        self._earlier = {c.origin: c.position for c in stored if c.table_name == table.name and c.op == SNAPSHOT}
        self._cutoffs: dict[tuple[str, str], Cutoff] = {}
        self._doubts: dict[tuple[str, ...], Doubt] = {}
        # The positions of the snapshots that were found to lack no row.
        self.lacking_nothing: set[str] = set()

    @property
    def cutoffs(self) -> set[Cutoff]:
        return set(self._cutoffs.values())

    @property
    def doubts(self) -> list[Doubt]:
        return list(self._doubts.values())

    def add_truncates(self, snapshots: Sequence[Snapshot]) -> None:
        truncates = sorted((mark for mark in self._marks if mark.kind == Kind.TRUNCATE), key=lambda m: m.position)
        # The lowest copy of one that was sent twice, which the inserts of its own transaction follow in either copy.
        distinct: dict[tuple[str, str], Mark] = {}
        for mark in truncates:
            distinct.setdefault((mark.origin, without_commit(mark.position)), mark)
        for mark in {mark.origin: mark for mark in distinct.values()}.values():
            origin, times = Origin.parse(mark.origin), Times(mark.committed_at, mark.seen_at)
            overtaken = (
                snapshot.position
                for snapshot in snapshots
                if origin in snapshot.origins_of(self._table.name)
                and snapshot.position > mark.position
                and overtakes(mark.position, times, snapshot.times)
            )
            self._cut(origin.spellings(), TRUNCATE, mark.position, times, max(overtaken, default=None))
            for former in self._predecessors(origin):
                reason = f"{origin} was truncated, and they were last changed in {former}, which may be the same table"
                self._weigh([former.text], TRUNCATE, mark.position, times, reason)

    def add_snapshot(self, snapshot: Snapshot, outer_fault: Callable[[], str | None]) -> None:
        """Finished snapshots come oldest first. `outer_fault` gives any cause for doubt besides its own marks."""
        if not snapshot.removes_rows(self._setting):
            return
        is_touched = any(mark.batch_id in self._load.context.raw_batch_ids for mark in snapshot.marks)
        for origins, fault in self._reach(snapshot):
            earlier = max(self._earlier.get(origin, "") for origin in origins)
            if earlier == snapshot.position and not is_touched:
                self._cut(origins, SNAPSHOT, snapshot.position, snapshot.times)
            elif earlier <= snapshot.position:
                reason = fault or snapshot.fault(self._table.name, self._setting) or outer_fault()
                self._weigh(origins, SNAPSHOT, snapshot.position, snapshot.times, reason)

    def _reach(self, snapshot: Snapshot) -> Iterator[tuple[list[str], str | None]]:
        """The origins whose rows it may lack, each with the reason why that is not certain."""
        held = snapshot.origins_of(self._table.name)
        yield from ((origin.spellings(), None) for origin in held)
        covered = {spelling for origin in held for spelling in origin.spellings()}
        formers = {former for origin in held for former in self._predecessors(origin)}
        for origin in self._origins:
            if origin.text not in covered and (origin in formers or snapshot.would_hold(origin)):
                yield [origin.text], f"it has no row of {origin}, which may be empty, renamed or left out"

    def _weigh(self, origins: list[str], op: str, position: str, times: Times, reason: str | None) -> None:
        earlier = (cutoff.position for (origin, _), cutoff in self._cutoffs.items() if origin in origins)
        at, sent_at = (moment.isoformat() if moment else None for moment in times)
        doubt = Doubt(self._table.name, origins, max(earlier, default=""), position, at, sent_at)
        # Only the newest counts.
        self._doubts.pop(tuple(origins), None)
        if decision := self._decisions.get(doubt.id):
            if decision == Kind.REMOVE:
                self._cut(origins, op, position, times)
            return
        select = (
            f"select sum(_cdc_is_lacking), count(*) from ({earlier_rows_sql(self._table.staging, doubt)}) as earlier"
        )
        [(lacking, live)] = self._load.warehouse.query(select)
        lacking = int(lacking or 0)
        if not reason and lacking > max(_FEW_ROWS, live / 2):
            reason = f"that is more than half of the {live:,} that the table had"
        if not reason:
            self._cut(origins, op, position, times)
        elif lacking:
            reason = reason if op == TRUNCATE else f"A snapshot lacks them, but {reason}"
            self._doubts[tuple(origins)] = replace(doubt, reason=reason, rows=lacking)
        if not lacking and len(self._origins) == 1:
            self.lacking_nothing.add(position)

    def _cut(self, origins: list[str], op: str, position: str, times: Times, overtaken: str | None = None) -> None:
        for origin in origins:
            if (earlier := self._cutoffs.get((origin, op))) is None or earlier.position < position:
                self._cutoffs[origin, op] = Cutoff(self._table.name, origin, op, position, *times, overtaken)

    def _predecessors(self, origin: Origin) -> list[Origin]:
        """Origins that may be the same table, under the former name of the table or of its connector."""
        formers = {Origin.parse(text) for text in self._succeeded[origin.text] if text not in origin.spellings()}
        names = [name.lower() for name in self._table.upstream_names]
        if origin.table in names[:-1]:
            older = names[names.index(origin.table) + 1 :]
            formers.update(origin._replace(table=name) for name in older)
        return sorted(formers)

    @cached_property
    def _succeeded(self) -> defaultdict[str, set[str]]:
        found = defaultdict(set)
        for mark in self._marks:
            if mark.kind == Kind.SUCCESSOR and mark.detail:
                found[mark.origin].add(mark.detail)
        return found

    @cached_property
    def _origins(self) -> list[Origin]:
        rows = self._load.warehouse.query(f"select distinct _cdc_origin from {self._table.staging.sql_name}")
        return sorted(Origin.parse(text) for (text,) in rows)

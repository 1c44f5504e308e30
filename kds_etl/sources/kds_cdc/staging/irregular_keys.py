"""Applies the rule in `ordering` to the keys that need it, and stores what it decides in the log."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache

from kds_etl.dbt.project import StagingTable
from kds_etl.identity import Stage
from kds_etl.ledger.records import utc_now
from kds_etl.pipeline.staging import StagingLoad
from kds_etl.sources.kds_cdc.formats.positions import record_sql
from kds_etl.sources.kds_cdc.marks import MARKS, Kind, Mark
from kds_etl.sources.kds_cdc.origins import Origin
from kds_etl.sources.kds_cdc.settings import SOURCE
from kds_etl.sources.kds_cdc.staging import ordering
from kds_etl.sources.kds_cdc.staging.active_places import active_places
from kds_etl.sources.kds_cdc.staging.deduplicate import SUSPECTS, aliased_key, content_sql, has_key, key_aliases
from kds_etl.sources.kds_cdc.staging.ordering import Change, LeftOut, Times
from kds_etl.warehouse.sql import literal

_KEYS_AT_ONCE, _ROWS_PER_INSERT = 20_000, 5000
_SET_ASIDE = (LeftOut.OTHER_ORIGIN, LeftOut.RESTARTED)


@dataclass(frozen=True)
class _Stored:
    """A change as the log has it now."""

    batch_id: str
    moved_to: str | None
    left_out: str | None


@dataclass
class Outcome:
    # Of the load's own messages, by arrival. Those from another origin name it, and the one whose row stands.
    left_out: dict[int, tuple[LeftOut, str, str]] = field(default_factory=dict)
    marks: dict[tuple[str, ...], Mark] = field(default_factory=dict)


def suspect_keys_sql(table: StagingTable) -> str:
    return f"select {', '.join(key_aliases(table))} from {SUSPECTS} where is_irregular = 1"


def overtaking_keys_sql(load: StagingLoad, table: StagingTable) -> str:
    """A snapshot's new marks may show that it began before changes that the log already has."""
    marks = load.context.project.staging_table(SOURCE, MARKS).sql_name
    return f"""
        select {aliased_key(table, "change")} from {table.sql_name} as change
        inner join (
            select _cdc_origin, max(_cdc_position) as _cdc_position, min(began_at) as began_at,
                min(_cdc_seen_at) as sent_at
            from {marks} inner join ({_snapshot_starts(marks)}) as began on _cdc_position = snapshot_position
            where kind = '{Kind.SNAPSHOT}'
                and _cdc_position in (select _cdc_position from {marks} where {load.in_batches})
            group by _cdc_origin
        ) as copied on change._cdc_origin = copied._cdc_origin
        where change._cdc_op <> 'r' and change._cdc_position < copied._cdc_position
            and (change._cdc_committed_at > copied.began_at or change._cdc_seen_at > copied.sent_at)"""


def settle_keys(load: StagingLoad, table: StagingTable, keys_sql: str) -> Outcome:
    own_batches, outcome = set(load.context.raw_batch_ids), Outcome()
    revised: list[Change] = []
    recounted, active = set(), active_places(load, table)
    for stored in _changes_by_key(load, table, keys_sql):
        changes = list(stored)
        restarts = ordering.settle(changes, active)
        differing = [c for c in changes if (c.moved_to, c.left_out) != (stored[c].moved_to, stored[c].left_out)]
        revised += differing
        if differing and own_batches.isdisjoint(was.batch_id for was in stored.values()):
            # No model's query would find this key.
            load.state.request_rebuild(SOURCE)
        for change in changes:
            was = stored[change]
            if was.batch_id not in own_batches and (change.left_out in _SET_ASIDE) != (was.left_out in _SET_ASIDE):
                recounted.add(was.batch_id)
            elif was.batch_id in own_batches and change.left_out:
                owner = next((c.origin.place for c in changes if c.left_out != LeftOut.OTHER_ORIGIN), "")
                outcome.left_out[change.arrival] = (change.left_out, change.origin.place, owner)
        for kind, first, second in _evidence(changes, restarts):
            newest = max(first, second, key=lambda change: change.arrival)
            if (batch_id := stored[newest].batch_id) in own_batches:
                origin, detail = second.origin.text, first.origin.text if kind == Kind.SUCCESSOR else None
                mark = Mark(kind, table.name, detail, utc_now(), origin, "", newest.arrival, *first.times, batch_id)
                outcome.marks.setdefault((kind, table.name, origin, detail or "", batch_id), mark)
    _store(load, table, revised)
    # Their rows are right from now on. Loading them again brings their counts and packages into line.
    load.context.redo(Stage.LOAD_TO_STAGING, recounted)
    return outcome


def _evidence(changes: list[Change], restarts: list[tuple[Change, Change]]) -> Iterator[tuple[Kind, Change, Change]]:
    yield from ((Kind.RESTART, first, second) for first, second in restarts)
    own = sorted((change for change in changes if change.left_out != LeftOut.OTHER_ORIGIN), key=lambda c: c.order)
    first = own[0]
    for second in own:
        if second.origin != first.origin:
            yield Kind.SUCCESSOR, first, second
        first = second


def _snapshot_starts(marks: str) -> str:
    return f"""select _cdc_position as snapshot_position, min(_cdc_committed_at) as began_at
        from {marks} where kind = '{Kind.SNAPSHOT}' group by _cdc_position"""


def _changes_by_key(load: StagingLoad, table: StagingTable, keys_sql: str) -> Iterator[dict[Change, _Stored]]:
    warehouse, key = load.warehouse, ", ".join(key_aliases(table))
    numbered = (
        f"select {key}, row_number() over (order by {key}) as n from (select distinct * from ({keys_sql}) as k) as d"
    )
    if not (count := warehouse.temp_table("etl_irregular", numbered)):
        return
    marks = load.context.project.staging_table(SOURCE, MARKS).sql_name
    starts: dict[str, datetime | None] = dict(warehouse.query(_snapshot_starts(marks)))
    origin_of = cache(Origin.parse)
    for start in range(1, count + 1, _KEYS_AT_ONCE):
        by_key: defaultdict[int, dict[Change, _Stored]] = defaultdict(dict)
        for n, arrival, op, position, record, origin, content, committed_at, seen_at, *was in warehouse.query(
            f"""select k.n, _cdc_arrival, _cdc_op, _cdc_position, {record_sql("_cdc_position")}, _cdc_origin,
                    dense_rank() over (partition by k.n order by {", ".join(content_sql(table, "change"))}),
                    _cdc_committed_at, _cdc_seen_at, _etl_batch_id, _cdc_moved_to, _cdc_left_out
                from {table.sql_name} as change inner join etl_irregular as k on {has_key(table, "change", "k")}
                where k.n between {start} and {start + _KEYS_AT_ONCE - 1} and _cdc_op <> 'k'"""
        ):
            times = Times(starts.get(position) or committed_at, seen_at)
            by_key[n][Change(arrival, op, position, record, origin_of(origin), content, times)] = _Stored(*was)
        yield from by_key.values()


def _store(load: StagingLoad, table: StagingTable, revised: list[Change]) -> None:
    if not revised:
        return
    # An update that changes a key is two rows with one arrival, of which one is a delete.
    columns = "_cdc_arrival as arrival, _cdc_op as op, _cdc_moved_to as moved_to, _cdc_left_out as left_out"
    load.warehouse.create_temp_table("etl_revised", f"select {columns} from {table.sql_name} where false")
    for start in range(0, len(revised), _ROWS_PER_INSERT):
        rows = (
            f"({change.arrival}, '{change.op}', {_text(change.moved_to)}, {_text(change.left_out)})"
            for change in revised[start : start + _ROWS_PER_INSERT]
        )
        load.warehouse.execute(f"insert into etl_revised values {', '.join(rows)}")
    load.warehouse.execute(
        f"""update {table.sql_name} set _cdc_moved_to = etl_revised.moved_to, _cdc_left_out = etl_revised.left_out
            from etl_revised where _cdc_arrival = etl_revised.arrival and _cdc_op = etl_revised.op"""
    )


def _text(value: str | None) -> str:
    return literal(value) if value else "null"

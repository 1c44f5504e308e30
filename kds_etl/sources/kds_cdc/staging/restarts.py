"""Finds positions that started again across a truncate or a snapshot. `ordering` finds those within a key."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

from kds_etl.dbt.project import StagingTable
from kds_etl.ledger.records import utc_now
from kds_etl.pipeline.staging import StagingLoad
from kds_etl.sources.kds_cdc.formats.positions import (
    UNPOSITIONED_SNAPSHOT,
    Nature,
    commit_of,
    log_of,
    log_sql,
    nature_of,
)
from kds_etl.sources.kds_cdc.marks import CUTOFFS, Kind, Mark
from kds_etl.sources.kds_cdc.settings import SOURCE
from kds_etl.sources.kds_cdc.staging.cutoffs import TRUNCATE
from kds_etl.sources.kds_cdc.staging.ordering import ORDER, Times, is_out_of_step, overtakes
from kds_etl.sources.kds_cdc.staging.snapshots import Snapshot
from kds_etl.warehouse.sql import literal


def across_truncates(load: StagingLoad, table: StagingTable) -> Iterator[Mark]:
    """Compares the newest truncate with the load's changes or, if the load brought it, with all."""
    cutoffs = load.context.project.staging_table(SOURCE, CUTOFFS).sql_name
    for origin, is_before, truncated_at, truncate_seen_at, *extremes in load.warehouse.query(
        f"""select origin, is_before, truncated_at, truncate_seen_at,
                min(_cdc_committed_at), min(_cdc_seen_at), max(_cdc_committed_at), max(_cdc_seen_at)
            from (
                select origin, case when {ORDER} < cut_at then 1 else 0 end as is_before,
                    truncated_at, truncate_seen_at, _cdc_committed_at, _cdc_seen_at
                from {table.sql_name}
                inner join (
                    select _cdc_origin as origin, _cdc_position as cut_at, overtaken_snapshot,
                        _cdc_committed_at as truncated_at, _cdc_seen_at as truncate_seen_at,
                        case when {load.in_batches} then 1 else 0 end as is_new
                    from {cutoffs} where table_name = {literal(table.name)} and _cdc_op = '{TRUNCATE}'
                ) as truncated on _cdc_origin = origin
                where (is_new = 1 or {load.in_batches}) and {log_sql("_cdc_position")} <> '{UNPOSITIONED_SNAPSHOT}'
                    and _cdc_position <> coalesce(overtaken_snapshot, '')
            ) as compared
            group by origin, is_before, truncated_at, truncate_seen_at"""
    ):
        truncate = Times(truncated_at, truncate_seen_at)
        first, second = (Times(*extremes[2:]), truncate) if is_before else (truncate, Times(*extremes[:2]))
        if is_out_of_step(first, second):
            yield Mark(Kind.RESTART, table.name, None, utc_now(), origin, "", 0, *first, load.context.raw_batch_ids[-1])


def across_snapshots(
    load: StagingLoad, table: StagingTable, snapshots: Sequence[Snapshot]
) -> Iterator[tuple[str, Times]]:
    """Each origin whose newest start-up snapshot is placed before changes that were made long before it."""
    at_start = (snapshot for snapshot in snapshots if nature_of(snapshot.position) == Nature.START_UP)
    newest = {origin.text: snapshot for snapshot in at_start for origin in snapshot.origins_of(table.name)}
    for origin, snapshot in newest.items():
        [oldest] = load.warehouse.query(
            f"""select min(_cdc_committed_at), min(_cdc_seen_at) from {table.sql_name}
                where _cdc_origin = ${{origin}} and _cdc_op not in ('r', 'k') and {ORDER} > {literal(snapshot.position)}
                    and {log_sql("_cdc_position")} = '{log_of(snapshot.position)}'
                    and _cdc_position not like {literal(f"{commit_of(snapshot.position)}%")}""",
            {"origin": origin},
        )
        if is_out_of_step(snapshot.times, Times(*oldest)):
            yield origin, snapshot.times


def between_marks(marks: Sequence[Mark], snapshots: Sequence[Snapshot]) -> Iterator[tuple[str, Times]]:
    """Each origin with a truncate or snapshot that is out of step with the next, and when that was made."""
    by_origin: defaultdict[str, dict[str, Times]] = defaultdict(dict)
    for mark in marks:
        if mark.kind == Kind.TRUNCATE:
            by_origin[mark.origin][mark.position] = Times(mark.committed_at, mark.seen_at)
    for snapshot in snapshots:
        for origin in {mark.origin for mark in snapshot.marks if mark.table_name}:
            by_origin[origin][snapshot.position] = snapshot.times
    of_snapshots = {snapshot.position for snapshot in snapshots}
    for origin, by_position in by_origin.items():
        for (position, first), (next_position, second) in pairwise(sorted(by_position.items())):
            is_overtaken = next_position in of_snapshots and overtakes(position, first, second)
            if is_out_of_step(first, second) and not is_overtaken:
                yield origin, first

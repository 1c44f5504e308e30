"""The load_to_staging stage."""

from collections import defaultdict

from kds_etl.pipeline import staging
from kds_etl.pipeline.adapter import StageContext, StageResult
from kds_etl.pipeline.staging import StagingLoad
from kds_etl.sources.kds_cdc.declarations import CapturedTable, captured_tables
from kds_etl.sources.kds_cdc.marks import MARKS, Kind, Mark
from kds_etl.sources.kds_cdc.packages import ARRIVAL_BITS, set_aside
from kds_etl.sources.kds_cdc.settings import SOURCE
from kds_etl.sources.kds_cdc.staging.active_places import contested_keys_sql, note_places
from kds_etl.sources.kds_cdc.staging.deduplicate import CONFLICT, DUPLICATE, VERDICTS, Screen
from kds_etl.sources.kds_cdc.staging.irregular_keys import overtaking_keys_sql, settle_keys, suspect_keys_sql
from kds_etl.sources.kds_cdc.staging.key_change_values import inherit_values
from kds_etl.sources.kds_cdc.staging.ordering import LeftOut
from kds_etl.sources.kds_cdc.staging.survey import Survey

# By arrival: why a message is set aside, or None for a duplicate.
Reasons = dict[int, str | None]
# Below this many messages, one more statement costs more than it can save.
_LARGE_LOAD = 50_000
# An update that changes a key is one message and two rows, a delete and a create.
_MESSAGES = """count(case when _cdc_op in ('u', 'r') then 1 end)
    + count(distinct case when _cdc_op in ('c', 'd') then _cdc_arrival end)"""


def load_to_staging(context: StageContext) -> StageResult:
    return staging.load_to_staging(context, _append_changes, by_table=True)


def _append_changes(load: StagingLoad) -> None:
    truncates: list[tuple[str, str, int]] = []
    if MARKS in load.incoming:
        marks = load.context.project.staging_table(SOURCE, MARKS)
        load.append(marks)
        truncates = load.warehouse.query(
            f"""select table_name, _etl_batch_id, count(*) from {marks.sql_name}
                where {load.in_batches} and kind = '{Kind.TRUNCATE}' group by 1, 2"""
        )
    evidence, only = [], load.result.only_tables
    for table in captured_tables(load.context.staging_tables):
        if only is None or table.name in only:
            with load.counting(table.name):
                for _, raw_batch_id, count in (found for found in truncates if found[0] == table.name):
                    load.result.counts[raw_batch_id].loaded += count
                evidence += _load_table(load, table)
    Survey(load).run(evidence)


def _load_table(load: StagingLoad, table: CapturedTable) -> list[Mark]:
    log, keys = table.staging, []
    if table.name in load.incoming:
        keys += [suspect_keys_sql(log)] if _append_new(load, table) else []
        load.count_loaded(log, _MESSAGES)
    if MARKS in load.incoming:
        keys.append(overtaking_keys_sql(load, log))
    if (keys or table.name in load.incoming) and note_places(load, log):
        keys.append(contested_keys_sql(log))
    marks = []
    if keys:
        outcome = settle_keys(load, log, " union all ".join(keys))
        reasons = {arrival: _left_out_reason(load, table, *why) for arrival, why in outcome.left_out.items()}
        _account(load, reasons, were_counted=True)
        marks = list(outcome.marks.values())
    if keys or table.name in load.incoming:
        inherit_values(load, log)
    return marks


def _append_new(load: StagingLoad, table: CapturedTable) -> bool:
    """Returns whether any key is irregular."""
    is_large = sum(raw.size for raw in load.context.raw_batches) >= _LARGE_LOAD
    screen = Screen(load.warehouse, table.staging, load.incoming[table.name], is_large)
    has_twins, is_irregular = screen.find_suspects()
    if has_twins and screen.find_verdicts():
        load.append(
            table.staging, f"not exists (select 1 from {VERDICTS} as v where v._cdc_arrival = incoming._cdc_arrival)"
        )
        verdicts = load.warehouse.query(f"select _cdc_arrival, verdict from {VERDICTS}")
        reasons = {verdict: _verdict_reason(table, verdict) for verdict in {verdict for _, verdict in verdicts}}
        _account(load, {arrival: reasons[verdict] for arrival, verdict in verdicts}, were_counted=False)
    else:
        load.append(table.staging)
    return is_irregular


def _account(load: StagingLoad, reasons: Reasons, *, were_counted: bool) -> None:
    raw_batches = {raw.number: raw for raw in load.context.raw_batches}
    grouped: defaultdict[tuple[int, str], list[int]] = defaultdict(list)
    for arrival, reason in reasons.items():
        grouped[arrival >> ARRIVAL_BITS, reason or ""].append(arrival)
    for (number, reason), arrivals in sorted(grouped.items()):
        counts = load.result.counts[raw_batches[number].batch_id]
        if were_counted:
            counts.loaded -= len(arrivals)
        if reason:
            load.result.set_aside.append(set_aside(load.context, raw_batches[number], reason, arrivals))
        else:
            counts.duplicate += len(arrivals)


def _verdict_reason(table: CapturedTable, verdict: int) -> str | None:
    if verdict == DUPLICATE:
        return None
    if verdict == CONFLICT:
        return (
            f"Changes to {table.upstream} claim the log position of another change to the same row, with different "
            "content. Make the producer send a full position (`row` and `ts_ns`, or `event_serial_no`, in add.fields; "
            "$AR_H_CHANGE_SEQ for DMS), or use a FIFO queue. If the log has restarted, declare it in `epochs`."
        )
    return table.repeated_key_reason


def _left_out_reason(load: StagingLoad, table: CapturedTable, why: LeftOut, place: str, owner: str) -> str | None:
    settings = f"tenants.{load.context.tenant.id}.kds_cdc"
    if why == LeftOut.OTHER_ORIGIN:
        return (
            f"Changes to {table.upstream} in {place} have the keys of rows in {owner}, which stand. If it is a copy, "
            f"take it out of the connector's table.include.list, or narrow {settings}.schemas or databases. If its "
            "rows are other rows, add a column with `taken_from` to the table's key. If the table has moved there, "
            f"add the time of that to {settings}.epochs."
        )
    if why == LeftOut.RESTARTED:
        return (
            f"Changes to {table.upstream} came later than others to the same row, but have earlier log positions. If "
            f"the source was restored, reloaded or failed over, add the time of that to {settings}.epochs."
        )
    return None

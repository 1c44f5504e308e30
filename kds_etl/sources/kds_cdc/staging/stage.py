"""The load_to_staging stage."""

from collections import defaultdict

from kds_etl.pipeline import staging
from kds_etl.pipeline.adapter import StageContext, StageResult
from kds_etl.pipeline.dbt.project import StagingTable
from kds_etl.pipeline.staging import StagingLoad
from kds_etl.sources.kds_cdc.declarations import MARKS
from kds_etl.sources.kds_cdc.packages import ARRIVAL_BITS, set_aside
from kds_etl.sources.kds_cdc.settings import SOURCE
from kds_etl.sources.kds_cdc.staging.inheriting import inherit_values
from kds_etl.sources.kds_cdc.staging.screening import CONFLICT, DUPLICATE, OUT_OF_STEP, VERDICTS, Screen


def load_to_staging(context: StageContext) -> StageResult:
    return staging.load_to_staging(context, _append_changes)


def _append_changes(load: StagingLoad) -> None:
    marks = load.context.project.staging_table(SOURCE, MARKS)
    if marks in load.tables:
        load.append(marks)
        load.count_loaded(marks, "count(case when _cdc_op = 't' then 1 end)")
    for table in load.tables:
        if table is marks:
            continue
        if Screen(load.warehouse, table, load.incoming[table.name], marks).run():
            kept_out = (
                f"select 1 from {VERDICTS} as v where v._cdc_arrival = incoming._cdc_arrival and verdict >= {DUPLICATE}"
            )
            load.append(table, f"not exists ({kept_out})")
            _account_for_verdicts(load, table)
        else:
            load.append(table)
        # An update that changes a key is one message and two rows.
        load.count_loaded(table, "count(distinct _cdc_arrival)")
    # One table's snapshot rows may show that the snapshot of another began earlier.
    for table in load.context.staging_tables if marks in load.tables else load.tables:
        if table is not marks:
            inherit_values(load, table, marks)


def _account_for_verdicts(load: StagingLoad, table: StagingTable) -> None:
    context, result = load.context, load.result
    raw_batches = {raw.number: raw for raw in context.raw_batches}
    found: defaultdict[tuple[int, int], list[int]] = defaultdict(list)
    for arrival, verdict in load.warehouse.query(f"select _cdc_arrival, verdict from {VERDICTS}"):
        found[arrival >> ARRIVAL_BITS, verdict].append(arrival)
    name = table.meta.get("upstream", table.name)
    restarted = (
        f"Changes to {name} came later than others to the same row, but have earlier log positions. If the source "
        f"was restored, reloaded or failed over, add the time of that to tenants.{context.tenant.id}.kds_cdc.epochs."
    )
    conflict = (
        f"Changes to {name} claim the log position of another change to the same row, with different content. Make "
        "the producer send a full position (`row` or `event_serial_no` in add.fields; binlog_transaction_compression "
        "off; $AR_H_CHANGE_SEQ for DMS), or use a FIFO queue. If the log has restarted, declare it in `epochs`."
    )
    for (number, verdict), arrivals in sorted(found.items()):
        if verdict == OUT_OF_STEP:
            result.warnings += [restarted] * (restarted not in result.warnings)
        elif verdict == DUPLICATE:
            result.counts[raw_batches[number].batch_id].duplicate += len(arrivals)
        else:
            reason = conflict if verdict == CONFLICT else restarted
            result.set_aside.append(set_aside(context, raw_batches[number], reason, arrivals))

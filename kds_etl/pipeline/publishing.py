"""curated_to_s3: writes the days that the curated transactions recorded, and clears that record last."""

from collections import defaultdict
from datetime import date

from kds_etl.dbt.project import Model
from kds_etl.pipeline.adapter import StageContext, StageResult
from kds_etl.pipeline.published_table import PublishedTable, Touched
from kds_etl.pipeline.recovery import published_days, restore_detection
from kds_etl.pipeline.recovery.state import save_state
from kds_etl.warehouse import Warehouse
from kds_etl.warehouse.sql import Column, literals
from kds_etl.warehouse.state import UNPUBLISHED, WarehouseState


def curated_to_s3(context: StageContext) -> StageResult:
    result = StageResult()
    with context.warehouse() as warehouse:
        state = WarehouseState(warehouse)
        restore_detection.require_current(context.state, state)
        models = [m for m in context.project.tables_of(context.partition.source_type) if state.columns(m.relation)]
        days: defaultdict[str, Touched] = defaultdict(lambda: defaultdict(set))
        whole = set()
        # Format 1 has no batch ids.
        for name, day, is_whole_table, *batch_id in warehouse.query(f"select distinct * from {UNPUBLISHED}"):
            days[name][day].update(batch_id or [None])
            if is_whole_table:
                whole.add(name)
        for model in models:
            columns, lost = state.columns(model.relation), context.state.unpublished.get(model.name, [])
            files = PublishedTable(
                context.workspace, warehouse, context.tenant.id, model.name, model.sql_name, columns, model.has_batch_id
            )
            is_whole = model.name in whole or published_days.WHOLE_TABLE in lost
            if Column("service_date", "date") not in columns:
                if model.name in days or lost or context.recompute:
                    result.rows[model.name] = _publish_all(context, files, by_day=False)
            elif is_whole or (context.recompute and Column("business_date", "date") not in columns):
                result.rows[model.name] = _publish_all(context, files, by_day=True)
            else:
                for day in (*map(published_days.day_of, lost), *_days_of_partition(context, warehouse, model)):
                    days[model.name][day].add(None)
                if days[model.name]:
                    result.rows[model.name] = _publish_days(context, files, days[model.name])
        context.state.unpublished = {}
        if result.rows:
            # Saved first, or a crash would leave files that nothing watches.
            save_state(context.workspace.ledger, context.state)
            clear = f"delete from {UNPUBLISHED} where table_name in ({literals(result.rows)})"
            warehouse.transact(lambda: warehouse.execute(clear))
    return result


def _days_of_partition(context: StageContext, warehouse: Warehouse, model: Model) -> set[date | None]:
    if not context.recompute:
        return set()
    select = f"select distinct service_date from {model.sql_name} where business_date = cast(${{day}} as date)"
    return {day for (day,) in warehouse.query(select, {"day": context.partition.business_date})}


def _publish_all(context: StageContext, files: PublishedTable, *, by_day: bool) -> int:
    rows = files.write_all(by_day=by_day)
    published_days.set_published(context.state, files.name, rows)
    return sum(rows.values())


def _publish_days(context: StageContext, files: PublishedTable, days: Touched) -> int:
    rows = files.write_days(days)
    others = published_days.published(context.state, files.name) - {*map(published_days.number, days)}
    published_days.set_published(context.state, files.name, others | {*map(published_days.number, rows)})
    return sum(rows.values())

"""curated_to_s3: writes the days that the curated transactions recorded, and clears that record last."""

from collections import defaultdict
from datetime import date

from kds_etl.errors import KdsEtlError
from kds_etl.lake import layout
from kds_etl.pipeline.adapter import StageContext, StageResult
from kds_etl.pipeline.published_table import PublishedTable, Touched, unpublish
from kds_etl.pipeline.recovery import published_days, restore_detection
from kds_etl.pipeline.recovery.state import save_state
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
        errors = []
        for model in models:
            columns, versions = state.columns(model.relation), context.state.delta_versions
            files = PublishedTable(
                context.workspace,
                warehouse,
                context.tenant.id,
                model.name,
                model.sql_name,
                columns,
                model.has_batch_id,
                versions,
            )
            try:
                rows = _publish(context, files, days[model.name], is_whole=model.name in whole)
                if rows is not None:
                    result.rows[model.name] = rows
            # The other tables need not wait for it.
            except (KdsEtlError, OSError) as error:
                errors.append(error)
        _unpublish_views(context)
        if not errors:
            context.state.unpublished = {}
        if result.rows:
            # Saved first, or a crash would leave files that nothing watches.
            save_state(context.workspace.ledger, context.state)
            clear = f"delete from {UNPUBLISHED} where table_name in ({literals(result.rows)})"
            warehouse.transact(lambda: warehouse.execute(clear))
        if errors:
            raise errors[0]
    return result


def _publish(context: StageContext, files: PublishedTable, days: Touched, *, is_whole: bool) -> int | None:
    """Returns the rows written, or None if nothing was due."""
    lost = context.state.unpublished.get(files.name, [])
    if Column("service_date", "date") not in files.columns:
        return _publish_all(context, files, by_day=False) if days or lost or context.recompute else None
    has_no_partitions = context.recompute and Column("business_date", "date") not in files.columns
    if is_whole or published_days.WHOLE_TABLE in lost or has_no_partitions:
        return _publish_all(context, files, by_day=True)
    for day in (*map(published_days.day_of, lost), *_days_of_partition(context, files)):
        days[day].add(None)
    return _publish_days(context, files, days) if days else None


def _unpublish_views(context: StageContext) -> None:
    stored = {folder.rpartition("/")[2] for folder in context.lake.folders(layout.PUBLISHED)}
    for name in stored.intersection(view.name for view in context.project.views):
        unpublish(context.lake, name, context.tenant.id)
        context.state.published.pop(name, None)


def _days_of_partition(context: StageContext, files: PublishedTable) -> set[date | None]:
    if not context.recompute:
        return set()
    select = f"select distinct service_date from {files.table} where business_date = cast(${{day}} as date)"
    return {day for (day,) in files.warehouse.query(select, {"day": context.partition.business_date})}


def _publish_all(context: StageContext, files: PublishedTable, *, by_day: bool) -> int:
    rows = files.write_all(by_day=by_day)
    published_days.set_published(context.state, files.name, rows)
    return sum(rows.values())


def _publish_days(context: StageContext, files: PublishedTable, days: Touched) -> int:
    rows = files.write_days(days)
    others = published_days.published(context.state, files.name) - {*map(published_days.number, days)}
    published_days.set_published(context.state, files.name, others | {*map(published_days.number, rows)})
    return sum(rows.values())

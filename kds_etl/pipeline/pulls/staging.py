"""load_to_staging: each pull repeats the whole day, so the rows that it supersedes are dropped. Raw still has them."""

from functools import partial

from kds_etl.pipeline import staging
from kds_etl.pipeline.adapter import StageContext, StageResult
from kds_etl.pipeline.pulls.normalize import PULLS, STRAYS
from kds_etl.pipeline.pulls.source import PulledSource
from kds_etl.warehouse.sql import quote

_DAY = "cast(${day} as date)"


def load_to_staging(source: PulledSource, context: StageContext) -> StageResult:
    return staging.load_to_staging(context, partial(_append_and_prune, source))


def _append_and_prune(source: PulledSource, load: staging.StagingLoad) -> None:
    project, day = load.context.project, {"day": load.context.partition.business_date}
    strays = next((table for table in load.context.staging_tables if table.name == STRAYS), None)
    parts = {PULLS, STRAYS, *(name for operation in source.operations for name in operation.tables[1:])}
    for table in load.tables:
        load.append(table)
        if table.name not in parts:
            load.count_loaded(table)
    # Before pruning, so that this sees the day's earlier strays too. Whether one counts depends on other days.
    if strays and load.warehouse.query(
        f"""select 1 from {strays.sql_name} where business_date <> {_DAY} and (own_date = {_DAY}
            or record_id in (select record_id from {strays.sql_name} where business_date = {_DAY})) limit 1""",
        day,
    ):
        load.state.request_rebuild(source.name)
    pulls = project.staging_table(source.name, PULLS)
    for operation in source.operations:
        for table_name in (*operation.tables, *[STRAYS] * bool(strays and operation is source.main)):
            table = project.staging_table(source.name, table_name)
            name = quote(table.relation.removeprefix("staging."))
            load.warehouse.execute(
                f"""delete from {table.sql_name} where business_date = {_DAY} and exists (
                    select 1 from {pulls.sql_name} as later
                    where later.operation = ${{operation}} and later.business_date = {name}.business_date
                        and later.location_id = {name}.location_id and later.pull_number > {name}.pull_number
                )""",
                day | {"operation": operation.name},
            )

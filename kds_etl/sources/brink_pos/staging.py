"""load_to_staging: each pull repeats the whole day, so the rows that it supersedes are dropped. Raw still has them."""

from kds_etl.pipeline import staging
from kds_etl.pipeline.adapter import StageContext, StageResult
from kds_etl.sources.brink_pos.settings import SOURCE
from kds_etl.warehouse.sql import quote


def load_to_staging(context: StageContext) -> StageResult:
    return staging.load_to_staging(context, _append_and_prune)


def _append_and_prune(load: staging.StagingLoad) -> None:
    staging.append_all(load)
    pulls = load.context.project.staging_table(SOURCE, "pulls")
    for table in load.context.staging_tables:
        if operation := table.meta.get("superseded_by"):
            name = quote(table.relation.removeprefix("staging."))
            load.warehouse.execute(
                f"""delete from {table.sql_name} where business_date = cast(${{day}} as date) and exists (
                    select 1 from {pulls.sql_name} as later
                    where later.operation = ${{operation}} and later.business_date = {name}.business_date
                        and later.location_id = {name}.location_id and later.pull_number > {name}.pull_number
                )""",
                {"day": load.context.partition.business_date, "operation": operation},
            )

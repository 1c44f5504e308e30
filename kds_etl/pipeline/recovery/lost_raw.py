"""Raw files that are gone, and how the rows that came from them stay."""

from collections.abc import Sequence
from datetime import date

from kds_etl.lake import layout, packs
from kds_etl.ledger.records import RawBatch
from kds_etl.pipeline.adapter import StageContext, StageResult
from kds_etl.pipeline.normalized import BatchOf, NormalizedWriter, normalized_files
from kds_etl.pipeline.recovery.state import SourceState
from kds_etl.pipeline.workspace import Workspace
from kds_etl.settings.models import Tenant
from kds_etl.warehouse.local import workbench
from kds_etl.warehouse.sql import literal, literals, quote
from kds_etl.warehouse.state import stored_state

_RECENT_DAYS = 2
_AS_STORED = "hive_partitioning = false, union_by_name = true"


def lost_days(workspace: Workspace, state: SourceState) -> set[date]:
    """It lists the days, and the files only of days that are in doubt. Reading a batch again finds any other loss."""
    checkpoints, lake = workspace.ledger.checkpoints, workspace.lake
    days, folders = checkpoints.business_dates(*state.scope), set(lake.folders(layout.raw_days(*state.scope)))
    doubtful = {day for day in days if layout.raw(*state.scope, day) not in folders} | state.lost_raw.keys()
    # New input gives a recent day a folder again.
    oldest = (checkpoints.raw_batches(*state.scope, 1, business_date=day) for day in days[-_RECENT_DAYS:])
    doubtful |= {raw.business_date for found in oldest for raw in found if not lake.has(raw.files[0])}
    return {
        day for day in doubtful if without_files(workspace, checkpoints.raw_batches(*state.scope, business_date=day))
    }


def without_files(workspace: Workspace, raw_batches: Sequence[RawBatch]) -> list[RawBatch]:
    folders = {packs.folder_of(key) or key.rpartition("/")[0] for raw in raw_batches for key in raw.files}
    found = {key for folder in folders for key in packs.all_keys(workspace.lake, folder)}
    return [raw for raw in raw_batches if not found.issuperset(raw.files)]


def carry_over(context: StageContext) -> StageResult:
    """In place of normalize_load: the batches' earlier rows, with today's columns. A new column is null in them."""
    _rescue_from_staging(context.workspace, context.partition.source_type, context.tenant, context.raw_batches)
    with workbench(context.lake) as db:
        writer, files = NormalizedWriter(context, db), normalized_files(context)
        tables = [table for table in context.staging_tables if table.name in files]
        found = {key.rsplit("/", 2)[1] for keys in files.values() for key in keys}
        if context.workspace.ledger.checkpoints.with_rows_to_stage(sorted({*context.raw_batch_ids} - found)):
            context.state.lost_rows = sorted({*context.state.lost_rows, context.partition.business_date})
        for table in tables:
            with context.lake.reading(files[table.name]) as paths:
                earlier = f"read_parquet([{literals(map(str, paths))}], {_AS_STORED})"
                stored = {name.lower() for name in db.sql(f"from {earlier}").columns}
                columns = []
                for column in table.columns:
                    value = quote(column.name) if column.name.lower() in stored else "null"
                    columns.append(f"try_cast({value} as {column.data_type}) as {quote(column.name)}")
                db.execute(f"create table {quote(table.name)} as select {', '.join(columns)} from {earlier}")
        for table in tables:
            writer.write(table, f"from {quote(table.name)}", BatchOf(context.raw_batch_ids))
        return StageResult(rows=writer.finish(), only_tables=[])


def keep_staged_rows(workspace: Workspace, state: SourceState, tenant: Tenant) -> None:
    """Before a warehouse is given up."""
    for day in lost_days(workspace, state):
        lost = without_files(workspace, workspace.ledger.checkpoints.raw_batches(*state.scope, business_date=day))
        _rescue_from_staging(workspace, state.source_type, tenant, lost)


def _rescue_from_staging(workspace: Workspace, source_type: str, tenant: Tenant, lost: Sequence[RawBatch]) -> None:
    """If the normalized files of a day's batches went with raw, staging has the last copy of their rows."""
    folder = layout.normalized_day(source_type, tenant.id, lost[0].business_date)
    present = {key.rsplit(".", 2)[0] for key in packs.all_keys(workspace.lake, folder)}
    is_own = f"_etl_batch_id in ({literals(raw.batch_id for raw in lost)})"
    with workspace.warehouse(tenant) as warehouse:
        stored = stored_state(warehouse)
        for table in workspace.project(tenant.engine).staging_of(source_type):
            select = f"select distinct _etl_batch_id from {table.sql_name} where {is_own}"
            for (batch_id,) in warehouse.query(select) if stored and stored.columns(table.relation) else ():
                rows = f"(select * from {table.sql_name} where _etl_batch_id = {literal(batch_id)}) as rescued"
                if (stem := f"{folder}/{batch_id}/{table.name}") not in present:
                    warehouse.export(rows, f"{stem}.0.parquet")

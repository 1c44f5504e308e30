"""load_to_staging: appends normalized files to the warehouse, replacing any earlier load of the same raw batches."""

from collections.abc import Callable
from dataclasses import dataclass, field

from kds_etl.errors import KdsEtlError
from kds_etl.identity import Stage
from kds_etl.lake import layout
from kds_etl.pipeline import stamps
from kds_etl.pipeline.adapter import StageContext, StageResult
from kds_etl.pipeline.dbt.project import StagingTable
from kds_etl.pipeline.normalized import normalized_files
from kds_etl.pipeline.schema import recreate_sql
from kds_etl.pipeline.state import WarehouseState, run_all
from kds_etl.warehouse import Warehouse
from kds_etl.warehouse.sql import Statement, literals, names, quote


@dataclass(frozen=True)
class StagingLoad:
    """An open transaction. `incoming` names a temporary relation for each table that has new rows."""

    context: StageContext
    warehouse: Warehouse
    state: WarehouseState
    incoming: dict[str, str]
    result: StageResult
    # The names of the tables that held an earlier load of these raw batches.
    repeated: set[str] = field(default_factory=set)

    @property
    def tables(self) -> list[StagingTable]:
        return [table for table in self.context.staging_tables if table.name in self.incoming]

    @property
    def in_batches(self) -> str:
        return _in_batches(self.context)

    def append(self, table: StagingTable, where: str = "true") -> None:
        """Insert the incoming rows that meet a condition, in which they are called `incoming`."""
        columns = names(column.name for column in table.columns)
        select = f"select {columns} from {self.incoming[table.name]} as incoming where {where}"
        self.result.rows[table.name] = self.warehouse.execute(f"insert into {table.sql_name} ({columns}) {select}")

    def count_loaded(self, table: StagingTable, count: str = "count(*)") -> None:
        """Counted in the warehouse, so that reconciliation does not rest on what we meant to load."""
        counted = f"select _etl_batch_id, {count} from {table.sql_name} where {self.in_batches} group by 1"
        for raw_batch_id, rows in self.warehouse.query(counted):
            self.result.counts[raw_batch_id].loaded += rows


def append_all(load: StagingLoad) -> None:
    """Rows count as loaded unless their table is declared with `counted: false`."""
    for table in load.tables:
        load.append(table)
        if table.meta.get("counted", True):
            load.count_loaded(table)


def load_to_staging(context: StageContext, append: Callable[[StagingLoad], None] = append_all) -> StageResult:
    files = normalized_files(context)
    _refuse_missing_files(context, files)
    with context.warehouse() as warehouse:
        _empty_if_outdated(context, warehouse)

        def work() -> StageResult:
            incoming = {t.name: quote(f"etl_incoming_{t.name}") for t in context.staging_tables if t.name in files}
            load = StagingLoad(context, warehouse, WarehouseState(warehouse), incoming, StageResult())
            for table in load.tables:
                warehouse.attach_parquet(incoming[table.name], table.columns, files[table.name])
            repeated = [table for table in tables_with_rows(warehouse, context) if _remove_earlier_load(load, table)]
            load.repeated.update(table.name for table in repeated)
            append(load)
            if any(_lost_keys(load, table) for table in repeated):
                load.state.request_rebuild(context.partition.source_type)
            stamps.stamp(context, load.state)
            run_all(warehouse, load.state.save())
            return load.result

        result = warehouse.transact(work, locking=[table.sql_name for table in context.staging_tables])
    stamps.note_stamp(context)
    return result


def tables_with_rows(warehouse: Warehouse, context: StageContext) -> list[StagingTable]:
    """The source's staging tables that hold rows of the context's raw batches."""
    tables, chosen = context.staging_tables, _in_batches(context)
    # Redshift allows no LIMIT directly on a part of a union.
    firsts = [f"(select 1 as one from {table.sql_name} where {chosen} limit 1)" for table in tables]
    probes = [f"select {n} from {first} as probe" for n, first in enumerate(firsts)]
    return [tables[n] for (n,) in sorted(warehouse.query(" union all ".join(probes)))] if probes else []


def _refuse_missing_files(context: StageContext, files: dict[str, list[str]]) -> None:
    """Loading nothing in their place would drop their rows, those of an earlier load too."""
    folders = {key.rsplit("/", 2)[1] for keys in files.values() for key in keys}
    without_files = [raw_batch_id for raw_batch_id in context.raw_batch_ids if raw_batch_id not in folders]
    checkpoints, partition = context.workspace.ledger.checkpoints, context.partition
    if without_files and (missing := checkpoints.with_rows_to_stage(without_files)):
        scope = (partition.source_type, partition.tenant_id)
        for raw_batch_id in missing:
            checkpoints.rewind(*scope, Stage.NORMALIZE_LOAD, batch_id=raw_batch_id)
        folder = context.lake.url(layout.normalized_day(*scope, partition.business_date))
        raise KdsEtlError(f"Files are gone from {folder}. The next run writes them again from raw.")


def _in_batches(context: StageContext) -> str:
    return f"_etl_batch_id in ({literals(context.raw_batch_ids)})"


def _empty_if_outdated(context: StageContext, warehouse: Warehouse) -> None:
    """Staging never mixes rows that were read under different settings or declarations.

    A warehouse that is new, or restored from a backup, refills too.
    """
    source_type, tables = context.partition.source_type, context.staging_tables
    state = WarehouseState(warehouse)
    earlier = state[f"inputs:{source_type}"]
    is_behind = stamps.is_behind(context.workspace, source_type, context.tenant.id, state)
    if earlier == context.inputs and not is_behind and all(state.columns(table.relation) for table in tables):
        return
    # First, so that a crash here costs a repeat and never leaves staging empty with nothing pending.
    context.workspace.ledger.checkpoints.rewind(source_type, context.tenant.id, Stage.LOAD_TO_STAGING)
    statements = [Statement(sql) for table in tables for sql in recreate_sql(warehouse, state, table)]
    state[f"inputs:{source_type}"] = context.inputs
    if earlier:
        state.request_rebuild(source_type)
    warehouse.transact(lambda: run_all(warehouse, statements + state.save()))


def _keys_sql(load: StagingLoad, table: StagingTable) -> str:
    key = table.key or [column.name for column in table.columns]
    return f"select distinct {names(key)} from {table.sql_name} where {load.in_batches}"


def _remove_earlier_load(load: StagingLoad, table: StagingTable) -> int:
    load.warehouse.create_temp_table(quote(f"etl_earlier_{table.name}"), _keys_sql(load, table))
    return load.warehouse.execute(f"delete from {table.sql_name} where {load.in_batches}")


def _lost_keys(load: StagingLoad, table: StagingTable) -> bool:
    """No model's query could find a key that staging no longer has, so such a loss calls for a rebuild."""
    lost = f"select * from {quote(f'etl_earlier_{table.name}')} except {_keys_sql(load, table)}"
    return bool(load.warehouse.query(f"select 1 from ({lost}) as lost limit 1"))

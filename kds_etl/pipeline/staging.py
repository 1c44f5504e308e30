"""load_to_staging: appends normalized files to the warehouse, replacing any earlier load of the same raw batches."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from kds_etl.dbt.project import StagingTable
from kds_etl.errors import KdsEtlError
from kds_etl.identity import Stage
from kds_etl.lake import layout
from kds_etl.ledger.records import Counts
from kds_etl.pipeline.adapter import StageContext, StageResult
from kds_etl.pipeline.executor.schema import recreate_sql
from kds_etl.pipeline.normalized import normalized_files
from kds_etl.pipeline.recovery import restore_detection
from kds_etl.pipeline.recovery.state import Phase
from kds_etl.pipeline.table_facts import record_table_facts
from kds_etl.warehouse import Warehouse
from kds_etl.warehouse.sql import Statement, literals, names, quote
from kds_etl.warehouse.state import WarehouseState, run_all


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

    def is_about(self, table: StagingTable) -> str:
        """A condition for the rows of the tables being loaded, in a table whose `rows_about` column names a table."""
        if self.result.only_tables is None or not (column := table.meta.get("rows_about")):
            return "true"
        return f"({quote(column)} is null or {quote(column)} in ({literals(self.result.only_tables)}))"

    @contextmanager
    def counting(self, table_name: str) -> Iterator[None]:
        """What the block counts or sets aside is that table's, and is replaced when it alone is loaded again."""
        result = self.result
        total, earlier, result.counts = result.counts, len(result.set_aside), defaultdict(Counts)
        yield
        result.table_counts[table_name], result.counts = result.counts, total
        for raw_batch_id, counts in result.table_counts[table_name].items():
            total[raw_batch_id] += counts
        result.set_aside[earlier:] = [
            replace(item, details={"table": table_name}) for item in result.set_aside[earlier:]
        ]

    def append(self, table: StagingTable, where: str = "true") -> None:
        """Insert the incoming rows that meet a condition, in which they are called `incoming`."""
        columns = names(column.name for column in table.columns)
        select = (
            f"select {columns} from {self.incoming[table.name]} as incoming where {where} and {self.is_about(table)}"
        )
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


def load_to_staging(
    context: StageContext, append: Callable[[StagingLoad], None] = append_all, *, by_table: bool = False
) -> StageResult:
    """With `by_table`, `append` can load some tables and leave the others as they are."""
    only = context.only_tables if by_table else None
    tables = [
        table for table in context.staging_tables if only is None or table.name in only or "rows_about" in table.meta
    ]
    files = normalized_files(context)
    _refuse_missing_files(context, files)
    with context.warehouse() as warehouse:
        stored = WarehouseState(warehouse)
        restore_detection.require_current(context.state, stored)
        _empty_if_outdated(context, warehouse, stored, context.state.tables if by_table else None)

        def work() -> StageResult:
            incoming = {table.name: quote(f"etl_incoming_{table.name}") for table in tables if table.name in files}
            load = StagingLoad(context, warehouse, WarehouseState(warehouse), incoming, StageResult(only_tables=only))
            for table in load.tables:
                warehouse.attach_parquet(incoming[table.name], table.columns, files[table.name])
            with_rows = (table for table in tables_with_rows(warehouse, context) if table in tables)
            repeated = [table for table in with_rows if _remove_earlier_load(load, table)]
            load.repeated.update(table.name for table in repeated)
            append(load)
            # A reprocessing ends in a rebuild in any case.
            if only is None and any(_lost_keys(load, table) for table in repeated):
                load.state.request_rebuild(context.partition.source_type)
            restore_detection.stamp(context.state, load.state)
            run_all(warehouse, load.state.save())
            return load.result

        result = warehouse.transact(work, locking=[table.sql_name for table in context.staging_tables])
        record_table_facts(context, warehouse, context.staging_tables, [name for name, n in result.rows.items() if n])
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
    partition, checkpoints = context.partition, context.workspace.ledger.checkpoints
    known = {key.rsplit("/", 2)[1] for keys in files.values() for key in keys}
    known.update(context.state.lost_raw.get(partition.business_date, ()))
    without_files = [raw_batch_id for raw_batch_id in context.raw_batch_ids if raw_batch_id not in known]
    if without_files and (missing := checkpoints.with_rows_to_stage(without_files)):
        context.redo(Stage.NORMALIZE_LOAD, missing)
        folder = context.lake.url(layout.normalized_day(*context.state.scope, partition.business_date))
        raise KdsEtlError(f"Files are gone from {folder}. The next run writes them again from raw.")


def _in_batches(context: StageContext) -> str:
    return f"_etl_batch_id in ({literals(context.raw_batch_ids)})"


def _empty_if_outdated(
    context: StageContext, warehouse: Warehouse, stored: WarehouseState, only: list[str] | None
) -> None:
    """Staging never mixes rows that were read under different settings or declarations."""
    state, source_type = context.state, context.partition.source_type
    is_outdated = state.phase == Phase.REPROCESSING and stored[f"generation:{source_type}"] != state.generation
    is_new = source_type not in state.stamps
    outdated = [t for t in context.staging_tables if is_new or (is_outdated and (only is None or t.name in only))]
    if not all(table in outdated or stored.columns(table.relation) for table in context.staging_tables):
        raise restore_detection.StaleWarehouseError({})
    if is_new or is_outdated:
        statements = [Statement(sql) for table in outdated for sql in recreate_sql(warehouse, stored, table)]
        restore_detection.stamp(state, stored)
        warehouse.transact(lambda: run_all(warehouse, statements + stored.save()))


def _keys_sql(load: StagingLoad, table: StagingTable) -> str:
    key = table.key or [column.name for column in table.columns]
    return f"select distinct {names(key)} from {table.sql_name} where {load.in_batches}"


def _remove_earlier_load(load: StagingLoad, table: StagingTable) -> int:
    load.warehouse.create_temp_table(quote(f"etl_earlier_{table.name}"), _keys_sql(load, table))
    return load.warehouse.execute(f"delete from {table.sql_name} where {load.in_batches} and {load.is_about(table)}")


def _lost_keys(load: StagingLoad, table: StagingTable) -> bool:
    """No model's query could find a key that staging no longer has, so such a loss calls for a rebuild."""
    lost = f"select * from {quote(f'etl_earlier_{table.name}')} except {_keys_sql(load, table)}"
    return bool(load.warehouse.query(f"select 1 from ({lost}) as lost limit 1"))

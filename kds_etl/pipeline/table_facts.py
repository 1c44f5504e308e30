"""Keeps the size of each table, and when it last changed, in the source's state, for the UI to show."""

from collections.abc import Collection, Sequence

from kds_etl.dbt.project import Model, StagingTable
from kds_etl.ledger.records import utc_now
from kds_etl.pipeline.adapter import StageContext
from kds_etl.pipeline.recovery.state import TableFacts
from kds_etl.warehouse import Warehouse


def record_table_facts(
    context: StageContext, warehouse: Warehouse, tables: Sequence[StagingTable | Model], written: Collection[str]
) -> None:
    """After a commit. `written` names the tables in which it deleted or wrote rows."""
    if not tables:
        return
    counts = " union all ".join(f"select {n}, count(*) from {table.sql_name}" for n, table in enumerate(tables))
    newest = max((raw.number for raw in context.raw_batches), default=0)
    for n, rows in warehouse.query(counts):
        table = tables[n]
        old = context.state.table_facts.get(table.relation)
        version = table.version if isinstance(table, Model) else ""
        new = TableFacts(rows=rows, changed_at=utc_now(), raw_number=newest, version=version)
        if old:
            new.raw_number = max(newest, old.raw_number)
            is_repeat = context.recompute and (new.raw_number, version) == (old.raw_number, old.version)
            if rows == old.rows and (is_repeat or table.name not in written):
                new.changed_at = old.changed_at
        context.state.table_facts[table.relation] = new

"""SQL from a table's typed rows to the rows of its log."""

from kds_etl.sources.kds_cdc.declarations import CapturedTable
from kds_etl.warehouse.sql import quote


def loadable_sql(table: CapturedTable, typed: str) -> str:
    """The rows with no reason, and a delete of the old key for each update that changed it."""
    old_keys = {column.name: f"_cdc_old_{n}" for n, column in enumerate(table.columns) if column.is_key}
    deleted = [f"{old_keys.get(column.name, 'null')} as {quote(column.name)}" for column in table.columns]
    return f"""
        select * from {typed} where _cdc_reason is null
        union all
        select * replace ({", ".join(deleted)}, 'd' as _cdc_op, null as _cdc_unsent)
        from {typed} where _cdc_reason is null and {next(iter(old_keys.values()))} is not null"""

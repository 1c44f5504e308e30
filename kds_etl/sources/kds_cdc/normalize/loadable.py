"""SQL from a table's typed rows to the rows of its log."""

from kds_etl.sources.kds_cdc.declarations import CapturedTable
from kds_etl.warehouse.sql import quote


def loadable_sql(table: CapturedTable, typed: str) -> str:
    """The rows with no reason, and a delete of the old key for each update that changed it.

    A snapshot row that is set aside leaves its key, so that the snapshot does not seem to lack it.
    """
    old_keys = {column.name: f"_cdc_old_{n}" for n, column in enumerate(table.columns) if column.is_key}
    deleted = [f"{old_keys.get(column.name, 'null')} as {quote(column.name)}" for column in table.columns]
    blanked = [f"null as {quote(column.name)}" for column in table.columns if not column.is_key]
    return f"""
        select *, null::varchar as _cdc_moved_to, if(_cdc_op = 'k', 'set_aside', null) as _cdc_left_out from (
            select * from {typed} where _cdc_reason is null
            union all
            select * replace ({", ".join(deleted)}, 'd' as _cdc_op, null as _cdc_unsent)
            from {typed} where _cdc_reason is null and {next(iter(old_keys.values()))} is not null
            union all
            select * replace ({", ".join([*blanked, "'k' as _cdc_op"])})
            from {typed} where _cdc_reason is not null and _cdc_op = 'r' and {has_key_sql(table)}
        )"""


def has_key_sql(table: CapturedTable) -> str:
    """Whether a typed row's key was read, and fits every warehouse."""
    tests = []
    for column in table.keys:
        name, limit = quote(column.name), next(c.max_bytes for c in table.staging.declared if c.name == column.name)
        fits = f"coalesce(strlen({name}) <= {limit} and not contains({name}, chr(0)), false)"
        tests.append(fits if limit else f"{name} is not null")
    return f"({' and '.join(tests)})"

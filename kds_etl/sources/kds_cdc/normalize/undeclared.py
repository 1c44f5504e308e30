"""Why the changes to a table that is not declared do not load."""

from collections.abc import Collection, Mapping

from kds_etl.sources.kds_cdc.declarations import CapturedTable


def undeclared_reason(
    upstream: str, columns: Collection[str], captured: Mapping[str, CapturedTable], *, has_no_key: bool
) -> str:
    """`captured` is by upstream name, in lower case."""
    shown = upstream[:100].replace("\0", "")
    ignore = "add it to kds_cdc.ignore_tables."
    declare = f"Run `kds-etl add-table {shown} --key COLUMN` and replay, or {ignore}"
    alike = {name: table for name, table in captured.items() if _has_columns_of(table, columns)}
    if parents := [name for name in alike if upstream.lower().startswith(name)]:
        parent = alike[max(parents, key=len)].upstream
        return (
            f"The table {shown} is not declared, and looks like a partition of {parent}, whose rows are then out of "
            "date. Set the connector's publish.via.partition.root=true, recreate its publication and take a snapshot. "
            f"If it is a table of its own: {declare}"
        )
    if has_no_key:
        return (
            f"The table {shown} is not declared, and has no primary key, so its rows cannot be told apart. Give it "
            "one, or leave it out with the connector's table.exclude.list. If some columns are unique, and in "
            f"PostgreSQL it has REPLICA IDENTITY FULL: {declare}"
        )
    reason = f"The table {shown} is not declared. {declare}"
    if len(tables := {table.name: table for table in alike.values()}) == 1:
        [table] = tables.values()
        reason += (
            f" It has the columns of {table.upstream}. If that was renamed, give it "
            f"`upstream: [{', '.join([shown, *table.upstream_names])}]` in the dbt sources file. If it is a partition, "
            "set the connector's publish.via.partition.root=true."
        )
    return reason


def _has_columns_of(table: CapturedTable, columns: Collection[str]) -> bool:
    sent = {name.lower() for name in columns}
    in_row = (column for column in table.columns if not column.meta.taken_from)
    return all(sent.intersection(map(str.lower, column.upstream_names)) for column in in_row)

"""The `query` command."""

import click

from kds_etl.cli.options import open_workspace, tenant_option
from kds_etl.cli.output import print_csv, print_json, print_table


@click.command()
@tenant_option
@click.option("--format", "form", type=click.Choice(["table", "csv", "json"]), default="table", show_default=True)
@click.argument("sql")
def query(tenant_id: str, form: str, sql: str) -> None:
    """Run read-only SQL on a tenant's warehouse."""
    from kds_etl.pipeline.readers import read_rows

    workspace = open_workspace()
    columns, rows = read_rows(workspace, workspace.settings.tenant(tenant_id), sql)
    if form == "json":
        # A join may give two columns one name, and an object would keep only the last.
        keys = [f"{name}_{seen}" if (seen := columns[:n].count(name)) else name for n, name in enumerate(columns)]
        print_json(dict(zip(keys, row, strict=True)) for row in rows)
    else:
        (print_csv if form == "csv" else print_table)(columns, rows)

"""Commands that only read."""

from dataclasses import asdict

import click

from kds_etl.cli.options import json_option, open_workspace, tenant_option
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


@click.command()
@tenant_option
@click.option("--last", type=click.IntRange(1), help="Only the newest ones. A table shows 50 unless this is given.")
@json_option
def batches(tenant_id: str, last: int | None, as_json: bool) -> None:
    """List a tenant's batches in the ledger, oldest first."""
    from kds_etl.ledger.records import Counts

    workspace = open_workspace()
    found = workspace.ledger.batches(workspace.settings.tenant(tenant_id).id, last=last or (None if as_json else 50))
    if as_json:
        print_json(map(asdict, found))
        return
    print_table(
        ["batch", "source", "date", "stage", "trigger", "status", "result"],
        (
            (b.batch_id, b.source_type, b.business_date, b.stage, b.trigger, b.status, b.error or Counts(**b.counts))
            for b in found
        ),
    )

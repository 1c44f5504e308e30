"""The `batches` command."""

from dataclasses import asdict

import click

from kds_etl.cli.options import json_option, open_workspace, tenant_option
from kds_etl.cli.output import print_json, print_table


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

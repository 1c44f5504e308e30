"""The `settle` command."""

import click

from kds_etl.cli.options import open_workspace, tenant_option
from kds_etl.errors import UsageError
from kds_etl.plurals import counted


@click.command()
@tenant_option
@click.option("--remove/--keep", default=None, help="Whether the rows are gone from the source.")
@click.option("--table", help="Only this captured table.")
def settle(tenant_id: str, remove: bool | None, table: str | None) -> None:
    """Decide about rows that a snapshot lacks, where `status` says that they are in doubt."""
    from kds_etl.cli.progress import Progress
    from kds_etl.sources.kds_cdc import doubts
    from kds_etl.sources.kds_cdc.settings import SOURCE
    from kds_etl.sources.registry import REGISTRY

    workspace = open_workspace()
    tenant = workspace.settings.tenant(tenant_id)
    if remove is None:
        raise UsageError("Give --remove or --keep. `kds-etl status` shows what is in doubt.")
    if not (chosen := [doubt for doubt in doubts.doubts(workspace, tenant.id) if table in (None, doubt.table)]):
        raise UsageError(f"No row of {table or tenant.id} is in doubt.")
    doubts.settle(workspace, tenant.id, chosen, remove)
    for doubt in chosen:
        click.echo(f"{'Removing' if remove else 'Keeping'} {counted(doubt.rows, 'row')} of {doubt.table}.")
    progress = Progress(workspace)
    with progress.launching({tenant.id}) as launcher:
        launcher.finish_pending(REGISTRY[SOURCE], {tenant.id})
    progress.finish()

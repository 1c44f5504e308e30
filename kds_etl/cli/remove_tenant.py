"""The `remove-tenant` command."""

import click

from kds_etl.cli.options import checked_tenant_id, open_workspace
from kds_etl.errors import UsageError
from kds_etl.plurals import counted


@click.command("remove-tenant")
@click.argument("tenant_id", metavar="TENANT", callback=checked_tenant_id)
@click.option("--confirm", metavar="TENANT", help="The tenant's id again, in place of the question.")
def remove_tenant(tenant_id: str, confirm: str | None) -> None:
    """Delete a tenant's data for good: lake, warehouse, ledger and Dagster runs."""
    from kds_etl.operations import removal
    from kds_etl.orchestration.instance import open_instance
    from kds_etl.orchestration.retention import delete_runs
    from kds_etl.sources.registry import REGISTRY

    workspace = open_workspace()
    question = f"This deletes all of {tenant_id}'s data, raw included, and cannot be undone. Type its id to go on"
    if (click.prompt(question, err=True) if confirm is None else confirm) != tenant_id:
        raise UsageError(f"That is not {tenant_id!r}, so nothing was removed.")
    sources, removed = REGISTRY.source_types, 0
    for part in removal.remove_tenant(workspace, tenant_id, sources):
        click.echo(f"Removed {part}")
        removed += 1
    with open_instance(workspace) as instance:
        if runs := delete_runs(instance, map(str, sources), tenant_id):
            click.echo(f"Removed {counted(runs, 'Dagster run')}")
    if not (removed or runs):
        click.echo(f"Nothing was stored for {tenant_id}.")
    for folder in removal.shared_folders(workspace.lake):
        click.echo(f"Kept {workspace.lake.url(folder)}, which may hold the rows of any tenant.")
    if tenant_id in workspace.settings.tenants:
        click.echo(f"Now delete [tenants.{tenant_id}] from kds_etl.toml, or its next input will be loaded.")

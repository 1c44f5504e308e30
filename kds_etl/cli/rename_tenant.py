"""The `rename-tenant` command."""

import click

from kds_etl.cli.options import checked_tenant_id, open_workspace
from kds_etl.errors import UsageError


@click.command("rename-tenant")
@click.argument("old_id", metavar="OLD", callback=checked_tenant_id)
@click.argument("new_id", metavar="NEW")
def rename_tenant(old_id: str, new_id: str) -> None:
    """Move a tenant's history to its new id. Change the id in kds_etl.toml first. After a failure, run it again."""
    from kds_etl.cli.progress import Progress
    from kds_etl.operations import removal, tenant_rename
    from kds_etl.pipeline.recovery.start import write_first_journals
    from kds_etl.sources.registry import REGISTRY
    from kds_etl.sources.synthetic_kds.feed import move_history

    workspace = open_workspace()
    if old_id in workspace.settings.tenants:
        raise UsageError(f"kds_etl.toml still has {old_id}. Change its id there to {new_id} first.")
    new = workspace.settings.tenant(new_id)
    workspace.project(new.engine).require_compiled()
    write_first_journals(workspace)
    moved = False
    for part in tenant_rename.copy_history(workspace, REGISTRY, old_id, new):
        click.echo(f"Copied {part}")
        moved = True
    move_history(workspace, old_id, new)
    tenant_rename.move_local_files(workspace, old_id, new.id)
    progress = Progress(workspace)
    with progress.launching({new.id}) as launcher:
        for adapter in (adapter for adapter in REGISTRY if new.uses(adapter.source_type)):
            launcher.finish_pending(adapter, {new.id})
    if launcher.failures:
        progress.error(f"The data of {old_id} is kept until {new.id} has loaded. Then run this again.")
    elif list(removal.remove_tenant(workspace, old_id, REGISTRY.source_types)) or moved:
        click.echo(f"{old_id} is now {new.id}.")
    else:
        click.echo(f"Nothing is stored for {old_id}.")
    progress.finish()

"""The `withdraw` command."""

import click

from kds_etl.cli.options import open_workspace
from kds_etl.cli.output import print_table, printable
from kds_etl.errors import UsageError
from kds_etl.plurals import counted


@click.command()
@click.argument("names", metavar="[FILE]...", nargs=-1)
@click.option("--tenant", "tenant_id", help="Needed if several tenants drop files.")
def withdraw(names: tuple[str, ...], tenant_id: str | None) -> None:
    """Undo dropped files that were loaded by mistake. With no FILE, list those that are loaded.

    FILE is the name under which it was dropped, or its id. Whatever it replaced comes back, and its bytes stay in
    raw. To load it after all, drop it again.
    """
    from kds_etl.sources.file_drop import decisions
    from kds_etl.sources.file_drop.loaded_files import loaded_files, named
    from kds_etl.sources.file_drop.settings import SOURCE
    from kds_etl.sources.registry import REGISTRY

    workspace = open_workspace()
    tenants = [tenant for tenant in workspace.settings.tenants_using(SOURCE) if tenant_id in (None, tenant.id)]
    if len(tenants) != 1:
        known = ", ".join(tenant.id for tenant in workspace.settings.tenants_using(SOURCE)) or "none"
        raise UsageError(f"Give --tenant one of the tenants that use {SOURCE}: {known}")
    [tenant] = tenants
    files = loaded_files(workspace, tenant)
    if not names:
        columns = ("id", "name", "export", "received", "first_day", "last_day", "rows")
        print_table(columns, ([getattr(file, column) for column in columns] for file in files))
        return

    from kds_etl.cli.progress import Progress

    chosen = {file.id: file for name in names for file in named(files, name)}
    decisions.withdraw(workspace, tenant.id, chosen, {file.raw_batch_id for file in chosen.values()})
    for file in chosen.values():
        click.echo(
            printable(f"Withdrawing {file.name}: {counted(file.rows, 'row')}, {file.first_day} to {file.last_day}.")
        )
    progress = Progress(workspace)
    with progress.launching({tenant.id}) as launcher:
        launcher.finish_pending(REGISTRY[SOURCE], {tenant.id})
    progress.finish()

"""The `forget` command."""

import click

from kds_etl.cli.options import open_workspace, tenant_option
from kds_etl.cli.output import printable
from kds_etl.errors import KdsEtlError
from kds_etl.plurals import counted


@click.command()
@tenant_option
@click.argument("text", required=False)
def forget(tenant_id: str, text: str | None) -> None:
    """Blank a person's name in stored input, and in all that arrives later. It cannot be undone.

    Without TEXT it asks for the name, which then stays out of the shell's history.
    """
    from kds_etl.operations import personal_data
    from kds_etl.pipeline.intake import inbox
    from kds_etl.sources.registry import REGISTRY

    workspace = open_workspace()
    tenant, name = workspace.settings.tenant(tenant_id), text or click.prompt("Name")
    loaded = personal_data.check_name(workspace, REGISTRY, tenant, name)
    outcome = personal_data.forget(workspace, REGISTRY, tenant, name)
    click.echo(f"Blanked it in {counted(outcome.changed, 'file')}. It will be blanked in whatever arrives later.")
    for source in (source for source in tenant.sources if inbox.arrivals(workspace.lake, source, tenant.id)):
        click.echo(f"Input that waits is blanked by the next `kds-etl run {source}`.")
    for column in loaded:
        reset = f"kds-etl run {column.partition('.')[0]} --tenant {tenant.id} --reset"
        click.echo(f"It is still in the loaded column {column}. `{reset}` blanks it in the tables too.")
    if outcome.unreached:
        listed = printable("".join(f"\n  {url}" for url in outcome.unreached))
        raise KdsEtlError(f"These are damaged, locked or too large to search, and may still hold it:{listed}")

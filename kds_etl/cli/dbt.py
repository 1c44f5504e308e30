"""The `dbt` command."""

import sys

import click

from kds_etl.cli.options import open_workspace, tenant_option


@click.command(context_settings={"ignore_unknown_options": True})
@tenant_option
@click.argument("arguments", metavar="-- ARGS", nargs=-1, required=True, type=click.UNPROCESSED)
def dbt(tenant_id: str, arguments: tuple[str, ...]) -> None:
    """Run plain dbt on a tenant's staging data, into a development schema."""
    from kds_etl.operations.dbt_development import run_dbt

    workspace = open_workspace()
    sys.exit(min(abs(run_dbt(workspace, workspace.settings.tenant(tenant_id), arguments)), 1))

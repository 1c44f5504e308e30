"""The `synthetic` command."""

import click

from kds_etl.cli.options import open_workspace, tenant_option
from kds_etl.errors import UsageError


@click.command()
@tenant_option
@click.option("--days", type=click.IntRange(1, 731), help="How many days before today. They replace any earlier ones.")
@click.option("--remove", is_flag=True, help="Remove all the tenant's synthetic tickets.")
def synthetic(tenant_id: str, days: int | None, remove: bool) -> None:
    """Give a tenant simulated kitchen history, until it has its own."""
    if bool(days) == remove:
        raise UsageError("Give either --days or --remove.")
    workspace = open_workspace()
    tenant = workspace.settings.tenant(tenant_id)

    from kds_etl.sources.synthetic_kds.feed import locations_of, remove_history, write_history
    from kds_etl.workers.launcher import user_name

    if not days:
        click.echo(f"Removed {remove_history(workspace, tenant):,} synthetic tickets.")
        return
    tickets = write_history(workspace, tenant, days, user_name())
    click.echo(
        f"Wrote {tickets:,} tickets, with source_type synthetic_kds, for: {', '.join(locations_of(tenant))}.\n"
        "The views leave them out for a location that has real kitchen data.\n"
        f"To remove them: kds-etl synthetic --tenant {tenant.id} --remove"
    )

"""The `trace` command."""

from dataclasses import asdict

import click

from kds_etl.cli.options import json_option, open_workspace, tenant_option
from kds_etl.cli.output import print_json, printable
from kds_etl.errors import KdsEtlError


@click.command()
@click.argument("ticket_id", metavar="TICKET")
@tenant_option
@click.option("--location", "location_id", help="Only this location. Several may use the same id.")
@json_option
def trace(ticket_id: str, tenant_id: str, location_id: str | None, as_json: bool) -> None:
    """Follow a ticket from its curated row to the raw input behind it.

    TICKET is its ticket_id in curated.kds_tickets or curated.kitchen_tickets.
    """
    from kds_etl.pipeline.readers import require_whole
    from kds_etl.pipeline.trace import Ticket
    from kds_etl.sources.registry import REGISTRY

    workspace = open_workspace()
    ticket = Ticket(workspace, workspace.settings.tenant(tenant_id), ticket_id, location_id)
    require_whole(workspace, ticket.tenant)
    adapters = [adapter for adapter in REGISTRY if ticket.tenant.uses(adapter.source_type)]
    steps = [(adapter.source_type, step) for adapter in adapters for step in adapter.trace(ticket)]
    if not steps:
        where = f" at location {location_id}" if location_id else ""
        raise KdsEtlError(
            f"{tenant_id} has no ticket {ticket_id!r}{where}. `kds-etl status` shows whether input is still waiting."
        )
    if as_json:
        print_json({"source_type": source_type} | asdict(step) for source_type, step in steps)
        return
    heading = None
    for source_type, step in sorted(steps, key=lambda item: (item[0], item[1].location_id or "")):
        if heading != (heading := f"Ticket {ticket_id} at location {step.location_id or 'unknown'}, {source_type}"):
            click.echo(printable(f"{heading}\n"))
        facts = step.row or {"batch": step.batch_id, "from": step.origin, "raw": step.raw_url, "message": step.message}
        width = max(map(len, facts))
        lines = [f"  {name:<{width}}  {value}" for name, value in facts.items() if value is not None]
        click.echo(printable("\n".join([step.summary, *lines, ""])))

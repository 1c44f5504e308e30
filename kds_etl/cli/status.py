"""The `status` command."""

import os
from dataclasses import asdict
from textwrap import indent
from typing import TYPE_CHECKING

import click

from kds_etl.cli.options import any_tenant_option, json_option, open_workspace
from kds_etl.cli.output import print_json, print_table, printable
from kds_etl.errors import KdsEtlError, UsageError

if TYPE_CHECKING:
    from kds_etl.operations.status import Status


@click.command()
@any_tenant_option
@json_option
@click.option("--notify", is_flag=True, help="Also send new problems to the webhook in KDS_ETL_WEBHOOK_URL.")
@click.option(
    "--forget-silent", is_flag=True, help="Stop expecting a daemon, worker or connector that has gone silent."
)
def status(tenant_id: str | None, as_json: bool, notify: bool, forget_silent: bool) -> None:
    """Show how each tenant and source is doing. Exits with 1 if something needs attention."""
    from kds_etl.operations import heartbeat, webhook
    from kds_etl.operations.status import all_status
    from kds_etl.sources.registry import REGISTRY

    workspace = open_workspace()
    tenant = workspace.settings.tenant(tenant_id) if tenant_id else None
    if notify and not os.environ.get(webhook.URL_VARIABLE, "").strip():
        raise UsageError(f"--notify needs the webhook's URL in {webhook.URL_VARIABLE}.")
    adapters = [adapter for adapter in REGISTRY if not tenant or tenant.uses(adapter.source_type)]
    for adapter in adapters if forget_silent else ():
        if (last := heartbeat.last_beat(workspace, adapter.source_type)) and last.is_silent:
            heartbeat.sign_off(workspace, adapter.source_type, last.by)
        adapter.forget_silent(workspace)
    rows = [row for row in all_status(workspace, adapters) if not tenant or row.tenant_id in (None, tenant.id)]
    unsent = [error for adapter in adapters if notify and (error := webhook.notify(workspace, adapter))]
    if as_json:
        print_json(asdict(row, dict_factory=_without_parts) | {"needs_attention": bool(row.problems)} for row in rows)
    else:
        _show(rows)
    if unsent:
        raise KdsEtlError(unsent[0])
    if any(row.problems for row in rows):
        raise SystemExit(1)


def _without_parts(fields: list[tuple[str, object]]) -> dict[str, object]:
    return {name: value for name, value in fields if name != "parts"}


def _show(rows: list["Status"]) -> None:
    from kds_etl.ledger.records import utc_now
    from kds_etl.time_spans import ago, span

    print_table(
        ["source", "tenant", "state", "last success", "lag", "pending", "set aside"],
        (
            (
                row.source_type,
                row.tenant_id or "(all)",
                ", ".join(dict.fromkeys(problem.kind.upper() for problem in row.problems)) or "ok",
                ago(row.last_success_at, utc_now()) if row.last_success_at else "never" if row.tenant_id else "",
                "unknown" if row.lag_seconds is None else span(row.lag_seconds) if row.pending else "",
                row.pending,
                row.set_aside,
            )
            for row in rows
        ),
    )
    for row in rows:
        if lines := [f"{problem.kind.upper()}: {problem.message}" for problem in row.problems] + row.notices:
            click.echo(f"\n{row.source_type}, {row.tenant_id or 'all tenants'}")
            click.echo(indent(printable("\n".join(lines)), "  "))
    click.echo()
    if set_aside := sum(row.set_aside for row in rows):
        click.echo(f"{set_aside:,} set aside. `kds-etl failed list` says why.")
    problems = sum(len(row.problems) for row in rows)
    click.echo(f"Problems that need attention: {problems}." if problems else "Nothing needs attention.")

"""Commands that check a deployment and keep it small."""

import sys
from dataclasses import asdict
from textwrap import indent
from typing import TYPE_CHECKING

import click

from kds_etl.cli.options import any_tenant_option, checked_tenant_id, json_option, open_workspace
from kds_etl.cli.output import print_json, printable
from kds_etl.errors import UsageError
from kds_etl.plurals import counted

if TYPE_CHECKING:
    from kds_etl.pipeline.workspace import Workspace


@click.command()
@json_option
def doctor(as_json: bool) -> None:
    """Check the settings and every service that they name, and say how to fix what fails."""
    from kds_etl.operations.doctor import examine
    from kds_etl.pipeline.workspace import current_root
    from kds_etl.sources.registry import REGISTRY

    findings = []
    for finding in examine(REGISTRY, current_root(), _dagster):
        findings.append(finding)
        if not as_json:
            text = f"{finding.check}: {finding.message}" + (f"\nFix: {finding.fix}" if finding.fix else "")
            click.echo(f"{finding.status:<8}{indent(printable(text), ' ' * 8).lstrip()}")
    if as_json:
        print_json(map(asdict, findings))
    if failed := [finding.check for finding in findings if finding.status == "failed"]:
        sys.exit(2 if "settings" in failed else 1)


def _dagster(workspace: "Workspace") -> str:
    from kds_etl.orchestration.instance import dagster_home, open_instance

    with open_instance(workspace) as instance:
        return f"the instance in {dagster_home(workspace)} has {counted(instance.get_runs_count(), 'run')}"


@click.command()
@any_tenant_option
@click.option(
    "--after-days", type=click.IntRange(1), help="Pack days at least this old. [retention] gives the default."
)
@click.option("--keep-runs-days", type=click.IntRange(1), help="Delete finished Dagster runs older than this.")
def compact(tenant_id: str | None, after_days: int | None, keep_runs_days: int | None) -> None:
    """Pack the small files of closed days, and prune old Dagster runs if asked to."""
    from kds_etl.orchestration.instance import open_instance
    from kds_etl.orchestration.retention import apply_retention
    from kds_etl.sources.registry import REGISTRY

    workspace = open_workspace()
    tenant_id = tenant_id and workspace.settings.tenant(tenant_id).id
    given = {"compact_after_days": after_days, "keep_runs_days": keep_runs_days}
    policy = workspace.settings.retention.model_copy(update={name: days for name, days in given.items() if days})
    with open_instance(workspace) as instance:
        apply_retention(workspace, REGISTRY, instance, policy, tenant_id, click.echo)


@click.command("remove-tenant")
@click.argument("tenant_id", metavar="TENANT", callback=checked_tenant_id)
@click.option("--confirm", metavar="TENANT", help="The tenant's id again, in place of the question.")
def remove_tenant(tenant_id: str, confirm: str | None) -> None:
    """Delete a tenant's data for good: lake, warehouse, ledger and Dagster runs."""
    from kds_etl.operations import removal
    from kds_etl.orchestration.instance import open_instance
    from kds_etl.orchestration.retention import delete_runs
    from kds_etl.sources.registry import ALL_SOURCE_TYPES

    workspace = open_workspace()
    question = f"This deletes all of {tenant_id}'s data, raw included, and cannot be undone. Type its id to go on"
    if (click.prompt(question, err=True) if confirm is None else confirm) != tenant_id:
        raise UsageError(f"That is not {tenant_id!r}, so nothing was removed.")
    sources, removed = ALL_SOURCE_TYPES, 0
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

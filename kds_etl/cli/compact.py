"""The `compact` command."""

import click

from kds_etl.cli.options import any_tenant_option, open_workspace


@click.command()
@any_tenant_option
@click.option(
    "--after-days", type=click.IntRange(1), help="Pack days at least this old. [retention] gives the default."
)
@click.option("--keep-runs-days", type=click.IntRange(1), help="Delete finished Dagster runs older than this.")
def compact(tenant_id: str | None, after_days: int | None, keep_runs_days: int | None) -> None:
    """Pack the small files of closed days, and apply the rest of [retention]."""
    from kds_etl.orchestration.instance import open_instance
    from kds_etl.orchestration.retention import apply_retention
    from kds_etl.sources.registry import REGISTRY

    workspace = open_workspace()
    tenant_id = tenant_id and workspace.settings.tenant(tenant_id).id
    given = {"compact_after_days": after_days, "keep_runs_days": keep_runs_days}
    policy = workspace.settings.retention.model_copy(update={name: days for name, days in given.items() if days})
    with open_instance(workspace) as instance:
        apply_retention(workspace, REGISTRY, instance, policy, tenant_id, click.echo)

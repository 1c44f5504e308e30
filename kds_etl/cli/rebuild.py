"""The `rebuild` command."""

import click

from kds_etl.cli.options import any_tenant_option, open_workspace, tenants_using


@click.command()
@click.argument("source", required=False)
@any_tenant_option
def rebuild(source: str | None, tenant_id: str | None) -> None:
    """Recompute curated history from staging, after a change of logic.

    Each tenant's tables of one source are replaced in one transaction.
    """
    from kds_etl.cli.progress import Progress
    from kds_etl.pipeline.recovery.decisions import request_rebuild
    from kds_etl.sources.registry import REGISTRY

    workspace = open_workspace()
    chosen = workspace.settings.tenant(tenant_id) if tenant_id else None
    if source:
        tenants_using(workspace, REGISTRY[source].source_type, tenant_id)
    progress = Progress(workspace)
    with progress.launcher() as launcher:
        for adapter in [REGISTRY[source]] if source else REGISTRY:
            tenants = [t for t in workspace.settings.tenants_using(adapter.source_type) if chosen in (None, t)]
            for tenant in tenants:
                workspace.project(tenant.engine).require_compiled()
                request_rebuild(workspace, adapter.source_type, tenant)
            launcher.finish_pending(workspace, adapter, {tenant.id for tenant in tenants})
    progress.finish()

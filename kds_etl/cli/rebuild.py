"""The `rebuild` command."""

import click

from kds_etl.cli.options import any_tenant_option, open_workspace, tenants_using
from kds_etl.errors import UsageError


@click.command()
@click.argument("source", required=False)
@any_tenant_option
@click.option(
    "--model", "models", multiple=True, help="Instead, build this incremental model anew. It forgets the rows it kept."
)
def rebuild(source: str | None, tenant_id: str | None, models: tuple[str, ...]) -> None:
    """Recompute curated history from staging, after a change of logic.

    Each tenant's tables of one source are replaced in one transaction.
    """
    from kds_etl.cli.progress import Progress
    from kds_etl.pipeline.recovery.decisions import request_rebuild
    from kds_etl.sources.registry import REGISTRY

    workspace = open_workspace()
    chosen = [workspace.settings.tenant(tenant_id)] if tenant_id else list(workspace.settings.tenants.values())
    if source:
        chosen = tenants_using(workspace, REGISTRY[source].source_type, tenant_id)
    for tenant in chosen:
        (project := workspace.project(tenant.engine)).require_compiled()
        known = [node.name for node in project.ordinary.built if node.remembers and node.kind != "snapshot"]
        if unknown := [name for name in models if name not in known]:
            raise UsageError(f"{unknown[0]} is no incremental model. Those are: {', '.join(known) or 'none'}")
    progress = Progress(workspace)
    if models:
        with progress.launching(()) as launcher:
            for tenant in chosen:
                if launcher.build(tenant.id, models):
                    progress.models_built(tenant.id)
    else:
        with progress.launching({tenant.id for tenant in chosen}) as launcher:
            for adapter in [REGISTRY[source]] if source else REGISTRY:
                tenants = [tenant for tenant in chosen if tenant.uses(adapter.source_type)]
                for tenant in tenants:
                    request_rebuild(workspace, adapter.source_type, tenant)
                launcher.finish_pending(adapter, {tenant.id for tenant in tenants})
    progress.finish()

"""An asset check, a job and a schedule for each tenant whose rows can be compared with the system that sent them."""

from pathlib import Path

import dagster as dg

from kds_etl.errors import KdsEtlError
from kds_etl.identity import Trigger
from kds_etl.orchestration.liveness import SOURCE_TAG, marked_alive
from kds_etl.orchestration.partitions import LANE_TAG, run_tags
from kds_etl.orchestration.schedules import tenant_labels
from kds_etl.pipeline.adapter import Adapter
from kds_etl.pipeline.registry import Registry
from kds_etl.pipeline.workspace import Workspace
from kds_etl.workers.catch_up import catch_up


def audit_definitions(workspace: Workspace, registry: Registry, adapter: Adapter) -> dg.Definitions:
    source = adapter.source_type
    # On an asset of their own: on a curated one, each run of a backfill would read the whole source again.
    upstream = dg.AssetSpec(
        ["upstream", source],
        group_name=f"raw_{source}",
        description=f"The system that {source} copies. Its checks compare each tenant's curated tables with it.",
    )
    checks, jobs, schedules = [], [], []
    for tenant, label in tenant_labels(workspace.settings.tenants_using(source)):
        if not (audit := adapter.audit(tenant)):
            continue
        checks.append(check := _check(workspace.root, registry, adapter, tenant.id, upstream.key, f"verify_{label}"))
        job = dg.define_asset_job(
            f"{source}_{label}_verify",
            selection=dg.AssetSelection.checks(check),
            description=f"Compares the curated tables of {tenant.id} with their source.",
            # A lane of its own, so that loading goes on meanwhile.
            run_tags={SOURCE_TAG: source, LANE_TAG: f"{tenant.id}.{source}.verify"},
        )
        jobs.append(job)
        if audit.cron:
            schedules.append(
                dg.ScheduleDefinition(
                    name=f"{job.name}_schedule",
                    job=job,
                    cron_schedule=audit.cron,
                    execution_timezone=tenant.timezone,
                    default_status=dg.DefaultScheduleStatus.RUNNING,
                    tags=run_tags(Trigger.SCHEDULE, f"{job.name}_schedule"),
                )
            )
    return dg.Definitions(assets=[upstream] if checks else [], asset_checks=checks, jobs=jobs, schedules=schedules)


def _check(
    root: Path, registry: Registry, adapter: Adapter, tenant_id: str, asset: dg.AssetKey, name: str
) -> dg.AssetChecksDefinition:
    @dg.asset_check(asset=asset, name=name, description=f"The curated tables of {tenant_id} equal their source.")
    def check(context: dg.AssetCheckExecutionContext) -> dg.AssetCheckResult:
        try:
            workspace = registry.open(root)
            tenant = workspace.settings.tenant(tenant_id)
            if not (tenant.uses(adapter.source_type) and (audit := adapter.audit(tenant))):
                raise KdsEtlError("The settings no longer ask for this check. Reload the definitions.")
            with (
                marked_alive(workspace, context.run.run_id),
                catch_up(registry, workspace, adapter, tenant, Trigger.SCHEDULE) as catching_up,
            ):
                result = audit.run(workspace, tenant, catching_up)
        except (KdsEtlError, OSError) as error:
            raise dg.Failure(str(error)) from None
        return dg.AssetCheckResult(passed=result.passed, description=result.description, metadata=result.details)

    return check

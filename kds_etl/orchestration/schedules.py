"""A Dagster schedule for each that a pulled source gives a tenant, in the tenant's time zone."""

from pathlib import Path
from typing import Any

import dagster as dg

from kds_etl.identity import Trigger
from kds_etl.ledger.records import Partition, fingerprint
from kds_etl.orchestration.partitions import LANE_TAG, lane, partition_key, run_tags, sync_tenants
from kds_etl.pipeline.adapter import Adapter, PullSchedule
from kds_etl.pipeline.registry import Registry
from kds_etl.pipeline.workspace import Workspace
from kds_etl.settings.models import Tenant


def source_schedules(
    workspace: Workspace, registry: Registry, adapter: Adapter, job: Any
) -> list[dg.ScheduleDefinition]:
    tenants = workspace.settings.tenants_using(adapter.source_type)
    # Dagster's names have no hyphen, so two tenants might otherwise get the same.
    labels = [tenant.id.replace("-", "_") for tenant in tenants]
    schedules = []
    for tenant, label in zip(tenants, labels, strict=True):
        suffix = f"_{fingerprint(tenant.id)[:6]}" if labels.count(label) > 1 else ""
        for pull in adapter.schedules(tenant):
            name = f"{adapter.source_type}_{label}{suffix}_{pull.name}"
            schedules.append(_schedule(name, workspace.root, registry, adapter, job, tenant, pull))
    return schedules


def _schedule(
    name: str, root: Path, registry: Registry, adapter: Adapter, job: Any, tenant: Tenant, pull: PullSchedule
) -> dg.ScheduleDefinition:
    @dg.schedule(
        name=name,
        job=job,
        cron_schedule=pull.cron,
        execution_timezone=tenant.timezone,
        default_status=dg.DefaultScheduleStatus.RUNNING,
        description=pull.description,
    )
    def schedule(context: dg.ScheduleEvaluationContext) -> list[dg.RunRequest] | dg.SkipReason:
        workspace, source_type = registry.open(root), adapter.source_type
        current = workspace.settings.tenants.get(tenant.id)
        if not (current and current.uses(source_type) and pull.name in {s.name for s in adapter.schedules(current)}):
            return dg.SkipReason("The settings no longer have this schedule.")
        sync_tenants(context.instance, workspace, [source_type])
        requests = []
        for day in pull.dates(current, context.scheduled_execution_time):
            partition = Partition(source_type, tenant.id, day)
            tags = run_tags(Trigger.SCHEDULE, name, pull=True) | {LANE_TAG: lane(partition)}
            if day >= workspace.settings.first_business_date and not _is_queued(context.instance, partition, tags):
                key = partition_key(partition)
                requests.append(dg.RunRequest(run_key=key, partition_key=key, tags=tags))
        return requests or dg.SkipReason("Its dates are queued already, or before first_business_date.")

    return schedule


def _is_queued(instance: dg.DagsterInstance, partition: Partition, tags: dict[str, str]) -> bool:
    """While a source is slow or down, pulls of one day must not pile up."""
    same = tags | {"dagster/partition": partition_key(partition)}
    return instance.get_runs_count(dg.RunsFilter(statuses=[dg.DagsterRunStatus.QUEUED], tags=same)) > 0

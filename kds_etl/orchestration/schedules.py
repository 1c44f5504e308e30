"""A Dagster schedule for each that a pulled source gives a tenant, in the tenant's time zone.

Dagster's schedules are fixed when the definitions load. A sensor stands in for those that the settings gain later.
"""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

import dagster as dg

from kds_etl.identity import Trigger
from kds_etl.ledger.records import Partition, fingerprint
from kds_etl.orchestration.liveness import is_backing_off
from kds_etl.orchestration.partitions import LANE_TAG, lane, partition_key, run_tags, sync_tenants
from kds_etl.pipeline.adapter import Adapter, PullSchedule
from kds_etl.pipeline.registry import Registry
from kds_etl.pipeline.workspace import Workspace
from kds_etl.settings.models import Tenant

_FREQUENT = timedelta(hours=1)
_WAITING = [dg.DagsterRunStatus.QUEUED, dg.DagsterRunStatus.NOT_STARTED]


@dataclass(frozen=True)
class _Timing:
    name: str
    cron: str
    timezone: str

    def ticks_between(self, start: datetime, end: datetime) -> bool:
        windows = dg.TimeWindowPartitionsDefinition(
            start="2020-01-01", fmt="%Y-%m-%d", cron_schedule=self.cron, timezone=self.timezone
        )
        with dg.partition_loading_context(effective_dt=end):
            latest = windows.get_last_partition_window()
        return latest is not None and latest.end.timestamp() > start.timestamp()


def tenant_labels(tenants: list[Tenant]) -> list[tuple[Tenant, str]]:
    """Dagster's names have no hyphen, so two tenants might otherwise get the same."""
    labels = [tenant.id.replace("-", "_") for tenant in tenants]
    return [
        (tenant, f"{label}_{fingerprint(tenant.id)[:6]}" if labels.count(label) > 1 else label)
        for tenant, label in zip(tenants, labels, strict=True)
    ]


class SourceSchedules:
    def __init__(self, workspace: Workspace, registry: Registry, adapter: Adapter, job: Any) -> None:
        self._root = workspace.root
        self._registry, self._adapter, self._job = registry, adapter, job
        self._loaded = self._in_settings(workspace)

    def schedules(self) -> list[dg.ScheduleDefinition]:
        return [self._schedule(timing, pull.description) for timing, (_, pull) in self._loaded.items()]

    def stand_in_sensor(self) -> dg.SensorDefinition:
        @dg.sensor(
            name=f"{self._adapter.source_type}_new_schedules",
            job=self._job,
            minimum_interval_seconds=60,
            default_status=dg.DefaultSensorStatus.RUNNING,
            description="Runs the schedules that were added or changed in the settings, until the next reload.",
        )
        def sensor(context: dg.SensorEvaluationContext) -> dg.SensorResult:
            workspace, now = self._registry.open(self._root), datetime.now(UTC)
            since = datetime.fromisoformat(context.cursor) if context.cursor else now
            due = [t for t in self._in_settings(workspace) if t not in self._loaded and t.ticks_between(since, now)]
            requests = [r for timing in due for r in self._requests(workspace, context.instance, timing, now)]
            return dg.SensorResult(requests, cursor=now.isoformat())

        return sensor

    def _schedule(self, timing: _Timing, description: str) -> dg.ScheduleDefinition:
        @dg.schedule(
            name=timing.name,
            job=self._job,
            cron_schedule=timing.cron,
            execution_timezone=timing.timezone,
            default_status=dg.DefaultScheduleStatus.RUNNING,
            description=description,
        )
        def schedule(context: dg.ScheduleEvaluationContext) -> list[dg.RunRequest] | dg.SkipReason:
            workspace = self._registry.open(self._root)
            if timing not in self._in_settings(workspace):
                return dg.SkipReason("The settings have changed or dropped this schedule.")
            requests = self._requests(workspace, context.instance, timing, context.scheduled_execution_time)
            return requests or dg.SkipReason("Nothing is due, its dates are queued already, or it keeps failing.")

        return schedule

    def _in_settings(self, workspace: Workspace) -> dict[_Timing, tuple[Tenant, PullSchedule]]:
        source_type, found = self._adapter.source_type, {}
        for tenant, label in tenant_labels(workspace.settings.tenants_using(source_type)):
            for pull in self._adapter.schedules(tenant):
                found[_Timing(f"{source_type}_{label}_{pull.name}", pull.cron, tenant.timezone)] = tenant, pull
        return found

    def _requests(
        self, workspace: Workspace, instance: dg.DagsterInstance, timing: _Timing, at: datetime
    ) -> list[dg.RunRequest]:
        source_type, (tenant, pull) = self._adapter.source_type, self._in_settings(workspace)[timing]
        sync_tenants(instance, workspace, [source_type])
        requests: list[dg.RunRequest] = []
        # A rare pull is never skipped, since nothing would make up for it.
        if pull.apart <= _FREQUENT and is_backing_off(instance, lane(Partition(source_type, tenant.id, at.date()))):
            return requests
        for day in (*pull.dates(tenant, at), *pull.due(workspace, tenant, at)):
            partition = Partition(source_type, tenant.id, day)
            key = partition_key(partition)
            tags = run_tags(Trigger.SCHEDULE, timing.name, pull=True) | {LANE_TAG: lane(partition)}
            # While a source is slow or down, pulls of one day must not pile up.
            queued = dg.RunsFilter(statuses=_WAITING, tags=tags | {"dagster/partition": key})
            if day >= workspace.settings.first_business_date and not instance.get_runs_count(queued):
                requests.append(dg.RunRequest(f"{timing.name} {at} {day}", partition_key=key, tags=tags))
        return requests

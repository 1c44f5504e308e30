"""Compacts the lake and prunes Dagster's history, for the CLI and for an optional daily schedule."""

from collections.abc import Callable, Iterable
from datetime import UTC, datetime, timedelta
from pathlib import Path

import dagster as dg

from kds_etl.errors import KdsEtlError
from kds_etl.operations.compaction import compact
from kds_etl.orchestration.liveness import SOURCE_TAG
from kds_etl.orchestration.partitions import TENANT_TAG
from kds_etl.pipeline.ordinary.last_build import DBT
from kds_etl.pipeline.registry import Registry
from kds_etl.pipeline.workspace import Workspace
from kds_etl.plurals import counted
from kds_etl.settings.production import Retention

_FINISHED = [dg.DagsterRunStatus[name] for name in ("SUCCESS", "FAILURE", "CANCELED")]
_RUNS_AT_ONCE = 500
# After closing time across the Americas.
_DAILY_AT = "30 9 * * *"


def apply_retention(
    workspace: Workspace,
    registry: Registry,
    instance: dg.DagsterInstance,
    policy: Retention,
    tenant_id: str | None,
    say: Callable[[str], None],
) -> None:
    """A tenant that fails does not stop the others."""
    errors, files, folders = [], 0, 0
    for tenant in [tenant_id] if tenant_id else workspace.settings.tenants:
        try:
            for adapter in registry:
                for packed in compact(workspace, adapter.source_type, tenant, policy.compact_after_days):
                    files, folders = files + packed.files, folders + 1
        except (KdsEtlError, OSError) as error:
            errors.append(f"{tenant}: {error}")
    say(f"Packed {files:,} small files into {folders:,}.")
    if policy.keep_runs_days:
        before = datetime.now(UTC) - timedelta(days=policy.keep_runs_days)
        runs = delete_runs(instance, [adapter.source_type for adapter in registry], tenant_id, before)
        say(f"Deleted {counted(runs, 'Dagster run')} older than {policy.keep_runs_days} days.")
    if errors:
        raise KdsEtlError("\n".join(errors))


def delete_runs(
    instance: dg.DagsterInstance, source_types: Iterable[str], tenant_id: str | None, before: datetime | None = None
) -> int:
    """Only our own finished runs: other jobs may share the instance."""
    tags = {SOURCE_TAG: [*source_types, DBT]} | ({TENANT_TAG: [tenant_id]} if tenant_id else {})
    chosen, deleted = dg.RunsFilter(statuses=_FINISHED, tags=tags, created_before=before), 0
    while run_ids := instance.get_run_ids(chosen, limit=_RUNS_AT_ONCE):
        for run_id in run_ids:
            instance.delete_run(run_id)
        deleted += len(run_ids)
    return deleted


def retention_schedule(root: Path, registry: Registry, policy: Retention) -> dg.ScheduleDefinition:
    @dg.op
    def compact_and_prune(context: dg.OpExecutionContext) -> None:
        workspace = registry.open(root)
        apply_retention(workspace, registry, context.instance, workspace.settings.retention, None, context.log.info)

    @dg.job(description="Packs the small files of closed days, and deletes old runs if [retention] says so.")
    def retention() -> None:
        compact_and_prune()

    status = dg.DefaultScheduleStatus.RUNNING if policy.daily else dg.DefaultScheduleStatus.STOPPED
    return dg.ScheduleDefinition(
        name="retention_schedule", job=retention, cron_schedule=_DAILY_AT, default_status=status
    )

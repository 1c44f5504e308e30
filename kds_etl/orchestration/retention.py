"""Compacts the lake and prunes Dagster's history, for the CLI and for a daily schedule."""

import shutil
from collections.abc import Callable, Iterable
from datetime import UTC, datetime, timedelta
from pathlib import Path

import dagster as dg

from kds_etl.errors import KdsEtlError
from kds_etl.operations.compaction import clear_delta_versions, compact, note_retention
from kds_etl.operations.personal_data import strip_old_fields
from kds_etl.orchestration.exports import EXPORT
from kds_etl.orchestration.liveness import SOURCE_TAG
from kds_etl.orchestration.partitions import PARTITION_TAGS, STAGES_TAG, TENANT_TAG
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
    errors, files, folders, cleared = [], 0, 0, 0
    if not tenant_id:
        note_retention(workspace)
    for tenant in [tenant_id] if tenant_id else workspace.settings.tenants:
        try:
            for adapter in registry:
                if policy.keep_personal_days:
                    own = workspace.settings.tenant(tenant)
                    stripped = strip_old_fields(workspace, adapter, own, policy.keep_personal_days)
                    if stripped.changed:
                        say(f"{tenant}: stripped personal fields from {counted(stripped.changed, 'file')}.")
                    errors += [
                        f"{url} cannot be opened, so it keeps its personal fields." for url in stripped.unreached
                    ]
                for packed in compact(workspace, adapter.source_type, tenant, policy.compact_after_days):
                    files, folders = files + packed.files, folders + 1
            cleared += clear_delta_versions(workspace, tenant, policy.keep_delta_hours)
        except (KdsEtlError, OSError) as error:
            errors.append(f"{tenant}: {error}")
    say(f"Packed {files:,} small files into {folders:,}.")
    if cleared:
        say(f"Deleted {counted(cleared, 'file')} of old Delta versions.")
    if policy.keep_runs_days:
        before = datetime.now(UTC) - timedelta(days=policy.keep_runs_days)
        runs = delete_runs(instance, [adapter.source_type for adapter in registry], tenant_id, before)
        say(f"Deleted {counted(runs, 'Dagster run')} older than {policy.keep_runs_days} days.")
    if errors:
        raise KdsEtlError("\n".join(errors))


def delete_runs(
    instance: dg.DagsterInstance, source_types: Iterable[str], tenant_id: str | None, before: datetime | None = None
) -> int:
    """Only our own finished runs: other jobs may share the instance.

    With `before`, each partition keeps its newest runs, since deleting a run deletes its materializations.
    """
    tags = {SOURCE_TAG: [*source_types, DBT, EXPORT]} | ({TENANT_TAG: [tenant_id]} if tenant_id else {})
    chosen, seen, doomed, cursor = dg.RunsFilter(statuses=_FINISHED, tags=tags), set(), [], None
    while records := instance.get_run_records(chosen, limit=_RUNS_AT_ONCE, cursor=cursor):
        for record in records:
            run = record.dagster_run
            # A failed run, or one of a few assets, does not stand in for a whole one that succeeded.
            work = (run.job_name, run.tags[SOURCE_TAG], run.tags.get(PARTITION_TAGS[0]), run.is_success)
            work_and_assets = (*work, frozenset(run.asset_selection or ()), run.tags.get(STAGES_TAG))
            if not before or (record.create_timestamp < before and work_and_assets in seen):
                doomed.append(run.run_id)
            seen.add(work_and_assets)
        cursor = records[-1].dagster_run.run_id
    home = Path(instance.root_directory)
    for run_id in doomed:
        instance.delete_run(run_id)
        # Dagster empties a run's own SQLite file, and leaves it and the run's logs.
        for suffix in ("", "-wal", "-shm"):
            (home / "history" / "runs" / f"{run_id}.db{suffix}").unlink(missing_ok=True)
        shutil.rmtree(home / "storage" / run_id, ignore_errors=True)
    return len(doomed)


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

"""Runs a source's Dagster job in this process, for the CLI."""

import getpass
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from types import TracebackType
from typing import Any, Self

import dagster as dg
from sqlalchemy.exc import OperationalError

from kds_etl.errors import KdsEtlError
from kds_etl.identity import Trigger
from kds_etl.ledger.records import Partition, utc_now
from kds_etl.orchestration.assets import source_assets, source_job
from kds_etl.orchestration.instance import open_instance
from kds_etl.orchestration.liveness import fail_abandoned_runs
from kds_etl.orchestration.ordinary_models import JOB as ORDINARY_JOB
from kds_etl.orchestration.ordinary_models import ordinary_assets, ordinary_job
from kds_etl.orchestration.partitions import TENANT_TAG, partition_key, run_tags, sync_tenants
from kds_etl.orchestration.resources import Listener, Observer, resources
from kds_etl.orchestration.table_assets import TableAssets
from kds_etl.pipeline.adapter import Adapter
from kds_etl.pipeline.ordinary.last_build import DBT
from kds_etl.pipeline.ordinary.planning import due_tenants, obstacle
from kds_etl.pipeline.recovery.observe import Depth
from kds_etl.pipeline.recovery.planning import check_business_date, pending_partitions
from kds_etl.pipeline.recovery.start import end_all_abandoned, record_failed_run
from kds_etl.pipeline.recovery.state import load_state
from kds_etl.pipeline.registry import Registry
from kds_etl.pipeline.workspace import Workspace

# The UI finds a job's runs by this tag, which Dagster sets only on the runs that it launches itself.
_REPOSITORY_TAG = {".dagster/repository": "__repository__@kds_etl"}
_QUIET = {"console": {"config": {"log_level": "CRITICAL"}}}
# A run can make more work pending, as after a change of settings. New arrivals must not keep it going for ever.
_MOST_PASSES = 4


@dataclass(frozen=True)
class RunFailure:
    subject: str
    run_id: str
    message: str

    def __str__(self) -> str:
        return f"{self.subject} (run {self.run_id[:8]}): {self.message}"


class Launcher:
    """Keeps the instance and the jobs loaded between runs."""

    def __init__(
        self,
        registry: Registry,
        workspace: Workspace,
        observe: Observer = lambda batch, result: None,
        on_failure: Callable[[RunFailure], None] = lambda failure: None,
        trigger: Trigger = Trigger.CLI,
        on_build: Callable[[str, bool], None] = lambda tenant_id, succeeded: None,
    ) -> None:
        self._trigger, self._on_build = trigger, on_build
        self._registry, self._observe, self._on_failure = registry, observe, on_failure
        self._jobs: dict[str, tuple[object, dg.JobDefinition]] = {}
        self.instance = open_instance(workspace)
        self.failures = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        self.instance.dispose()

    def tidy(self, workspace: Workspace) -> None:
        end_all_abandoned(workspace)
        fail_abandoned_runs(self.instance, workspace)

    def finish_pending(
        self,
        workspace: Workspace,
        adapter: Adapter,
        tenant_ids: Collection[str] | None = None,
        dates: Collection[date] | None = None,
        skip: Collection[Partition] = (),
        depth: Depth = Depth.FILES,
    ) -> None:
        """Run the pending partitions of these tenants and dates, or of all. A failure stops only its partition."""
        failed = set(skip)
        for _ in range(_MOST_PASSES):
            pending = pending_partitions(workspace, adapter, depth=depth, tenant_ids=tenant_ids, dates=dates)
            if not (chosen := [partition for partition in pending if partition not in failed]):
                return
            failed |= self.run_all(workspace, adapter, chosen)

    def run_all(
        self, workspace: Workspace, adapter: Adapter, partitions: Sequence[Partition], **options: bool
    ) -> set[Partition]:
        """Returns those that failed."""
        return {partition for partition in partitions if not self.run(workspace, adapter, partition, **options)}

    def run(
        self, workspace: Workspace, adapter: Adapter, partition: Partition, *, pull: bool = False, reset: bool = False
    ) -> bool:
        check_business_date(workspace, partition.business_date)
        sync_tenants(self.instance, workspace, [adapter.source_type])
        started = utc_now()
        result = self.job(workspace, adapter).execute_in_process(
            run_config={"loggers": _QUIET, "resources": {"pipeline": {"config": {"force_reset": reset}}}},
            instance=self.instance,
            partition_key=partition_key(partition),
            tags=run_tags(self._trigger, user_name(), pull=pull) | _REPOSITORY_TAG,
            raise_on_error=False,
        )
        if not result.success:
            self.failures += 1
            failures = load_state(workspace.ledger, partition.source_type, partition.tenant_id).failures
            if not any(failure.at >= started for failure in failures):
                with suppress(KdsEtlError, OSError, OperationalError):
                    record_failed_run(workspace, adapter, partition, _failure_message(result))
            subject = f"{partition.tenant_id} {partition.business_date}"
            self._on_failure(RunFailure(subject, result.run_id, _failure_message(result)))
        return result.success

    def build_models(
        self,
        workspace: Workspace,
        tenant_ids: Collection[str] | None = None,
        *,
        unattended: bool = False,
    ) -> list[str]:
        """Has dbt build the ordinary models of the tenants that are due. Returns why any of them must wait."""
        waiting = []
        for tenant in due_tenants(workspace, tenant_ids, unattended=unattended):
            if reason := obstacle(workspace, self._registry, tenant):
                waiting.append(f"{tenant.id}: {reason}")
            else:
                self.build(workspace, tenant.id)
        return waiting

    def build(self, workspace: Workspace, tenant_id: str, refreshed: Sequence[str] = ()) -> bool:
        sync_tenants(self.instance, workspace, [DBT])
        result = self._job(workspace, ORDINARY_JOB, self._ordinary_job).execute_in_process(
            run_config={
                "loggers": _QUIET,
                "ops": {f"{ORDINARY_JOB}__build": {"config": {"full_refresh": [*refreshed]}}},
            },
            instance=self.instance,
            partition_key=tenant_id,
            tags=run_tags(self._trigger, user_name()) | _REPOSITORY_TAG | {TENANT_TAG: tenant_id},
            raise_on_error=False,
        )
        if not result.success:
            self.failures += 1
            self._on_failure(RunFailure(f"{tenant_id} {DBT}", result.run_id, _failure_message(result)))
        self._on_build(tenant_id, result.success)
        return result.success

    def job(self, workspace: Workspace, adapter: Adapter) -> dg.JobDefinition:
        def define(tables: TableAssets) -> tuple[list[dg.AssetsDefinition], Any]:
            assets = source_assets(adapter, tables, workspace.settings.first_business_date)
            return assets, source_job(adapter, assets)

        return self._job(workspace, adapter.source_type, define)

    @staticmethod
    def _ordinary_job(tables: TableAssets) -> tuple[list[dg.AssetsDefinition], Any]:
        assets = ordinary_assets(tables)
        return [assets], ordinary_job(assets)

    def _job(
        self, workspace: Workspace, name: str, define: Callable[[TableAssets], tuple[list[dg.AssetsDefinition], Any]]
    ) -> dg.JobDefinition:
        version = (workspace.project().fingerprint, workspace.settings.first_business_date)
        if name not in self._jobs or self._jobs[name][0] != version:
            assets, job = define(TableAssets(workspace.project(), documented=False))
            used = resources(workspace.root, self._registry, Listener(self._observe))
            definitions = dg.Definitions(assets=assets, jobs=[job], resources=used, executor=dg.in_process_executor)
            self._jobs[name] = version, definitions.resolve_job_def(name)
        return self._jobs[name][1]


def user_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        # A container may run as a user that has no name.
        return "unknown"


def _failure_message(result: dg.ExecuteInProcessResult) -> str:
    messages = []
    for event in result.all_events:
        if event.is_step_failure:
            data = event.step_failure_data
            if data.user_failure_data and data.user_failure_data.description:
                messages.append(data.user_failure_data.description)
            elif data.error:
                messages.append((data.error.cause or data.error).message.strip())
        elif event.is_resource_init_failure and (error := event.engine_event_data.error):
            messages.append((error.cause or error).message.strip())
    return "\n".join(messages) or "The run was interrupted."

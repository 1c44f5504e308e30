"""The CLI's side of Dagster: reports, dbt's builds and tidying. Importing this module imports Dagster."""

from collections.abc import Callable, Collection, Sequence
from datetime import date

import dagster as dg

from kds_etl.identity import Trigger
from kds_etl.ledger.records import Partition
from kds_etl.orchestration.instance import open_instance
from kds_etl.orchestration.liveness import fail_abandoned_runs
from kds_etl.orchestration.partitions import TENANT_TAG, run_tags, sync_tenants
from kds_etl.orchestration.reports import QUIET, REPOSITORY_TAG, report, report_while_publishing
from kds_etl.pipeline.ordinary.last_build import DBT
from kds_etl.pipeline.registry import Registry
from kds_etl.pipeline.workspace import Workspace


class DagsterLink:
    def __init__(self, registry: Registry, workspace: Workspace) -> None:
        self._registry, self.instance = registry, open_instance(workspace)
        fail_abandoned_runs(self.instance, workspace)

    def close(self) -> None:
        self.instance.dispose()

    def report(
        self, workspace: Workspace, source_type: str, tenant_id: str, ran: Collection[date], *, only_those: bool = False
    ) -> None:
        report(self.instance, workspace, source_type, tenant_id, ran, only_those=only_those)

    def report_while_publishing(
        self, workspace: Workspace, partition: Partition, published: Callable[[], Collection[str]]
    ) -> None:
        report_while_publishing(self.instance, workspace, partition, published)

    def build_models(
        self, workspace: Workspace, tenant_id: str, requested_by: str, refreshed: Sequence[str] = ()
    ) -> str | None:
        """Runs the job of the ordinary models. Returns why it failed, if it did."""
        from kds_etl.orchestration.ordinary_models import JOB, ordinary_assets, ordinary_job
        from kds_etl.orchestration.resources import resources
        from kds_etl.orchestration.table_assets import TableAssets

        assets, used = ordinary_assets(TableAssets(workspace.project())), resources(workspace.root, self._registry)
        definitions = dg.Definitions(
            [assets], jobs=[ordinary_job(assets)], resources=used, executor=dg.in_process_executor
        )
        sync_tenants(self.instance, workspace, [DBT])
        result = definitions.resolve_job_def(JOB).execute_in_process(
            run_config=QUIET | {"ops": {assets.op.name: {"config": {"full_refresh": [*refreshed]}}}},
            instance=self.instance,
            partition_key=tenant_id,
            tags=run_tags(Trigger.CLI, requested_by) | REPOSITORY_TAG | {TENANT_TAG: tenant_id},
            raise_on_error=False,
        )
        return None if result.success else _failure_message(result)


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

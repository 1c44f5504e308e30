"""Keeps fresh the files that tenants' `export` settings name."""

import dagster as dg

from kds_etl.errors import KdsEtlError
from kds_etl.operations.export import due_for_export, refresh_export
from kds_etl.orchestration.liveness import SOURCE_TAG, busy_lanes, is_backing_off
from kds_etl.orchestration.partitions import LANE_TAG
from kds_etl.pipeline.registry import Registry
from kds_etl.pipeline.workspace import Workspace

EXPORT = "export"


def export_definitions(workspace: Workspace, registry: Registry) -> dg.Definitions:
    root = workspace.root
    if not any(tenant.export for tenant in workspace.settings.tenants.values()):
        return dg.Definitions()

    @dg.op
    def write_exports() -> None:
        now, errors = registry.open(root), []
        for tenant in due_for_export(now, None, unattended=False):
            try:
                refresh_export(now, tenant)
            except (KdsEtlError, OSError) as error:
                errors.append(f"{tenant.id}: {error}")
        if errors:
            raise dg.Failure("\n".join(errors))

    @dg.job(name=EXPORT, executor_def=dg.in_process_executor, run_tags={SOURCE_TAG: EXPORT, LANE_TAG: EXPORT})
    def job() -> None:
        """Writes each tenant's DuckDB export that lacks a change."""
        write_exports()

    @dg.sensor(job=job, default_status=dg.DefaultSensorStatus.RUNNING)
    def export_sensor(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        if EXPORT in busy_lanes(context.instance) or is_backing_off(context.instance, EXPORT):
            return dg.SkipReason("An export is running, or has just failed.")
        is_due = due_for_export(registry.open(root), None, unattended=True)
        return dg.RunRequest() if is_due else dg.SkipReason("No export is due.")

    return dg.Definitions(jobs=[job], sensors=[export_sensor])

"""A job and a schedule for each tenant whose `report` setting names a file."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

import dagster as dg

from kds_etl.errors import KdsEtlError
from kds_etl.orchestration.schedules import tenant_labels
from kds_etl.pipeline.registry import Registry
from kds_etl.pipeline.workspace import Workspace

# By then the nightly pulls have run.
_HOURS_INTO_THE_DAY = 3


def report_definitions(workspace: Workspace, registry: Registry) -> dg.Definitions:
    schedules = [
        dg.ScheduleDefinition(
            name=f"report_{label}_morning",
            job=_job(workspace.root, registry, tenant.id, label),
            cron_schedule=f"{start.minute} {(start.hour + _HOURS_INTO_THE_DAY) % 24} * * *",
            execution_timezone=tenant.timezone,
            default_status=dg.DefaultScheduleStatus.RUNNING,
        )
        for tenant, label in tenant_labels(list(workspace.settings.tenants.values()))
        if tenant.report
        for start in [tenant.day_starts_at]
    ]
    return dg.Definitions(schedules=schedules)


def _job(root: Path, registry: Registry, tenant_id: str, label: str) -> dg.JobDefinition:
    @dg.op(name=f"write_report_{label}")
    def write(context: dg.OpExecutionContext) -> None:
        from kds_etl.report.figures import Period
        from kds_etl.report.page import write_report

        try:
            workspace = registry.open(root)
            if not (tenant := workspace.settings.tenant(tenant_id)).report:
                raise KdsEtlError("The settings no longer ask for this report. Reload the definitions.")
            last = tenant.service_date_at(datetime.now(UTC)) - timedelta(days=1)
            out = root / tenant.report.replace("{date}", str(last))
            write_report(workspace, tenant, Period(last - timedelta(days=6), last), out)
        except (KdsEtlError, OSError) as error:
            raise dg.Failure(str(error)) from None
        context.add_output_metadata({"path": dg.MetadataValue.path(out)})

    @dg.job(name=f"report_{label}", executor_def=dg.in_process_executor)
    def job() -> None:
        """Writes the kitchen report for the seven days up to yesterday."""
        write()

    return job

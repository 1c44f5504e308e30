"""The code location that `workspace.yaml` loads."""

from pathlib import Path

import dagster as dg

from kds_etl.orchestration.assets import source_assets, source_job
from kds_etl.orchestration.audits import audit_definitions
from kds_etl.orchestration.documentation import Documentation
from kds_etl.orchestration.partitions import oldest_shown_date
from kds_etl.orchestration.resources import resources
from kds_etl.orchestration.retention import retention_schedule
from kds_etl.orchestration.schedules import SourceSchedules
from kds_etl.orchestration.sensors import source_sensor
from kds_etl.orchestration.specs import accept_previews, unscheduled_specs
from kds_etl.orchestration.status import status_definitions
from kds_etl.pipeline.registry import Registry
from kds_etl.pipeline.workspace import current_root
from kds_etl.sources.registry import REGISTRY


def build_definitions(root: Path, registry: Registry) -> dg.Definitions:
    accept_previews()
    workspace = registry.open(root)
    project = workspace.project()
    document = Documentation(project, [tenant.engine for tenant in workspace.settings.tenants.values()]).add_to
    assets: list[dg.AssetsDefinition | dg.AssetSpec] = [
        document(spec) for spec in unscheduled_specs(project, {adapter.source_type for adapter in registry})
    ]
    jobs, sensors, schedules = [], [], []
    for adapter in registry:
        own = source_assets(adapter, project, oldest_shown_date(workspace, adapter.source_type), document)
        assets += own
        jobs.append(job := source_job(adapter, own))
        sensors.append(source_sensor(root, registry, adapter, job))
        if not adapter.intake:
            timed = SourceSchedules(workspace, registry, adapter, job)
            schedules += timed.schedules()
            sensors.append(timed.stand_in_sensor())
    loading = dg.Definitions(
        assets=assets,
        jobs=jobs,
        sensors=sensors,
        schedules=[*schedules, retention_schedule(root, registry, workspace.settings.retention)],
        resources=resources(root, registry, lambda batch, result: None),
        executor=dg.in_process_executor,
    )
    audits = (audit_definitions(workspace, registry, adapter) for adapter in registry)
    return dg.Definitions.merge(loading, status_definitions(workspace, registry), *audits)


@dg.definitions
def defs() -> dg.Definitions:
    return build_definitions(current_root(), REGISTRY)

"""The code location that `workspace.yaml` loads."""

from pathlib import Path

import dagster as dg

from kds_etl.orchestration.assets import source_assets, source_job
from kds_etl.orchestration.audits import audit_definitions
from kds_etl.orchestration.exports import export_definitions
from kds_etl.orchestration.kitchen_reports import report_definitions
from kds_etl.orchestration.ordinary_models import ordinary_assets, ordinary_job, ordinary_sensor
from kds_etl.orchestration.partitions import oldest_shown_date, partitions_definition
from kds_etl.orchestration.resources import resources
from kds_etl.orchestration.retention import retention_schedule
from kds_etl.orchestration.schedules import SourceSchedules
from kds_etl.orchestration.sensors import source_sensor
from kds_etl.orchestration.specs import unscheduled_specs
from kds_etl.orchestration.status import status_definitions
from kds_etl.orchestration.table_assets import TableAssets
from kds_etl.pipeline.registry import Registry
from kds_etl.pipeline.workspace import current_root
from kds_etl.sources.registry import REGISTRY


def build_definitions(root: Path, registry: Registry) -> dg.Definitions:
    registry = registry.at(root)
    workspace = registry.open(root)
    tables = TableAssets(workspace.project(), [tenant.engine for tenant in workspace.settings.tenants.values()])
    assets: list[dg.AssetsDefinition | dg.AssetSpec] = [*unscheduled_specs(tables, {a.source_type for a in registry})]
    jobs, sensors, schedules = [], [], []
    for adapter in registry:
        own = source_assets(adapter, tables, oldest_shown_date(workspace, adapter.source_type))
        assets += own
        jobs.append(job := source_job(adapter, own))
        sensors.append(source_sensor(root, registry, adapter, job))
        if not adapter.intake:
            timed = SourceSchedules(workspace, registry, adapter, job)
            schedules += timed.schedules()
            sensors.append(timed.stand_in_sensor())
    if tables.project.ordinary.nodes:
        assets.append(models := ordinary_assets(tables))
        jobs.append(job := ordinary_job(models))
        sensors.append(ordinary_sensor(root, registry, job))
    loading = dg.Definitions(
        assets=assets,
        jobs=jobs,
        sensors=sensors,
        schedules=[*schedules, retention_schedule(root, registry, workspace.settings.retention)],
        resources=resources(root, registry),
        executor=dg.in_process_executor,
    )
    audits = (audit_definitions(workspace, registry, adapter) for adapter in registry)
    others = (define(workspace, registry) for define in (status_definitions, export_definitions, report_definitions))
    return dg.Definitions.merge(loading, *others, *audits)


def source_partitions(source_type: str) -> dg.MultiPartitionsDefinition:
    """Those of a source's assets, for your own downstream of them."""
    source_type = REGISTRY[source_type].source_type
    return partitions_definition(source_type, oldest_shown_date(REGISTRY.open(current_root()), source_type))


@dg.definitions
def defs() -> dg.Definitions:
    return build_definitions(current_root(), REGISTRY)

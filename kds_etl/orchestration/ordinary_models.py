"""The assets, job and sensor of the models that dbt itself builds. Their partitions are the tenants."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import dagster as dg
from pydantic import Field

from kds_etl.dbt.project import Project
from kds_etl.errors import KdsEtlError
from kds_etl.identity import Trigger
from kds_etl.orchestration.checks import ordinary_check_results, ordinary_check_spec
from kds_etl.orchestration.liveness import SOURCE_TAG, busy_lanes, is_backing_off, tag_as_ours
from kds_etl.orchestration.partitions import LANE_TAG, TENANT_TAG, run_tags, sync_tenants, tenant_partitions
from kds_etl.orchestration.resources import PipelineResource
from kds_etl.orchestration.table_assets import TableAssets, asset_key
from kds_etl.pipeline.ordinary.build import Built, ModelsBuild
from kds_etl.pipeline.ordinary.last_build import DBT
from kds_etl.pipeline.ordinary.planning import due_tenants, obstacle
from kds_etl.pipeline.registry import Registry

JOB = "dbt_models"
PUBLISHED = dg.AssetKey(["published", DBT])
# dagster.yaml limits how many runs with this tag go at once.
_BUILD_TAG = "kds_etl/dbt"
_EVERY_SECONDS, _MOST_RUNS_PER_TICK = 9, 20


class BuildConfig(dg.Config):
    full_refresh: list[str] = Field(default=[], description="Incremental models to build anew. They forget their rows.")


def ordinary_keys(project: Project) -> list[dg.AssetKey]:
    return [*(asset_key(str(node.relation)) for node in project.ordinary.built), PUBLISHED]


def ordinary_assets(tables: TableAssets) -> dg.AssetsDefinition:
    models = [tables.spec(str(node.relation)) for node in tables.project.ordinary.built]
    published = dg.AssetSpec(
        PUBLISHED,
        deps=[spec.key for spec in models],
        group_name=f"ordinary_{DBT}",
        description="A whole build by dbt. Its tables, and what its models remember, are then in the lake.",
        kinds={"parquet"},
    )
    specs = [spec.replace_attributes(skippable=True) for spec in (*models, published)]

    @dg.multi_asset(
        name=f"{JOB}__build",
        specs=specs,
        check_specs=[ordinary_check_spec(spec.key) for spec in specs],
        partitions_def=tenant_partitions(DBT),
        can_subset=True,
    )
    def build(
        context: dg.AssetExecutionContext, config: BuildConfig, pipeline: PipelineResource
    ) -> Iterator[dg.MaterializeResult[Any] | dg.AssetCheckResult]:
        workspace, selected = pipeline.workspace, context.selected_asset_keys
        checked = [key.asset_key for key in context.selected_asset_check_keys]
        if not selected:
            yield from ordinary_check_results(workspace, workspace.project(), checked)
            return
        if not context.has_partition_key:
            raise dg.Failure("Choose a tenant, at the top left of the launchpad.")
        tag_as_ours(context, {SOURCE_TAG: DBT, TENANT_TAG: context.partition_key})
        try:
            tenant = workspace.settings.tenant(context.partition_key)
            models = ModelsBuild(workspace, pipeline.registry, tenant, _run_dbt)
            relations = None if PUBLISHED in selected else [".".join(key.path) for key in selected]
            findings = models.run(relations, config.full_refresh)
        except (KdsEtlError, OSError) as error:
            raise dg.Failure(str(error), metadata={"cause": str(error)}) from None
        errors = [finding.text for finding in findings if finding.is_error]
        made = {asset_key(relation): _metadata(tenant.id, built) for relation, built in models.built.items()}
        if not errors:
            made[PUBLISHED] = {"tenant": tenant.id, "models_built": len(models.built)}
        yield from (
            dg.MaterializeResult(asset_key=s.key, metadata=made[s.key])
            for s in specs
            if s.key in made.keys() & selected
        )
        yield from ordinary_check_results(workspace, workspace.project(tenant.engine), checked)
        if errors:
            then = "Loading goes on. Once the cause is mended, the next build clears this."
            raise dg.Failure("\n".join([*errors, then]))

    return build


def ordinary_job(assets: dg.AssetsDefinition) -> Any:
    description = "Has dbt build the seeds, snapshots and other ordinary models of one tenant."
    return dg.define_asset_job(JOB, [assets], description=description, run_tags={SOURCE_TAG: DBT, _BUILD_TAG: "true"})


def ordinary_sensor(root: Path, registry: Registry, job: Any) -> dg.SensorDefinition:
    name = f"{JOB}_sensor"

    @dg.sensor(
        name=name,
        job=job,
        minimum_interval_seconds=_EVERY_SECONDS,
        default_status=dg.DefaultSensorStatus.RUNNING,
        description="Requests a build for each tenant whose rows or models have changed since its last.",
    )
    def sensor(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        workspace, busy = registry.open(root), busy_lanes(context.instance)
        sync_tenants(context.instance, workspace, [DBT])
        requests: list[dg.RunRequest] = []
        for tenant in due_tenants(workspace, unattended=True):
            lane = f"{tenant.id}.{DBT}"
            if not (lane in busy or is_backing_off(context.instance, lane) or obstacle(workspace, registry, tenant)):
                tags = run_tags(Trigger.SENSOR, name) | {LANE_TAG: lane, TENANT_TAG: tenant.id}
                requests.append(dg.RunRequest(partition_key=tenant.id, tags=tags))
            if len(requests) == _MOST_RUNS_PER_TICK:
                break
        return dg.SensorResult(requests) if requests else dg.SensorResult(skip_reason="Nothing is due.")

    return sensor


def _run_dbt(executable: Path, project_dir: Path, target: str, output: Path) -> str | None:
    # It takes seconds to import.
    from dagster_dbt import DbtCliResource

    dbt = DbtCliResource(project_dir=project_dir, target=target, dbt_executable=executable)
    error = dbt.cli(["build"], target_path=output, raise_on_error=False).get_error()
    return str(error).rpartition("Errors parsed from dbt logs:")[2].strip() if error else None


def _metadata(tenant_id: str, built: Built) -> dict[str, Any]:
    metadata: dict[str, Any] = {"tenant": tenant_id, "seconds": round(built.seconds, 3)}
    if built.columns:
        metadata["dagster/column_schema"] = dg.TableSchema([dg.TableColumn(c.name, c.data_type) for c in built.columns])
    if built.rows is not None:
        metadata["dagster/row_count"] = built.rows
    return metadata

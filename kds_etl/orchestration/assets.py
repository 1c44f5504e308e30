"""A source's assets and job, built from its adapter."""

from collections.abc import Iterator
from datetime import date
from typing import Any

import dagster as dg

from kds_etl.errors import KdsEtlError
from kds_etl.identity import Stage
from kds_etl.orchestration import stage_results
from kds_etl.orchestration.checks import check_results, check_specs
from kds_etl.orchestration.liveness import SOURCE_TAG, tag_as_ours
from kds_etl.orchestration.partitions import partition_of, partitions_definition
from kds_etl.orchestration.resources import CuratedExecutorResource, PipelineResource
from kds_etl.orchestration.specs import LAYERS, stage_specs
from kds_etl.orchestration.table_assets import TableAssets
from kds_etl.pipeline.adapter import Adapter
from kds_etl.pipeline.executor.transaction import RolledBackError
from kds_etl.pipeline.recovery.state import load_state

Result = dg.MaterializeResult[Any] | dg.AssetCheckResult


def source_assets(adapter: Adapter, tables: TableAssets, first_date: date) -> list[dg.AssetsDefinition]:
    partitions = partitions_definition(adapter.source_type, first_date)
    return [_stage_asset(adapter, stage, specs, partitions) for stage, specs in stage_specs(adapter, tables).items()]


def source_job(adapter: Adapter, assets: list[dg.AssetsDefinition]) -> Any:
    """What sensors, schedules and the UI run."""
    # Pushed input is the kind that people wait for, so it leaves the run queue ahead of backfills.
    priority = {"dagster/priority": "1"} if adapter.intake else {}
    return dg.define_asset_job(
        adapter.source_type,
        selection=assets,
        description=f"All five stages of {adapter.source_type}, for one tenant and business date.",
        run_tags={SOURCE_TAG: adapter.source_type} | priority,
    )


def _stage_asset(
    adapter: Adapter, stage: Stage, specs: list[dg.AssetSpec], partitions: dg.MultiPartitionsDefinition
) -> dg.AssetsDefinition:
    keys = [spec.key for spec in specs]

    # It cannot be subset: a layer's tables share a transaction.
    @dg.multi_asset(
        name=f"{adapter.source_type}__{stage}",
        specs=specs,
        check_specs=check_specs(stage, keys),
        partitions_def=partitions,
    )
    def run_stage(
        context: dg.AssetExecutionContext, pipeline: PipelineResource, curated_executor: CuratedExecutorResource
    ) -> Iterator[Result]:
        if not context.has_partition_key:
            raise dg.Failure("Choose one partition, a business date and a tenant, at the top left of the launchpad.")
        partition = partition_of(adapter.source_type, context.partition_key)
        tag_as_ours(context, {SOURCE_TAG: adapter.source_type})
        try:
            run = pipeline.partition_run(adapter, partition, curated_executor)
            batches = [batch for batch, _ in run.run(stage)]
        except RolledBackError as error:
            yield from check_results(pipeline.workspace, run.project, adapter.source_type, stage, keys)
            raise stage_results.failure(str(error), partition, executor=error.report.as_details()["targets"]) from None
        except (KdsEtlError, OSError) as error:
            raise stage_results.failure(str(error), partition) from None
        state = load_state(pipeline.workspace.ledger, partition.source_type, partition.tenant_id)
        for key in keys:
            yield dg.MaterializeResult(asset_key=key, metadata=stage_results.metadata(stage, key, batches, state))
        yield from check_results(pipeline.workspace, run.project, adapter.source_type, stage, keys)
        if run.errors and _is_last_of_run(context, stage):
            raise stage_results.failure("\n".join(run.errors), partition)

    return run_stage


def _is_last_of_run(context: dg.AssetExecutionContext, stage: Stage) -> bool:
    later = {LAYERS[other] for other in stage.later}
    return not any(key.path[0] in later for key in context.job_def.asset_layer.selected_asset_keys)

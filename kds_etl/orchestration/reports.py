"""Tells Dagster of work that the CLI or `--follow` has done: one run for all of a partition's new batches.

A run of the source's own job writes four times as many events, which would cost more than a small batch does.
"""

import uuid
from collections.abc import Collection, Iterator
from datetime import date
from functools import cache
from typing import Any

import dagster as dg

from kds_etl.identity import Stage, Trigger
from kds_etl.orchestration import stage_results
from kds_etl.orchestration.checks import as_evaluation, check_results
from kds_etl.orchestration.liveness import SOURCE_TAG, marked_alive
from kds_etl.orchestration.partitions import (
    PARTITION_TAGS,
    STAGES_TAG,
    partition_key,
    partitions_definition,
    run_tags,
    sync_tenants,
)
from kds_etl.orchestration.specs import stage_keys
from kds_etl.pipeline.recovery.state import load_state
from kds_etl.pipeline.unreported import Unreported, unreported
from kds_etl.pipeline.workspace import Workspace

# The UI finds a job's runs by this tag, which Dagster sets only on the runs that it launches itself.
REPOSITORY_TAG = {".dagster/repository": "__repository__@kds_etl"}
QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}

Event = dg.AssetMaterialization | dg.AssetCheckEvaluation


def report(
    instance: dg.DagsterInstance,
    workspace: Workspace,
    source_type: str,
    tenant_id: str,
    ran: Collection[date],
    *,
    only_those: bool = False,
) -> None:
    """After a kill between the run and the ledger's note of it, the same work is reported again."""
    with workspace.ledger.locks.hold(f"report.{tenant_id}.{source_type}"):
        for work in unreported(workspace, source_type, tenant_id, ran):
            if (only_those and work.partition.business_date not in ran) or not _is_news(instance, work):
                continue
            sync_tenants(instance, workspace, [source_type])
            with marked_alive(workspace, run_id := str(uuid.uuid4())):
                _run(instance, workspace, work, run_id)
            workspace.ledger.set_run(work.batches, run_id)


def _is_news(instance: dg.DagsterInstance, work: Unreported) -> bool:
    """A run with no batch matters only if it failed, or has ended a failure."""
    if work.batches or work.failure:
        return True
    tags = {SOURCE_TAG: work.partition.source_type, PARTITION_TAGS[0]: partition_key(work.partition)}
    return any(run.is_failure for run in instance.get_runs(dg.RunsFilter(tags=tags), limit=1))


def _run(instance: dg.DagsterInstance, workspace: Workspace, work: Unreported, run_id: str) -> None:
    partition, key = work.partition, partition_key(work.partition)
    trigger, who = (
        (work.batches[-1].trigger, work.batches[-1].requested_by) if work.batches else (Trigger.CLI, "kds-etl")
    )
    tags = run_tags(Trigger(trigger), who) | REPOSITORY_TAG | {SOURCE_TAG: partition.source_type}
    if len(work.done_stages) < len(Stage):
        tags[STAGES_TAG] = " ".join(work.done_stages)
    options: dict[str, Any] = {"instance": instance, "run_config": QUIET, "run_id": run_id}
    if work.failed_stage:
        job = _failing_job(workspace, work, work.failed_stage)
        job.execute_in_process(partition_key=key, tags=tags, raise_on_error=False, **options)
    else:
        tags |= dict(zip(PARTITION_TAGS, (key, partition.tenant_id, str(partition.business_date)), strict=True))
        events = {"events": _events(workspace, work)}
        _job(partition.source_type).execute_in_process(tags=tags, resources=events, **options)


def _events(workspace: Workspace, work: Unreported) -> list[Event]:
    source, key, project = work.partition.source_type, partition_key(work.partition), workspace.project()
    state, events = load_state(workspace.ledger, source, work.partition.tenant_id), list[Event]()
    for stage in Stage:
        keys = stage_keys(source, stage, project)
        if stage in work.done_stages:
            for asset in keys:
                metadata = stage_results.metadata(stage, asset, work.succeeded(stage), state)
                events.append(dg.AssetMaterialization(asset, partition=key, metadata=metadata))
        if stage in (*work.done_stages, work.failed_stage):
            events += map(as_evaluation, check_results(workspace, project, source, stage, keys))
    return events


@cache
def _job(name: str) -> dg.JobDefinition:
    @dg.op(required_resource_keys={"events"})
    def stages(context: dg.OpExecutionContext) -> None:
        for event in context.resources.events:
            context.log_event(event)

    return dg.GraphDefinition(name, node_defs=[stages]).to_job(executor_def=dg.in_process_executor)


def _failing_job(workspace: Workspace, work: Unreported, stage: Stage) -> dg.JobDefinition:
    """The failed layer's assets are its own, so that the UI shows their partition as failed."""
    source, error = work.partition.source_type, work.failure.error if work.failure else ""

    @dg.multi_asset(
        name=f"{source}__{stage}",
        specs=[dg.AssetSpec(key) for key in stage_keys(source, stage, workspace.project())],
        partitions_def=partitions_definition(source, workspace.settings.first_business_date),
    )
    def failed() -> Iterator[Event]:
        yield from _events(workspace, work)
        targets = work.batches[-1].details.get("targets") if work.batches and work.batches[-1].error else None
        raise stage_results.failure(error, work.partition, **({"executor": targets} if targets else {}))

    definitions = dg.Definitions([failed], jobs=[dg.define_asset_job(source)], executor=dg.in_process_executor)
    return definitions.resolve_job_def(source)

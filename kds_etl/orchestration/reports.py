"""Tells Dagster of work that the CLI or `--follow` has done: one run for all of a partition's new batches.

A run of the source's own job writes four times as many events, which would cost more than a small batch does.
"""

import uuid
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from datetime import date
from functools import cache, partial

import dagster as dg

from kds_etl.identity import Stage, Trigger
from kds_etl.ledger.records import Partition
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
    with _reporting(workspace, source_type, tenant_id):
        for work in unreported(workspace, source_type, tenant_id, ran):
            if (only_those and work.partition.business_date not in ran) or not _is_news(instance, work):
                continue
            with _new_run(instance, workspace, source_type) as run_id:
                if work.failed_stage:
                    _run_failing(instance, workspace, work, work.failed_stage, run_id)
                else:
                    _run(instance, work, run_id, work.done_stages, partial(_events, workspace, work, work.done_stages))
            workspace.ledger.set_run(work.batches, run_id)


def report_while_publishing(
    instance: dg.DagsterInstance, workspace: Workspace, partition: Partition, published: Callable[[], Collection[str]]
) -> None:
    """Begins the report of a run that has only its last stage left.

    `published` waits for that run to end, and gives the ids of that stage's batches. If it did not finish, this report
    has the other four stages, and the next `report` has the rest.
    """
    scope, last = (partition.source_type, partition.tenant_id), Stage.CURATED_TO_S3

    def own_work() -> Unreported:
        return next(w for w in unreported(workspace, *scope, [partition.business_date]) if w.partition == partition)

    def events() -> Iterator[Event]:
        yield from _events(workspace, work, last.earlier)
        batch_ids, ended = published(), own_work()
        own = [batch for batch in ended.batches if batch.batch_id in batch_ids]
        if own and not ended.failure and not ended.waiting_stages:
            told.extend(own)
            yield from _events(workspace, replace(ended, batches=own), [last])
        else:
            instance.add_run_tags(run_id, _stages_tag(last.earlier))

    with _reporting(workspace, *scope):
        work = own_work()
        told = [batch for batch in work.batches if batch.stage != last]
        if told and not work.failure and work.waiting_stages == {last}:
            with _new_run(instance, workspace, partition.source_type) as run_id:
                _run(instance, work, run_id, list(Stage), events)
            workspace.ledger.set_run(told, run_id)


def _reporting(workspace: Workspace, source_type: str, tenant_id: str) -> AbstractContextManager[None]:
    return workspace.ledger.locks.hold(f"report.{tenant_id}.{source_type}")


@contextmanager
def _new_run(instance: dg.DagsterInstance, workspace: Workspace, source_type: str) -> Iterator[str]:
    sync_tenants(instance, workspace, [source_type])
    with marked_alive(workspace, run_id := str(uuid.uuid4())):
        yield run_id


def _is_news(instance: dg.DagsterInstance, work: Unreported) -> bool:
    """A run with no batch matters only if it failed, or has ended a failure."""
    if work.batches or work.failure:
        return True
    tags = {SOURCE_TAG: work.partition.source_type, PARTITION_TAGS[0]: partition_key(work.partition)}
    return any(run.is_failure for run in instance.get_runs(dg.RunsFilter(tags=tags), limit=1))


def _run(
    instance: dg.DagsterInstance,
    work: Unreported,
    run_id: str,
    stages: Sequence[Stage],
    events: Callable[[], Iterator[Event]],
) -> None:
    partition = work.partition
    values = (partition_key(partition), partition.tenant_id, str(partition.business_date))
    tags = _tags(work, stages) | dict(zip(PARTITION_TAGS, values, strict=True))
    _job(partition.source_type).execute_in_process(
        QUIET, instance, tags=tags, resources={"events": events}, run_id=run_id
    )


def _run_failing(
    instance: dg.DagsterInstance, workspace: Workspace, work: Unreported, stage: Stage, run_id: str
) -> None:
    key, tags = partition_key(work.partition), _tags(work, work.done_stages)
    job = _failing_job(workspace, work, stage)
    job.execute_in_process(QUIET, instance, key, raise_on_error=False, tags=tags, run_id=run_id)


def _tags(work: Unreported, stages: Sequence[Stage]) -> dict[str, str]:
    trigger, who = (
        (work.batches[-1].trigger, work.batches[-1].requested_by) if work.batches else (Trigger.CLI, "kds-etl")
    )
    source = {SOURCE_TAG: work.partition.source_type}
    return run_tags(Trigger(trigger), who) | REPOSITORY_TAG | source | _stages_tag(stages)


def _stages_tag(stages: Sequence[Stage]) -> dict[str, str]:
    return {STAGES_TAG: " ".join(stages)} if len(stages) < len(Stage) else {}


def _events(workspace: Workspace, work: Unreported, stages: Collection[Stage]) -> Iterator[Event]:
    """Those stages' materializations and checks, and the checks of one that failed."""
    source, key, project = work.partition.source_type, partition_key(work.partition), workspace.project()
    state = load_state(workspace.ledger, source, work.partition.tenant_id)
    for stage in Stage:
        keys = stage_keys(source, stage, project)
        if stage in stages:
            for asset in keys:
                metadata = stage_results.metadata(stage, asset, work.succeeded(stage), state)
                yield dg.AssetMaterialization(asset, partition=key, metadata=metadata)
        if stage in (*stages, work.failed_stage):
            yield from map(as_evaluation, check_results(workspace, project, source, stage, keys))


@cache
def _job(name: str) -> dg.JobDefinition:
    @dg.op(required_resource_keys={"events"})
    def stages(context: dg.OpExecutionContext) -> None:
        for event in context.resources.events():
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
        yield from _events(workspace, work, work.done_stages)
        targets = work.batches[-1].details.get("targets") if work.batches and work.batches[-1].error else None
        raise stage_results.failure(error, work.partition, **({"executor": targets} if targets else {}))

    definitions = dg.Definitions([failed], jobs=[dg.define_asset_job(source)], executor=dg.in_process_executor)
    return definitions.resolve_job_def(source)

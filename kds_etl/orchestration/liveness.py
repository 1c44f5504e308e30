"""Ends the Dagster runs of dead processes, which would otherwise hold their place in the run queue for ever."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from itertools import takewhile

import dagster as dg

from kds_etl.ledger.locks import LockTakenError
from kds_etl.orchestration.partitions import LANE_TAG
from kds_etl.pipeline.recovery import backoff
from kds_etl.pipeline.workspace import Workspace

# On every run of our jobs. Other jobs may share the instance, and hold no lock.
SOURCE_TAG = "kds_etl/source"
# A run is STARTED a moment before it takes its lock, and stays so for a moment after.
_GRACE_SECONDS = 30
_RUNS_LOOKED_AT = 9
UNFINISHED = [dg.DagsterRunStatus[name] for name in ("QUEUED", "NOT_STARTED", "STARTING", "STARTED", "CANCELING")]


@contextmanager
def marked_alive(workspace: Workspace, run_id: str) -> Iterator[None]:
    try:
        with workspace.ledger.locks.hold(f"run.{run_id}"):
            yield
    finally:
        workspace.ledger.locks.forget(f"run.{run_id}")


def tag_as_ours(context: dg.AssetExecutionContext, tags: dict[str, str]) -> None:
    """The UI runs a selection from the lineage graph in a job of Dagster's own, which lacks our tags."""
    if not tags.keys() <= context.run.tags.keys():
        context.instance.add_run_tags(context.run.run_id, tags)


def busy_lanes(instance: dg.DagsterInstance) -> set[str | None]:
    return {run.tags.get(LANE_TAG) for run in instance.get_runs(dg.RunsFilter(statuses=UNFINISHED))}


def is_backing_off(instance: dg.DagsterInstance, lane: str) -> bool:
    """Whether runs keep failing. One that dies before its first stage, or is killed, cannot record that itself."""
    newest = instance.get_run_records(dg.RunsFilter(tags={LANE_TAG: lane}), limit=_RUNS_LOOKED_AT)
    failed = list(takewhile(lambda record: record.dagster_run.status == dg.DagsterRunStatus.FAILURE, newest))
    # One failure is no pattern, and whatever it was may have been mended since.
    return len(failed) > 1 and datetime.now(UTC) - failed[0].update_timestamp < backoff.delay(len(failed) - 1)


def fail_abandoned_runs(instance: dg.DagsterInstance, workspace: Workspace) -> None:
    locks = workspace.ledger.locks
    for record in instance.get_run_records(dg.RunsFilter(statuses=[dg.DagsterRunStatus.STARTED])):
        run = record.dagster_run
        if SOURCE_TAG not in run.tags:
            continue
        with suppress(LockTakenError):
            with locks.hold(f"run.{run.run_id}", wait=False):
                newest = instance.get_records_for_run(run.run_id, limit=1, ascending=False).records
                if all(event.timestamp < time.time() - _GRACE_SECONDS for event in newest):
                    instance.report_run_failed(run, "The run's process ended before the run did.")
                else:
                    continue
            locks.forget(f"run.{run.run_id}")

"""Ends the Dagster runs of dead processes, which would otherwise hold their place in the run queue for ever."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import dagster as dg

from kds_etl.ledger.locks import LockTakenError
from kds_etl.pipeline.workspace import Workspace

# On every run of our jobs. Other jobs may share the instance, and hold no lock.
SOURCE_TAG = "kds_etl/source"
# A run is STARTED a moment before it takes its lock, and stays so for a moment after.
_GRACE_SECONDS = 30


@contextmanager
def marked_alive(workspace: Workspace, run_id: str) -> Iterator[None]:
    try:
        with workspace.ledger.locks.hold(f"run.{run_id}"):
            yield
    finally:
        workspace.ledger.locks.forget(f"run.{run_id}")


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

"""`run --follow`: takes in input as it arrives, and runs the source's job for each tenant with work.

Runs go to a few long-lived processes that keep the job loaded, so one slow tenant does not hold up the others.
"""

import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from functools import cache
from pathlib import Path

from sqlalchemy.exc import OperationalError

from kds_etl.errors import KdsEtlError, UsageError
from kds_etl.ledger.records import Batch, Counts, Partition
from kds_etl.operations import heartbeat
from kds_etl.operations.webhook import notify
from kds_etl.pipeline.adapter import Adapter, IntakeRequest, StageResult
from kds_etl.pipeline.intake.attempts import run_intake
from kds_etl.pipeline.ordinary.planning import due_tenants, obstacle
from kds_etl.pipeline.recovery.planning import pending_partitions, tenants_to_inspect
from kds_etl.pipeline.recovery.start import record_failed_run
from kds_etl.pipeline.workspace import Workspace
from kds_etl.sources.registry import REGISTRY
from kds_etl.workers.launcher import Launcher, RunFailure

_MOST_PROCESSES = 4
# A process is then replaced, which bounds whatever a library may leak.
_RUNS_PER_PROCESS = 2000
_POLL_SECONDS, _INTAKE_SECONDS, _BUSY_INTAKE_EVERY_SECONDS = 1, 5, 3
_HOUSEKEEPING_EVERY_SECONDS, _PAUSE_AFTER_ERROR_SECONDS, _BUILD_CHECK_EVERY_SECONDS = 30, 5, 3


class Worker:
    def __init__(
        self, workspace: Workspace, adapter: Adapter, tenant_id: str | None, say: Callable[[str], None]
    ) -> None:
        self._workspace, self._adapter, self._only_tenant, self._say = workspace, adapter, tenant_id, say
        self._size = min(max(os.cpu_count() or 1, 2), _MOST_PROCESSES)
        self._pool = self._new_pool()
        self._stopping = threading.Event()
        self._running: dict[str, Future[list[str]]] = {}
        self._partitions: dict[str, Partition] = {}
        self._last_started: dict[str, float] = {}
        self._next_intake = self._next_housekeeping = 0.0
        self._building: Future[list[str]] | None = None
        self._next_build = 0.0
        self._last_problems: list[str] = []
        self._inspected: list[str] = []
        # Whether the last plan found nothing to run and nothing running, so that intake may wait for input.
        self._is_idle = False

    def follow(self) -> None:
        """Until SIGTERM or SIGINT. Runs in progress then finish, and what is pending stays so for the next start."""
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: self._stopping.set())
        source_type, root = self._adapter.source_type, self._workspace.root
        wait([self._pool.submit(_load_job, root, source_type) for _ in range(self._size)])
        self._say(f"Following {source_type}. Stop with Ctrl-C or SIGTERM.")
        try:
            with Launcher(REGISTRY, self._workspace) as launcher:
                while not self._stopping.is_set():
                    try:
                        self._turn(launcher)
                    except (KdsEtlError, OSError, OperationalError) as error:
                        self._report([str(error)])
                        self._stopping.wait(_PAUSE_AFTER_ERROR_SECONDS)
        finally:
            self._pool.shutdown()
        self._collect()
        heartbeat.sign_off(self._workspace, source_type, heartbeat.WORKER)
        self._say("Stopped.")

    def _turn(self, launcher: Launcher) -> None:
        problems = []
        try:
            self._workspace = REGISTRY.open(self._workspace.root)
        except UsageError as error:
            # Runs would fail on the same settings. Input waits where it is until they are mended.
            self._report([str(error)])
            self._stopping.wait(_POLL_SECONDS)
            return
        workspace = self._workspace
        if time.monotonic() > self._next_housekeeping:
            self._next_housekeeping = time.monotonic() + _HOUSEKEEPING_EVERY_SECONDS
            heartbeat.beat(workspace, self._adapter.source_type, heartbeat.WORKER)
            if unsent := notify(workspace, self._adapter):
                self._say(f"Error: {unsent}")
            launcher.tidy(workspace)
            self._inspected = tenants_to_inspect(workspace, self._adapter)
        if time.monotonic() > self._next_intake:
            problems = self._take_in(IntakeRequest(_INTAKE_SECONDS, _POLL_SECONDS * self._is_idle, unattended=True))
        self._report(problems)
        self._start_runs()
        self._start_build()
        if self._running:
            wait(self._running.values(), _POLL_SECONDS, FIRST_COMPLETED)
            self._collect()

    def _take_in(self, request: IntakeRequest) -> list[str]:
        self._next_intake = 0
        try:
            report = run_intake(self._workspace, self._adapter, request)
        except (KdsEtlError, OSError) as error:
            self._stopping.wait(_POLL_SECONDS)
            return [str(error)]
        if report.set_aside:
            self._say(f"intake: {report.set_aside:,} set aside. `kds-etl failed list` says why.")
        return report.errors

    def _due(self) -> list[Partition]:
        """The oldest partition of each tenant that has no run going, whoever has waited longest first."""
        oldest: dict[str, Partition] = {}
        inspected, self._inspected = self._inspected, []
        for partition in pending_partitions(self._workspace, self._adapter, unattended=True, inspected=inspected):
            if partition.tenant_id not in self._running and self._only_tenant in (None, partition.tenant_id):
                oldest.setdefault(partition.tenant_id, partition)
        return sorted(oldest.values(), key=lambda partition: self._last_started.get(partition.tenant_id, 0))

    def _start_runs(self) -> None:
        due, free = self._due(), self._size - len(self._running)
        self._is_idle = not (due or self._running)
        if len(due) > free and not self._next_intake:
            # With tenants in line, taking in after every run would only make many small files.
            self._next_intake = time.monotonic() + _BUSY_INTAKE_EVERY_SECONDS
        for partition in due[:free]:
            try:
                future = self._pool.submit(_run, self._workspace.root, partition)
            except BrokenProcessPool:
                self._pool = self._new_pool()
                return
            self._running[partition.tenant_id], self._last_started[partition.tenant_id] = future, time.monotonic()
            self._partitions[partition.tenant_id] = partition

    def _start_build(self) -> None:
        """One tenant's ordinary models at a time, so that the other processes go on loading."""
        if self._building and self._building.done():
            building, self._building = self._building, None
            for line in [f"Error: dbt: {error}"] if (error := building.exception()) else building.result():
                self._say(line)
        if self._building or time.monotonic() < self._next_build:
            return
        self._next_build = time.monotonic() + _BUILD_CHECK_EVERY_SECONDS
        tenants = self._workspace.settings.tenants_using(self._adapter.source_type)
        own = [tenant.id for tenant in tenants if self._only_tenant in (None, tenant.id)]
        for tenant in due_tenants(self._workspace, own, unattended=True):
            if not obstacle(self._workspace, REGISTRY, tenant):
                with suppress(BrokenProcessPool):
                    self._building = self._pool.submit(_build, self._workspace.root, tenant.id)
                return

    def _collect(self) -> None:
        for tenant_id in [tenant_id for tenant_id, future in self._running.items() if future.done()]:
            future = self._running.pop(tenant_id)
            if error := future.exception():
                self._say(f"Error: {tenant_id}: {error}")
                record_failed_run(self._workspace, self._adapter, self._partitions[tenant_id], error)
            for line in () if error else future.result():
                self._say(line)

    def _report(self, problems: list[str]) -> None:
        for problem in problems:
            if problem not in self._last_problems:
                self._say(f"Error: {problem}")
        self._last_problems = problems

    def _new_pool(self) -> ProcessPoolExecutor:
        context = multiprocessing.get_context("spawn")
        return ProcessPoolExecutor(self._size, context, _start_process, max_tasks_per_child=_RUNS_PER_PROCESS)


def _start_process() -> None:
    """A signal to the whole group is left to the parent, and the process never outlives it."""
    os.setsid()
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


class _Runner:
    """The state of one of the pool's processes."""

    def __init__(self, root: Path) -> None:
        self.counts, self.lines = Counts(), list[str]()
        self.launcher = Launcher(REGISTRY, REGISTRY.open(root), self._batch_done, self._run_failed)

    def _batch_done(self, batch: Batch, result: StageResult) -> None:
        self.counts = sum(result.counts.values(), self.counts)
        self.lines += [f"Warning ({batch.tenant_id}): {warning}" for warning in result.warnings]

    def _run_failed(self, failure: RunFailure) -> None:
        self.lines.append(f"Error: {failure}")


_runner = cache(_Runner)


def _load_job(root: Path, source_type: str) -> None:
    _runner(root).launcher.job(REGISTRY.open(root), REGISTRY[source_type])


def _build(root: Path, tenant_id: str) -> list[str]:
    runner = _runner(root)
    runner.lines = []
    if runner.launcher.build(REGISTRY.open(root), tenant_id):
        runner.lines.append(f"{tenant_id}: dbt built the ordinary models")
    return runner.lines


def _run(root: Path, partition: Partition) -> list[str]:
    """Returns lines to show."""
    runner, started = _runner(root), time.monotonic()
    runner.counts, runner.lines = Counts(), []
    if runner.launcher.run(REGISTRY.open(root), REGISTRY[partition.source_type], partition):
        seconds = time.monotonic() - started
        runner.lines.append(
            f"{partition.tenant_id} {partition.business_date}: {str(runner.counts) or 'done'} in {seconds:.1f} s"
        )
    return runner.lines

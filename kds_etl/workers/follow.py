"""`run --follow`: takes in input as it arrives, and runs the stages for each tenant with work.

Runs go to a few long-lived processes, so one slow tenant does not hold up the others.
"""

import os
import signal
import threading
import time
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from concurrent.futures.process import BrokenProcessPool

from sqlalchemy.exc import OperationalError

from kds_etl.errors import KdsEtlError, UsageError
from kds_etl.ledger.records import Partition
from kds_etl.operations import heartbeat
from kds_etl.operations.webhook import notify
from kds_etl.pipeline.adapter import Adapter, IntakeRequest
from kds_etl.pipeline.intake.attempts import run_intake
from kds_etl.pipeline.recovery.planning import pending_partitions, tenants_to_inspect
from kds_etl.pipeline.recovery.start import end_all_abandoned, record_failed_run
from kds_etl.pipeline.workspace import Workspace
from kds_etl.sources.registry import REGISTRY
from kds_etl.workers import processes
from kds_etl.workers.side_work import SideWork

_MOST_PROCESSES = 4
_POLL_SECONDS, _INTAKE_SECONDS = 1, 5
# Intake writes a file for each tenant. With many in line, taking in after every run would only make small ones.
_INTAKE_PAUSE_SECONDS_PER_TENANT = 0.025
# While a slow run goes on, other tenants' input is looked for this often.
_BUSY_POLL_SECONDS = 0.25
_HOUSEKEEPING_EVERY_SECONDS, _PAUSE_AFTER_ERROR_SECONDS = 30, 5


class Worker:
    def __init__(
        self, workspace: Workspace, adapter: Adapter, tenant_id: str | None, say: Callable[[str], None]
    ) -> None:
        self._workspace, self._adapter, self._only_tenant, self._say = workspace, adapter, tenant_id, say
        self._size = min(max(os.cpu_count() or 1, 2), _MOST_PROCESSES)
        self._pool, self._side_work = processes.new_pool(self._size), SideWork(adapter.source_type, tenant_id, say)
        self._stopping = threading.Event()
        self._running: dict[Future[tuple[list[str], str | None]], Partition] = {}
        # The partitions that the last plan found, less those that have been started since.
        self._in_line: list[Partition] = []
        self._last_started: dict[str, float] = {}
        self._next_intake = self._next_housekeeping = 0.0
        self._last_problems: list[str] = []
        self._inspected: list[str] = []
        # Whether the last plan found nothing to run and nothing running, so that intake may wait for input.
        self._is_idle = False

    def follow(self) -> None:
        """Until SIGTERM or SIGINT. Runs in progress then finish, and what is pending stays so for the next start."""
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: self._stopping.set())
        source_type = self._adapter.source_type
        wait([self._pool.submit(processes.warm_up, self._workspace.root) for _ in range(self._size)])
        self._say(f"Following {source_type}. Stop with Ctrl-C or SIGTERM.")
        try:
            while not self._stopping.is_set():
                try:
                    self._turn()
                except (KdsEtlError, OSError, OperationalError) as error:
                    self._complain([str(error)])
                    self._stopping.wait(_PAUSE_AFTER_ERROR_SECONDS)
        finally:
            self._pool.shutdown()
        self._collect()
        self._side_work.finish(self._workspace)
        heartbeat.sign_off(self._workspace, source_type, heartbeat.WORKER)
        self._say("Stopped.")

    def _turn(self) -> None:
        if not self._in_line or time.monotonic() > self._next_intake:
            try:
                self._workspace = REGISTRY.open(self._workspace.root)
            except UsageError as error:
                # Runs would fail on the same settings. Input waits where it is until they are mended.
                self._complain([str(error)])
                self._stopping.wait(_POLL_SECONDS)
                return
            self._keep_house()
            self._complain(self._take_in())
            self._plan()
        self._start_runs()
        self._side_work.turn(self._workspace, has_line=bool(self._in_line))
        if self._running:
            wait(self._running, _POLL_SECONDS if self._in_line else _BUSY_POLL_SECONDS, FIRST_COMPLETED)
            self._collect()

    def _keep_house(self) -> None:
        if time.monotonic() > self._next_housekeeping:
            self._next_housekeeping = time.monotonic() + _HOUSEKEEPING_EVERY_SECONDS
            heartbeat.beat(self._workspace, self._adapter.source_type, heartbeat.WORKER)
            if unsent := notify(self._workspace, self._adapter):
                self._say(f"Error: {unsent}")
            end_all_abandoned(self._workspace)
            self._inspected = tenants_to_inspect(self._workspace, self._adapter)

    def _take_in(self) -> list[str]:
        request = IntakeRequest(
            _INTAKE_SECONDS, _POLL_SECONDS if self._is_idle else 0, unattended=True, is_hurried=True
        )
        try:
            report = run_intake(self._workspace, self._adapter, request)
        except (KdsEtlError, OSError) as error:
            self._stopping.wait(_POLL_SECONDS)
            return [str(error)]
        if report.set_aside:
            self._say(f"intake: {report.set_aside:,} set aside. `kds-etl failed list` says why.")
        return report.errors

    def _plan(self) -> None:
        """The oldest partition of each tenant that has no run going, whoever has waited longest first."""
        oldest: dict[str, Partition] = {}
        inspected, self._inspected = self._inspected, []
        busy = {partition.tenant_id for partition in self._running.values()}
        for partition in pending_partitions(self._workspace, self._adapter, unattended=True, inspected=inspected):
            if partition.tenant_id not in busy and self._only_tenant in (None, partition.tenant_id):
                oldest.setdefault(partition.tenant_id, partition)
        self._in_line = sorted(oldest.values(), key=lambda partition: self._last_started.get(partition.tenant_id, 0))
        self._is_idle = not (self._in_line or self._running)
        self._next_intake = time.monotonic() + _INTAKE_PAUSE_SECONDS_PER_TENANT * len(self._in_line)

    def _start_runs(self) -> None:
        # One more than there are processes, so that none is idle while this one takes input in.
        while self._in_line and len(self._running) <= self._size:
            partition = self._in_line.pop(0)
            try:
                self._running[self._pool.submit(processes.load, self._workspace.root, partition)] = partition
            except BrokenProcessPool:
                self._pool = processes.new_pool(self._size)
                return
            self._last_started[partition.tenant_id] = time.monotonic()

    def _collect(self) -> None:
        for future in [future for future in self._running if future.done()]:
            partition = self._running.pop(future)
            if death := future.exception():
                record_failed_run(self._workspace, self._adapter, partition, death)
            lines, error = ([f"Error: {partition.tenant_id}: {death}"], str(death)) if death else future.result()
            self._side_work.run_ended(partition, error)
            for line in lines:
                self._say(line)

    def _complain(self, problems: list[str]) -> None:
        for problem in problems:
            if problem not in self._last_problems:
                self._say(f"Error: {problem}")
        self._last_problems = problems

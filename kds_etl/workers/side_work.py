"""What `run --follow` does besides loading, in a process of its own: reports, dbt, retention and exports."""

import math
import random
import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import Future
from concurrent.futures.process import BrokenProcessPool
from datetime import date
from typing import Any

from kds_etl.ledger.records import Partition
from kds_etl.operations.compaction import is_daily_retention_due
from kds_etl.operations.export import due_for_export
from kds_etl.pipeline.ordinary.planning import due_tenants, obstacle
from kds_etl.pipeline.workspace import Workspace
from kds_etl.sources.registry import REGISTRY
from kds_etl.workers import processes

# A report takes a quarter of a second, so with many tenants each is reported less often.
_REPORT_EVERY_SECONDS, _REPORT_SECONDS_PER_TENANT = 30, 3
_LOOK_EVERY_SECONDS, _PAUSE_AFTER_ERROR_SECONDS = 1, 30
# In place of the time of a tenant's last report.
_AT_ONCE = -math.inf


class SideWork:
    def __init__(self, source_type: str, tenant_id: str | None, say: Callable[[str], None]) -> None:
        self._source_type, self._only_tenant, self._say = source_type, tenant_id, say
        self._pool = processes.new_pool(1)
        self._task: Future[list[str]] | None = None
        # By tenant, the partitions that have run since its last report.
        self._ran: defaultdict[str, set[date]] = defaultdict(set)
        self._failing: set[str] = set()
        self._reported_at: dict[str, float] = {}
        self._next_look, self._was_building = 0.0, False

    def run_ended(self, partition: Partition, error: str | None) -> None:
        self._ran[partition.tenant_id].add(partition.business_date)
        # A failure is reported at once. While it lasts, the reports keep their usual pace.
        if error and partition.tenant_id not in self._failing:
            self._reported_at[partition.tenant_id] = _AT_ONCE
        (self._failing.add if error else self._failing.discard)(partition.tenant_id)

    def turn(self, workspace: Workspace, *, has_line: bool) -> None:
        """It never waits. While tenants wait in line for a run, their reports are spread out."""
        if self._task and self._task.done():
            self._collect()
        if self._task or time.monotonic() < self._next_look:
            return
        self._next_look, own = time.monotonic() + _LOOK_EVERY_SECONDS, self._own_tenants(workspace)
        since = time.monotonic() - max(_REPORT_EVERY_SECONDS, _REPORT_SECONDS_PER_TENANT * len(own))
        waiting = {*workspace.ledger.tenants_without_run(self._source_type)}.intersection(own)
        due = [t for t in own if (t in waiting or self._ran[t]) and self._reported_at.get(t, since) <= since]
        last = max(self._reported_at.values(), default=since)
        if has_line and last > time.monotonic() - _REPORT_SECONDS_PER_TENANT:
            due = [t for t in due if self._reported_at.get(t) == _AT_ONCE]
        # Builds and reports take turns, so that neither can keep the other waiting.
        if not (due and self._was_building) and (tenant_id := self._due_for_dbt(workspace, own)):
            self._submit(processes.build_models, workspace.root, tenant_id)
        elif due:
            self._report(workspace, min(due, key=lambda tenant_id: self._reported_at.get(tenant_id, since)))
        elif not self._only_tenant and is_daily_retention_due(workspace):
            self._submit(processes.keep_in_bounds, workspace.root)
        elif stale := due_for_export(workspace, own, unattended=True):
            # At random, so that one that keeps failing does not hold up the rest.
            self._submit(processes.write_export, workspace.root, random.choice(stale).id)

    @staticmethod
    def _due_for_dbt(workspace: Workspace, tenant_ids: list[str]) -> str | None:
        due = due_tenants(workspace, tenant_ids, unattended=True)
        return next((tenant.id for tenant in due if not obstacle(workspace, REGISTRY, tenant)), None)

    def finish(self, workspace: Workspace) -> None:
        """Reports all that is left."""
        self._collect()
        waiting = workspace.ledger.tenants_without_run(self._source_type)
        for tenant_id in self._own_tenants(workspace):
            if tenant_id in waiting or self._ran[tenant_id]:
                self._report(workspace, tenant_id)
                self._collect()
        self._pool.shutdown()

    def _own_tenants(self, workspace: Workspace) -> list[str]:
        tenants = workspace.settings.tenants_using(self._source_type)
        return [tenant.id for tenant in tenants if self._only_tenant in (None, tenant.id)]

    def _report(self, workspace: Workspace, tenant_id: str) -> None:
        self._reported_at[tenant_id] = time.monotonic()
        self._submit(processes.report, workspace.root, self._source_type, tenant_id, self._ran.pop(tenant_id, set()))

    def _submit(self, task: Callable[..., list[str]], *arguments: Any) -> None:
        self._was_building = task is processes.build_models
        try:
            self._task = self._pool.submit(task, *arguments)
        except BrokenProcessPool:
            self._pool = processes.new_pool(1)
            self._task = self._pool.submit(task, *arguments)

    def _collect(self) -> None:
        task, self._task = self._task, None
        if task and (error := task.exception()):
            self._say(f"Error: {error}")
            self._next_look = time.monotonic() + _PAUSE_AFTER_ERROR_SECONDS
        elif task:
            for line in task.result():
                self._say(line)

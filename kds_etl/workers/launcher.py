"""Runs partitions in this process, for the CLI. Dagster is told of each one meanwhile."""

import getpass
import os
import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from datetime import date
from functools import cached_property
from typing import TYPE_CHECKING, Self

from sqlalchemy.exc import OperationalError

from kds_etl.errors import KdsEtlError, pass_on_interrupt
from kds_etl.identity import Stage, Trigger
from kds_etl.ledger.records import Batch, Partition, utc_now
from kds_etl.pipeline.adapter import Adapter, StageResult
from kds_etl.pipeline.intake import inbox
from kds_etl.pipeline.ordinary.planning import due_tenants, obstacle
from kds_etl.pipeline.recovery.backoff import describe_error
from kds_etl.pipeline.recovery.observe import Depth
from kds_etl.pipeline.recovery.planning import check_business_date, pending_partitions
from kds_etl.pipeline.recovery.start import end_all_abandoned, record_failed_run
from kds_etl.pipeline.recovery.state import load_state
from kds_etl.pipeline.registry import Registry
from kds_etl.pipeline.runner import PartitionRun, RunRequest
from kds_etl.pipeline.workspace import Workspace
from kds_etl.warehouse.local import close_idle_instances
from kds_etl.workers.reporter import Reporter

if TYPE_CHECKING:
    from kds_etl.workers.dagster_link import DagsterLink

# A run can make more work pending, as after a change of settings. New arrivals must not keep it going for ever.
_MOST_PASSES = 4
# A tenant with fewer rows waiting leaves cores idle, and takes little memory, so several of them run at once.
_FEW_ROWS, _MOST_THREADS = 200_000, 4

Observer = Callable[[Batch, StageResult], None]


def run_partition(
    workspace: Workspace, adapter: Adapter, partition: Partition, request: RunRequest, observe: Observer
) -> str | None:
    """All five stages. Returns the error, if it failed. Dagster is told later, from the ledger."""
    started = utc_now()
    try:
        run = PartitionRun(workspace, adapter, partition, request, observe=observe)
        run.run_all()
    except Exception as error:  # noqa: BLE001
        pass_on_interrupt(error)
        with suppress(KdsEtlError, OSError, OperationalError):
            failures = load_state(workspace.ledger, partition.source_type, partition.tenant_id).failures
            if not any(failure.at >= started for failure in failures):
                record_failed_run(workspace, adapter, partition, error)
        return describe_error(error)
    return "\n".join(run.errors) or None


class Launcher:
    """Leaving it waits for the reports."""

    def __init__(
        self,
        registry: Registry,
        workspace: Workspace,
        observe: Observer = lambda batch, result: None,
        on_failure: Callable[[str], None] = lambda message: None,
        trigger: Trigger = Trigger.CLI,
    ) -> None:
        self._registry, self._workspace, self._trigger = registry, workspace, trigger
        self._observe, self._on_failure, self._telling = observe, on_failure, threading.Lock()
        self._open = ExitStack()
        self._reporter = self._open.enter_context(closing(Reporter(registry, workspace)))
        self.failures, self._is_interrupted = 0, False

    def __enter__(self) -> Self:
        end_all_abandoned(self._workspace)
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        with self._open:
            if not error:
                # Freeing a large load's memory takes a while, in which the last report goes on.
                close_idle_instances()
                self._reporter.wait()

    def expect_work(self) -> None:
        """Starts importing Dagster, which then overlaps the work."""
        self._reporter.start()

    def finish_pending(
        self,
        adapter: Adapter,
        tenant_ids: Collection[str] | None = None,
        dates: Collection[date] | None = None,
        skip: Collection[Partition] = (),
        depth: Depth = Depth.FILES,
    ) -> None:
        """Run the pending partitions of these tenants and dates, or of all. A failure stops only its partition."""
        failed, workspace = set(skip), self._workspace
        for tenant_id in workspace.ledger.tenants_without_run(adapter.source_type):
            if tenant_id in workspace.settings.tenants and (tenant_ids is None or tenant_id in tenant_ids):
                self._reporter.report(adapter.source_type, tenant_id, [])
        for _ in range(_MOST_PASSES):
            pending = pending_partitions(workspace, adapter, depth=depth, tenant_ids=tenant_ids, dates=dates)
            if not (chosen := [partition for partition in pending if partition not in failed]):
                return
            failed |= self._run_side_by_side(adapter, chosen)

    def _run_side_by_side(self, adapter: Adapter, partitions: Sequence[Partition]) -> set[Partition]:
        by_tenant, rows = defaultdict[str, list[Partition]](list), defaultdict[str, int](int)
        for partition in partitions:
            by_tenant[partition.tenant_id].append(partition)
        for arrival in inbox.arrivals(self._workspace.lake, adapter.source_type) if len(by_tenant) > 1 else ():
            rows[arrival.partition.tenant_id] += arrival.size
        small = [by_tenant.pop(tenant_id) for tenant_id in list(by_tenant) if 0 < rows[tenant_id] < _FEW_ROWS]
        self.expect_work()
        threads = ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS))
        try:
            failed = list(threads.map(lambda own: self.run_all(adapter, own), small))
        except KeyboardInterrupt:
            self._is_interrupted = True
            self._on_failure("Interrupted. The batches in progress will end first, unless you press Ctrl-C again.")
            raise
        finally:
            threads.shutdown(cancel_futures=True)
        return set().union(*failed, *(self.run_all(adapter, own) for own in by_tenant.values()))

    def run_all(
        self,
        adapter: Adapter,
        partitions: Sequence[Partition],
        *,
        pull: bool = False,
        reset: bool = False,
        locations: tuple[str, ...] = (),
    ) -> set[Partition]:
        """Returns those that failed."""
        request, failed = RunRequest(self._trigger, user_name(), pull=pull, reset=reset, locations=locations), set()
        for partition in partitions:
            check_business_date(self._workspace, partition.business_date)
            self.expect_work()
            if error := self._run(adapter, partition, request):
                failed.add(partition)
                self._fail(f"{partition.tenant_id} {partition.business_date}: {error}")
            self._reporter.report(adapter.source_type, partition.tenant_id, [partition.business_date])
        return failed

    def _run(self, adapter: Adapter, partition: Partition, request: RunRequest) -> str | None:
        """The report of a large load begins while it is published, unless other tenants run beside it."""
        published: list[str] = []
        may_begin_report = threading.current_thread() is threading.main_thread()

        def observe(batch: Batch, result: StageResult) -> None:
            nonlocal may_begin_report
            self._batch_done(batch, result)
            if batch.stage == Stage.CURATED_TO_S3:
                published.append(batch.batch_id)
            if may_begin_report and batch.stage == Stage.STAGING_TO_CURATED and sum(result.rows.values()) >= _FEW_ROWS:
                may_begin_report = False
                early_report.enter_context(self._reporter.publishing(partition, published))

        with ExitStack() as early_report:
            return run_partition(self._workspace, adapter, partition, request, observe)

    def build_models(self, tenant_ids: Collection[str] | None = None) -> dict[str, str | None]:
        """Has dbt build for each tenant that is due. Gives those that it built for, or why they must wait."""
        outcomes = {}
        for tenant in due_tenants(self._workspace, tenant_ids):
            if (reason := obstacle(self._workspace, self._registry, tenant)) or self.build(tenant.id):
                outcomes[tenant.id] = reason
        return outcomes

    def build(self, tenant_id: str, refreshed: Sequence[str] = ()) -> bool:
        # Dagster's history then has the loads before the build.
        self._reporter.wait()
        if error := self._dagster.build_models(self._workspace, tenant_id, user_name(), refreshed):
            self._fail(f"{tenant_id} dbt: {error}")
        return not error

    @cached_property
    def _dagster(self) -> "DagsterLink":
        """For dbt, which must run here to get Ctrl-C."""
        from kds_etl.workers.dagster_link import DagsterLink

        return self._open.enter_context(closing(DagsterLink(self._registry, self._workspace)))

    def _batch_done(self, batch: Batch, result: StageResult) -> None:
        with self._telling:
            self._observe(batch, result)
        # The stages so far keep both cores busy. The last two leave gaps.
        if batch.stage == Stage.LOAD_TO_STAGING:
            self._reporter.connect()
        if self._is_interrupted:
            # Only the main thread gets the signal.
            raise KeyboardInterrupt

    def _fail(self, message: str) -> None:
        with self._telling:
            self.failures += 1
            self._on_failure(message)


def user_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        # A container may run as a user that has no name.
        return "unknown"

"""Tells Dagster of a command's runs while the next ones go on.

Importing Dagster, opening its instance and reporting take over a second of Python. In a process of its own, that uses
the moments when the stages leave a core idle. Only a fork starts one for nothing, so where that is unsafe a thread
does the same work.
"""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from datetime import date
from functools import cache
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import TYPE_CHECKING, Any

from kds_etl.errors import KdsEtlError, root_message
from kds_etl.ledger.database import has_connected
from kds_etl.ledger.records import Partition
from kds_etl.pipeline.registry import Registry
from kds_etl.pipeline.workspace import Workspace
from kds_etl.workers.children import exit_with_parent

if TYPE_CHECKING:
    from kds_etl.workers.dagster_link import DagsterLink

# The stages come first. With less than this half share, many tenants' reports would pile up and end on one core.
_NICENESS = 3
_LEFT = "The rows are loaded, and the next command reports them."
# What the thread or process that reports has: see `_adopt`.
_own = threading.local()


class Reporter:
    """With nothing to report, Dagster is never imported."""

    def __init__(self, registry: Registry, workspace: Workspace) -> None:
        self._workspace, self._is_started = workspace, False
        self._reports: list[Future[None]] = []
        self._side: Executor
        self._children: list[BaseProcess] = []
        self._receiving, self._published = multiprocessing.Pipe(duplex=False)
        own = (registry, workspace, self._receiving)
        if _can_fork():
            self._side = ProcessPoolExecutor(1, multiprocessing.get_context("fork"), _start_child, own)
            # The first task is what forks. The child keeps the mask, which leaves Ctrl-C to its parent.
            mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
            try:
                self._side.submit(os.nice, _NICENESS)
            finally:
                signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            self._children = multiprocessing.active_children()
        else:
            self._side = ThreadPoolExecutor(1, initializer=_adopt, initargs=own)

    def start(self) -> None:
        """Imports Dagster."""
        if not self._is_started:
            # Alembic keeps global state, so the ledger is migrated before Dagster can use that on its own storage.
            _ = self._workspace.ledger
            self._is_started = True
            self._submit(_import_dagster)

    def connect(self) -> None:
        """Opens its instance, which the first report would otherwise wait for."""
        self.start()
        self._submit(_connect)

    def report(self, source_type: str, tenant_id: str, ran: list[date]) -> None:
        """With no date, whatever earlier commands have left."""
        self.start()
        self._reports.append(self._submit(_report, source_type, tenant_id, ran))

    @contextmanager
    def publishing(self, partition: Partition, batch_ids: list[str]) -> Iterator[None]:
        """Begins a report while the block runs the last stage, and adds its batches to `batch_ids`. One at a time.

        That leaves little for the partition's `report`, which the command must wait for.
        """
        self._reports.append(self._submit(_report_while_publishing, partition))
        try:
            yield
        finally:
            self._published.send(batch_ids)

    def wait(self) -> None:
        try:
            for report in self._reports:
                report.result()
        except BrokenExecutor:
            raise KdsEtlError(f"The process that reports to Dagster was killed. {_LEFT}") from None

    def close(self) -> None:
        """Reports that have not begun stay in the ledger, for the next command."""
        try:
            for report in self._reports:
                report.cancel()
            # Ctrl-C may have come between the start of a report and the block that ends it.
            self._published.send([])
            if self._is_started:
                self._submit(_disconnect)
            self._side.shutdown()
            self._receiving.close()
            self._published.close()
        except KeyboardInterrupt:
            # Python would wait for it at exit, without having told it to stop.
            for child in self._children:
                child.kill()
            raise

    def _submit(self, task: Callable[..., None], *arguments: Any) -> Future[None]:
        """The loads go on without a process that has died."""
        try:
            return self._side.submit(task, *arguments)
        except BrokenExecutor as error:
            failed = Future[None]()
            failed.set_exception(error)
            return failed


def _can_fork() -> bool:
    """A child cannot use its parent's connections, nor rely on a lock that another thread may hold."""
    is_alone = threading.active_count() == 1 and "duckdb" not in sys.modules
    return sys.platform == "linux" and is_alone and not has_connected()


def _adopt(registry: Registry, workspace: Workspace, published: Connection) -> None:
    _own.registry, _own.workspace, _own.published, _own.link = registry, workspace, published, None


def _start_child(registry: Registry, workspace: Workspace, published: Connection) -> None:
    exit_with_parent()
    _adopt(registry, workspace, published)


def _link() -> "DagsterLink":
    from kds_etl.workers.dagster_link import DagsterLink

    _own.link = link = _own.link or DagsterLink(_own.registry, _own.workspace)
    return link


def _import_dagster() -> None:
    import kds_etl.workers.dagster_link  # noqa: F401


def _connect() -> None:
    _link()


def _report(source_type: str, tenant_id: str, ran: list[date]) -> None:
    with _explained():
        _link().report(_own.workspace, source_type, tenant_id, ran, only_those=bool(ran))


def _report_while_publishing(partition: Partition) -> None:
    published = cache(_own.published.recv)
    try:
        with _explained():
            _link().report_while_publishing(_own.workspace, partition, published)
    finally:
        # Or the next run would be given this one's.
        published()


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except KdsEtlError:
        raise
    # Not every library's errors can pass between processes.
    except Exception as error:
        raise KdsEtlError(f"the ledger or Dagster's storage cannot be used: {root_message(error)}\n{_LEFT}") from error


def _disconnect() -> None:
    if _own.link:
        _own.link.close()

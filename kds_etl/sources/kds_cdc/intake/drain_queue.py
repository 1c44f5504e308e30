"""Intake from whichever queue the settings name, and from failed packages."""

import math
import time
from collections.abc import Callable, Generator
from contextlib import ExitStack, closing, suppress
from datetime import UTC, datetime
from functools import cache
from typing import TYPE_CHECKING

from kds_etl.ledger.locks import LockTakenError
from kds_etl.ledger.records import FailedPackage, utc_now
from kds_etl.pipeline.adapter import Backlog, IntakeReport, IntakeRequest
from kds_etl.pipeline.workspace import Workspace
from kds_etl.sources.kds_cdc.intake.folder_queue import FolderQueue
from kds_etl.sources.kds_cdc.intake.snapshot_marks import report_drain
from kds_etl.sources.kds_cdc.settings import SOURCE, shared_settings
from kds_etl.warehouse.local import workbench

if TYPE_CHECKING:
    from kds_etl.sources.kds_cdc.intake.sorter import Sorter

_POLL_SECONDS = 0.05


def intake(workspace: Workspace, request: IntakeRequest) -> IntakeReport:
    report, started = IntakeReport(), time.time()
    deadline = time.monotonic() + (math.inf if request.max_seconds is None else request.max_seconds)
    with ExitStack() as stack:
        # Opened only if something arrives, since most sensor ticks find nothing.
        db = cache(lambda: stack.enter_context(workbench(workspace.lake)))

        def new_sorter(at: datetime) -> "Sorter":
            from kds_etl.sources.kds_cdc.intake.sorter import Sorter

            return Sorter(workspace, db(), report, at)

        take = _take_from_sqs if shared_settings(workspace.settings).is_sqs else _take_from_folder
        steps = stack.enter_context(closing(take(workspace, request, report, new_sorter)))
        for _ in steps:
            request.progress(report)
            if time.monotonic() > deadline:
                return report
    report_drain(workspace, lambda: _is_drained(workspace, started))
    return report


def _is_drained(workspace: Workspace, since: float) -> bool:
    settings = shared_settings(workspace.settings)
    if not settings.is_sqs:
        return FolderQueue(workspace.root / settings.queue).is_drained(since)
    from kds_etl.sources.kds_cdc.intake.sqs_queue import SqsQueue, explained, sqs_client

    with explained(settings.queue):
        return SqsQueue(settings.queue, sqs_client(settings.queue)).is_drained()


def _take_from_folder(
    workspace: Workspace, request: IntakeRequest, report: IntakeReport, new_sorter: Callable[[datetime], "Sorter"]
) -> Generator[None, None, None]:
    queue = FolderQueue(workspace.root / shared_settings(workspace.settings).queue)
    queue.errors = report.errors
    give_up = time.monotonic() + request.wait_seconds
    while time.monotonic() < give_up and not queue.waiting():
        time.sleep(_POLL_SECONDS)
    with suppress(LockTakenError), workspace.ledger.locks.hold(f"intake.{SOURCE}", wait=not request.unattended):
        for claim in queue.claims(workspace.lake, unattended=request.unattended):
            request.expect_rows()
            sorter = new_sorter(at := claim.at)
            for path, name, order in claim.files():
                sorter.add_file(path, name, carrier=order, sequence=order, received_at=at)
            sorter.flush()
            claim.release()
            yield


def _take_from_sqs(
    workspace: Workspace, request: IntakeRequest, report: IntakeReport, new_sorter: Callable[[datetime], "Sorter"]
) -> Generator[None, None, None]:
    """No lock is needed: SQS gives each message to one worker at a time."""
    from kds_etl.sources.kds_cdc.intake.sqs_queue import SqsQueue, explained, sqs_client

    url = shared_settings(workspace.settings).queue
    with explained(url):
        queue = SqsQueue(url, sqs_client(url))
        wait = math.ceil(request.wait_seconds) or int(not request.is_hurried)
        for received in queue.rounds(first_wait_seconds=wait, drain=not request.unattended):
            with queue.holding(received):
                sorter = new_sorter(utc_now())
                sorter.add(queue.as_table(received))
                sorter.flush()
            yield


def replay_intake(workspace: Workspace, package: FailedPackage) -> set[str]:
    from kds_etl.sources.kds_cdc import messages
    from kds_etl.sources.kds_cdc.intake.sorter import Sorter

    with workbench(workspace.lake) as db:
        sorter = Sorter(workspace, db, IntakeReport(), utc_now())
        if carried := package.details.get("file"):
            with workspace.lake.reading(package.files[:1]) as [path]:
                sorter.add_file(path, **carried | {"received_at": datetime.fromisoformat(carried["received_at"])})
        else:
            sorter.add(messages.read(workspace.lake, package.files[0]))
        sorter.flush()
    return sorter.package_ids


def backlog(workspace: Workspace) -> Backlog:
    settings = shared_settings(workspace.settings)
    if settings.is_sqs:
        from kds_etl.sources.kds_cdc.intake.sqs_queue import SqsQueue, explained, sqs_client

        with explained(settings.queue):
            return Backlog(SqsQueue(settings.queue, sqs_client(settings.queue)).count(), None)
    queue = FolderQueue(workspace.root / settings.queue)
    times = [status.st_mtime for _, status in queue.waiting()]
    times += [claim.at.replace(tzinfo=UTC).timestamp() for claim in queue.abandoned()]
    return Backlog(len(times), time.time() - min(times) if times else None, is_local=True)

"""Runs a source's intake, and keeps the totals that belong to no tenant's batches."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from kds_etl.errors import KdsEtlError
from kds_etl.ledger.records import utc_now
from kds_etl.pipeline.adapter import Adapter, IntakeReport, IntakeRequest
from kds_etl.pipeline.recovery.decisions import catch_up_with_intake
from kds_etl.pipeline.recovery.start import write_first_journals
from kds_etl.pipeline.workspace import Workspace

INTAKE_NOTE = "intake"
_COUNTED = ("received", "routed", "ignored", "set_aside")
_ATTEMPT_NOTE = "intake_attempt"
_NOTED_EVERY, _MOST_ERRORS = timedelta(seconds=30), 10


@dataclass(frozen=True)
class Attempt:
    """When intake last got through, even with nothing to take, and the errors of its latest try."""

    succeeded_at: datetime | None
    errors: list[str]


def last_attempt(workspace: Workspace, source_type: str) -> Attempt:
    note = workspace.ledger.notes.get(source_type, _ATTEMPT_NOTE) or {"succeeded_at": None, "errors": []}
    return Attempt(note["succeeded_at"] and datetime.fromisoformat(note["succeeded_at"]), note["errors"])


def run_intake(workspace: Workspace, adapter: Adapter, request: IntakeRequest) -> IntakeReport:
    if not adapter.intake:
        return IntakeReport()
    try:
        write_first_journals(workspace)
        catch_up_with_intake(workspace, adapter.source_type)
        report = adapter.intake(workspace, request)
    except (KdsEtlError, OSError) as error:
        _note_attempt(workspace, adapter.source_type, [str(error)])
        raise
    _note_attempt(workspace, adapter.source_type, report.errors[:_MOST_ERRORS])
    if report.received:
        ledger = workspace.ledger
        with ledger.locks.hold(f"intake-totals.{adapter.source_type}"):
            totals = ledger.notes.get(adapter.source_type, INTAKE_NOTE) or {}
            totals = {name: totals.get(name, 0) + getattr(report, name) for name in _COUNTED}
            ledger.notes.put(adapter.source_type, INTAKE_NOTE, "", totals | {"last_at": utc_now().isoformat()})
    return report


def _note_attempt(workspace: Workspace, source_type: str, errors: list[str]) -> None:
    last = last_attempt(workspace, source_type)
    at = last.succeeded_at if errors else utc_now()
    is_due = at and (not last.succeeded_at or at - last.succeeded_at > _NOTED_EVERY)
    if is_due or errors != last.errors:
        note = {"succeeded_at": at and at.isoformat(), "errors": errors}
        workspace.ledger.notes.put(source_type, _ATTEMPT_NOTE, "", note)

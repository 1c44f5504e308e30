"""Runs a source's intake, and keeps the totals that belong to no tenant's batches."""

from kds_etl.ledger.records import utc_now
from kds_etl.pipeline.adapter import Adapter, IntakeReport, IntakeRequest
from kds_etl.pipeline.workspace import Workspace

INTAKE_NOTE = "intake"
_COUNTED = ("received", "routed", "ignored", "set_aside")


def run_intake(workspace: Workspace, adapter: Adapter, request: IntakeRequest) -> IntakeReport:
    if not adapter.intake:
        return IntakeReport()
    report = adapter.intake(workspace, request)
    if report.received:
        ledger = workspace.ledger
        with ledger.locks.hold(f"intake-totals.{adapter.source_type}"):
            totals = ledger.notes.get(adapter.source_type, INTAKE_NOTE) or {}
            totals = {name: totals.get(name, 0) + getattr(report, name) for name in _COUNTED}
            ledger.notes.put(adapter.source_type, INTAKE_NOTE, "", totals | {"last_at": utc_now().isoformat()})
    return report

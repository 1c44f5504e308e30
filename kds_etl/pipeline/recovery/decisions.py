"""What people decide, and what intake sets aside. Each goes to the lake's journal, and then to the ledger."""

from collections.abc import Collection, Iterable, Sequence

from kds_etl.identity import Stage
from kds_etl.ledger.packages import DISMISSED, REPLAYED
from kds_etl.ledger.records import Decision, FailedPackage
from kds_etl.pipeline.adapter import Adapter, Problem
from kds_etl.pipeline.recovery.actions import CatchUp, Rebuild, Redo, Reprocess
from kds_etl.pipeline.recovery.apply import append_entry, apply
from kds_etl.pipeline.recovery.journal import Entry, Journal
from kds_etl.pipeline.recovery.state import NO_TENANT, load_state
from kds_etl.pipeline.recovery.versions import current_versions
from kds_etl.pipeline.workspace import Workspace
from kds_etl.settings.models import Tenant

_PROBLEM = "problem"


def decide(
    workspace: Workspace, source_type: str, tenant_id: str, decisions: Sequence[Decision], reread: Collection[str] = ()
) -> None:
    """The next run reads the raw batches in `reread` again."""
    _record(workspace, source_type, tenant_id, Entry(decisions=list(decisions), reread=sorted(reread)))


def set_aside_at_intake(workspace: Workspace, package: FailedPackage) -> None:
    _record(workspace, package.source_type, package.tenant_id or NO_TENANT, Entry(packages=[package]))


def catch_up_with_intake(workspace: Workspace, source_type: str) -> None:
    """No run belongs to input that has no tenant, so intake looks after its journal."""
    if Journal(workspace.lake, source_type, NO_TENANT).has(
        (load_state(workspace.ledger, source_type, NO_TENANT).journal or 0) + 1
    ):
        with workspace.source_lock(source_type, NO_TENANT):
            apply(workspace, load_state(workspace.ledger, source_type, NO_TENANT), CatchUp())


def dismiss_package(workspace: Workspace, package: FailedPackage) -> None:
    decision = Decision(DISMISSED, package.id, package.details.get("held"))
    decide(workspace, package.source_type, package.tenant_id or NO_TENANT, [decision])


def dismiss_problems(
    workspace: Workspace, source_type: str, tenant_id: str, kind: str, subjects: Iterable[str]
) -> None:
    decide(workspace, source_type, tenant_id, [Decision(_PROBLEM, f"{kind} {subject}") for subject in subjects])


def dismissed_subjects(workspace: Workspace, source_type: str, tenant_id: str, kind: str) -> set[str]:
    keys = (decision.key for decision in workspace.ledger.decisions.find(source_type, tenant_id, kind=_PROBLEM))
    return {key.removeprefix(f"{kind} ") for key in keys if key.startswith(f"{kind} ")}


def not_dismissed(workspace: Workspace, source_type: str, tenant_id: str, problems: list[Problem]) -> list[Problem]:
    kinds = {problem.kind for problem in problems if problem.subject}
    dismissed = {kind: dismissed_subjects(workspace, source_type, tenant_id, kind) for kind in kinds}
    return [problem for problem in problems if problem.subject not in dismissed.get(problem.kind, ())]


def replay(workspace: Workspace, adapter: Adapter, package: FailedPackage) -> None:
    """Input that intake set aside goes through intake again. Otherwise its whole raw batch is read again."""
    scope = (package.source_type, package.tenant_id or NO_TENANT)
    if package.raw_batch_id and package.tenant_id:
        with workspace.source_lock(*scope):
            apply(workspace, load_state(workspace.ledger, *scope), Redo(Stage.NORMALIZE_LOAD, [package.raw_batch_id]))
    elif adapter.replay_intake and package.id not in adapter.replay_intake(workspace, package):
        decide(workspace, *scope, [Decision(REPLAYED, package.id)])


def request_rebuild(workspace: Workspace, source_type: str, tenant: Tenant) -> None:
    """The next run recomputes the source's curated tables from all of staging, in one transaction."""
    with workspace.source_lock(source_type, tenant.id):
        if (state := load_state(workspace.ledger, source_type, tenant.id)).built:
            apply(workspace, state, Rebuild())


def request_reprocessing(workspace: Workspace, adapter: Adapter, tenant: Tenant, cause: str) -> None:
    versions = current_versions(workspace, adapter, tenant, workspace.project(tenant.engine))
    with workspace.source_lock(adapter.source_type, tenant.id):
        if (state := load_state(workspace.ledger, adapter.source_type, tenant.id)).last_raw_number:
            apply(workspace, state, Reprocess(versions, cause))


def _record(workspace: Workspace, source_type: str, tenant_id: str, entry: Entry) -> None:
    with workspace.source_lock(source_type, tenant_id):
        append_entry(workspace, load_state(workspace.ledger, source_type, tenant_id), entry)

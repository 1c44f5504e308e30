"""Which tenants dbt must build for, and whether it may."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import timedelta

from kds_etl.dbt.project import Project
from kds_etl.ledger.records import fingerprint, utc_now
from kds_etl.pipeline.adapter import Adapter, Problem
from kds_etl.pipeline.ordinary.last_build import Build, load_builds
from kds_etl.pipeline.recovery import backoff
from kds_etl.pipeline.recovery.actions import CatchUp, Reprocess, Resync
from kds_etl.pipeline.recovery.assess import assess
from kds_etl.pipeline.recovery.observe import Depth, Observer
from kds_etl.pipeline.recovery.restore_detection import file_signature
from kds_etl.pipeline.recovery.state import Phase, SourceState, load_states
from kds_etl.pipeline.workspace import Workspace
from kds_etl.settings.models import Tenant
from kds_etl.time_spans import ago


def inputs_of(workspace: Workspace, tenant: Tenant, project: Project, states: Iterable[SourceState]) -> str:
    """Changes with whatever the models can read. DuckDB's file also shows a copy from between a commit and a build."""
    stamps = sorted((s.source_type, s.stamp.commits, s.stamp.generation or "") for s in states if s.stamp.commits)
    settings = (tenant.model_dump(), workspace.settings.lake)
    return fingerprint(project.fingerprint, settings, stamps, file_signature(workspace, tenant))


def due_tenants(
    workspace: Workspace, tenant_ids: Collection[str] | None = None, *, unattended: bool = False
) -> Iterator[Tenant]:
    """Those whose last build is out of date or failed, whoever has waited longest first."""
    tenants = [t for t in workspace.settings.tenants.values() if tenant_ids is None or t.id in tenant_ids]
    projects = {tenant.id: workspace.project(tenant.engine) for tenant in tenants}
    tenants = [t for t in tenants if projects[t.id].ordinary.nodes and not projects[t.id].error]
    builds = load_builds(workspace.ledger) if tenants else {}
    for tenant in sorted(tenants, key=lambda tenant: builds.get(tenant.id, Build()).finished_at):
        build, project = builds.get(tenant.id, Build()), projects[tenant.id]
        if unattended and build.project == project.fingerprint and _is_too_soon(workspace, build):
            continue
        states = load_states(workspace.ledger, tenant_id=tenant.id)
        if (
            build.attempts
            or project.ordinary.reads_outside
            or build.inputs != inputs_of(workspace, tenant, project, states)
        ):
            yield tenant


def _is_too_soon(workspace: Workspace, build: Build) -> bool:
    pause = timedelta(seconds=workspace.settings.min_seconds_between_dbt_builds)
    if build.attempts:
        pause = max(pause, backoff.delay(build.attempts))
    return timedelta() <= utc_now() - build.finished_at < pause


def obstacle(workspace: Workspace, adapters: Iterable[Adapter], tenant: Tenant) -> str | None:
    """A snapshot would keep for ever whatever it saw of tables that lack rows."""
    for adapter in (adapter for adapter in adapters if tenant.uses(adapter.source_type)):
        observer = Observer(workspace, adapter, tenant.id)
        state = observer.state(tenant.id)
        found = assess(state, observer.observe(tenant, workspace.project(tenant.engine), Depth.JOURNAL))
        if found.stop or state.phase != Phase.LOADING or isinstance(found.action, CatchUp | Resync | Reprocess):
            return waiting_for(state)
    return None


def waiting_for(state: SourceState) -> str:
    command = f"kds-etl run {state.source_type} --tenant {state.tenant_id}"
    return f"The ordinary dbt models wait until {state.source_type} is up to date. `{command}` does both."


def build_status(
    workspace: Workspace, tenant: Tenant, project: Project, states: Sequence[SourceState], build: Build, retry: str
) -> tuple[list[Problem], list[str]]:
    """Problems and notices. `retry` is a command that would build."""
    findings, now = list(build.current_findings(project)), utc_now()
    notices = [finding.text for finding in findings if not finding.is_error]
    if errors := [finding.text for finding in findings if finding.is_error]:
        lines = [f"dbt's build failed {ago(build.finished_at, now)}. Loading goes on. `{retry}` tries again.", *errors]
        return [Problem("dbt", "\n".join(lines))], notices
    changes = [facts.changed_at for state in states for facts in state.table_facts.values()]
    if not project.ordinary.nodes or not changes or build.inputs == inputs_of(workspace, tenant, project, states):
        return [], notices
    behind = f"The ordinary dbt models are out of date. `{retry}` builds them."
    allowed = workspace.settings.late_after_minutes * 60 + workspace.settings.min_seconds_between_dbt_builds
    since = min((at for at in changes if at > build.finished_at), default=now)
    if (now - since).total_seconds() > allowed:
        return [Problem("late", behind)], notices
    return [], [*notices, behind]

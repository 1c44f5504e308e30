"""How each source and tenant is doing. It changes and compiles nothing, and waits for no lock.

A kitchen that sends nothing is never a problem: only input that waits, and work that fails, can be late.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from kds_etl.dbt.project import Project
from kds_etl.errors import KdsEtlError
from kds_etl.identity import Stage
from kds_etl.ledger.locks import LockTakenError
from kds_etl.ledger.records import utc_now
from kds_etl.operations import heartbeat
from kds_etl.operations.disk import disk_problems
from kds_etl.operations.export import seconds_overdue
from kds_etl.pipeline.adapter import Adapter, Problem
from kds_etl.pipeline.intake.attempts import last_attempt
from kds_etl.pipeline.ordinary.last_build import Build, load_builds
from kds_etl.pipeline.ordinary.planning import build_status
from kds_etl.pipeline.recovery import ownership
from kds_etl.pipeline.recovery.assess import assess
from kds_etl.pipeline.recovery.decisions import not_dismissed
from kds_etl.pipeline.recovery.observe import Depth, Observer
from kds_etl.pipeline.recovery.state import NO_TENANT
from kds_etl.pipeline.workspace import Workspace
from kds_etl.settings.models import Tenant
from kds_etl.time_spans import ago, span
from kds_etl.warehouse import duckdb_file
from kds_etl.warehouse.local import holder_of


@dataclass
class Status:
    """With no `tenant_id`, it is about what a source's tenants share, and `pending` counts messages or files."""

    source_type: str
    tenant_id: str | None
    last_success_at: datetime | None = None
    # The age of the oldest input that is not yet published. Null if the queue cannot tell.
    lag_seconds: int | None = 0
    pending: int = 0
    set_aside: int = 0
    problems: list[Problem] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)


def all_status(workspace: Workspace, adapters: Iterable[Adapter], depth: Depth = Depth.FILES) -> list[Status]:
    """The machine's row, if it has a problem, and then each source's."""
    rows = [Status("workspace", None, problems=full)] if (full := disk_problems(workspace)) else []
    return rows + [row for adapter in adapters for row in source_status(workspace, adapter, depth)]


def source_status(workspace: Workspace, adapter: Adapter, depth: Depth = Depth.FILES) -> list[Status]:
    """The source's own row, then its tenants'. Empty if no tenant uses it and nothing is wrong."""
    tenants = workspace.settings.tenants_using(adapter.source_type)
    survey = _Survey(workspace, adapter, tenants, depth)
    if not tenants:
        return [Status(adapter.source_type, None, problems=unowned)] if (unowned := survey.unowned()) else []
    return [survey.shared(), *map(survey.of_tenant, tenants)]


class _Survey:
    def __init__(self, workspace: Workspace, adapter: Adapter, tenants: list[Tenant], depth: Depth) -> None:
        self._workspace, self._adapter, self._source = workspace, adapter, adapter.source_type
        self._ledger, self._now, self._depth = workspace.ledger, utc_now(), depth
        self._late_after = timedelta(minutes=workspace.settings.late_after_minutes)
        self._beat = heartbeat.last_beat(workspace, self._source)
        self._observer = Observer(workspace, adapter)
        self._projects = {engine: workspace.compiler.known(engine) for engine in {t.engine for t in tenants}}
        # Input for a tenant that the settings have dropped belongs to the source's row.
        known = {tenant.id for tenant in tenants}
        self._set_aside: defaultdict[str | None, int] = defaultdict(int)
        for package in self._ledger.packages.unresolved(source_type=self._source):
            self._set_aside[package.tenant_id if package.tenant_id in known else None] += package.count
        self._lake_error, self._stored = None, set[str]()
        try:
            self._observer.add_inboxes()
            self._stored = ownership.tenants_in_lake(workspace.lake, self._source)
        except (KdsEtlError, OSError) as error:
            self._lake_error, self._depth = str(error), Depth.GLANCE
        self._builds = load_builds(self._ledger)
        self._dropped = sorted(self._observer.work.keys() - known)
        self._moves = ownership.moves(workspace, adapter, self._observer.states())

    def unowned(self) -> list[Problem]:
        stored = self._stored | {state.tenant_id for state in self._observer.states() if state.last_raw_number}
        return [
            problem
            for tenant_id in sorted(stored - self._workspace.settings.tenants.keys() - {NO_TENANT})
            for problem in not_dismissed(self._workspace, self._source, tenant_id, [ownership.unowned(tenant_id)])
        ]

    def shared(self) -> Status:
        status = Status(self._source, None, set_aside=self._set_aside[None], problems=self.unowned())
        if self._lake_error:
            status.problems.append(Problem("lake", f"The lake cannot be read: {self._lake_error}"))
        self._check_intake(status)
        status.problems += self._adapter.problems(self._workspace, None)
        if self._beat and self._beat.is_silent:
            message = (
                f"The {self._beat.by} was last heard from {ago(self._beat.at, self._now)}. Start it again or, if it "
                "was stopped for good, run `kds-etl status --forget-silent`."
            )
            status.problems.append(Problem("silent", message))
        elif self._beat:
            status.notices.append(f"The {self._beat.by} is running.")
        if error := next((project.error for project in self._projects.values() if project and project.error), None):
            status.problems.append(Problem("models", f"The dbt project does not compile:\n{error}"))
        elif None in self._projects.values() and any(state.built for state in self._observer.states()):
            status.notices.append("The dbt project has changed. `kds-etl compile` lets this say what is outdated.")
        if self._dropped:
            status.notices.append(f"Work waits for tenants that no longer use this source: {', '.join(self._dropped)}.")
        return status

    def of_tenant(self, tenant: Tenant) -> Status:
        status = Status(self._source, tenant.id, self._last_success(tenant), set_aside=self._set_aside[tenant.id])
        project = self._projects[tenant.engine]
        try:
            observed = self._observer.observe(tenant, project, self._depth)
        except (KdsEtlError, OSError) as error:
            status.problems.append(Problem("lake", f"The lake cannot be read: {error}"))
            observed = self._observer.observe(tenant, project, Depth.GLANCE)
        found = assess(self._observer.state(tenant.id), observed)
        problems = found.problems + self._moves[tenant.id] + self._adapter.problems(self._workspace, tenant.id)
        status.problems += not_dismissed(self._workspace, self._source, tenant.id, problems)
        status.notices += found.notices
        if observed.work:
            lag = self._now - min(work.since for work in observed.work)
            status.pending, status.lag_seconds = len(found.days), max(int(lag.total_seconds()), 0)
            if lag > self._late_after + timedelta(seconds=tenant.seconds_between_runs):
                message = f"Work has waited {span(lag.total_seconds())}. `{self._run_command(tenant)}` does it now."
                status.problems.append(Problem("late", message))
        self._check_pulls(status, tenant)
        if project and (outdated := self._outdated(project, tenant)):
            status.notices.append(
                f"Older rows of {', '.join(outdated)} come from earlier logic. "
                f"`kds-etl rebuild {self._source} --tenant {tenant.id}` is due."
            )
        if self._source == tenant.sources[0]:
            status.problems += self._readers_problems(tenant)
        if project and self._source == tenant.sources[0]:
            # The ordinary dbt models belong to no source, so the tenant's first row has them.
            states, build = self._observer.states_of(tenant.id), self._builds.get(tenant.id, Build())
            problems, notices = build_status(self._workspace, tenant, project, states, build, self._run_command(tenant))
            status.problems += problems
            status.notices += notices
        return status

    def _readers_problems(self, tenant: Tenant) -> Iterator[Problem]:
        workspace, holder = self._workspace, None
        if tenant.engine == "duckdb" and (path := duckdb_file(workspace.root, tenant.id)).exists():
            with suppress(LockTakenError), workspace.warehouse_lock(tenant.id, wait=False):
                holder = holder_of(path)
        if holder:
            advice = "Close it, and give it a copy from `kds-etl export`."
            yield Problem("held_open", f"{holder} has the warehouse open, so nothing can be loaded. {advice}")
        limit = self._late_after.total_seconds() + workspace.settings.min_seconds_between_exports
        if seconds_overdue(workspace, tenant) > limit:
            command = f"kds-etl export --tenant {tenant.id} --out {tenant.export}"
            yield Problem("late", f"{tenant.export} lacks changes that were loaded. `{command}` writes it now.")

    def _check_intake(self, status: Status) -> None:
        attempt = last_attempt(self._workspace, self._source)
        status.last_success_at, errors = attempt.succeeded_at, attempt.errors
        try:
            backlog = self._adapter.backlog(self._workspace) if self._adapter.backlog else None
        except (KdsEtlError, OSError) as error:
            backlog, errors, status.lag_seconds = None, [str(error)], None
        if errors:
            status.problems.append(Problem("intake", "\n".join(errors)))
        if not (backlog and backlog.count):
            return
        status.pending = backlog.count
        if backlog.oldest_seconds is None:
            status.lag_seconds = None
            is_late = not attempt.succeeded_at or self._now - attempt.succeeded_at > self._late_after
            ran = attempt.succeeded_at
            detail = f"which last ran {ago(ran, self._now)}" if ran else "which has never run"
        else:
            status.lag_seconds = max(int(backlog.oldest_seconds), 0)
            is_late = backlog.oldest_seconds > self._late_after.total_seconds()
            detail = f"the oldest for {span(backlog.oldest_seconds)}"
        if is_late:
            message = f"{backlog.count:,} waiting for intake, {detail}. `kds-etl run {self._source}` takes them now."
            status.problems.append(Problem("late", message))

    def _check_pulls(self, status: Status, tenant: Tenant) -> None:
        """A pulled source has no queue to grow, so a schedule that is off or stuck would go unseen."""
        gaps = [schedule.apart for schedule in self._adapter.schedules(tenant)]
        if not gaps or not self._beat or self._beat.is_silent:
            return
        pulls = self._ledger.batches(tenant.id, last=1, source_type=self._source, stage=Stage.EXTRACT_RAW)
        quiet = self._now - max([self._beat.since, *(batch.started_at for batch in pulls)])
        if quiet > min(gaps) + self._late_after:
            message = f"Nothing has been pulled for {span(quiet.total_seconds())}. Check its schedules in Dagster."
            status.problems.append(Problem("not_pulled", message))

    def _last_success(self, tenant: Tenant) -> datetime | None:
        """A pull that finds nothing new ends at its first stage, and is a success too."""
        stages = [Stage.CURATED_TO_S3] + [Stage.EXTRACT_RAW] * (not self._adapter.intake)
        ends = [
            batch.finished_at
            for stage in stages
            for batch in self._ledger.batches(
                tenant.id, last=1, source_type=self._source, stage=stage, status="succeeded"
            )
            if batch.finished_at and (stage == Stage.CURATED_TO_S3 or "raw_batches" not in batch.details)
        ]
        return max(ends, default=None)

    def _outdated(self, project: Project, tenant: Tenant) -> list[str]:
        """A table that every run replaces whole needs nobody's help."""
        built = self._observer.state(tenant.id).built
        narrowed = (model for model in project.tables_of(self._source) if model.replace_by != "table")
        return [model.name for model in narrowed if built.get(model.name) not in (None, model.version)]

    def _run_command(self, tenant: Tenant) -> str:
        return f"kds-etl run {self._source} --tenant {tenant.id}"

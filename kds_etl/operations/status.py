"""How each source and tenant is doing. It reads the ledger, inboxes and queues, and compiles and locks nothing.

A kitchen that sends nothing is never a problem: only input that waits, and work that fails, can be late.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from kds_etl.errors import KdsEtlError
from kds_etl.identity import Stage
from kds_etl.ledger.records import Partition, fingerprint, utc_now
from kds_etl.pipeline import heartbeat, inbox, remarks, retries
from kds_etl.pipeline.adapter import Adapter, Problem
from kds_etl.pipeline.curated import BUILT_NOTE
from kds_etl.pipeline.dbt.project import Project
from kds_etl.pipeline.intake import last_attempt
from kds_etl.pipeline.versions import LOST, VERSIONS_NOTE, current_versions, lacks_file
from kds_etl.pipeline.workspace import Workspace
from kds_etl.settings.models import Tenant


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


def source_status(workspace: Workspace, adapter: Adapter) -> list[Status]:
    """The source's own row, then its tenants'. Empty if no tenant uses it."""
    tenants = workspace.settings.tenants_using(adapter.source_type)
    if not tenants:
        return []
    survey = _Survey(workspace, adapter, tenants)
    return [survey.shared(), *map(survey.of_tenant, tenants)]


def span(seconds: float) -> str:
    """Such as `40 s`, `12 min` or `3 days`."""
    for unit, length in (("days", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds // length:.0f} {unit}"
    return f"{max(seconds, 0):.0f} s"


def ago(moment: datetime) -> str:
    return f"{span((utc_now() - moment).total_seconds())} ago"


class _Survey:
    def __init__(self, workspace: Workspace, adapter: Adapter, tenants: list[Tenant]) -> None:
        self._workspace, self._adapter, self._source = workspace, adapter, adapter.source_type
        self._ledger, self._now = workspace.ledger, utc_now()
        self._late_after = timedelta(minutes=workspace.settings.late_after_minutes)
        self._beat = heartbeat.last_beat(workspace, self._source)
        self._failures = retries.failures(workspace, self._source)
        self._built = self._ledger.notes.by_tenant(self._source, BUILT_NOTE)
        self._applied = self._ledger.notes.by_tenant(self._source, VERSIONS_NOTE)
        self._projects = {engine: workspace.compiler.known(engine) for engine in {t.engine for t in tenants}}
        # Input for a tenant that the settings have dropped belongs to the source's row.
        known = {tenant.id for tenant in tenants}
        self._set_aside: defaultdict[str | None, int] = defaultdict(int)
        for package in self._ledger.packages.unresolved(source_type=self._source):
            self._set_aside[package.tenant_id if package.tenant_id in known else None] += package.count
        self._waiting: defaultdict[str, list[tuple[Partition, datetime]]] = defaultdict(list)
        for item in self._ledger.checkpoints.waiting(self._source):
            self._waiting[item.partition.tenant_id].append((item.partition, item.since))
        self._lake_error = None
        try:
            for arrival in inbox.arrivals(workspace.lake, self._source):
                self._waiting[arrival.partition.tenant_id].append((arrival.partition, arrival.received_at))
        except (KdsEtlError, OSError) as error:
            self._lake_error = str(error)
        self._dropped = sorted(self._waiting.keys() - known)

    def shared(self) -> Status:
        status = Status(self._source, None, set_aside=self._set_aside[None])
        if self._lake_error:
            status.problems.append(Problem("lake", f"The lake cannot be read: {self._lake_error}"))
        self._check_intake(status)
        status.problems += self._adapter.problems(self._workspace, None)
        if self._beat and self._beat.is_silent:
            message = (
                f"The {self._beat.by} was last heard from {ago(self._beat.at)}. Start it again or, if it was "
                "stopped for good, run `kds-etl status --forget-silent`."
            )
            status.problems.append(Problem("silent", message))
        elif self._beat:
            status.notices.append(f"The {self._beat.by} is running.")
        if error := next((project.error for project in self._projects.values() if project and project.error), None):
            status.problems.append(Problem("models", f"The dbt project does not compile:\n{error}"))
        elif self._built and None in self._projects.values():
            status.notices.append("The dbt project has changed. `kds-etl compile` lets this say what is outdated.")
        if self._dropped:
            status.notices.append(f"Work waits for tenants that no longer use this source: {', '.join(self._dropped)}.")
        return status

    def of_tenant(self, tenant: Tenant) -> Status:
        status = Status(self._source, tenant.id, self._last_success(tenant), set_aside=self._set_aside[tenant.id])
        self._check_failures(status, tenant)
        if self._applied.get(tenant.id) == LOST or (tenant.id in self._built and lacks_file(self._workspace, tenant)):
            message = f"Its warehouse was lost. `{self._run_command(tenant)}` refills it from raw."
            status.problems.append(Problem("lost", message))
        if waiting := self._waiting[tenant.id]:
            lag = self._now - min(since for _, since in waiting)
            status.pending, status.lag_seconds = len(dict(waiting)), max(int(lag.total_seconds()), 0)
            if lag > self._late_after + timedelta(seconds=tenant.seconds_between_runs):
                message = f"Work has waited {span(lag.total_seconds())}. `{self._run_command(tenant)}` does it now."
                status.problems.append(Problem("late", message))
        self._check_pulls(status, tenant)
        status.problems += self._adapter.problems(self._workspace, tenant.id)
        if (project := self._projects[tenant.engine]) and (outdated := self._outdated(project, tenant)):
            status.notices.append(
                f"Older rows of {', '.join(outdated)} come from earlier logic. "
                f"`kds-etl rebuild {self._source} --tenant {tenant.id}` is due."
            )
        return status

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
            detail = f"which last ran {ago(attempt.succeeded_at)}" if attempt.succeeded_at else "which has never run"
        else:
            status.lag_seconds = max(int(backlog.oldest_seconds), 0)
            is_late = backlog.oldest_seconds > self._late_after.total_seconds()
            detail = f"the oldest for {span(backlog.oldest_seconds)}"
        if is_late:
            message = f"{backlog.count:,} waiting for intake, {detail}. `kds-etl run {self._source}` takes them now."
            status.problems.append(Problem("late", message))

    def _check_failures(self, status: Status, tenant: Tenant) -> None:
        if failure := self._failures.get(tenant.id):
            what = f"{failure.stage} failed {ago(datetime.fromisoformat(failure.at))}"
            if failure.is_permanent and self._has_changed(tenant, failure):
                message = (
                    f"{what}. The models or settings have changed since. `{self._run_command(tenant)}` tries again."
                )
                status.problems.append(Problem("stopped", message))
            elif failure.is_permanent:
                status.problems.append(Problem("stopped", f"{what}, and retrying cannot help: {failure.error}"))
            else:
                status.problems.append(Problem("failing", f"{what}, on attempt {failure.attempts}: {failure.error}"))
        for remark in remarks.recent(self._workspace, self._source, tenant.id):
            if not remark.is_error:
                status.notices.append(f"Warned {ago(datetime.fromisoformat(remark.at))}: {remark.text}")
                continue
            # Such a failure leaves nothing pending, so no sensor retries it.
            reset = " --reset" * (remark.step == remarks.RECONCILIATION)
            retry = f"`{self._run_command(tenant)} --date {remark.business_date}{reset}` tries again."
            if failure and failure.error == remark.text:
                status.notices.append(retry)
            else:
                status.problems.append(Problem("incomplete", f"{remark.business_date}: {remark.text}\n{retry}"))

    def _has_changed(self, tenant: Tenant, failure: retries.Failure) -> bool:
        """Its error may then no longer be true."""
        if not (project := self._projects[tenant.engine]):
            return True
        return failure.versions != fingerprint(current_versions(self._workspace, self._adapter, tenant, project))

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
        built = self._built.get(tenant.id, {})
        narrowed = (model for model in project.tables_of(self._source) if model.replace_by != "table")
        return [model.name for model in narrowed if built.get(model.name) not in (None, model.version)]

    def _run_command(self, tenant: Tenant) -> str:
        return f"kds-etl run {self._source} --tenant {tenant.id}"

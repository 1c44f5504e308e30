"""Gathers what `assess` needs to know of the world. It changes nothing and waits for no lock."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from enum import IntEnum, StrEnum

from kds_etl.dbt.project import Project
from kds_etl.errors import KdsEtlError
from kds_etl.identity import Stage
from kds_etl.lake import layout
from kds_etl.ledger.locks import LockTakenError
from kds_etl.ledger.records import utc_now
from kds_etl.pipeline.adapter import Adapter
from kds_etl.pipeline.intake import inbox
from kds_etl.pipeline.recovery import lost_raw, published_days
from kds_etl.pipeline.recovery.journal import Journal
from kds_etl.pipeline.recovery.restore_detection import file_signature, is_stale, read_stamps
from kds_etl.pipeline.recovery.state import Phase, SourceState, Stamp, Versions, load_states
from kds_etl.pipeline.recovery.versions import current_versions
from kds_etl.pipeline.workspace import Workspace
from kds_etl.settings.models import Tenant
from kds_etl.warehouse.state import stored_state


class Depth(IntEnum):
    """How far to look. Each costs more than the last, and includes it."""

    # The ledger, the inboxes and DuckDB's file.
    GLANCE = 0
    # Two reads of the lake.
    JOURNAL = 1
    # Listings of raw and published days.
    FILES = 2
    # Statements, which cost money.
    REDSHIFT = 3


class LakeStanding(StrEnum):
    AGREES = "agrees"
    AHEAD = "ahead"
    BEHIND = "behind"
    # It has nothing of the history that the ledger has.
    STRANGE = "strange"
    # It has history with no journal, which the ledger does not know.
    UNINDEXED = "unindexed"


@dataclass(frozen=True)
class Work:
    day: date
    stage: Stage
    since: datetime


@dataclass(frozen=True)
class Observed:
    """Whatever is None was not looked at."""

    now: datetime
    work: Sequence[Work] = ()
    versions: Versions | None = None
    lake: LakeStanding | None = None
    stamps: dict[str, Stamp] | None = None
    lost_raw: set[date] | None = None
    missing_files: dict[str, list[int]] = field(default_factory=dict)


class Observer:
    """For the tenants of one source. What they share is read once."""

    def __init__(self, workspace: Workspace, adapter: Adapter, tenant_id: str | None = None) -> None:
        self._workspace, self._adapter, self._source = workspace, adapter, adapter.source_type
        # First, so that whatever a run does meanwhile makes the world look ahead of the ledger, and never behind it.
        self._states: defaultdict[str, dict[str, SourceState]] = defaultdict(dict)
        for state in load_states(workspace.ledger, **({"tenant_id": tenant_id} if tenant_id else {})):
            self._states[state.tenant_id][state.source_type] = state
        self.work: defaultdict[str, list[Work]] = defaultdict(list)
        for item in workspace.ledger.checkpoints.waiting(self._source, tenant_id):
            self.work[item.partition.tenant_id].append(Work(item.partition.business_date, item.stage, item.since))

    def add_inboxes(self, tenant_id: str | None = None) -> None:
        for arrival in inbox.arrivals(self._workspace.lake, self._source, tenant_id):
            work = Work(arrival.partition.business_date, Stage.EXTRACT_RAW, arrival.received_at)
            self.work[arrival.partition.tenant_id].append(work)

    def states(self) -> list[SourceState]:
        return [by_source[self._source] for by_source in self._states.values() if self._source in by_source]

    def states_of(self, tenant_id: str) -> list[SourceState]:
        """Those of its other sources too."""
        return list(self._states[tenant_id].values())

    def state(self, tenant_id: str) -> SourceState:
        return self._states[tenant_id].get(self._source) or SourceState(source_type=self._source, tenant_id=tenant_id)

    def observe(self, tenant: Tenant, project: Project | None, depth: Depth) -> Observed:
        """With no `project`, changes of settings and models go unseen."""
        state, workspace = self.state(tenant.id), self._workspace
        observed = Observed(
            now=utc_now(),
            work=self.work[tenant.id],
            versions=current_versions(workspace, self._adapter, tenant, project) if project else None,
            lake=self._lake_standing(state) if depth >= Depth.JOURNAL else None,
            stamps=self._stamps(tenant, state, depth),
        )
        if depth < Depth.FILES or observed.lake != LakeStanding.AGREES or not state.last_raw_number:
            return observed
        observed = replace(observed, lost_raw=lost_raw.lost_days(workspace, state))
        if observed.work or state.phase != Phase.LOADING or not project:
            return observed
        tables = [model.name for model in project.tables_of(self._source)]
        missing = published_days.missing_files(workspace.lake, state, tables, has_delta=workspace.settings.delta)
        return replace(observed, missing_files=missing)

    def _lake_standing(self, state: SourceState) -> LakeStanding:
        lake, journal = self._workspace.lake, Journal(self._workspace.lake, *state.scope)
        if state.journal is None or (state.journal and not journal.has(state.journal)):
            layers = (layout.raw_days(*state.scope), layout.normalized_days(*state.scope))
            published = (layout.published(table, state.tenant_id) for table in state.built)
            is_known = not state.last_raw_number or any(map(lake.folders, layers)) or any(map(lake.keys, published))
            return LakeStanding.BEHIND if is_known else LakeStanding.STRANGE
        # Listed first: a batch is in the journal before it is normalized, so a run beside this cannot mislead it.
        is_used = not state.journal and lake.folders(layout.normalized_days(*state.scope))
        if journal.has(state.journal + 1):
            return LakeStanding.AHEAD
        return LakeStanding.UNINDEXED if is_used else LakeStanding.AGREES

    def _stamps(self, tenant: Tenant, state: SourceState, depth: Depth) -> dict[str, Stamp] | None:
        is_rebuilt = state.last_raw_number and not state.versions
        if not (state.stamp.commits or is_rebuilt) or (tenant.engine == "redshift" and depth < Depth.REDSHIFT):
            return None
        if tenant.engine == "duckdb":
            if not (signature := file_signature(self._workspace, tenant)):
                return {}
            for sibling in self._states[tenant.id].values():
                if sibling.file == signature and not is_stale(state, sibling.stamps):
                    return sibling.stamps
        try:
            with self._workspace.warehouse(tenant, read_only=True, wait=False) as warehouse:
                return read_stamps(stored_state(warehouse))
        except (LockTakenError, KdsEtlError):
            # A stage that opens it makes the same check, and reports what is wrong with it.
            return None

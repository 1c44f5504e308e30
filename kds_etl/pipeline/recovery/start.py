"""The start of a run: asks `assess` what is due and hands that to `apply`, until only the stages' work is left."""

from collections.abc import Iterator
from contextlib import suppress

from kds_etl.dbt.project import Project
from kds_etl.errors import KdsEtlError
from kds_etl.identity import IngestionMode, Stage
from kds_etl.lake import layout, packs
from kds_etl.ledger.locks import LockTakenError
from kds_etl.ledger.records import Partition
from kds_etl.pipeline.adapter import Adapter
from kds_etl.pipeline.intake import inbox
from kds_etl.pipeline.recovery import backoff
from kds_etl.pipeline.recovery.actions import Adopt, Resync
from kds_etl.pipeline.recovery.apply import apply
from kds_etl.pipeline.recovery.assess import assess
from kds_etl.pipeline.recovery.observe import Depth, Observer
from kds_etl.pipeline.recovery.ownership import tenants_in_lake
from kds_etl.pipeline.recovery.state import NO_TENANT, SourceState, changing_state, load_state, load_states
from kds_etl.pipeline.recovery.versions import current_versions
from kds_etl.pipeline.workspace import Workspace
from kds_etl.settings.models import Tenant

_ABANDONED = "Its process ended before it did. If that keeps happening, it may be running out of memory."
# Each action settles one thing, and there are fewer things than this.
_MOST_ACTIONS = 10


def recover(workspace: Workspace, adapter: Adapter, tenant: Tenant, project: Project, *, is_pull: bool) -> SourceState:
    """The caller holds the source's lock."""
    for _ in range(_MOST_ACTIONS):
        observer = Observer(workspace, adapter, tenant.id)
        observer.add_inboxes(tenant.id)
        state = observer.state(tenant.id)
        # A run that has no work was asked for because of something that only a closer look shows.
        is_busy = is_pull or observer.work[tenant.id]
        observed = observer.observe(tenant, project, Depth.JOURNAL if is_busy else Depth.REDSHIFT)
        found = assess(state, observed)
        if found.stop:
            raise KdsEtlError(found.stop)
        # With nothing stored, other versions are no reason for a run, but a run does note them.
        action = found.action or (
            Adopt(versions) if (versions := observed.versions) and versions != state.versions else None
        )
        if not action:
            return state
        apply(workspace, state, action)
    raise KdsEtlError(f"Recovery keeps finding the same thing to do: {type(action).__name__}.")


def record_failed_run(workspace: Workspace, adapter: Adapter, partition: Partition, error: BaseException | str) -> None:
    """For whoever starts runs, so that one that fails outside its stages backs off too."""
    scope, tenant = (partition.source_type, partition.tenant_id), workspace.settings.tenant(partition.tenant_id)
    versions = current_versions(workspace, adapter, tenant, workspace.project(tenant.engine))
    with workspace.source_lock(*scope), changing_state(workspace.ledger, *scope) as state:
        backoff.record_failure(state, backoff.START, partition.business_date, error, versions)


def end_abandoned(workspace: Workspace, source_type: str, tenant_id: str) -> None:
    """A batch is `running` only while its process holds the source's lock, which the caller now does."""
    if abandoned := workspace.ledger.fail_abandoned(source_type, tenant_id):
        with changing_state(workspace.ledger, source_type, tenant_id) as state:
            for batch in abandoned:
                # A pull has no waiting work that would bring a retry.
                is_pull = (batch.stage, batch.ingestion_mode) == (Stage.EXTRACT_RAW, IngestionMode.API_PULL)
                backoff.record_failure(state, batch.stage, batch.business_date, _ABANDONED, is_incomplete=is_pull)


def end_all_abandoned(workspace: Workspace) -> None:
    for source_type, tenant_id in workspace.ledger.with_running_batches():
        with suppress(LockTakenError), workspace.source_lock(source_type, tenant_id, wait=False):
            end_abandoned(workspace, source_type, tenant_id)


def write_first_journals(workspace: Workspace) -> None:
    """Gives the lake what a ledger of an earlier format alone holds, for every tenant and source at once."""
    for source_type, tenant_id in workspace.ledger.states.without_journal():
        with workspace.source_lock(source_type, tenant_id):
            state = load_state(workspace.ledger, source_type, tenant_id)
            # If the lake is not the one that the ledger describes, `assess` says so.
            folders = workspace.lake.folders(layout.raw_days(source_type, tenant_id))
            if state.journal is None and (folders or not state.last_raw_number or tenant_id == NO_TENANT):
                apply(workspace, state, Resync())
                workspace.lake.raise_format()


def resync_all(workspace: Workspace, source_type: str, *, accept_gaps: bool) -> Iterator[tuple[str, int]]:
    """Compares every journal with the ledger. Yields each tenant that has raw batches, and their number."""
    in_ledger = {state.tenant_id for state in load_states(workspace.ledger, source_type=source_type)}
    for tenant_id in sorted(tenants_in_lake(workspace.lake, source_type) | in_ledger | {NO_TENANT}):
        with workspace.source_lock(source_type, tenant_id):
            apply(workspace, load_state(workspace.ledger, source_type, tenant_id), Resync(accept_gaps))
            if accept_gaps:
                _take_in_unlisted_raw(workspace, source_type, tenant_id)
        if batches := workspace.ledger.checkpoints.count(source_type, tenant_id):
            yield tenant_id, batches


def _take_in_unlisted_raw(workspace: Workspace, source_type: str, tenant_id: str) -> None:
    """Pushed input whose manifest is lost goes back to the inbox. A pulled day can be pulled again."""
    lake, raw_batches = workspace.lake, workspace.ledger.checkpoints.raw_batches(source_type, tenant_id)
    listed = {key for raw in raw_batches for key in raw.files}
    for key in packs.all_keys(lake, layout.raw_days(source_type, tenant_id)):
        arrival = inbox.arrival_at(f"{layout.inbox(source_type, tenant_id)}/{key.rpartition('/')[2]}")
        if arrival and arrival.raw_key == key and key not in listed:
            lake.put(arrival.key, lake.get(key))

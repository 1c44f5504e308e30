"""Which partitions need a run. It changes nothing, so a failed or lost run is asked for again."""

import time
from collections.abc import Collection
from datetime import date, timedelta

from kds_etl.errors import UsageError
from kds_etl.identity import Stage
from kds_etl.ledger.records import Partition, utc_now
from kds_etl.pipeline.adapter import Adapter
from kds_etl.pipeline.recovery.assess import assess
from kds_etl.pipeline.recovery.observe import Depth, Observer
from kds_etl.pipeline.workspace import Workspace

_INSPECTED_AT_ONCE, _INSPECTION_SECONDS = 5, 30


def pending_partitions(
    workspace: Workspace,
    adapter: Adapter,
    *,
    unattended: bool = False,
    depth: Depth = Depth.GLANCE,
    inspected: Collection[str] = (),
    tenant_ids: Collection[str] | None = None,
    dates: Collection[date] | None = None,
) -> list[Partition]:
    """By tenant and date. A tenant that is being reprocessed has one, whatever the `dates`, and its run takes all.

    `unattended` leaves out tenants that are backing off or stopped by a permanent error, and a partition that was
    published less than `min_seconds_between_runs` ago. The files of the `inspected` tenants are looked at too.
    """
    observer, due = Observer(workspace, adapter), set()
    observer.add_inboxes()
    for tenant in workspace.settings.tenants_using(adapter.source_type):
        if tenant_ids is not None and tenant.id not in tenant_ids:
            continue
        state = observer.state(tenant.id)
        own_depth = max(depth, Depth.FILES) if tenant.id in inspected else depth
        # A tenant that has never run is no reason to compile the project.
        project = workspace.project(tenant.engine) if state.versions or state.journal or state.failures else None
        found = assess(state, observer.observe(tenant, project, own_depth))
        if (is_held := unattended and found.must_wait) and not found.days_to_load:
            continue
        waiting = found.days_to_load if is_held else found.days
        days = {nearest_partition_date(workspace, day) for day in waiting if dates is None or day in dates}
        if found.is_one_job:
            known = found.days or workspace.ledger.checkpoints.business_dates(*state.scope) or [utc_now().date()]
            days = {nearest_partition_date(workspace, max(known))}
        due |= {Partition(adapter.source_type, tenant.id, day) for day in days}
    return sorted(partition for partition in due if not (unattended and _ran_lately(workspace, partition)))


def tenants_to_inspect(workspace: Workspace, adapter: Adapter) -> list[str]:
    """For a daemon that asks about twice a minute: a few at a time, in turn."""
    tenant_ids = [tenant.id for tenant in workspace.settings.tenants_using(adapter.source_type)]
    start = int(time.time() / _INSPECTION_SECONDS) * _INSPECTED_AT_ONCE
    return [tenant_ids[(start + n) % len(tenant_ids)] for n in range(min(_INSPECTED_AT_ONCE, len(tenant_ids)))]


def _ran_lately(workspace: Workspace, partition: Partition) -> bool:
    """Only the newest run's partition waits, so a backlog of other dates is worked off without pauses."""
    if not (seconds := workspace.settings.tenant(partition.tenant_id).seconds_between_runs):
        return False
    newest = workspace.ledger.batches(
        partition.tenant_id, last=1, source_type=partition.source_type, stage=Stage.CURATED_TO_S3
    )
    since = utc_now() - timedelta(seconds=seconds)
    return any(batch.business_date == partition.business_date and batch.started_at > since for batch in newest)


def nearest_partition_date(workspace: Workspace, day: date) -> date:
    """Dagster has no partition for other days, so the run of the nearest one takes their work."""
    return max(min(day, utc_now().date() + timedelta(days=1)), workspace.settings.first_business_date)


def check_business_date(workspace: Workspace, day: date) -> None:
    if day < (first := workspace.settings.first_business_date):
        raise UsageError(f"{day} is before first_business_date, {first}. Set that earlier in kds_etl.toml.")
    if day > utc_now().date() + timedelta(days=1):
        raise UsageError(f"{day} has not begun in any time zone.")

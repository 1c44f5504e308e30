"""Which partitions need a run. It reads the ledger and the lake, so a failed or lost run is asked for again."""

from contextlib import suppress
from datetime import date, timedelta

from kds_etl.errors import UsageError
from kds_etl.identity import Stage
from kds_etl.ledger.locks import LockTakenError
from kds_etl.ledger.records import Partition, fingerprint, utc_now
from kds_etl.pipeline import inbox, retries
from kds_etl.pipeline.adapter import Adapter
from kds_etl.pipeline.versions import PAIRING_CHECK, VERSIONS_NOTE, current_versions, notice_lost_warehouse
from kds_etl.pipeline.workspace import Workspace


def pending_partitions(workspace: Workspace, adapter: Adapter, *, unattended: bool = False) -> list[Partition]:
    """By tenant and date.

    `unattended` leaves out tenants that are backing off or stopped by a permanent error, and a partition that was
    published less than `min_seconds_between_runs` ago.
    """
    source_type, ledger = adapter.source_type, workspace.ledger
    found = {item.partition for item in ledger.checkpoints.waiting(source_type)}
    found |= {arrival.partition for arrival in inbox.arrivals(workspace.lake, source_type)}
    applied = ledger.notes.by_tenant(source_type, VERSIONS_NOTE)
    failures = retries.failures(workspace, source_type)
    ready = set()
    for tenant in workspace.settings.tenants_using(source_type):
        if tenant.id in applied or tenant.id in failures:
            versions = current_versions(workspace, adapter, tenant, workspace.project(tenant.engine))
            if unattended and tenant.id in failures and failures[tenant.id].blocks(fingerprint(versions)):
                continue
            if tenant.id in failures and versions == applied.get(tenant.id):
                # A change that the check refused has been undone, so no run will check again.
                retries.clear_failure(workspace, source_type, tenant.id, PAIRING_CHECK)
            is_lost = notice_lost_warehouse(workspace, tenant)
            if tenant.id in applied and (is_lost or versions != applied[tenant.id]):
                # What the first run will make pending, when it applies the change.
                days = ledger.checkpoints.business_dates(source_type, tenant.id)
                from_raw = is_lost or versions["inputs"] != applied[tenant.id]["inputs"]
                found |= {Partition(source_type, tenant.id, day) for day in (days if from_raw else days[-1:])}
        ready.add(tenant.id)
    due = (partition for partition in found if partition.tenant_id in ready)
    return sorted(partition for partition in due if not (unattended and _ran_lately(workspace, partition)))


def _ran_lately(workspace: Workspace, partition: Partition) -> bool:
    """Only the newest run's partition waits, so a backlog of other dates is worked off without pauses."""
    if not (seconds := workspace.settings.tenant(partition.tenant_id).seconds_between_runs):
        return False
    newest = workspace.ledger.batches(
        partition.tenant_id, last=1, source_type=partition.source_type, stage=Stage.CURATED_TO_S3
    )
    since = utc_now() - timedelta(seconds=seconds)
    return any(batch.business_date == partition.business_date and batch.started_at > since for batch in newest)


def fail_abandoned_batches(workspace: Workspace) -> None:
    """A batch is `running` only while its process holds the source's lock."""
    for source_type, tenant_id in workspace.ledger.with_running_batches():
        with suppress(LockTakenError), workspace.source_lock(source_type, tenant_id, wait=False):
            workspace.ledger.fail_abandoned(source_type, tenant_id)


def check_business_date(workspace: Workspace, day: date) -> None:
    if day < (first := workspace.settings.first_business_date):
        raise UsageError(f"{day} is before first_business_date, {first}. Set that earlier in kds_etl.toml.")
    if day > utc_now().date() + timedelta(days=1):
        raise UsageError(f"{day} has not begun in any time zone.")

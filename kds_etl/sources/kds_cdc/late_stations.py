"""Which stations are running late now, for the webhook."""

import time
from collections.abc import Collection
from contextlib import suppress
from datetime import timedelta

from kds_etl.identity import Stage
from kds_etl.ledger.locks import LockTakenError
from kds_etl.ledger.records import utc_now
from kds_etl.pipeline.workspace import Workspace
from kds_etl.settings.models import Tenant
from kds_etl.sources.kds_cdc.settings import SOURCE

# A ticket that has been open for longer has been forgotten.
_OPEN_FOR, _BUMPED_WITHIN = timedelta(hours=1), timedelta(minutes=10)
# The least number and share of late tickets. An alert ends at less than it began, so that it does not flap.
_BEGINS, _LASTS = (3, 0.5), (2, 0.25)
_ATTEMPTS, _PAUSE_SECONDS = 10, 0.1
_RECENT = """
select location_id, station, fired_at, bumped_at, target_seconds from ${curated}.kitchen_tickets
where source_type = 'kds_cdc' and target_seconds is not null and service_date >= cast(${day} as date)
    and fired_at >= cast(${fired} as timestamp) and (bumped_at is null or bumped_at >= cast(${bumped} as timestamp))
"""


def late_stations(workspace: Workspace, tenant: Tenant, told: Collection[str]) -> dict[str, str] | None:
    """A message for each, by its name. None if the warehouse is busy."""
    if not tenant.kitchen_alerts:
        return {}
    # Bumps that wait for the next run must not make their tickets look late.
    now = utc_now() - timedelta(seconds=tenant.seconds_between_runs)
    loads = workspace.ledger.batches(
        tenant.id, last=1, source_type=SOURCE, stage=Stage.STAGING_TO_CURATED, status="succeeded"
    )
    # A closed kitchen's Redshift is left asleep.
    if not loads or loads[0].started_at < now - _OPEN_FOR:
        return {}
    since = {"day": now.date() - timedelta(days=2), "fired": now - _OPEN_FOR, "bumped": now - _BUMPED_WITHIN}
    for _ in range(_ATTEMPTS):
        with suppress(LockTakenError), workspace.warehouse(tenant, read_only=True, wait=False) as warehouse:
            tickets = warehouse.query(_RECENT, since)
            break
        time.sleep(_PAUSE_SECONDS)
    else:
        return None
    verdicts: dict[str, list[bool]] = {}
    for location_id, station, fired_at, bumped_at, target_seconds in tickets:
        is_late = (bumped_at or now) - fired_at > timedelta(seconds=target_seconds)
        # One that is open and still within its target may go either way.
        if is_late or bumped_at:
            verdicts.setdefault(f"{station} at {tenant.name_of(location_id)}", []).append(is_late)
    return {
        name: f"{name} is running late: {sum(late)} of its last {len(late)} tickets are over their target."
        for name, late in sorted(verdicts.items())
        for least, share in [_LASTS if name in told else _BEGINS]
        if sum(late) >= max(least, share * len(late))
    }

"""When Brink is pulled: today through the day, and recent days each night, because past days change."""

from datetime import UTC, date, datetime, timedelta

from kds_etl.pipeline.adapter import PullSchedule
from kds_etl.pipeline.workspace import Workspace
from kds_etl.settings.models import Tenant
from kds_etl.sources.brink_pos.settings import tenant_settings


def schedules(tenant: Tenant) -> list[PullSchedule]:
    settings, start = tenant_settings(tenant), tenant.day_starts_at
    minutes = "0" if settings.poll_minutes == 60 else f"*/{settings.poll_minutes}"
    apart = timedelta(minutes=settings.poll_minutes)
    today = PullSchedule("today", f"{minutes} * * * *", "Pulls the day that is being traded.", _open_days, apart)
    # An hour into the new day, by when the registers have run their end of day.
    nightly_cron = f"{start.minute} {(start.hour + 1) % 24} * * *"
    nightly = PullSchedule("nightly", nightly_cron, "Pulls recent days again.", _recent_days)
    return [today] * bool(settings.poll_minutes) + [nightly] * bool(settings.nightly_days)


def default_dates(workspace: Workspace, tenant: Tenant) -> list[date]:
    return _open_days(tenant, datetime.now(UTC))


def _open_days(tenant: Tenant, now: datetime) -> list[date]:
    """Two while the day has turned at some locations and not yet at others."""
    return sorted({tenant.service_date_at(now, location) for location in tenant_settings(tenant).location_ids})


def _recent_days(tenant: Tenant, now: datetime) -> list[date]:
    """Yesterday first, since it has changed the most."""
    today = tenant.service_date_at(now)
    return [today - timedelta(days=days_ago) for days_ago in range(1, tenant_settings(tenant).nightly_days + 1)]

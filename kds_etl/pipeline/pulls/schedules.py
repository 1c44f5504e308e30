"""When a source is pulled: today through the day, recent days each night, and gaps and older days in between."""

from datetime import UTC, date, datetime, timedelta
from functools import partial

from kds_etl.pipeline.adapter import PullSchedule
from kds_etl.pipeline.pulls.coverage import Coverage
from kds_etl.pipeline.pulls.source import PulledSource
from kds_etl.pipeline.workspace import Workspace
from kds_etl.settings.models import Tenant

# Catching up may spend this much of each hour waiting between calls, so that today's pulls still get their turn.
_CATCH_UP_SECONDS, _MOST_DAYS_AN_HOUR = 900, 24


def schedules(source: PulledSource, tenant: Tenant) -> list[PullSchedule]:
    settings, start = source.settings_of(tenant), tenant.day_starts_at
    minutes = "0" if settings.poll_minutes == 60 else f"*/{settings.poll_minutes}"
    apart, open_days = timedelta(minutes=settings.poll_minutes), partial(_open_days, source)
    today = PullSchedule("today", f"{minutes} * * * *", "Pulls the day that is being traded.", open_days, apart)
    # An hour into the new day, by when the registers have run their end of day.
    nightly_cron = f"{start.minute} {(start.hour + 1) % 24} * * *"
    nightly = PullSchedule("nightly", nightly_cron, "Pulls recent days again.", partial(_recent_days, source))
    catch_up = PullSchedule(
        "catch_up",
        "35 * * * *",
        "Pulls days that are missing or failed, and older days again.",
        due=partial(_due, source),
    )
    return [today] * bool(settings.poll_minutes) + [nightly, catch_up] * bool(settings.nightly_days)


def default_dates(source: PulledSource, workspace: Workspace, tenant: Tenant) -> list[date]:
    return _open_days(source, tenant, datetime.now(UTC))


def _open_days(source: PulledSource, tenant: Tenant, now: datetime) -> list[date]:
    """Two while the day has turned at some locations and not yet at others."""
    return sorted({tenant.service_date_at(now, location) for location in source.settings_of(tenant).location_ids})


def _recent_days(source: PulledSource, tenant: Tenant, now: datetime) -> list[date]:
    """Yesterday first, since it has changed the most."""
    today = tenant.service_date_at(now)
    return [today - timedelta(days=days_ago) for days_ago in range(1, source.settings_of(tenant).nightly_days + 1)]


def _due(source: PulledSource, workspace: Workspace, tenant: Tenant, now: datetime) -> list[date]:
    days = _CATCH_UP_SECONDS // max(source.settings_of(tenant).seconds_between_calls, 1)
    return Coverage(workspace, source, tenant).due(now)[: min(max(int(days), 1), _MOST_DAYS_AN_HOUR)]

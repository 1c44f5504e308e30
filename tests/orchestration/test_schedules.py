from datetime import UTC, datetime, timedelta

import dagster as dg
import pytest

from kds_etl.orchestration.definitions import build_definitions
from kds_etl.orchestration.partitions import LANE_TAG, PULL_TAG
from tests.support.brink import serving


@pytest.fixture(scope="module")
def loaded(new_site):
    with serving() as brink, dg.instance_for_test() as instance:
        settings = brink.settings("a-b") + brink.settings("a_b", extra="poll_minutes = 0\nnightly_days = 0")
        settings += brink.settings("kiwi", extra="nightly_days = 3", timezone="Pacific/Auckland")
        settings = settings.replace("[tenants.kiwi]\n", '[tenants.kiwi]\nreport = "reports/{date}.html"\n')
        site = new_site(settings + '[tenants.kiwi.locations.8]\ntimezone = "Australia/Perth"\n')
        site.definitions, site.brink = build_definitions(site.root, site.registry), brink
        site.instance = instance
        site.settings = (site.root / "kds_etl.toml").read_text()
        yield site


@pytest.fixture
def site(loaded):
    (loaded.root / "kds_etl.toml").write_text(loaded.settings)
    with dg.partition_loading_context(dynamic_partitions_store=loaded.instance):
        yield loaded
    loaded.instance.wipe()


def tick(site, name, moment):
    repository = site.definitions.get_repository_def()
    at = datetime.fromisoformat(moment)
    with dg.build_schedule_context(site.instance, at, repository_def=repository) as context:
        return repository.get_schedule_def(name).evaluate_tick(context).run_requests


def keys(requests):
    return [request.partition_key for request in requests]


def test_each_tenant_has_running_schedules_in_its_own_zone(site):
    schedules = [schedule for schedule in site.definitions.schedules if schedule.job_name == "brink_pos"]
    assert [(s.cron_schedule, s.execution_timezone) for s in schedules] == [
        (cron, zone)
        for zone in ("America/Chicago", "Pacific/Auckland")
        for cron in ("*/15 * * * *", "0 5 * * *", "35 * * * *")
    ]
    assert {s.default_status for s in schedules} == {dg.DefaultScheduleStatus.RUNNING}


def test_the_morning_report_ends_with_yesterday(site):
    assert site.definitions.resolve_schedule_def("report_kiwi_morning").cron_schedule == "0 7 * * *"
    site.definitions.resolve_job_def("report_kiwi").execute_in_process()
    yesterday = site.workspace.settings.tenant("kiwi").service_date_at(datetime.now(UTC)) - timedelta(days=1)
    assert f"to {yesterday:%a} {yesterday.day} " in (site.root / f"reports/{yesterday}.html").read_text()


def test_today_is_the_trading_day_of_each_location(site):
    assert keys(tick(site, "brink_pos_kiwi_today", "2026-03-04T03:45+13:00")) == ["2026-03-03|kiwi"]
    turning = tick(site, "brink_pos_kiwi_today", "2026-03-04T04:00+13:00")
    assert keys(turning) == ["2026-03-03|kiwi", "2026-03-04|kiwi"]
    assert (turning[0].tags[LANE_TAG], turning[0].tags[PULL_TAG]) == ("kiwi.brink_pos", "true")


def test_the_night_pulls_recent_days_but_none_before_the_first(site):
    nightly = "brink_pos_kiwi_nightly"
    assert keys(tick(site, nightly, "2026-03-04T05:00+13:00")) == [f"2026-03-0{day}|kiwi" for day in (3, 2, 1)]
    assert keys(tick(site, nightly, "2025-01-02T05:00+13:00")) == ["2025-01-01|kiwi"]


def test_a_day_that_is_still_queued_is_not_queued_again(site):
    [request] = tick(site, "brink_pos_kiwi_today", "2026-03-04T12:00+13:00")
    site.instance.add_run(dg.DagsterRun("brink_pos", tags=request.tags))
    assert tick(site, "brink_pos_kiwi_today", "2026-03-04T12:15+13:00") == []


def test_schedules_that_the_settings_gain_or_lose_apply_without_a_reload(site):
    def stand_in(minutes_since_last_tick):
        cursor = (datetime.now(UTC) - timedelta(minutes=minutes_since_last_tick)).isoformat()
        with dg.build_sensor_context(site.instance, cursor, definitions=site.definitions) as context:
            return site.definitions.resolve_sensor_def("brink_pos_new_schedules").evaluate_tick(context).run_requests

    assert stand_in(16) == []
    site.configure(site.brink.settings("fresh", extra="nightly_days = 0"))
    assert [request.tags[LANE_TAG] for request in stand_in(16)] == ["fresh.brink_pos"]
    assert stand_in(-1) == []
    assert tick(site, "brink_pos_kiwi_today", "2026-03-04T12:00+13:00") == []

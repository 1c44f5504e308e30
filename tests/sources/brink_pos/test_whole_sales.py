"""Sales are whole and count once, or `status` says that they are not."""

from datetime import UTC, datetime, timedelta

import pytest

from kds_etl.identity import Stage, Trigger
from tests.support.brink import DAY, Answer, bump, order, pull, refusal, result, xml
from tests.support.mishaps import lose_ledger

pytestmark = pytest.mark.usefixtures("without_reports")

UNSCHEDULED = "seconds_between_calls = 0\nnightly_days = 0\n"


def sales(site):
    return sorted(site.rows("select location_id, day(service_date), net_sales from sales_daily"))


def problems(site):
    return {problem.kind: problem.message for problem in site.problems("brink_pos")}


def due(site, later=timedelta()):
    workspace = site.workspace
    *_, catch_up = site.registry["brink_pos"].schedules(acme := workspace.settings.tenant("acme"))
    return catch_up.due(workspace, acme, datetime.now(UTC) + later)


def test_a_skipped_day_is_a_problem_until_it_is_pulled_or_dismissed_even_with_a_new_ledger(site, brink):
    site.configure(brink.settings(extra=UNSCHEDULED))
    brink.set("7", "GetOrders", order(1))
    pull(site)
    pull(site, DAY + timedelta(days=3))
    site.cli("run", "brink_pos", "--location", "7", "--date", DAY + timedelta(days=1))
    states = "select state from sales_coverage where location_id = '7' order by service_date"
    assert [state for (state,) in site.rows(states)] == ["traded", "closed", "missing", "closed"]
    site.cli("dismiss", "missing", "--tenant", "acme", "--date", DAY + timedelta(days=2))
    lose_ledger(site)
    site.cli("recover")
    [problem] = site.problems("brink_pos")
    assert problem.message.startswith("Location 8 lacks 1 day: 2026-03-04.")
    assert "no location '9'" in site.cli("run", "brink_pos", "--location", "9", status=2).err


def test_the_schedule_fills_gaps_retries_failures_and_returns_to_older_days(site, brink):
    today = site.workspace.settings.tenant("acme").service_date_at(datetime.now(UTC))
    days, extract = [today - timedelta(days=n) for n in range(10)], [Stage.EXTRACT_RAW]
    site.configure(brink.settings(locations="7"))
    for day in (days[9], days[0]):
        pull(site, day)
    assert site.rows("select state from sales_coverage order by service_date desc limit 1") == [("partial",)]
    assert due(site, timedelta(hours=3))[-7:] == days[2:9]
    site.configure(brink.settings())
    brink.script["7", "GetOrderBumpTimes"] = [refusal(4, operation="GetOrderBumpTimes")]
    for day in days[8:0:-1]:
        pull(site, day, stages=extract, trigger=Trigger.SCHEDULE)
    # The new location begins with the nightly pull's days, and not with the other's.
    assert len(brink.called(location="8")) == 7
    assert (due(site), list(problems(site))) == ([], ["incomplete"])
    assert days[8] in due(site, timedelta(hours=2))
    assert (days[9] in due(site, timedelta(days=4)), days[9] in due(site, timedelta(days=5, hours=2))) == (False, True)


def test_sales_load_without_bumps_and_another_locations_pull_does_not_hide_the_failure(site, brink):
    brink.set("8", "GetOrders", order(1))
    brink.script["8", "GetOrderBumpTimes"] = [refusal(4, operation="GetOrderBumpTimes")]
    pull(site)
    pull(site, locations=("7",))
    assert (sales(site), "Location 8 loads without" in problems(site)["incomplete"]) == ([("8", 3, 1)], True)
    pull(site, locations=("8",))
    assert "incomplete" not in problems(site)


def test_an_order_counts_once_on_its_own_date_whichever_replies_have_it(site, brink):
    stray = order(1, "5.00", BusinessDate=f"{DAY}T00:00:00", Payments=xml("OrderPayment", Id=1, Amount=5))
    next_day, expected = DAY + timedelta(days=1), [("7", 3, 5), ("7", 4, 1)]
    brink.set("7", "GetOrders", stray, order(2), day=next_day)
    brink.set("7", "GetOrderBumpTimes", bump(1, 1, "18:01:00"), day=next_day)
    pull(site, next_day)
    assert sales(site) == expected
    brink.set("7", "GetOrderBumpTimes", bump(1, 1, "18:01:00"))
    for own in ([stray], [order(3, "0")]):
        brink.set("7", "GetOrders", *own)
        pull(site)
        assert sales(site) == expected
        assert site.published("brink_payments", "service_date") == [(DAY,)]
    brink.set("7", "GetOrders", stray)
    pull(site)
    assert site.rows("select service_date from kitchen_tickets") == [(DAY,)]


def test_one_store_under_two_locations_is_refused_by_run_and_doctor(site, brink, monkeypatch):
    yesterday = site.workspace.settings.tenant("acme").service_date_at(datetime.now(UTC)) - timedelta(days=1)
    brink.set("7", "GetOrders", order(1), order(2), order(3), day=yesterday)
    pull(site, yesterday)
    brink.set("8", "GetOrders", order(1), order(2), order(4), day=yesterday)
    run = ("run", "brink_pos", "--location", "8", "--date", yesterday)
    for token, named in (("location-token-8", "same records as location 7"), ("location-token-7", "the same token")):
        monkeypatch.setenv("BRINK_8", token)
        assert named in site.cli(*run, status=1).err
        assert named in " ".join(site.cli("doctor", status=1).text.split())
    assert sales(site) == [("7", yesterday.day, 3)]


def test_a_reply_that_would_erase_a_day_or_a_column_waits_for_a_decision(site, brink):
    brink.set("7", "GetOrders", order(1, "5.00"))
    brink.set("7", "GetOrderBumpTimes", bump(1, 1, "18:01:00"))
    pull(site)
    brink.set("7", "GetOrders", order(1, None))
    pull(site)
    assert "has no net_sales" in site.failed()[0].reason
    brink.script["7", "GetOrders"] = [Answer(result("<Orders/><ResultCode>0</ResultCode>"))]
    brink.set("7", "GetOrderBumpTimes")
    for reset in (False, True):
        pull(site, reset=reset)
        [package] = site.failed()
        assert ("is empty, and would erase 1 row" in package.reason, sales(site)) == (True, [("7", 3, 5)])
    assert "give --replace" in site.cli("failed", "replay", package.id, "--add", status=2).err
    site.cli("failed", "replay", package.id, "--replace")
    assert (site.failed(), site.published("brink_orders"), site.published("brink_kitchen_bumps")) == ([], [], [])


def test_a_reply_with_only_another_days_order_or_with_no_items_is_held(site, brink):
    entries = xml("OrderEntry", Id=1, Description="Tea")
    for location in "78":
        brink.set(location, "GetOrders", order(location, Entries=entries))
    pull(site)
    brink.set("7", "GetOrders", order(1, BusinessDate=f"{DAY + timedelta(days=1)}T00:00:00"))
    brink.set("8", "GetOrders", order(8))
    pull(site)
    assert (sales(site), len(site.rows("from brink_order_items"))) == ([("7", 3, 1), ("8", 3, 1)], 2)
    reasons = sorted(package.reason for package in site.failed())
    assert ("is empty" in reasons[0], "has no order_items" in reasons[1]) == (True, True)


def test_a_day_that_was_refused_or_unreadable_is_never_closed(site, brink):
    site.configure(brink.settings(extra=f"{UNSCHEDULED}first_day = {{ 7 = {DAY - timedelta(days=1)} }}\n"))
    brink.set("7", "GetOrders", order(1, "abc"), order(2))
    brink.script["8", "GetOrders"] = [refusal(4)]
    pull(site)
    assert sorted(site.rows("select location_id, day(service_date), state from sales_coverage")) == [
        ("7", 2, "missing"),
        ("7", 3, "partial"),
        ("8", 3, "missing"),
    ]
    # DuckDB 2.0.1 by itself would drop this limit.
    assert len(site.rows("from sales_coverage limit 1")) == 1

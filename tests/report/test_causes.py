"""Each cause is planted in a simulated kitchen of its own."""

from datetime import date, timedelta

import pytest

from kds_etl.demo.changes import kitchen_messages
from kds_etl.demo.scenario import Kitchen
from kds_etl.demo.time_entries import time_entries
from kds_etl.pipeline.readers import reading
from kds_etl.report.explanations import explain
from kds_etl.report.queries import read_figures
from kds_etl.sources.synthetic_kds.simulation import Restaurant, Trouble, TroubleKind, simulate_day
from tests.support.site import tenant

DAYS = [date(2026, 3, 2) + timedelta(days=n) for n in range(5)]
NAMED = {
    TroubleKind.RUSH: "more tickets than usual",
    TroubleKind.SHORT_STAFFED: "fewer people than usual at that load",
    TroubleKind.SLOW_STATION: "one station, Grill",
    TroubleKind.LARGE_ORDERS: "larger orders",
    TroubleKind.SLOW_ITEM: "one item, Double bacon burger",
    TroubleKind.NOT_BUMPED: "tickets that were not bumped",
}


@pytest.fixture(scope="module")
def site(new_site):
    site = new_site(tenant() + '[tenants.acme.file_drop]\n[tenants.acme.kitchen]\njobs = ["Cook"]\n')
    restaurants = [Restaurant(kind, "America/Chicago", troubles=(Trouble(kind, DAYS[3]),)) for kind in TroubleKind]
    restaurants += [
        Restaurant("calm", "America/Chicago"),
        Restaurant("tiny", "America/Chicago", 25, troubles=(Trouble(TroubleKind.NOT_BUMPED, DAYS[3]),)),
    ]
    (dropbox := site.root / "data/dropbox/acme").mkdir(parents=True)
    for restaurant in restaurants:
        kitchen = Kitchen("acme", "", restaurant, {day: simulate_day(restaurant, day) for day in DAYS})
        site.send(message.rstrip() for message in kitchen_messages(kitchen, "acme"))
        (dropbox / f"{restaurant.location_id}.csv").write_text(time_entries(restaurant, DAYS))
    site.run()
    site.run("file_drop")
    return site


def test_the_planted_cause_is_named_and_none_in_a_calm_kitchen_or_from_a_handful_of_tickets(site):
    with reading(site.workspace, acme := site.workspace.settings.tenant("acme")) as warehouse:
        found, _ = explain(warehouse, read_figures(warehouse, acme, None, date(2026, 6, 1)), most=100)
    named = {(each.location.id, each.period.day, cause.name) for each in found for cause in each.causes}
    assert named == {(kind, DAYS[3], name) for kind, name in NAMED.items()}


def test_the_report_opens_with_them_and_fits_a_phone(site, page):
    site.cli("report", "--tenant", "acme", "--out", out := site.root / "report.html")
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(out.as_uri())
    assert page.locator("h2").first.inner_text() == "When the kitchen was slow, and why"
    assert (page.locator(".finding").count(), page.locator(".finding svg").count()) == (5, 5)
    assert "3.0 kitchen staff were on the clock, against a usual 9.0" in page.locator("body").inner_text()
    assert page.locator(".phases th").all_inner_texts()[1:5] == [
        "Wait, fire to start",
        "Cook, start to bump",
        "Window, last prep to expo",
        "Recalled",
    ]
    assert page.evaluate("document.documentElement.scrollWidth") == 360

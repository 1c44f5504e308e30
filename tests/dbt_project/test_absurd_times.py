"""A time at either end of the calendar, or from a clock that was reset, spoils no figure on either engine."""

from datetime import date, datetime

import pytest

from tests.support.changes import ticket
from tests.support.site import tenant

FIRED, BUMPED = "2026-03-03T18:00:00Z", "2026-03-03T18:05:00Z"
TIMES = [
    (FIRED, BUMPED),
    (FIRED, "infinity"),
    (FIRED, "2027-03-04T18:00:00Z"),
    ("-infinity", BUMPED),
    ("1970-01-01T00:00:00Z", BUMPED),
    ("-infinity", "infinity"),
    ("infinity", None),
]
# West of Greenwich the first moment would fall off the calendar, and east of it the last.
ZONES = '[tenants.acme.file_drop]\n[tenants.acme.locations.9]\ntimezone = "Asia/Tokyo"\n'


@pytest.fixture(scope="module", params=["duckdb", "redshift"])
def site(request, new_site):
    if request.param == "duckdb":
        site = new_site(tenant() + ZONES)
    else:
        site = request.getfixturevalue("new_cloud_site")(request.getfixturevalue("new_cloud")(), tenant() + ZONES)
    site.send(
        ticket("c", n, n, location_id=location, order_id=str(n), fired_at=fired, bumped_at=bumped)
        for location in ("7", "9")
        for n, (fired, bumped) in enumerate(TIMES, 1)
    )
    site.run()
    (dropbox := site.root / "data/dropbox/acme").mkdir(parents=True)
    orders = "".join(f"7,{n},3/3/26 11:59 AM,10.00\n" for n in (1, 2, 3))
    (dropbox / "orders.csv").write_text("Location,Order #,Opened,Amount\n" + orders)
    site.run("file_drop")
    return site


def test_a_ticket_that_spans_more_than_a_year_counts_but_is_not_timed(site):
    found = site.rows(
        "select service_date, tickets, timed_tickets, p90_seconds from curated.station_performance "
        "where location_id = '7' order by service_date nulls last"
    )
    assert found == [(date(1969, 12, 31), 1, 0, None), (date(2026, 3, 3), 3, 1, 300), (None, 3, 0, None)]


def test_the_ends_of_time_are_in_no_quarter_hour(site):
    found = site.rows(
        "select quarter_hour_local, tickets, p50_seconds from curated.kitchen_load where location_id = '9'"
    )
    assert set(found) == {
        (datetime.fromisoformat("1970-01-01 09:00"), 1, None),
        (datetime.fromisoformat("2026-03-04 03:00"), 3, 300),
        (None, 3, None),
    }


def test_an_order_with_an_absurd_bump_has_no_kitchen_time(site):
    found = site.rows("select tickets, kitchen_seconds from curated.order_fulfillment order by order_id")
    assert found == [(1, 300), (1, None), (1, None)]


def test_the_report_shows_the_one_time_that_is_real(site, tmp_path):
    site.cli("report", "--tenant", "acme", "--out", page := tmp_path / "report.html")
    assert "5:00" in page.read_text()

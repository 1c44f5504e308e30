"""The kitchen report, on tickets whose figures can be worked out by hand."""

from datetime import date
from itertools import count

import pytest
from lxml import html

from kds_etl.pipeline.readers import reading
from kds_etl.report.figures import Period
from kds_etl.report.findings import needing_attention
from kds_etl.report.queries import read_figures
from tests.support.changes import millis, postgres, ticket
from tests.support.site import tenant

DAY, HOUR = 86_400, 3600
MARKUP = "</text><img src=x onerror=alert(1)> {{ 7*7 }} & 'Wok'"
ACME = tenant() + f'[tenants.acme.file_drop]\n[tenants.acme.locations.7]\nname = "{MARKUP}"\n'
OTHERS = "".join(tenant(name, "file_drop") for name in ("exports", "shop", "empty", "simulated"))


def kitchen():
    """Times count from noon on Tuesday 3 March in Chicago."""
    numbers = count(1)

    def fired(order, station, at, seconds=None, **values):
        times = {"fired_at": millis(at), "bumped_at": seconds and millis(at + seconds)}
        return ticket("c", n := next(numbers), n, order_id=order, station_id=station, **times | values)

    stations = [(1, MARKUP, "prep", 240), (2, "Fryer", "prep", 240), (3, "Pass", "expo", 900)]
    messages = [postgres("c", n, n, table="stations", name=s, kind=k, target_seconds=t) for n, s, k, t in stations]
    # Averaging the two days' medians would give the first station 200 s, where its median is 300 s.
    for order, at, seconds in [*((n, 0, 300) for n in range(30)), *((n, -DAY + 6 * HOUR, 100) for n in range(30, 40))]:
        messages += [fired(order, 1, at, seconds), fired(order, 2, at, 120), fired(order, 3, at, seconds + 300)]
    messages += [fired(100 + n, 1, -7 * DAY, 60) for n in range(20)]
    messages += [fired(200 + n, 1, -7 * DAY, 60, location_id="8") for n in range(2)]
    odd = [fired(300, 2, 0), fired(301, 2, 0, 5000, voided_at=millis(1)), fired(302, 2, 0, 50, fired_at=None)]
    return [*messages, *odd, fired(303, 2, 36_500 * DAY, 50), fired(304, 2, 0, 50, recall_count="many")]


def drop(site, tenant_id, name, lines):
    path = site.root / "data/dropbox" / tenant_id / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")


def drop_sales(site, tenant_id):
    orders = [f"7,{n},3/3/26 12:00 PM,10.00,0.80" for n in range(30)]
    orders += [f"7,{n},3/2/26 {5 + n % 2}:00 PM,4.00,0.32" for n in range(30, 40)]
    drop(site, tenant_id, "orders.csv", ["Location,Order #,Opened,Amount,Tax", *orders, "7,1,2/24/26 1:00 PM,85.00,0"])


def load_acme(site):
    site.send(kitchen())
    drop_sales(site, "acme")
    site.run()
    site.run("file_drop")


@pytest.fixture(scope="module")
def site(new_site):
    site = new_site(ACME + OTHERS)
    drop_sales(site, "shop")
    screens = [("A", "Line", "", 3), ("A", "Drinks", "", 3), ("B", "Li\x01ne" + "🍣" * 30, "", 9), ("C", "", 1, 40)]
    rows = [
        f"{store},{n},{station},{level},3/3/26 12:00 PM,3/3/26 12:{minutes:02} PM,{minutes} minutes"
        for store, station, level, minutes in screens
        for n in range(20)
    ]
    rows += [f"D,{n},Line,,3/3/26 12:00 PM,," for n in range(20)]
    header = "Location,Check #,Station,Expediter Level,Fired Date,Fulfilled Date,Fulfillment Time"
    drop(site, "exports", "kitchen.csv", [header, *rows])
    load_acme(site)
    return site


def report(site, tenant_id, *options):
    site.cli("report", "--tenant", tenant_id, "--out", out := site.root / f"out/{tenant_id}.html", *options)
    return html.parse(out).getroot()


@pytest.fixture(scope="module")
def acme(site):
    return report(site, "acme")


def text(element):
    return " ".join(" ".join(element.xpath(".//text()[not(parent::style)]")).split())


def table(document, name):
    return [[text(cell) for cell in row] for row in document.xpath(f"//table[@class='{name}']/tbody/tr")]


def attention(document):
    return {text(box[0]): [text(item) for item in box[1]] for box in document.find_class("attention")}


def test_times_come_from_the_tickets_with_expo_apart_and_the_week_before_beside(acme):
    assert "Wed 25 Feb 2026 to Tue 3 Mar 2026" in text(acme)
    assert table(acme, "prep") == [[MARKUP, "81", "2:00 +1:00", "5:00 +4:00", "4:00", "38%"]]
    assert table(acme, "expo") == [[MARKUP, "40", "10:00", "10:00", "15:00", "0%"]]
    assert table(acme, "stations") == [
        [MARKUP, "40", "5:00 +4:00", "5:00 +4:00", "4:00", "75%", "75%"],
        ["Fryer", "41", "2:00", "2:00", "4:00", "0%", "25%"],
        ["Pass (expo)", "40", "10:00", "10:00", "15:00", "0%", "\N{EN DASH}"],
    ]


def test_it_names_the_kitchens_the_station_and_the_local_hour_at_fault(acme):
    assert attention(acme) == {
        MARKUP: [
            f"{MARKUP} missed its target on 75% of tickets. It is slowest from 12:00 to 13:00, at a median of 5:00.",
            "Prep took a median of 2:00, up from 1:00 the week before.",
        ],
        "8": ["No kitchen tickets arrived, though some did the week before."],
    }
    assert f"{MARKUP} holds orders up most: it finished last on 75% of the 40 orders" in text(acme)
    assert f"{MARKUP}, 18:00 to 19:00: median 1:40" in acme.xpath("//svg//@aria-label")


def test_sales_are_compared_on_the_days_that_both_weeks_have_and_set_beside_order_times(acme):
    [row] = table(acme, "sales")
    assert row == [f"{MARKUP} lacks 5 days", "40", "340.00", "170 +253% on 1 day", "\N{EN DASH}", "10:00 300/hour"]


def figures_on(today, site, tenant_id="acme", period=None):
    workspace = site.workspace
    with reading(workspace, chosen := workspace.settings.tenant(tenant_id)) as warehouse:
        return read_figures(warehouse, chosen, period, today)


def test_a_day_without_sales_in_an_hour_counts_in_that_hours_mean(site):
    [shop] = figures_on(date(2026, 6, 1), site, "shop").locations
    assert {hour: trade.net_per_hour for hour, trade in shop.trade_by_hour.items()} == {12: 150, 17: 10, 18: 10}


def test_a_day_that_is_not_over_lowers_no_mean_and_raises_no_alarm(site):
    today = date(2026, 3, 3)
    [shop] = figures_on(today, site, "shop").locations
    assert (shop.sales.net, shop.sales.per_day, shop.sales.change) == (340, 40, None)
    assert shop.trade_by_hour[17].net_per_hour == 20
    for tenant_id, open_or_silent in (("exports", "D"), ("acme", "8")):
        flagged = needing_attention(figures_on(today, site, tenant_id, Period(today, today)))
        assert open_or_silent not in [location.id for location, _ in flagged]


def test_it_says_what_was_left_out(acme):
    notes = text(acme.find_class("notes")[0])
    for fate in ("Voided on the KDS, and left out", "so in no period", "counted without a time", "of order times"):
        assert f"{fate}: 1 ticket." in notes
    assert "Set aside and not counted, on any date: 1 of" in notes
    assert "Only 2 of these 7 days have data" in text(acme)
    assert "newest ticket was fired Tue 3 Mar 2026, 12:00 CST" in text(acme)


def test_one_date_is_compared_with_the_same_weekday_and_waiting_input_is_announced(site, acme):
    site.send([ticket("c", 999, 999)])
    site.intake()
    document = report(site, "acme", "--date", "2026-03-03")
    assert table(document, "prep")[0][1:3] == ["61", "3:30 +2:30"]
    assert ["is not loaded yet" in text(each) for each in (acme, document)] == [False, True]


def test_without_targets_kitchens_are_compared_with_each_other(site):
    document = report(site, "exports")
    assert attention(document) == {
        "B": ["Prep took a median of 9:00, against 3:00 across all kitchens."],
        "C": [
            "100% of expo tickets stayed on screen for over 30 minutes. Check that they are bumped as the food leaves."
        ],
        "D": [
            "100% of prep tickets stayed on screen for over 30 minutes. Check that they are bumped as the food leaves."
        ],
    }
    assert "Only expo screens report here" in text(document)
    assert "Last to finish" not in text(document)


@pytest.mark.parametrize(
    ("tenant_id", "options", "message", "charts"),
    [
        ("shop", (), "has sales and no kitchen tickets", 1),
        ("empty", (), "No kitchen tickets or sales have been loaded yet", 0),
        ("shop", ("--date", "2020-01-01"), "In all there is data for 3 days, from Tue 24 Feb 2026", 0),
    ],
)
def test_a_report_without_tickets_says_why(site, tenant_id, options, message, charts):
    document = report(site, tenant_id, *options)
    assert message in text(document)
    assert (len(document.xpath("//svg")), table(document, "prep")) == (charts, [])


def test_synthetic_tickets_are_marked(site, acme):
    site.cli("synthetic", "--tenant", "simulated", "--days", 1)
    assert len(report(site, "simulated").xpath("//table//*[@class='tag']")) == 2
    assert "synthetic" not in text(acme)


def test_it_will_not_overwrite_a_file_of_another_kind(site):
    said = site.cli("report", "--tenant", "acme", "--out", site.root / "kds_etl.toml", status=2)
    assert "must name an .html file" in said.err


@pytest.mark.parametrize("dates", ["0001-01-01", "9999-12-01..9999-12-31"])
def test_dates_at_the_ends_of_the_calendar_are_refused(site, dates):
    said = site.cli("report", "--tenant", "acme", "--date", dates, "--out", site.root / "far.html", status=2)
    assert "1900 to 2200" in said.err


def test_it_fits_a_phone_loads_nothing_and_shows_names_as_text(site, page):
    report(site, "acme")
    loaded, url = [], (site.root / "out/acme.html").as_uri()
    page.on("request", lambda request: loaded.append(request.url))
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(url)
    assert (loaded, page.locator("img, script").count(), page.locator("svg").count()) == ([url], 0, 3)
    assert page.locator("h3").inner_text() == MARKUP
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_redshift_gives_the_same_figures(site, cloud, new_cloud_site):
    load_acme(on_redshift := new_cloud_site(cloud, ACME))

    def figures(where):
        found = figures_on(date(2026, 6, 1), where)
        for location in found.locations:
            # Each engine has its own order for text.
            location.stations.sort(key=lambda station: station.name)
        return found

    assert figures(on_redshift) == figures(site)

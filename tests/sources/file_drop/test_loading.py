from decimal import Decimal

import pytest

from tests.support.exports import KITCHEN, ORDERS, SQUARE, as_csv, as_zip, order, orders_csv
from tests.support.site import tenant

pytestmark = pytest.mark.usefixtures("without_reports")

LOCATIONS = """
[tenants.acme.locations.east]
timezone = "America/New_York"
aliases = ["12 Main Street"]
[tenants.acme.locations.west]
"""
NO_LOCATION = as_csv([[*ORDERS[1:], "Voided"], [*order(1, "5.00")[1:], "FALSE"], [*order(2, "9.00")[1:], "TRUE"]])
PACIFIC = ["2025-09-17", "02:30:00", "Pacific Time (US & Canada)"]
FILES = {
    "download.zip": as_zip(
        {
            "orders.csv": orders_csv(
                order(1, "2.00", "9/17/25 3:59 AM", "12 MAIN STREET"),
                order(2, "3.00", "2025-09-17T08:00:00Z", "12 Main Street"),
                order(3, "Server 1"),
            ),
            "summary.csv": b"Tips collected,Tips refunded,Total tips\n1,0,1\n",
        }
    ),
    "west/august/orders.csv": NO_LOCATION,
    "nowhere.csv": NO_LOCATION,
    "rota.csv": b"Name,Shift\nA,late\n",
    "kitchen.csv": as_csv(
        [
            KITCHEN,
            ["Elm", "1", "Grill", "", "11/2/25 1:55 AM", "11/2/25 1:05 AM", "10 minutes"],
            ["Elm", "2", "", "1", "11/2/25 1:55 AM", "11/2/25 2:05 AM", "10 minutes and 1 second"],
            *[["Elm", "", "Grill", "", "11/2/25 1:00 PM", "11/2/25 1:00 PM", "42 seconds"]] * 2,
        ]
    ),
    "square.csv": as_csv(
        [
            SQUARE,
            [*PACIFIC, "Tea", "$4.00", "$0.40", "t1", "Payment", "Oak"],
            [*PACIFIC, "Tea", "$4.00", "$0.40", "t1", "Payment", "Oak"],
            [*PACIFIC, "Tea (Voided)", "$0.00", "$0.00", "t2", "Payment", "Oak"],
            [*PACIFIC, "Tea", "-$4.00", "-$0.40", "t3", "Refund", "Oak"],
        ]
    ),
}


@pytest.fixture(scope="module")
def site(new_dropbox):
    site = new_dropbox(more=LOCATIONS)
    site.results = site.load(FILES)
    return site


def test_sales_fall_on_their_locations_trading_day(site):
    select = (
        "select location_id, cast(service_date as varchar), orders, net_sales from curated.sales_daily order by all"
    )
    assert site.rows(select) == [
        ("Oak", "2025-09-17", 1, 4),
        ("east", "2025-09-16", 1, 2),
        ("east", "2025-09-17", 1, 3),
        ("west", "2025-09-16", 1, 5),
    ]


def test_tickets_are_timed_by_their_duration_even_in_the_repeated_hour(site):
    select = """
        select order_id, station, is_expo, strftime(fired_at, '%H:%M'), strftime(bumped_at, '%H:%M:%S'), ticket_seconds
        from curated.kitchen_tickets order by fired_at"""
    assert site.rows(select) == [
        ("1", "Grill", False, "06:55", "07:05:00", 600),
        ("2", "Expo", True, "07:55", "08:05:01", 601),
        *[(None, "Grill", False, "19:00", "19:00:42", 42)] * 2,
    ]
    assert site.published(
        "toast_kitchen_timings", "strftime(max(fulfilled_at) filter (check_number = '1'), '%H:%M')"
    ) == [("07:05",)]


def test_every_row_and_file_is_accounted_for(site):
    counts = [each for result in site.results for each in result.counts.values()]
    assert str(sum(counts[1:], counts[0])) == "17 received, 12 loaded, 1 ignored, 4 set aside"
    reasons = sorted((package.reason, package.count) for package in site.failed())
    assert [(reason.split()[0], count) for reason, count in reasons] == [
        ("download.zip/orders.csv:", 1),
        ("nowhere.csv:", 2),
        ("rota.csv", 1),
    ]


def test_trace_gives_the_line_of_a_ticket(site):
    [(ticket_id,)] = site.rows("select ticket_id from kitchen_tickets where order_id = '2'")
    row, line = site.cli("trace", "--tenant", "acme", "--json", ticket_id).json
    assert (row["row"]["ticket_seconds"], line["origin"]) == (601, "kitchen.csv, line 3")
    assert line["raw_url"].endswith("kitchen.csv")


def test_a_package_shows_the_line_and_its_value(site):
    [package] = [package for package in site.failed() if "orders.csv" in package.reason]
    assert (
        "orders.csv:4: error: Amount is not a number. Found 'Server 1'." in site.cli("failed", "show", package.id).out
    )
    assert "waits for no decision" in site.cli("failed", "replay", package.id, "--add", status=2).err


def test_originals_are_in_raw_and_names_nowhere_else(site):
    stored = {path: path.read_bytes() for path in (site.root / "data").rglob("*") if path.is_file()}
    raw = site.root / "data/lake/raw"
    assert set(FILES.values()) <= {content for path, content in stored.items() if path.is_relative_to(raw)}
    assert not [path for path, content in stored.items() if b"Server 1" in content and not path.is_relative_to(raw)]


def test_a_location_is_reported_the_first_time_only(site):
    assert any("New location 'Elm'" in warning for result in site.results for warning in result.warnings)
    again = site.load({"again.csv": FILES["kitchen.csv"]})
    assert [warning for result in again for warning in result.warnings] == [
        "again.csv is a copy of kitchen.csv, and changes nothing."
    ]


def test_rows_with_no_location_clear_when_their_file_is_dropped_again_in_its_folder(new_dropbox):
    site = new_dropbox(more=LOCATIONS)
    site.load({"orders.csv": NO_LOCATION})
    site.load({"copy.csv": NO_LOCATION})
    assert len(site.failed()) == 2
    site.load({"west/orders.csv": NO_LOCATION})
    assert (site.failed(), site.rows("select location_id, net_sales from sales_daily")) == ([], [("west", 5)])
    site.load({"other.csv": orders_csv(order(1))})
    site.cli("withdraw", "other.csv")
    assert site.failed() == []
    site.cli("withdraw", "west/orders.csv")
    assert len(site.failed()) == 2


def test_the_only_location_keeps_its_files_when_a_second_opens(new_dropbox):
    site = new_dropbox(more="[tenants.acme.locations.7]\n")
    site.load({"orders.csv": NO_LOCATION})
    site.configure(tenant(source="file_drop") + "[tenants.acme.locations.7]\n" + LOCATIONS)
    assert site.run("file_drop")
    assert site.rows("select location_id, net_sales from curated.sales_daily") == [("7", 5)]


def test_a_new_kind_of_export_needs_no_python(new_dropbox):
    site = new_dropbox()
    (site.root / "contracts").mkdir()
    (site.root / "contracts/waste.yml").write_text("""
columns:
  day: {header: Day, type: date, required: true}
  item: {header: Item, required: true}
  cost: {header: Cost, type: decimal, scale: 3}
load: {key: item, time: day}
""")
    site.load({"7/waste.csv": b"Day,Item,Cost\n9/16/25,Soup,$4.50\n9/16/25,Salt,0.125\n9/16/25,Gold,12345\n"})
    assert "_sources.yml" in site.failed()[0].reason
    with (site.root / "dbt_project/models/file_drop/_sources.yml").open("a") as sources:
        sources.write("""
      - name: waste
        columns:
          - {name: location_id, data_type: varchar(256)}
          - {name: service_date, data_type: date}
          - {name: cost, data_type: "decimal(6,2)"}
""")
    (site.root / "dbt_project/models/file_drop/waste.sql").write_text("{{ export_current_rows('waste') }}")
    site.run("file_drop")
    assert site.rows("select location_id, day(service_date), cost from curated.waste") == [("7", 16, Decimal("4.50"))]
    [package] = site.failed()
    assert "2 rows, the first on line 3, have a Cost that does not fit decimal(6,2)" in package.reason

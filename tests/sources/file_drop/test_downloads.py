"""Toast's daily ZIP, and the labor, targets and totals that come of it."""

import json
from datetime import date
from decimal import Decimal

import pytest

from kds_etl.identity import Stage
from kds_etl.orchestration.checks import check_results
from kds_etl.orchestration.specs import stage_keys
from tests.support.exports import as_zip, order, orders_csv
from tests.support.site import tenant

pytestmark = pytest.mark.usefixtures("without_reports")

KITCHEN = """
[tenants.acme.kitchen]
jobs = ["cook", "Tortiller*"]
target_seconds = 600
channels."Drive Thru".target_seconds = 200
stations.Line = { aliases = ["Grill 1", "grill 2"], target_seconds = 100 }
stations.Window.expo = true
[tenants.acme.locations.Elm]
closed_on = ["Thursday", 2025-09-17]
kitchen = { target_seconds = 900, stations.Line.target_seconds = 400 }
"""
SHIFTS = "Employee,Job Title,In Date,Out Date,Auto Clock-out,Total Hours,Payable Hours\n"
TICKETS = "Location,Check #,Station,Fired Date,Fulfillment Time\n"


def download(store, day="9/16/25", net="10.00", refunds="0", by_day=True, **members):
    usual = {
        "OrderDetails": f"Location,Order #,Opened,Amount,Dining Options\n{store},1,{day} 1:00 PM,10.00,Drive Thru\n"
        f"{store},,{day} 2:00 PM,0.00,\n",
        "Kitchen Details": TICKETS
        + "".join(
            f"{store},{n},{s},{day} 7:00 PM,5 minutes\n" for n, s in enumerate(["Grill 1", "Fry", "GRILL 2", "Window"])
        ),
        "Net sales summary": f"Gross sales,Sales discounts,Sales refunds,Net sales\n10,0,{refunds},{net}\n",
        "Deferred summary": "",
        "PayrollExport": "Employee,Job Title,Regular Hours,Overtime Hours,Hourly Rate\nWorker Aa,Cook,8,0,15\n",
    }
    if by_day:
        month, number, year = map(int, day.split("/"))
        usual["Sales by day"] = f"yyyyMMdd,Net sales,Total orders\n20{year}{month:02}{number:02},{net},1\n"
    return {f"{name}.csv": text.encode() for name, text in (usual | members).items()}


@pytest.fixture(scope="module")
def site(new_dropbox):
    site = new_dropbox(more=KITCHEN)
    day = (
        "Worker Aa,Cook,9/16/25 10:00 AM,9/16/25 4:00 PM,No,6.00,6.00\n"
        "Worker Bb,Tortillero/a,9/16/25 5:00 PM,9/17/25 4:00 AM,Yes,11.00,11.00\n"
        "Worker Cc,Server,9/16/25 3:00 PM,9/16/25 9:10 PM,No,6.17,6.17\n"
        "Worker Dd,Server,9/16/25 8:00 PM,,No,,\n"
    )
    night = (
        "Job Title,In Date,Out Date,Total Hours,Payable Hours\n"
        "Cook,11/1/25 11:00 PM,11/2/25 1:30 AM,3.50,3.50\nCook,11/1/25 6:00 PM,11/2/25 4:00 AM,11.00,11.00\n"
    )
    unpacked = {f"b/SalesSummary_2025-09-20_2025-09-20/{n}": c for n, c in download("Elm", "9/20/25", net="7").items()}
    both = download("Ash", TimeEntries=SHIFTS + day) | {"more.csv": orders_csv(order(5, location="Fir"))}
    site.load(
        {
            "a/first.zip": as_zip(download("Oak", net="8.00", refunds="-2.00", Novel="", TimeEntries=SHIFTS + day)),
            "a/SalesSummary_2025-11-01_2025-11-01.zip": as_zip(
                download("Oak", "11/1/25", by_day=False, TimeEntries=night)
            ),
            "b/undated.zip": as_zip(download("Elm", by_day=False)),
            "two stores.zip": as_zip(both),
            "loose/Net sales summary.csv": download("Oak")["Net sales summary.csv"],
            **unpacked,
        }
    )
    return site


def test_a_member_takes_its_place_and_day_from_its_download_unless_that_has_several(site):
    select = "select location_id, service_date::varchar, orders, net_sales, reported_net_sales from sales_daily"
    assert sorted(site.rows(select)) == [
        ("Ash", "2025-09-16", 1, 10, None),
        ("Elm", "2025-09-16", 1, 10, 10),
        ("Elm", "2025-09-20", 1, 10, 7),
        ("Fir", "2025-09-16", 1, 1, None),
        ("Oak", "2025-09-16", 1, 10, 8),
        ("Oak", "2025-11-01", 1, 10, 10),
    ]
    [package] = site.failed()
    assert package.reason.startswith("two stores.zip/TimeEntries.csv: 4 rows, the first on line 2, name no location")


def test_hours_are_as_exported_and_a_day_without_a_file_has_no_row(site):
    select = "select location_id, day(service_date), payable_hours, kitchen_hours, unended_shifts, sales_per_labor_hour"
    assert sorted(site.rows(f"{select} from labor_daily")) == [
        ("Oak", 1, Decimal("14.5"), Decimal("14.5"), 1, Decimal("0.6897")),
        ("Oak", 16, Decimal("23.17"), 17, 2, Decimal("0.4316")),
    ]
    assert len(site.published("toast_time_entries")) == 6
    assert set(site.rows("select staff, tickets from kitchen_staffing where location_id = 'Elm'")) == {(None, 4)}
    raw = site.root / "data/lake/raw"
    others = (path for path in (site.root / "data").rglob("*") if path.is_file() and not path.is_relative_to(raw))
    assert not [path for path in others if b"Worker" in path.read_bytes()]


def test_nobody_stays_all_night_and_the_repeated_hour_counts_twice(site):
    def staffing(day):
        select = "select strftime(quarter_hour_local, '%H:%M'), round(kitchen_staff, 2), round(staff, 2)"
        return site.rows(f"{select} from kitchen_staffing where location_id = 'Oak' and {day} order by quarter_hour")

    quarters = staffing("service_date < '2025-10-01'")
    assert (quarters[0], quarters[-1]) == (("10:00", 1, 1), ("21:00", 0.67, 2))
    assert ("16:00", 0, 1) in quarters
    night = staffing("quarter_hour_local >= '2025-11-02 01:00'")
    assert [clock for clock, *_ in night] == ["01:00", "01:15", "01:30", "01:45", "01:00", "01:15"]
    assert {people for _, people, _ in night} == {1}


def test_the_most_specific_target_wins_and_an_edit_shows_without_a_run(site, new_dropbox):
    select = "select station, is_expo, target_seconds, is_late from kitchen_tickets where day(service_date) = 16"
    assert site.rows(f"{select} and location_id = 'Oak' order by order_id") == [
        ("Line", False, 100, True),
        ("Fry", False, 200, True),
        ("Line", False, 100, True),
        ("Window", True, 600, False),
    ]
    assert [row[2] for row in site.rows(f"{select} and location_id = 'Elm' order by order_id")] == [400, 200, 400, 900]
    edited = new_dropbox(more="[tenants.acme.kitchen]\ntarget_seconds = 1\n", like=site.root)
    assert {row[2] for row in edited.rows(select)} == {1}


def test_a_missing_day_is_told_from_a_closed_one(site):
    select = "select state from sales_coverage where location_id = 'Elm' order by service_date limit 5"
    assert [state for (state,) in site.rows(select)] == ["traded", "closed", "closed", "missing", "traded"]


def test_a_difference_from_toasts_figure_is_in_the_report_and_on_a_check(site):
    workspace, stage = site.workspace, Stage.STAGING_TO_CURATED
    keys = stage_keys("file_drop", stage, project := workspace.project())
    checks = {check.asset_key.path[-1]: check for check in check_results(workspace, project, "file_drop", stage, keys)}
    said = checks["reported_sales"].description
    assert "Oak on 2025-09-16: orders add up to 10.00, and the POS reports 8.00. Refunds of that day are" in said
    assert "Elm on 2025-09-20: orders add up to 10.00, and the POS reports 7.00. Refunds do not" in said
    site.cli("report", "--tenant", "acme", "--date", "2025-09-16..2025-09-20", "--out", out := site.root / "r.html")
    page = " ".join(out.read_text().split())
    assert all(
        text in page for text in ("Refunds, which orders lack", "Elm on 19 Sep;", "<td>23.17</td> <td>0.43</td>")
    )


def test_a_single_store_needs_no_folder_and_a_poorer_re_export_waits(new_dropbox):
    site, sales = new_dropbox(), "select location_id, orders, net_sales, tax from sales_daily"
    first = "Order #,Opened,Amount,Tax,Voided\n1,9/16/25 1:00 PM,10,1,False\n2,9/16/25 2:00 PM,90,0,True\n"
    site.load({"orders.csv": first.encode()})
    site.load({"again.csv": b"Order #,Opened,Amount\n1,9/16/25 1:00 PM,10\n2,9/16/25 2:00 PM,90\n"})
    [package] = site.failed()
    assert ("has no Tax or Voided" in package.reason, site.rows(sales)) == (True, [("acme", 1, 10, 1)])
    site.load({"second store.csv": orders_csv(order(1)), "whose.csv": first.replace("16", "17").encode()})
    assert "whose.csv: 2 rows, the first on line 2, name no location" in site.failed()[1].reason
    site.cli("failed", "replay", package.id, "--replace")
    assert sorted(site.rows(sales)) == [("Main", 1, 1, Decimal("0.10")), ("acme", 2, 100, None)]


def test_dates_with_points_that_an_earlier_release_loaded_move_only_when_asked(new_dropbox):
    site = new_dropbox()
    site.drop("old.csv", orders_csv(order(1, opened="05.06.2025 13:00")))
    site.intake("file_drop")
    [receipt] = site.root.glob("data/lake/raw/**/receipts/*.json")
    receipt.write_text(json.dumps(json.loads(receipt.read_text()) | {"format_version": 1}))
    site.load({"new.csv": orders_csv(order(2, opened="07.06.2025 13:00"))})
    assert sorted(site.rows("select service_date from sales_daily")) == [(date(2025, 5, 6),), (date(2025, 6, 7),)]
    assert "such as old.csv, loaded with 05.06.2025 read as 6 May" in site.problems("file_drop")[0].message
    site.configure(tenant(source="file_drop", settings='date_order = "by_separator"'))
    site.run("file_drop")
    assert (site.rows("select min(service_date) from sales_daily"), site.problems("file_drop")) == (
        [(date(2025, 6, 5),)],
        [],
    )


def test_time_entries_that_would_mislead(new_dropbox):
    def shifts(*spans):
        return (
            SHIFTS + "".join(f"A,Cook,9/{start},9/{end},No,8.333333333,8.333333333\n" for start, end in spans)
        ).encode()

    site = new_dropbox(more='[tenants.acme.kitchen]\njobs = ["Cooks"]\n')
    sales = orders_csv(*(order(1, opened=f"9/{day}/25 1:00 PM", location="Oak") for day in (2, 3)))
    site.load({"week/orders.csv": sales})
    entries = shifts(("3/25 3:45", "3/25 10:00"), ("3/25 9:07", "3/25 17:00"), ("5/25 17:00", "5/25 15:00"))
    site.load({"week/first.csv": entries})
    site.load({"week/second.csv": shifts(("3/25 9:00", "3/25 17:00"))})
    select = "select location_id, day(service_date), payable_hours, net_sales from labor_daily order by 2"
    assert site.rows(select) == [("Oak", 2, Decimal("8.3333"), None), ("Oak", 3, Decimal("8.3333"), 1)]
    assert site.rows("select distinct day(service_date), kitchen_staff from kitchen_staffing") == [(3, None)]
    backwards, corrected = sorted(package.reason for package in site.failed())
    assert ("ends before it begins" in backwards, "overlaps an earlier export" in corrected) == (True, True)

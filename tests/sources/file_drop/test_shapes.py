"""Any POS's export reaches the views through one contract."""

from decimal import Decimal

import pytest

from kds_etl.errors import UsageError
from kds_etl.sources.file_drop.validation.contracts import load_catalog

SAMPLES = {
    "till_orders": "Sales report\n\nOrder Date;Order ID;Buyer;Order Type;Tax Amount;Order Total;Net Sales\n"
    "16-Sep-2025 01:00 PM CDT;A1;Aa;To go;0,80;10,80;10,00\n16-Sep-2025 02:00 PM CDT;A2;Guest Bb;;0;-3,00;-3,00\n",
    "till_tickets": "Ticket #,Device Name,Time Created,Time Started,Time Completed,Recalls\n"
    "A1,Wok,2025-09-16 13:00:00,2025-09-16 13:01:00,2025-09-16 13:04:00,1\n"
    "A1,Expo,2025-09-16 13:00:00,,2025-09-16 13:04:30,0\n",
    "till_shifts": "First name,Role,Clockin date,Clockin time,Clockout time\nAa,Cook,9/16/25,8:00 PM,2:00 AM\n",
    "odd_shifts": "Who,Job,Day,In 1,Break End,Out 1,Unpaid Break (min)\nAa,Off,Sick,OFF,OFF,OFF,none\n"
    "Aa,Chef,9/17/25,9:00 AM EDT,1:00 PM EDT,1:30 PM EDT,30\n"
    "Bb,Prep,9/17/25,9:00 AM EDT,1:00 PM EDT,1:30 PM EDT,0\n",
    "odd_tickets": "Check,Screen,Sent,Prep Time (min),Target,Time Recalled\n7,Fry,9/17/25 6:29 PM ET,1.5,10,\n",
}
ITEMS = "Date,Time,Item,Qty,Net Sales,Transaction ID\n"
PAYMENTS = "Date,Time,Net Sales,Tax,Total Collected,Transaction ID,Event Type,Transaction Status\n"


@pytest.fixture(scope="module")
def site(new_dropbox):
    site = new_dropbox()
    for name, text in SAMPLES.items():
        site.cli("add-contract", name, site.drop(f"till/{name}.csv", text.encode()))
    items = [("Tea", 1, 4, "a"), ("Pie", 1, 5, "a"), ("Tea", 1, 4, "b"), ("Tea", -1, -4, "c")]
    payments = ["9.00,0.70,9.70,a,Payment,Complete", "0,0,-1.00,d,Refund,Complete", "6.00,0,6.00,e,Payment,Voided"]
    site.load(
        {
            "square/items.csv": (
                ITEMS + "".join("2025-09-16,12:00:00,{},{},{},{}\n".format(*i) for i in items)
            ).encode(),
            "square/payments.csv": (PAYMENTS + "".join(f"2025-09-16,12:00:00,{p}\n" for p in payments)).encode(),
        }
    )
    return site


def test_drafted_contracts_fill_the_views(site):
    assert [package.reason[:30] for package in site.failed()] == ["till/odd_shifts.csv: 1 of 3 ro"]
    select = "select order_id, channel, hour(opened_at), net_sales, kitchen_seconds, last_prep_station"
    assert site.rows(f"{select} from order_fulfillment where location_id = 'till' order by 1") == [
        ("A1", "To go", 18, 10, 270, "Wok"),
        ("A2", None, 19, -3, None, None),
    ]
    select = "select station, wait_seconds, cook_seconds, window_seconds, recall_count from ticket_details"
    select += " where station <> 'Fry' order by 1"
    assert site.rows(select) == [("Expo", None, None, 30, 0), ("Wok", 60, 180, None, 1)]
    assert site.rows("select payable_hours, net_sales from labor_daily where day(service_date) = 16") == [(6, 7)]
    assert not [path for path in site.root.glob("contracts/*") if "Aa" in path.read_text()]


def test_a_draft_keeps_units_and_zones_and_guesses_no_unit(site):
    select = (
        "select hour(clocked_in_at), hour(clocked_out_at), payable_hours from labor_shifts where job_title = 'Chef'"
    )
    assert site.rows(select) == [(13, 17, 4)]
    select = "select hour(fired_at), ticket_seconds, target_seconds from kitchen_tickets where station = 'Fry'"
    assert site.rows(select) == [(22, 90, None)]
    assert "recall_count: " not in (site.root / "contracts/odd_tickets.yml").read_text()


def test_squares_two_exports_count_each_transaction_once_and_no_refund(site):
    select = "select orders, net_sales, tax from sales_daily where location_id = 'square'"
    assert site.rows(select) == [(2, 9, Decimal("0.70"))]


def test_a_draft_that_lacks_a_column_is_not_put_to_use(site):
    said = site.cli("add-contract", "rota", "--shape", "orders", site.drop(".x", b"Day,Who\n9/16/25,A\n"), status=2)
    assert ("needs the column net_sales" in said.err, (site.root / "contracts/rota.yml").exists()) == (True, False)


@pytest.mark.parametrize(
    ("columns", "named"),
    [
        ("{net_sales: A}", "needs opened_at, or else date"),
        ("{date: D, net_sales: A, taxes: T}", "taxes would not be loaded"),
        ("{date: D, net_sales: {header: A, type: text}}", "net_sales must have the type decimal"),
    ],
)
def test_a_contract_that_does_not_fit_its_shape_says_how(tmp_path, columns, named):
    (tmp_path / "own.yml").write_text(f"shape: orders\ncolumns: {columns}\n")
    with pytest.raises(UsageError, match=named):
        load_catalog(tmp_path)

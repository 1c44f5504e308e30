"""One tenant with every source: a KDS and Brink at location 7, Toast's exports at 9, and a KDS and Square at 5."""

import pytest

from tests.support.brink import at, bump, order, pull, serving, xml
from tests.support.changes import postgres, ticket

TOAST_ORDERS = """Location,Order #,Opened,Amount
9,1,3/3/26 12:00 PM,10.00
9,1,3/3/26 6:00 PM,20.00
9,1,3/4/26 12:00 PM,30.00
9,2,3/4/26 1:00 PM,40.00
"""
TOAST_TICKETS = """Location,Check #,Station,Expediter Level,Fired Date,Fulfilled Date,Fulfillment Time
9,1,Food,,3/3/26 12:01 PM,3/3/26 12:02 PM,1 minute
9,1,Food,,3/3/26 6:01 PM,3/3/26 6:03 PM,2 minutes
9,1,Food,,3/4/26 12:01 PM,3/4/26 12:04 PM,3 minutes
9,2,Food,,3/3/26 1:01 PM,3/3/26 1:05 PM,4 minutes
"""
SQUARE_ITEMS = """Location,Date,Time,Transaction ID,Event Type,Item,Net Sales,Dining Option
5,2026-03-03,12:00:00,A,Payment,Tea,2.00,To Go
5,2026-03-03,12:00:00,A,Payment,Tea,2.00,To Go
5,2026-03-03,12:00:00,A,Payment,Pie (Voided),0.00,
5,2026-03-04,01:00:00,B,Payment,Pie (Voided),0.00,
5,2026-03-04,18:00:00,A,Refund,Tea,-2.00,
"""


def kds_ticket(number, order_id, station_id, fired, bumped, **values):
    times = {"fired_at": f"2026-03-{fired}Z", "bumped_at": bumped and f"2026-03-{bumped}Z"}
    return ticket("c", number, 10 + number, order_id=order_id, station_id=station_id, **times | values)


@pytest.fixture(scope="module")
def site(new_site):
    with serving() as brink:
        site = new_site(brink.settings() + '[tenants.acme.kds_cdc]\ndatabases = ["acme"]\n[tenants.acme.file_drop]\n')
        late = at("09:59:00", "2026-03-04")
        brink.set("7", "GetOrders", order(1), order(2), order(3, OpenedTime=late), order(4), order(5, "0", Count=0))
        bumps = [bump(1, 1, "18:09:00"), bump(2, 1, "18:04:00"), bump(2, 2, "18:03:00"), bump(2, 3, "18:05:00")]
        brink.set("7", "GetOrderBumpTimes", *bumps, bump(5, 1, "18:01:00"), bump(77, 1, "18:01:00"))
        brink.set("7", "GetDestinations", xml("Destination", Id=1, Name="Drive Thru"))
        brink.set("7", "GetKitchenQueues", *(xml("KitchenQueue", Id=n, Name=s) for n, s in ((1, "Grill"), (3, "EXPO"))))
        pull(site)
    site.send(
        [
            postgres("c", 1, 1, table="stations"),
            kds_ticket(1, "1", 1, "03T18:00:00", "03T18:02:00"),
            kds_ticket(2, "1", 2, "03T18:01:00", None),
            kds_ticket(3, "3", 1, "04T10:01:00", "04T10:02:00"),
            kds_ticket(4, "2", 1, "03T18:00:00", "03T18:30:00", location_id="8"),
            kds_ticket(5, "A", 1, "03T18:00:00", "03T18:01:30", location_id="5"),
        ]
    )
    site.run()
    (dropbox := site.root / "data/dropbox/acme").mkdir(parents=True)
    (dropbox / "orders.csv").write_text(TOAST_ORDERS)
    (dropbox / "kitchen.csv").write_text(TOAST_TICKETS)
    (dropbox / "items.csv").write_text(SQUARE_ITEMS)
    site.run("file_drop")
    return site


def test_an_order_is_timed_once_from_first_fire_to_last_bump_and_the_kds_wins(site):
    columns = "order_id, kitchen_source_type, tickets, open_tickets, kitchen_seconds, last_station, last_prep_station"
    assert site.rows(f"select {columns} from order_fulfillment where location_id = '7' order by 1") == [
        ("1", "kds_cdc", 2, 1, 120, "Wok", "Wok"),
        ("2", "brink_pos", 3, 0, 300, "EXPO", "Grill"),
        ("3", "kds_cdc", 1, 0, 60, "Wok", "Wok"),
        ("4", None, 0, 0, None, None, None),
        ("5", None, 0, 0, None, None, None),
    ]


def test_brink_tickets_and_orders_carry_names_and_a_local_daypart(site):
    stations = (
        "select station, is_expo, channel from kitchen_tickets where source_type = 'brink_pos' and order_id = '2'"
    )
    assert sorted(site.rows(stations)) == [
        ("EXPO", True, "Drive Thru"),
        ("Grill", False, "Drive Thru"),
        ("Queue 2", False, "Drive Thru"),
    ]
    dayparts = "select daypart, channel from order_fulfillment where location_id = '7' and order_id in ('1', '3')"
    assert sorted(site.rows(dayparts)) == [("late_night", "Drive Thru"), ("lunch", "Drive Thru")]


def test_a_check_number_that_comes_again_takes_only_its_own_tickets(site):
    timed = "select net_sales, kitchen_seconds from order_fulfillment where location_id = '9' order by 1"
    assert site.rows(timed) == [(10, 60), (20, 120), (30, 180), (40, None)]


def test_a_square_transaction_is_one_order_and_its_later_refund_takes_no_tickets(site):
    columns = "day(service_date), order_id, channel, daypart, net_sales, is_empty, tickets, kitchen_seconds"
    assert site.rows(f"select {columns} from order_fulfillment where location_id = '5' order by 1, 2") == [
        (3, "A", "To Go", "lunch", 4, False, 1, 90),
        (3, "B", None, "late_night", 0, True, 0, None),
        (4, "A", None, "dinner", -2, False, 0, None),
    ]


def test_tickets_without_an_order_are_counted(site):
    counted = "select source_type, sum(tickets), sum(unmatched_tickets) from ticket_matching group by 1 order by 1"
    assert site.rows(counted) == [("brink_pos", 4, 1), ("file_drop", 4, 1), ("kds_cdc", 5, 1)]


def test_both_views_of_sales_agree(site):
    totals = "select source_type, location_id, service_date, sum(net_sales) from {} group by all order by all"
    assert site.rows(totals.format("order_fulfillment")) == site.rows(totals.format("sales_daily"))
    assert site.rows("select source_type, sum(orders) from sales_daily group by 1 order by 1") == [
        ("brink_pos", 4),
        ("file_drop", 5),
    ]

from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta
from decimal import Decimal
from pathlib import Path
from threading import Event

import pytest

from kds_etl.errors import KdsEtlError
from kds_etl.identity import Stage
from kds_etl.ledger.records import Counts, Partition
from kds_etl.pipeline.pulls import readings
from kds_etl.pipeline.pulls.pacing import Pacer
from tests.support.brink import ACCESS, DAY, at, bump, order, pull, refusal, xml
from tests.support.changes import ticket

pytestmark = pytest.mark.usefixtures("without_reports")

NEXT_DAY = DAY + timedelta(days=1)
BIG = 2**63 - 1
GUEST = "Guest Zebedee"


def orders(site):
    return site.rows("select location_id, order_id, net_sales from brink_orders order by all")


def errors(results):
    return [error for result in results for error in result.errors]


def test_an_order_is_read_exactly_and_names_stay_in_raw(site, brink):
    nested = xml(
        "OrderItemModifier", Id=1, ItemId=6, Modifiers=xml("OrderItemModifier", Id=1, ItemId=7, Modifiers=None)
    )
    entries = xml(
        "OrderEntry", Id=1, Description="Mac &amp; café", ItemNetSales="3.3333333", Note=GUEST, Modifiers=nested
    )
    entries += xml("OrderEntry", Id=2, IsCleared="true", Modifiers=xml("OrderItemModifier", Id=1, ItemId=8), NetSales=9)
    discount = xml("OrderDiscount", Id=1, Amount="1.5", Name=GUEST)
    brink.set(
        "7",
        "GetOrders",
        order(
            BIG,
            "10.10",
            Name=GUEST,
            OpenedTime=at("18:00:00.1234567"),
            ClosedTime=at("00:00:00", "0001-01-01"),
            Entries=entries,
            Payments=xml("OrderPayment", Id=1, Amount="10.2", CardHolderName=GUEST, IsDeleted="true"),
            Discounts=discount,
            Promotions=xml("OrderPromotion", Id=1, Amount="0.5"),
            Novelty=order(99),
        ),
        order(2, "0", Count=0, Discounts=discount, Entries=None, Payments=""),
        order(3, "-2.00", IsRefund="true", ModifiedTime=at("19:00:00")),
        order(3, "-9.00", IsRefund="true", ModifiedTime=at("18:00:00")),
    )
    brink.set("7", "GetOrderBumpTimes", bump(BIG, 1, "18:05:00"), bump(BIG, 1, "18:03:00"), bump(BIG, 2, "17:59:00"))
    pull(site)
    assert orders(site) == [("7", "2", 0), ("7", "3", -2), ("7", str(BIG), Decimal("10.10"))]
    assert site.rows(f"select opened_at, closed_at from brink_orders where order_id = '{BIG}'") == [
        (datetime.fromisoformat("2026-03-03T18:00:00.123456"), None)
    ]
    assert site.rows("select entry_id, description, net_sales, is_live from brink_order_items order by 1") == [
        ("1", "Mac & café", Decimal("3.333333"), True),
        ("2", None, None, False),
    ]
    assert site.rows("select item_id, parent_modifier_number, is_live from brink_order_modifiers order by 1") == [
        ("6", None, True),
        ("7", 1, True),
        ("8", None, False),
    ]
    assert site.rows("select amount, is_live from brink_payments") == [(Decimal("10.2"), False)]
    live = "select kind, amount from brink_discounts where is_live order by 1"
    assert site.rows(live) == [("discount", Decimal("1.5")), ("promotion", Decimal("0.5"))]
    assert site.rows("select kitchen_queue_id, ticket_seconds from brink_kitchen_bumps order by 1") == [
        ("1", 300),
        ("2", None),
    ]
    assert site.rows("select orders, net_sales from sales_daily") == [(2, Decimal("8.10"))]
    counts = site.workspace.ledger.checkpoints.reconciliation(Partition("brink_pos", "acme", DAY))
    assert counts == Counts(received=7, loaded=5, duplicate=2)
    for table in site.workspace.project().staging_of("brink_pos"):
        assert GUEST not in str(site.rows(f"select * from {table.relation}"))
    assert any(GUEST in path.read_text() for path in site.root.glob("data/lake/raw/**/*.xml"))


def test_a_pull_replaces_one_location_and_day_and_a_reset_gives_the_same_without_calling(site, brink):
    brink.set("7", "GetOrders", order(1, Entries=xml("OrderEntry", Id=1)), order(2))
    brink.set("8", "GetOrders", order(1, Number=8))
    brink.set("7", "GetOrders", order(5), day=NEXT_DAY)
    pull(site)
    pull(site, NEXT_DAY)
    brink.set("7", "GetOrders", order(2, "4.00"))
    pull(site)
    expected = [("7", "2", 4), ("7", "5", 1), ("8", "1", 1)]
    assert orders(site) == expected
    assert site.rows("select count(*) from brink_order_items") == [(0,)]
    assert site.rows("select count(*) from staging.brink_pos__orders") == [(3,)]
    brink.calls.clear()
    pull(site, reset=True)
    assert (orders(site), brink.calls) == (expected, [])


def test_only_a_reply_that_differs_from_the_last_goes_past_extract_raw(site, brink):
    stages = []
    for net in ("1.00", "1.00", "2.00", "1.00"):
        brink.set("7", "GetOrders", order(1, net))
        stages.append(len(pull(site)))
    assert (stages, orders(site)) == ([5, 1, 5, 5], [("7", "1", 1)])
    assert len(list(site.root.glob("data/lake/raw/**/GetItems-*-7.xml"))) == 1


def test_a_failing_location_keeps_its_day_and_fails_the_run_without_showing_a_token(site, brink):
    brink.set("7", "GetOrders", order(1))
    brink.set("8", "GetOrders", order(1, Number=8))
    pull(site)
    brink.set("7", "GetOrders", order(1, "2.00"))
    brink.set("8", "GetOrders", order(1, "3.00"))
    brink.script["8", "GetOrders"] = [refusal(4, f"Not {ACCESS} at location-token-8")]
    said = site.cli("run", "brink_pos", "--date", DAY, status=1)
    assert "Location 8 keeps its last good day. GetOrders: result code 4, access denied: Not [" in said.err
    assert orders(site) == [("7", "1", 2), ("8", "1", 1)]
    assert "INCOMPLETE: 2026-03-03: Location 8 keeps" in site.cli("status", status=1).out
    stored = said.text.encode() + b"".join(path.read_bytes() for path in site.root.rglob("*") if path.is_file())
    assert ACCESS.encode() not in stored
    assert b"location-token" not in stored


def test_when_every_location_fails_so_does_the_batch(site, brink):
    brink.script["7", "GetOrders"], brink.script["8", "GetOrders"] = [refusal(4)], [refusal(2)]
    with pytest.raises(KdsEtlError, match=r"(?s)Location 7.*Location 8"):
        pull(site)
    assert [batch.status for batch in site.workspace.ledger.batches("acme")] == ["failed"]
    assert len(brink.calls) == 2


def test_an_unreadable_order_is_set_aside_until_a_later_pull_mends_it(site, brink):
    brink.set("7", "GetOrders", order(1), order(2, "1,50"), order(None))
    assert not errors(pull(site))
    assert orders(site) == [("7", "1", 1)]
    amount, missing = sorted(site.failed(), key=lambda package: package.details["places"])
    assert "location 7 on 2026-03-03: Order/NetSales is not an amount" in amount.reason
    assert "Order/Id is missing" in missing.reason
    assert "Records 2 of" in site.cli("failed", "show", amount.id).out
    brink.set("7", "GetOrders", order(1, OpenedTime="noon"))
    assert "last good ones are kept" in errors(pull(site))[0]
    assert (orders(site), len(site.failed())) == ([("7", "1", 1)], 1)
    brink.set("7", "GetOrders", order(2, "1.50"))
    pull(site)
    assert (orders(site), site.failed()) == ([("7", "2", Decimal("1.50"))], [])
    pull(site, reset=True)
    assert site.failed() == []
    assert site.workspace.ledger.checkpoints.reconciliation(Partition("brink_pos", "acme", DAY)).reconciles


def test_an_unreadable_record_keeps_its_last_good_version_while_the_rest_of_the_day_moves_on(site, brink):
    entry, bad = xml("OrderEntry", Id=1), order(2, "1,50")
    replies = [
        ([order(1), order(2, "5.00", Entries=entry), order(3)], {"1": 1, "2": 5, "3": 1}),
        ([order(1, "2.00"), bad], {"1": 2, "2": 5}),
        # An order without an id may be any of those that are missing.
        ([order(None), order(4)], {"1": 2, "2": 5, "4": 1}),
        ([bad, order(3, "lots"), order(4, "3.00")], {"2": 5, "4": 3}),
    ]
    brink.set("7", "GetOrderBumpTimes", bump(2, 1, "18:05:00"), bump(2, 2, "18:05:00"))
    for records, expected in replies:
        brink.set("7", "GetOrders", *records)
        assert not errors(pull(site))
        assert dict(site.rows("select order_id, net_sales from brink_orders")) == expected
        brink.set("7", "GetOrderBumpTimes", bump(2, 1, "noon"), bump(4, 1, "18:01:00"))
    for reset in (False, True):
        pull(site, reset=reset)
        assert dict(site.published("brink_orders", "order_id, net_sales")) == expected
        assert site.rows("select order_id from brink_order_items") == [("2",)]
        assert site.rows("select order_id, ticket_seconds from kitchen_tickets order by 1") == [("2", 300), ("4", 60)]
        assert sorted(package.count for package in site.failed()) == [1, 2]
        assert site.workspace.ledger.checkpoints.reconciliation(Partition("brink_pos", "acme", DAY)).reconciles


def test_cdc_loads_while_a_pull_of_the_same_tenant_waits(site, brink, monkeypatch):
    site.configure(brink.settings() + '[tenants.acme.kds_cdc]\ndatabases = ["acme"]\n')
    brink.set("7", "GetOrders", order(1))
    is_waiting, may_call = Event(), Event()

    def wait(pacer, seconds):
        is_waiting.set()
        assert may_call.wait(60), "CDC waited for the pull"

    monkeypatch.setattr(Pacer, "_wait", wait)
    with ThreadPoolExecutor(1) as pool:
        pulling = pool.submit(pull, site)
        assert is_waiting.wait(60)
        site.send([ticket("c", 1, 10)])
        site.run()
        published = site.published("kds_tickets", "ticket_id")
        may_call.set()
        pulling.result()
    assert (published, orders(site)) == ([("1",)], [("7", "1", 1)])


def test_text_that_the_warehouse_would_refuse_sets_its_order_aside(site, brink, monkeypatch):
    monkeypatch.setattr(readings, "text_limits", lambda context, table: {"description": 4})
    brink.set(
        "7", "GetOrders", *(order(n, Entries=xml("OrderEntry", Description=d)) for n, d in enumerate(["cafe", "café"]))
    )
    _, normalized = pull(site, stages=[Stage.EXTRACT_RAW, Stage.NORMALIZE_LOAD])
    assert normalized.rows["orders"] == 1
    assert "order_items.description is longer than the 4 bytes" in normalized.set_aside[0].reason


def test_names_that_are_refused_do_not_cost_the_others(site, brink):
    brink.set("7", "GetKitchenQueues", xml("KitchenQueue", Id=1, Name="Expo"))
    brink.set("7", "GetItems", xml("Item", Id=2, Name="Soup"))
    brink.script["7", "GetDestinations"] = [refusal(4, operation="GetDestinations")]
    assert len(errors(pull(site))) == 1
    assert site.rows("select name from brink_names order by 1") == [("Expo",), ("Soup",)]


def test_names_are_asked_for_less_often_and_survive_a_failure_or_a_removal(site, brink):
    queue = "GetKitchenQueues"
    brink.set("7", queue, xml("KitchenQueue", Id=1, Name="Grill"), xml("KitchenQueue", Id=2, Name="Fry"))
    pull(site)
    brink.set("7", queue, xml("KitchenQueue", Id=1, Name="Flat top"))
    brink.set("7", "GetOrders", order(1))
    brink.script["7", queue] = [refusal(4, operation=queue)]
    assert "Location 7 loads without a new reply to GetKitchenQueues" in errors(pull(site))[0]
    assert len(orders(site)) == 1
    pull(site, NEXT_DAY)
    assert site.rows("select id, name from brink_names order by 1") == [("1", "Flat top"), ("2", "Fry")]
    site.configure(brink.settings(extra="seconds_between_calls = 1"))
    brink.calls.clear()
    pull(site, stages=[Stage.EXTRACT_RAW])
    assert {call.operation for call in brink.calls} == {"GetOrders", "GetOrderBumpTimes"}


def test_trace_names_the_reply_that_a_ticket_comes_from(site, brink):
    for clock in ("18:04:00", "18:06:00"):
        brink.set("7", "GetOrderBumpTimes", bump(1, 3, clock), bump(2, 3, clock))
        pull(site)
    [(ticket_id,)] = site.rows("select ticket_id from kitchen_tickets where order_id = '1'")
    row, reply = site.cli("trace", "--tenant", "acme", "--json", ticket_id).json
    assert (row["row"]["ticket_seconds"], row["batch_id"]) == (360, reply["batch_id"])
    assert "18:06:00" in Path(reply["raw_url"]).read_text()
    brink.set("7", "GetOrderBumpTimes", bump(1, 3, "soon"), bump(2, 3, "18:07:00"))
    pull(site)
    _, kept, unreadable = site.cli("trace", "--tenant", "acme", "--json", ticket_id).json
    assert (kept, unreadable["outcome"]) == (reply, "set_aside")
    assert "soon" in Path(unreadable["raw_url"]).read_text()

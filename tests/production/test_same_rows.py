"""Every source gives the same tables, views and published files on Redshift's SQL as on DuckDB."""

import json
import re
from collections import Counter
from dataclasses import asdict
from datetime import date
from pprint import pformat

import pytest

from kds_etl.report.figures import Period
from kds_etl.report.queries import read_figures
from kds_etl.warehouse.redshift.names import development_schema
from tests.support.brink import DAY, at, bump, order, pull, serving, xml
from tests.support.changes import UNAVAILABLE, postgres, service, ticket
from tests.support.postgresql import PASSWORD

OTHER_SOURCES = r"""
    [tenants.acme.kds_cdc]
    databases = ["acme"]
    [tenants.acme.file_drop]
    [tenants.acme.kitchen]
    jobs = ["co*"]
    stations.Line = { aliases = ["grill"], target_seconds = 100 }
    [tenants.acme.locations.7]
    closed_on = ["monday", 2026-03-01]
    name = "Joe's \\ Café"
"""
ENTRY = xml("OrderEntry", Id=1, ItemId=5, ItemNetSales="3.3333333", Modifiers=xml("OrderItemModifier", Id=1, ItemId=6))
PARTS = {
    "Entries": ENTRY,
    "Discounts": xml("OrderDiscount", Id=1, Amount="1.5"),
    "Payments": xml("OrderPayment", Id=1, Amount="9.10"),
}
# The second pull drops one order, corrects one and adds one.
PULLS = [[order(1), order(2, **PARTS)], [order(2, "10.10", **PARTS), order(3, OpenedTime=at("23:59:59.9999999"))]]
CHANGES = service(40)
AWKWARD_CHANGES = [
    postgres("c", "long", 900, note="it's \\ 100% :x ${curated} 🍔" * 50, at=300_000),
    postgres("u", "long", 901, note=UNAVAILABLE, quantity=2, at=300_001),
    postgres("d", "long", 902, at=300_002),
    postgres("c", "moved", 902, note=UNAVAILABLE, at=300_002),
    postgres("r", "copied", 903, at=300_003),
    postgres("t", None, 904, table="stations", at=300_004),
    postgres("c", 1, 905, table="stations", name="Pass", kind="Expo", at=300_005),
    ticket("c", "unfired", 906, fired_at=None, at=300_006),
    ticket("c", "spring", 907, fired_at="2026-03-08T07:59:59.9Z", bumped_at="2026-03-08T09:00:00.1Z", at=400_000),
    ticket("c", "autumn", 908, fired_at="2025-11-02T09:30:00Z", at=400_001),
]
ORDERS = "Order #,Opened,Amount,Tax,Voided\n1,3/3/26 11:05 AM,10.50,0.84,false\n2,3/4/26 1:30 AM,3.00,,true\n"
EXPORTS = {
    "orders.csv": ORDERS,
    "kitchen.csv": "Check #,Station,Fired Date,Fulfilled Date,Fulfillment Time\n"
    "1,Grill,3/3/26 11:05 AM,3/3/26 11:09 AM,4 minutes and 10 seconds\n"
    "2,,11/2/25 1:58 AM,11/2/25 1:03 AM,5 minutes\n",
    "items.csv": "Date,Time,Transaction ID,Item,Qty,Net Sales\n2026-03-03,12:00:00,t1,Café au lait,1.5,4.50\n",
    "payments.csv": "Date,Time,Transaction ID,Net Sales,Total Collected\n"
    + "".join(f"2026-02-{day},12:00:00,p{day},9.00,9.74\n" for day in (20, 21, 23)),
    "shifts.csv": "Job Title,In Date,Out Date,Payable Hours\n"
    "Cook,3/3/26 9:50 AM,3/3/26 4:10 PM,6.33\nCook,3/3/26 3:00 PM,3/4/26 4:00 AM,13\nHost,11/1/25 11:00 PM,,\n",
    "totals.csv": "Day,Takings\n2026-03-03,1.00\n",
    "screens.csv": "Screen,Sent,Took\nWok,2026-03-03 12:00,0:02:00\n",
}
CONTRACTS = {
    "takings": "shape: totals\ncolumns: {date: Day, net_sales: Takings}",
    "screens": "shape: tickets\ncolumns: {station: Screen, fired_at: Sent, ticket_seconds: Took}",
}


def drop(site, files):
    (folder := site.root / "data/dropbox/acme").mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / name).write_text(text)
    site.run("file_drop")


def feed(site, brink):
    """Two rounds, so that both whole builds and replacing by key are used. The second repeats and is out of order."""
    (site.root / "contracts").mkdir()
    for name, text in CONTRACTS.items():
        (site.root / f"contracts/{name}.yml").write_text(text)
    site.send(CHANGES[::2])
    site.run()
    drop(site, EXPORTS)
    site.send(CHANGES[1::2] + CHANGES[:6] + AWKWARD_CHANGES)
    site.run()
    drop(site, {"corrected.csv": ORDERS.replace("10.50", "11.50")})
    brink.set("7", "GetOrderBumpTimes", bump(2, 1, "18:04:10"), bump(2, 2, "18:06:00"))
    brink.set("7", "GetKitchenQueues", xml("KitchenQueue", Id=1, Name="Grill"))
    for orders in PULLS:
        brink.set("7", "GetOrders", *orders)
        pull(site)
    site.cli("synthetic", "--tenant", "acme", "--days", 1)
    return site


@pytest.fixture(scope="module")
def cloud(new_cloud):
    return new_cloud()


@pytest.fixture(scope="module")
def brink():
    with serving() as server:
        yield server


@pytest.fixture(scope="module")
def remote(new_cloud_site, cloud, brink):
    return feed(new_cloud_site(cloud, brink.settings(locations=["7"]) + OTHER_SOURCES), brink)


@pytest.fixture(scope="module")
def local(new_site, brink):
    return feed(new_site(brink.settings(locations=["7"]) + OTHER_SOURCES), brink)


def compared(model):
    return ", ".join(f'"{column.name}"' for column in model.columns if column.name != "_etl_batch_id")


def bag(rows):
    """The engines interpolate a percentile with different rounding."""
    return Counter(tuple(round(value, 6) if isinstance(value, float) else value for value in row) for row in rows)


def test_every_table_and_view_has_the_same_rows(local, remote):
    empty = []
    for model in local.workspace.project().models:
        select = f"select {compared(model)} from {model.name}"
        expected = local.rows(select)
        assert bag(remote.rows(select)) == bag(expected), model.name
        empty += [model.name] * (not expected)
    assert empty == ["vendor_synthetic__tickets"]
    assert local.failed() == remote.failed() == []


def test_the_same_files_are_published_with_the_same_rows(local, remote):
    assert remote.workspace.lake.keys("curated") == local.workspace.lake.keys("curated") != []
    for model in local.workspace.project().models:
        assert bag(remote.published(model.name, compared(model))) == bag(local.published(model.name, compared(model)))


def test_reports_and_traces_are_the_same(local, remote):
    def figures(site):
        workspace = site.workspace
        with workspace.warehouse(tenant := workspace.settings.tenant("acme"), read_only=True) as warehouse:
            found = pformat(asdict(read_figures(warehouse, tenant, Period(DAY, date(2026, 3, 8)), date(2026, 3, 9))))
        return re.sub(r"\d+\.\d+", lambda number: f"{float(number[0]):.4f}", found).split()

    def trace(site):
        return [step["summary"] for step in site.cli("trace", 1, "--tenant", "acme", "--json").json]

    assert figures(remote) == figures(local)
    assert trace(remote) == trace(local) != []


def test_nothing_of_the_pipeline_is_on_the_local_disk_or_left_in_transfer(remote):
    assert {path.name for path in (remote.root / "data").iterdir()} <= {
        "compiled",
        "dagster",
        "dbt",
        "dropbox",
        "queue",
    }
    assert remote.workspace.lake.keys("transfers") == []


@pytest.mark.long
def test_plain_dbt_builds_the_same_rows_and_logs_no_password(remote, cloud):
    remote.cli("dbt", "--tenant", "acme", "--", "build", "-s", "+station_performance")
    for name in "kds_tickets", "station_performance":
        built = cloud.redshift.server.run(cloud.redshift.database, f"select * from {development_schema('acme')}.{name}")
        assert bag(built) == bag(remote.rows(f"select * from {name}"))
    written = [path for path in (remote.root / "data").rglob("*") if path.is_file()]
    assert [path for path in written if PASSWORD.encode() in path.read_bytes()] == []
    assert PASSWORD not in json.dumps(remote.cli("batches", "--tenant", "acme", "--json").json)


def test_tables_have_sort_and_distribution_keys_and_views_bind_late(remote, cloud):
    def created(kind, name):
        return next(s for s in cloud.redshift.statements if re.match(rf'create {kind} "\w+_acme"\."{name}"', s))

    assert created("table", "kds_tickets").endswith('distkey ("ticket_id") compound sortkey ("service_date")')
    assert created("table", "kds_cdc__tickets").endswith('distkey ("id") compound sortkey ("_etl_batch_id")')
    assert created("view", "kitchen_tickets").endswith("with no schema binding")

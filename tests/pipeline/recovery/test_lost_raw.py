"""Raw files and journal entries that are gone, and what people do afterwards."""

import shutil

import pytest

from kds_etl.errors import KdsEtlError
from tests.support import brink
from tests.support.changes import ticket
from tests.support.exports import order, orders_csv
from tests.support.mishaps import copy_ledger, lose_ledger
from tests.support.site import tenant

pytestmark = pytest.mark.usefixtures("without_reports")

FILES = tenant(source="file_drop")
RENAMED = tenant("west", settings='databases = ["acme"]')


def drop(site, name, *rows):
    (folder := site.root / "data/dropbox/acme").mkdir(parents=True, exist_ok=True)
    (folder / name).write_bytes(orders_csv(*rows))


def lose_days(site, *layers):
    for layer in layers:
        for folder in site.root.glob(f"data/lake/{layer}/*/tenant_id=*/business_date=*"):
            shutil.rmtree(folder)


def tickets(site, tenant_id="acme"):
    return sorted(int(key) for (key,) in site.published("kds_tickets", "ticket_id", tenant_id))


@pytest.fixture(scope="module")
def three_batches(new_site):
    site = new_site(tenant())
    for key in (1, 2, 3):
        site.send([ticket("c", key, key)])
        site.run()
    return site.root


@pytest.fixture
def site(new_site, three_batches):
    return new_site(tenant(), like=three_batches)


def lose_second_entry(site):
    sorted(site.root.glob("data/lake/raw/kds_cdc/*/journal/*/*.json"))[1].unlink()


def test_a_gap_in_the_journal_is_filled_from_the_ledger(site):
    lose_second_entry(site)
    site.cli("run", "kds_cdc", "--reset")
    lose_ledger(site)
    site.run()
    assert (tickets(site), site.problems()) == ([1, 2, 3], [])


def test_a_gap_that_nothing_can_fill_stops_the_rebuild_until_it_is_accepted(site):
    lose_second_entry(site)
    lose_ledger(site)
    with pytest.raises(KdsEtlError, match="lacks entry 2"):
        site.run()
    assert "--accept-gaps" in site.cli("status", status=1).out
    site.cli("recover", "--accept-gaps")
    assert (tickets(site), site.problems()) == ([1, 2, 3], [])


@pytest.mark.parametrize("with_ledger", [False, True])
def test_a_rename_keeps_rows_whose_raw_is_lost(site, with_ledger):
    lose_days(site, "raw", "normalized")
    if with_ledger:
        lose_ledger(site)
    else:
        shutil.rmtree(site.root / "data/lake/raw/kds_cdc")
    site.configure(RENAMED)
    site.cli("rename-tenant", "acme", "west")
    assert (tickets(site, "west"), [problem.kind for problem in site.problems()]) == ([1, 2, 3], ["raw_lost"])


def test_a_rename_refuses_to_delete_rows_that_it_cannot_move(site):
    shutil.rmtree(site.root / "data/lake/raw/kds_cdc")
    lose_ledger(site)
    site.configure(RENAMED)
    assert "cannot be moved" in site.cli("rename-tenant", "acme", "west", status=2).err
    assert tickets(site) == [1, 2, 3]


def test_losing_the_last_copy_of_rows_is_a_new_problem(site):
    lose_days(site, "raw", "normalized")
    site.run()
    site.cli("dismiss", "raw_lost", "--tenant", "acme")
    shutil.rmtree(site.root / "data/warehouse")
    site.run()
    assert "the tables lack their rows" in site.cli("status", status=1).out


def test_dropped_files_go_on_being_replaced_withdrawn_and_loaded(new_site):
    site = new_site(FILES)
    for name, *rows in ("first.csv", order(1, "1.00")), ("second.csv", order(1, "2.00"), order(2, "4.00")):
        drop(site, name, *rows)
        site.run("file_drop")
    drop(site, "waiting.csv", order(3, "8.00", opened="9/17/25 1:30 PM"))
    site.intake("file_drop")
    lose_days(site, "raw", "normalized")
    site.configure(tenant(source="file_drop", timezone="UTC"))
    drop(site, "later.csv", order(4, "16.00", opened="9/18/25 1:30 PM"))
    site.run("file_drop")
    assert site.published("toast_orders", "sum(net_sales)") == [(22,)]
    assert ["receipt of waiting.csv" in package.reason for package in site.failed()] == [True]
    site.cli("withdraw", "second.csv")
    assert site.published("toast_orders", "sum(net_sales)") == [(17,)]


def test_a_choice_to_replace_outlasts_a_restore_of_the_ledger_and_the_warehouse(new_site):
    site = new_site(FILES)
    for name, *rows in ("a.csv", order(1), order(2)), ("b.csv", order(1, "50.00"), order(3, "50.00")):
        drop(site, name, *rows)
        site.run("file_drop")
    copy_ledger(site.root / "data/ledger.sqlite", site.root / "backup")
    backup = (warehouse := site.root / "data/warehouse/acme/warehouse.duckdb").read_bytes()
    site.cli("failed", "replay", site.failed()[0].id, "--replace")
    copy_ledger(site.root / "backup", site.root / "data/ledger.sqlite")
    warehouse.write_bytes(backup)
    site.run("file_drop")
    assert (site.rows("select sum(net_sales) from toast_orders"), site.failed()) == ([(100,)], [])


def test_a_pulled_day_is_mended_by_pulling_it_again(new_site):
    with brink.serving() as server:
        site = new_site(server.settings("acme", ("7",)))
        server.set("7", "GetOrders", brink.order(1))
        brink.pull(site)
        lose_days(site, "raw")
        brink.pull(site)
    assert [problem.kind for problem in site.problems("brink_pos")] == ["missing"]

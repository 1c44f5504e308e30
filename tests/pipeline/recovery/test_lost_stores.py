"""A ledger, a lake or a warehouse that has lost its contents, or was changed without them."""

import shutil
from datetime import timedelta
from unittest import mock

import duckdb
import pytest

from kds_etl.errors import KdsEtlError
from kds_etl.identity import Stage
from kds_etl.ledger import Ledger
from kds_etl.ledger.records import Partition, utc_now
from kds_etl.pipeline.recovery.observe import Observer
from kds_etl.pipeline.recovery.planning import pending_partitions
from kds_etl.warehouse import duckdb_file
from tests.support.changes import ticket, unwrapped
from tests.support.exports import order, orders_csv
from tests.support.mishaps import copy_ledger, dying_after
from tests.support.site import tenant


def test_runs_wait_until_the_earlier_lake_is_back(new_site):
    site, message = new_site(tenant()), "copy the earlier lake"
    site.send([ticket("c", 1, 1)])
    site.run()
    site.configure(f'lake = "data/new"\n{tenant(timezone="UTC")}')
    site.send([ticket("c", 2, 2)])
    with pytest.raises(KdsEtlError, match=message):
        site.run()
    assert pending_partitions(site.workspace, site.registry["kds_cdc"], unattended=True) == []
    assert site.cli("status", status=1).out.count(message) == 1
    assert message in site.cli("doctor", status=1).out
    shutil.copytree(site.root / "data/lake", site.root / "data/new", dirs_exist_ok=True)
    site.run()
    assert sorted(site.published("kds_tickets", "ticket_id")) == [("1",), ("2",)]
    site.cli("status")


def test_a_ledger_that_is_behind_catches_up_by_reading_only_what_it_lacks(new_site):
    site = new_site(tenant())
    for key in (1, 2, 3):
        site.send([ticket("c", key, key), f"junk {key}"])
        site.run()
        if key == 2:
            copy_ledger(site.root / "data/ledger.sqlite", site.root / "backup")
    site.cli("failed", "dismiss", site.failed()[0].id)
    copy_ledger(site.root / "backup", site.root / "data/ledger.sqlite")
    assert "brings them into line" in site.cli("status").out
    site.run()
    normalized = site.workspace.ledger.batches("acme", stage=Stage.NORMALIZE_LOAD)
    assert [len(batch.details["raw_batches"]) for batch in normalized] == [1, 1, 1]
    assert (len(site.published("kds_tickets")), len(site.failed()), site.problems()) == (3, 2, [])


def test_a_lake_that_was_restored_from_a_backup_gets_its_journal_and_published_files_again(new_site):
    site = new_site(tenant())
    site.send([ticket("c", 1, 1)])
    site.run()
    shutil.copytree(site.root / "data/lake", site.root / "backup")
    site.send([ticket("c", 2, 2)])
    site.run()
    shutil.rmtree(site.root / "data/lake")
    shutil.move(site.root / "backup", site.root / "data/lake")
    site.run()
    assert len(site.published("kds_tickets")) == 2
    site.configure(tenant(timezone="UTC"))
    site.run()
    assert (len(site.published("kds_tickets")), [problem.kind for problem in site.problems()]) == (2, ["raw_lost"])


def test_files_keep_their_order_when_the_clock_steps_back(new_site):
    site = new_site(tenant() + "[tenants.acme.file_drop]")
    (dropbox := site.root / "data/dropbox/acme").mkdir(parents=True)
    for hours_back in (0, 30):
        site.send([unwrapped("u", 1, None, quantity=hours_back)])
        (dropbox / "orders.csv").write_bytes(orders_csv(order(1, f"{hours_back}.00")))
        for source, module in (("kds_cdc", "kds_cdc.intake.folder_queue"), ("file_drop", "file_drop.intake")):
            with mock.patch(f"kds_etl.sources.{module}.utc_now", return_value=utc_now() - timedelta(hours=hours_back)):
                site.run(source)
    assert site.rows("select quantity, net_sales from kds_ticket_items, toast_orders") == [(30, 30)]


def test_another_days_success_does_not_clear_a_failure_and_each_kill_backs_off_longer(new_site):
    site, today = new_site(tenant()), Partition("kds_cdc", "acme", utc_now().date())
    with mock.patch("kds_etl.sources.kds_cdc.intake.folder_queue.utc_now", return_value=utc_now() - timedelta(days=1)):
        site.send([ticket("c", 1, 1)])
        site.intake()
    for _ in range(2):
        with dying_after(1, [(Ledger, "start")]):
            site.run()
    site.send([ticket("c", 2, 2)])
    site.intake()
    site.run_stages(today)
    problem, late = site.problems()
    assert ("on attempt 2: Its process ended" in problem.message, late.kind) == (True, "late")
    assert pending_partitions(site.workspace, site.registry["kds_cdc"], unattended=True) == []
    site.run()
    assert site.problems() == []


def test_a_refused_change_that_is_undone_is_no_longer_a_problem(new_site):
    site = new_site(tenant())
    site.send([ticket("c", 1, 1)])
    site.run()
    site.configure(f'lake = "data/new"\n{tenant()}')
    with pytest.raises(KdsEtlError, match="copy the earlier lake"):
        site.run()
    site.configure(tenant())
    site.run()
    site.cli("status")


def test_normalized_files_that_are_gone_cost_no_rows(new_site):
    site = new_site(tenant())
    for change in ticket("c", 1, 1), ticket("c", 2, None):
        site.send([change])
        site.run()
    shutil.rmtree(site.root / "data/lake/normalized")
    with pytest.raises(KdsEtlError, match="writes them again from raw"):
        site.run_stages(Partition("kds_cdc", "acme", utc_now().date()), [Stage.LOAD_TO_STAGING], recompute=True)
    site.run()
    assert site.published("kds_tickets", "ticket_id") == [("1",)]


def test_a_damaged_warehouse_is_refilled_once_deleted_though_its_log_is_left(new_site):
    site = new_site(tenant())
    site.send([ticket("c", 1, 1)])
    site.run()
    path = duckdb_file(site.root, "acme")
    with duckdb.connect(path) as db:
        db.execute("pragma disable_checkpoint_on_shutdown; delete from curated.kds_tickets")
    path.write_bytes(path.read_bytes()[:20_000].ljust(path.stat().st_size, b"x"))
    assert "If it is damaged, delete it" in site.cli("query", "--tenant", "acme", "select 1", status=1).err
    path.unlink()
    site.run()
    assert site.rows("select ticket_id from kds_tickets") == [("1",)]


@pytest.mark.parametrize("noticed_by", ["a query", "staging", "curated"])
def test_a_warehouse_that_was_restored_from_a_backup_is_refilled(new_site, noticed_by):
    site = new_site(tenant())
    path, partition = duckdb_file(site.root, "acme"), Partition("kds_cdc", "acme", utc_now().date())
    site.send([ticket("c", 1, 1)])
    site.run()
    backup = path.read_bytes()
    site.send([ticket("d", 1, 2), ticket("c", 2, 3)])
    site.run()
    site.send([ticket("c", 3, 4)])
    site.intake()
    site.run_stages(partition, Stage.STAGING_TO_CURATED.earlier if noticed_by == "curated" else [])
    path.write_bytes(backup)
    if noticed_by == "a query":
        assert "lacks rows that were loaded" in site.cli("query", "--tenant", "acme", "select 1", status=1).err
        assert "lost" in site.cli("status", status=1).out
    else:
        # As on Redshift, where only a stage looks.
        with mock.patch.object(Observer, "_stamps", return_value=None), pytest.raises(KdsEtlError, match="older copy"):
            site.run()
    site.run()
    expected = [("2",), ("3",)]
    assert site.rows("select ticket_id from kds_tickets order by 1") == expected
    assert sorted(site.published("kds_tickets", "ticket_id")) == expected


def test_a_ledger_that_cannot_be_read_is_a_message(new_site):
    site = new_site(f'ledger = "dagster.yaml"\n{tenant()}')
    assert "the ledger or Dagster's storage cannot be used" in site.cli("batches", "--tenant", "acme", status=1).err

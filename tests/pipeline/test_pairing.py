"""A ledger, a lake or a warehouse that has lost its contents, or was changed without them."""

import shutil

import duckdb
import pytest

from kds_etl.errors import KdsEtlError
from kds_etl.identity import Stage
from kds_etl.ledger.records import Partition, utc_now
from kds_etl.pipeline.recovery.planning import pending_partitions
from kds_etl.warehouse import duckdb_file
from tests.support.changes import ticket
from tests.support.site import tenant


@pytest.mark.parametrize(
    ("setting", "earlier", "message"),
    [("ledger", "data/ledger.sqlite", "knows nothing of"), ("lake", "data/lake", "copy the earlier lake")],
)
def test_runs_wait_until_the_history_is_back(new_site, setting, earlier, message):
    site = new_site(tenant())
    site.send([ticket("c", 1, 1)])
    site.run()
    site.configure(f'{setting} = "data/new"\n{tenant(timezone="UTC")}')
    site.send([ticket("c", 2, 2)])
    with pytest.raises(KdsEtlError, match=message):
        site.run()
    assert pending_partitions(site.workspace, site.registry["kds_cdc"], unattended=True) == []
    assert message in site.cli("status", status=1).out
    assert message in site.cli("doctor", status=1).out

    if setting == "lake":
        shutil.copytree(site.root / earlier, site.root / "data/new", dirs_exist_ok=True)
    else:
        site.edit("kds_etl.toml", "data/new", earlier)
    site.run()
    assert sorted(site.published("kds_tickets", "ticket_id")) == [("1",), ("2",)]
    site.cli("status")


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
    elif noticed_by == "curated":
        with pytest.raises(KdsEtlError, match="older copy"):
            site.run()
    site.run()
    expected = [("2",), ("3",)]
    assert site.rows("select ticket_id from kds_tickets order by 1") == expected
    assert sorted(site.published("kds_tickets", "ticket_id")) == expected


def test_a_ledger_that_cannot_be_read_is_a_message(new_site):
    site = new_site(f'ledger = "dagster.yaml"\n{tenant()}')
    assert "the ledger or Dagster's storage cannot be used" in site.cli("batches", "--tenant", "acme", status=1).err

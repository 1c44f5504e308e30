"""A run that dies at any write, or races another, loses and doubles nothing."""

import subprocess
import sys
from itertools import count

import pytest

from kds_etl.ledger.records import Partition
from kds_etl.pipeline import runner
from kds_etl.pipeline.readers import reading
from kds_etl.pipeline.recovery.planning import pending_partitions
from kds_etl.pipeline.recovery.start import end_all_abandoned
from kds_etl.pipeline.recovery.state import load_state
from kds_etl.warehouse import duckdb, duckdb_file
from tests.support.changes import service, ticket
from tests.support.mishaps import WRITES, dying_after
from tests.support.site import COMMAND, tenant

CHANGES = service(8)
FIRST, SECOND = CHANGES[::2], [*CHANGES[1::2], CHANGES[0], "junk", ticket("c", 99, 1, fired_at="soon")]
TABLES = ("kds_stations", "kds_tickets", "kds_ticket_items", "kds_ticket_history")


def outcome(site):
    workspace, columns = site.workspace, "* exclude (_etl_batch_id, business_date)"
    checkpoints = workspace.ledger.checkpoints
    days = checkpoints.business_dates("kds_cdc", "acme")
    counts = [checkpoints.reconciliation(Partition("kds_cdc", "acme", day)) for day in days]
    with reading(workspace, workspace.settings.tenant("acme")) as warehouse:
        curated = [list(warehouse.read(f"select {columns} from {table} order by all")[1]) for table in TABLES]
    return {
        "curated": curated,
        "published": [sorted(site.published(table, columns), key=str) for table in TABLES],
        "counts": str(sum(counts[1:], counts[0])),
        "set aside": sorted(package.count for package in site.failed()),
        "running": workspace.ledger.with_running_batches(),
        "inbox": workspace.lake.keys("inbox"),
    }


@pytest.fixture(scope="module")
def half_loaded(new_site):
    site = new_site(tenant())
    site.send(FIRST)
    site.run()
    site.send(SECOND)
    return site.root


@pytest.fixture(scope="module")
def expected(new_site, half_loaded):
    site = new_site(tenant(), like=half_loaded)
    site.run()
    return outcome(site)


@pytest.mark.long
def test_a_death_after_each_write_is_finished_by_the_next_run(new_site, half_loaded, expected):
    for writes in count(1):
        site = new_site(tenant(), like=half_loaded)
        with dying_after(writes, WRITES):
            site.run()
            break
        end_all_abandoned(site.workspace)
        site.run()
        assert outcome(site) == expected, f"after write {writes}"
    assert writes > 25


def test_a_backlog_in_many_pieces_gives_the_same_rows(new_site, expected, monkeypatch):
    monkeypatch.setattr(runner, "PIECE_SIZE", 10)
    site = new_site(tenant())
    site.send(FIRST[:1])
    site.run()
    for start in range(1, len(FIRST + SECOND), 8):
        site.send((FIRST + SECOND)[start : start + 8])
        site.intake()
    site.run()
    assert outcome(site) == expected
    assert len(site.workspace.ledger.batches("acme", stage="staging_to_curated")) > 2


def test_runs_at_the_same_time_wait_for_each_other(new_site, half_loaded, expected):
    site = new_site(tenant(), like=half_loaded)
    runs = [subprocess.Popen([COMMAND, "run", "kds_cdc"], cwd=site.root) for _ in range(2)]
    assert [run.wait(120) for run in runs] == [0, 0]
    assert outcome(site) == expected


def test_a_locked_warehouse_fails_its_tenant_alone_and_is_tried_again(new_site, half_loaded, expected, monkeypatch):
    monkeypatch.setattr(duckdb, "LOCK_WAIT_SECONDS", 0)
    site = new_site(tenant() + tenant("zed"), like=half_loaded)
    site.send(service(2, db="zed"))
    holder = "import duckdb, sys; held = duckdb.connect(sys.argv[1]); print(flush=True); sys.stdin.read()"
    command = [sys.executable, "-c", holder, duckdb_file(site.root, "acme")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        assert "Another program has locked" in site.cli("run", "kds_cdc", status=1).err
    assert site.rows("select count(*) from kds_tickets", "zed") == [(2,)]
    assert [failure.is_permanent for failure in load_state(site.workspace.ledger, "kds_cdc", "acme").failures] == [
        False
    ]
    assert pending_partitions(site.workspace, site.registry["kds_cdc"], unattended=True) == []
    site.run()
    assert (outcome(site), site.problems()) == (expected, [])


@pytest.mark.parametrize("kibibytes", [1, 60, 400])
def test_a_disk_that_fills_gives_a_message_and_loses_nothing(new_site, half_loaded, expected, kibibytes):
    """No file may grow past the size, which stops the lake, then the ledger and Dagster, then the warehouse."""
    site = new_site(tenant(), like=half_loaded)
    limited = ["sh", "-c", f'ulimit -f {2 * kibibytes}; exec "$0" run kds_cdc', COMMAND]
    done = subprocess.run(limited, cwd=site.root, capture_output=True, text=True)
    assert (done.returncode, "Error:" in done.stderr, "Traceback" in done.stderr) == (1, True, False), done.stderr
    site.cli("run", "kds_cdc")
    assert outcome(site) == expected


def test_a_deleted_warehouse_is_refilled(new_site, half_loaded, expected):
    site = new_site(tenant(), like=half_loaded)
    site.run()
    duckdb_file(site.root, "acme").unlink()
    assert "is gone" in site.cli("query", "--tenant", "acme", "from kds_tickets", status=1).err
    site.run()
    assert outcome(site) == expected

"""The ledger and its locks on PostgreSQL."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import date

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from kds_etl.errors import KdsEtlError
from kds_etl.identity import Stage
from kds_etl.ledger import open_ledger
from kds_etl.ledger.database import VERSION_TABLE, postgresql_engine, run_migrations
from kds_etl.ledger.locks import LockTakenError
from kds_etl.ledger.records import FailedPackage, Partition, Pass
from kds_etl.ledger.tables import metadata
from tests.support.changes import ticket
from tests.support.site import tenant

_HOLDER = """
import sys, pathlib, kds_etl.ledger
with kds_etl.ledger.open_ledger(sys.argv[1], pathlib.Path()).locks.hold("tenant"):
    print("held", flush=True)
    input()
"""


@pytest.fixture
def url(postgresql, cloud_environment):
    return postgresql.url(postgresql.new_database())


@pytest.fixture
def ledger(url, tmp_path):
    ledger = open_ledger(url, tmp_path)
    yield ledger
    ledger.engine.dispose()


def start(ledger):
    identity = {"ingestion_mode": "cdc", "company_id": "c", "trigger": "cli", "requested_by": "test"}
    return ledger.start(Partition("kds_cdc", "acme", date(2026, 3, 3)), Stage.EXTRACT_RAW, **identity)


def test_workers_that_start_together_migrate_once_and_record_one_package(url, tmp_path):
    def work(n):
        ledger = open_ledger(url, tmp_path)
        ledger.packages.add([FailedPackage("same", "kds_cdc", "cdc", None, "why", 1, [])])
        ledger.notes.put("kds_cdc", "note", "", n)
        return ledger

    with ThreadPoolExecutor(6) as pool:
        ledger, *_ = pool.map(work, range(6))
    assert [package.id for package in ledger.packages.unresolved()] == ["same"]
    assert ledger.notes.get("kds_cdc", "note") in range(6)
    with ledger.engine.connect() as connection:
        assert (
            compare_metadata(MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE}), metadata)
            == []
        )


def test_the_migrations_give_the_same_tables(postgresql, url):
    with postgresql_engine(postgresql.url(postgresql.new_database())).begin() as connection:
        run_migrations(connection)
        context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
        assert compare_metadata(context, metadata) == []


def test_an_error_that_quotes_any_bytes_can_be_recorded(ledger):
    ledger.fail(start(ledger), "a\0b\ud800", {"value": "\0"})
    [batch] = ledger.batches("acme")
    assert (batch.error, batch.details) == (r"a\x00b\ud800", {"value": "\0"})


def test_a_lock_excludes_other_processes_until_its_holder_is_killed(ledger, url):
    with subprocess.Popen(
        [sys.executable, "-c", _HOLDER, url], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as holder:
        assert holder.stdout.readline() == b"held\n"
        with pytest.raises(LockTakenError), ledger.locks.hold("other"), ledger.locks.hold("tenant", wait=False):
            pass
        holder.kill()
        with ledger.locks.hold("tenant"), ledger.locks.hold("other", wait=False):
            ledger.locks.confirm()


def test_a_batch_cannot_succeed_after_its_lock_went_with_the_connection(ledger, postgresql):
    with ledger.locks.hold("tenant"):
        batch = start(ledger)
        holders = "pg_locks where locktype = 'advisory' and database = (select oid from pg_database where datname = %s)"
        postgresql.run(
            "postgres", f"select pg_terminate_backend(pid, 5000) from {holders}", [ledger.engine.url.database]
        )
        for _ in range(2):
            with pytest.raises(KdsEtlError, match="lock tenant was lost"):
                ledger.succeed(batch, {}, Pass({}))
    with ledger.locks.hold("tenant", wait=False):
        assert [batch.status for batch in ledger.batches("acme")] == ["running"]


def test_recover_moves_a_workspace_from_sqlite(new_site, url):
    site = new_site(tenant())
    site.send([ticket("c", 1, 1), ticket("c", 2, 2, fired_at="soon"), "junk"])
    site.run()
    site.cli("failed", "dismiss", next(package.id for package in site.failed() if package.tenant_id))
    site.configure(f'ledger = "{url}"\n{tenant()}')
    assert "kds_cdc, acme: 1 raw batch" in site.cli("recover").out
    site.edit("dbt_project/models/kds_cdc/_sources.yml", "kind, data_type: varchar(256)", "kind, data_type: text")
    site.send([ticket("c", 3, 3)])
    site.run()
    assert (len(site.published("kds_tickets")), [package.tenant_id for package in site.failed()]) == (2, [None])
    site.cli("status")

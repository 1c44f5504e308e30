import os
import time
from datetime import date, datetime, timedelta

import pytest

from kds_etl.errors import KdsEtlError, PermanentError
from kds_etl.ledger import records
from kds_etl.ledger.records import Partition
from kds_etl.operations import heartbeat
from kds_etl.pipeline.executor.transaction import CuratedExecutor
from kds_etl.warehouse import duckdb_file
from tests.support.changes import postgres, ticket
from tests.support.site import tenant

BRINK = tenant(
    source="brink_pos",
    settings='url = "http://127.0.0.1:9"\naccess_token_env = "NO_TOKEN"\nlocation_token_env = {7 = "NO_TOKEN_7"}',
)


@pytest.fixture(scope="module")
def loaded(new_site):
    site = new_site(tenant() + tenant("closed"))
    site.send([ticket("c", 1, 1), postgres("c", 1, 2, spice="hot"), ticket("c", 2, 3, fired_at="soon"), "junk"])
    site.run()
    return site.root


@pytest.fixture
def site(new_site, loaded):
    return new_site(tenant() + tenant("closed"), like=loaded)


@pytest.fixture
def wait(monkeypatch):
    """Moves the ledger's clock on."""

    class Clock(datetime):
        ahead = timedelta()

        @classmethod
        def now(cls, tz=None):
            return datetime.now(tz) + cls.ahead

    def move(**length):
        Clock.ahead += timedelta(**length)

    monkeypatch.setattr(records, "datetime", Clock)
    return move


def rows(site, status=0):
    return {row["tenant_id"]: row for row in site.cli("status", "--json", status=status).json}


def problems(site):
    return [(tenant_id, p["kind"]) for tenant_id, row in rows(site, 1).items() for p in row["problems"]]


def test_drift_and_what_is_set_aside_are_shown_and_a_closed_kitchen_is_no_alarm(site, wait):
    assert "not declared: spice" in site.cli("status").out
    wait(days=30)
    found = rows(site)
    assert {key: (row["set_aside"], row["pending"], bool(row["last_success_at"])) for key, row in found.items()} == {
        None: (1, 0, True),
        "acme": (1, 0, True),
        "closed": (0, 0, False),
    }
    assert found["acme"]["notices"] == []


def test_a_warning_is_dropped_once_a_change_has_cured_it(site):
    site.configure(tenant(settings='databases = ["acme"]\nignore_tables = ["ticket_items"]'))
    site.run()
    assert "spice" not in site.cli("status").out


def test_a_stopped_tenants_error_is_not_repeated_after_a_change_that_may_cure_it(site, monkeypatch):
    def refuse(*_, **__):
        raise PermanentError("A model is wrong.")

    monkeypatch.setattr(CuratedExecutor, "execute", refuse)
    site.send([ticket("c", 3, 4)])
    with pytest.raises(PermanentError):
        site.run()
    assert "retrying cannot help: A model is wrong." in site.cli("status", status=1).out
    site.configure(tenant(timezone="UTC"))
    assert "changed since. `kds-etl run kds_cdc --tenant acme` tries again." in site.cli("status", status=1).out


def test_a_lost_warehouse_is_a_problem_until_it_is_refilled(site):
    duckdb_file(site.root, "acme").unlink()
    assert problems(site) == [("acme", "lost")]
    assert "is gone" in site.cli("trace", "--tenant", "acme", 1, status=1).err
    site.run()
    assert rows(site)["acme"]["problems"] == []


def test_input_is_late_in_the_queue_and_in_the_inbox_until_it_is_run(site, wait):
    path = site.send([ticket("c", 5, 5)])
    assert rows(site)[None]["pending"] == 1
    os.utime(path, (time.time() - 3600,) * 2)
    assert problems(site) == [(None, "late")]
    site.intake()
    assert rows(site)["acme"]["pending"] == 1
    wait(minutes=16)
    assert problems(site) == [("acme", "late")]
    site.cli("status", "--tenant", "closed")
    site.run()
    assert rows(site)["acme"]["lag_seconds"] == 0


def test_messages_in_sqs_are_late_only_when_intake_has_not_run_lately(site, aws, wait):
    url = aws("sqs").create_queue(QueueName="status")["QueueUrl"]
    site.configure(f'[kds_cdc]\nqueue = "{url}"\n' + tenant())
    aws("sqs").send_message(QueueUrl=url, MessageBody="{}")
    assert rows(site)[None]["pending"] == 1
    wait(minutes=16)
    assert problems(site) == [(None, "late")]
    aws("sqs").delete_queue(QueueUrl=url)
    assert problems(site) == [(None, "intake")]


def test_a_silent_daemon_is_a_problem_until_it_is_forgotten(site, wait):
    assert [heartbeat.beat(site.workspace, "kds_cdc", heartbeat.DAEMON) for _ in range(2)] == [True, False]
    assert "daemon is running" in site.cli("status", "--forget-silent").out
    wait(minutes=6)
    assert problems(site) == [(None, "silent")]
    site.cli("status", "--forget-silent")
    site.cli("status")


def test_a_failed_pull_stays_a_problem_until_it_is_dismissed_and_the_next_is_shown_again(new_site, wait):
    site = new_site(BRINK + "nightly_days = 0\n")

    def pull(day):
        with pytest.raises(KdsEtlError):
            site.run_stages(Partition("brink_pos", "acme", date(2026, 3, day)), pull=True)

    pull(3)
    pull(4)
    wait(days=30)
    assert problems(site) == [("acme", "incomplete")] * 2
    site.cli("dismiss", "incomplete", "--tenant", "acme", "--date", "2026-03-04")
    said = site.cli("status", status=1).out
    assert ("Location 7" in said, "--date 2026-03-03` tries again" in said, "03-04" in said) == (True, True, False)
    site.cli("dismiss", "incomplete", "--tenant", "acme")
    site.cli("status")
    pull(3)
    assert problems(site) == [("acme", "incomplete")]


def test_a_live_daemon_that_pulls_nothing_is_a_problem(new_site, wait):
    site = new_site(BRINK)
    for _ in range(8):
        heartbeat.beat(site.workspace, "brink_pos", heartbeat.DAEMON)
        site.cli("status")
        wait(minutes=4)
    assert problems(site) == [("acme", "not_pulled")]


def test_it_waits_for_no_lock_and_compiles_nothing(site):
    workspace = site.workspace
    site.edit("dbt_project/models/kds_cdc/kds_tickets.sql", "with", "with with")
    with workspace.source_lock("kds_cdc", "acme"), workspace.warehouse(workspace.settings.tenant("acme")):
        assert "project has changed" in site.cli("status").out
    assert workspace.compiler.known("duckdb") is None


def test_counts_that_do_not_reconcile_are_given_the_command_that_reads_raw_again(site):
    with site.workspace.ledger.engine.begin() as connection:
        connection.exec_driver_sql("update checkpoints set received = 9 where stage = 'extract_raw'")
    site.send([ticket("c", 5, 5)])
    assert "do not reconcile" in site.cli("run", "kds_cdc", status=1).err
    assert f"--date {records.utc_now().date()} --reset` tries again" in site.cli("status", status=1).out

"""Ctrl-C ends a command wherever it comes, and the next run finishes the work."""

import subprocess
import sys

import pytest

from tests.support.changes import ticket
from tests.support.site import tenant

pytestmark = pytest.mark.usefixtures("without_reports")

INTERRUPTING = """
import os, signal, threading, time
from kds_etl.cli.main import main
from kds_etl.sources.kds_cdc.normalize.plain_changes import PlainChanges
from kds_etl.workers import reporter

def press(*delays):
    for seconds in delays:
        threading.Timer(seconds, os.killpg, [0, signal.SIGINT]).start()

def endless_statements(self):
    press(1)
    # Each one ends, since closing the connection may wait for the statement that was interrupted.
    while True:
        self._db.execute("select sum(hash(n)) from range(100_000_000) as numbers(n)").fetchall()

def two_days_at_once():
    from kds_etl.threads import two_at_a_time
    from kds_etl.warehouse.duckdb import DuckDbWarehouse

    def busy(connection):
        until = time.monotonic() + 1.5
        while time.monotonic() < until:
            connection.execute("select sum(hash(n)) from range(10_000_000) as numbers(n)").fetchall()

    def copy_days(self, *_):
        press(0.3, 0.6)
        two_at_a_time(busy, [self._instance.cursor(), self._instance.cursor()])

    DuckDbWarehouse._copy_days = copy_days

def wait_for_ever(self, wait=reporter.Reporter.wait):
    press(0.5, 1)
    wait(self)

signal.signal(signal.SIGINT, signal.default_int_handler)
{patch}
main()
"""
IN_A_STATEMENT = "PlainChanges.read = endless_statements"
TWICE_IN_A_REPORT = "reporter._link, reporter.Reporter.wait = lambda: time.sleep(600), wait_for_ever"


@pytest.mark.skipif(sys.platform != "linux", reason="Elsewhere a thread reports")
@pytest.mark.parametrize("patch", [IN_A_STATEMENT, "two_days_at_once()", TWICE_IN_A_REPORT])
def test_it_is_aborted_and_nothing_is_lost(new_site, patch):
    site = new_site(tenant())
    site.send([ticket("c", 1, 1)])
    command = [sys.executable, "-c", INTERRUPTING.format(patch=patch), "run", "kds_cdc"]
    done = subprocess.run(command, cwd=site.root, capture_output=True, text=True, start_new_session=True, timeout=120)
    assert (done.returncode, done.stderr.split()[-1], "Error" in done.stderr) == (1, "Aborted!", False), done.stderr
    site.cli("run", "kds_cdc")
    assert (len(site.published("kds_tickets")), site.problems()) == (1, [])

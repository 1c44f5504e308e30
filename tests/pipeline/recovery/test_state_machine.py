"""Whatever befalls the stores between loads, curated and published rows equal those of a plain dictionary."""

import os
import shutil
from datetime import timedelta
from itertools import count
from unittest import mock

import pytest
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule, run_state_machine_as_test

from kds_etl.ledger.records import utc_now
from kds_etl.operations.compaction import compact
from kds_etl.pipeline.recovery import apply
from kds_etl.pipeline.recovery.start import resync_all
from kds_etl.warehouse import duckdb_file
from tests.support.changes import ticket
from tests.support.mishaps import copy_ledger, dying_after, lose_ledger
from tests.support.site import tenant

# For a longer search: KDS_ETL_TEST_HISTORIES=200 KDS_ETL_TEST_SEED=2 pytest this file.
HISTORIES, SEED = int(os.environ.get("KDS_ETL_TEST_HISTORIES", "5")), int(os.environ.get("KDS_ETL_TEST_SEED", "1"))
# The service date of a ticket that is fired at 18:00 UTC on March 3.
ZONES = {"America/Chicago": "2026-03-03", "Pacific/Auckland": "2026-03-04"}
SOURCES = "dbt_project/models/kds_cdc/_sources.yml"
DECLARATIONS = ("{name: channel, data_type: varchar(256)}", "{name: channel, data_type: varchar(300)}")
CHANGES = st.lists(st.tuples(st.integers(0, 4), st.booleans()), min_size=1, max_size=3)
COLUMNS = "ticket_id, recall_count, service_date::varchar"


class Pipeline(RuleBasedStateMachine):
    def __init__(self, site):
        super().__init__()
        self.site, self.positions = site, count(1)
        self.tickets, self.zone, self.declarations = {}, "America/Chicago", DECLARATIONS
        self.warehouse, self.ledger = duckdb_file(site.root, "acme"), site.root / "data/ledger.sqlite"

    def queue(self, changes, days_ago):
        messages = []
        for key, is_delete in changes:
            position = next(self.positions)
            messages.append(ticket("d" if is_delete else "u", key, position, recall_count=position))
            self.tickets[str(key)] = None if is_delete else position
        self.site.send(messages)
        moment = utc_now() - timedelta(days=days_ago)
        return mock.patch("kds_etl.sources.kds_cdc.intake.folder_queue.utc_now", return_value=moment)

    def check(self):
        expected = sorted((key, value, ZONES[self.zone]) for key, value in self.tickets.items() if value)
        assert self.site.rows(f"select {COLUMNS} from kds_tickets order by 1") == expected
        assert sorted(self.site.published("kds_tickets", COLUMNS)) == expected
        assert (self.site.problems(), self.site.failed()) == ([], [])

    @initialize()
    def begin(self):
        self.load([(0, False), (1, False)], days_ago=3)
        self.back_up()
        self.load([(1, True), (2, False)], days_ago=2)

    @rule(changes=CHANGES, days_ago=st.sampled_from([0, 0, 2, 3]))
    def load(self, changes, days_ago):
        with self.queue(changes, days_ago):
            self.site.run()
        self.check()

    @rule(changes=CHANGES, writes=st.integers(1, 45))
    def be_killed(self, changes, writes):
        with self.queue(changes, 0), dying_after(writes):
            self.site.run()

    @rule()
    def back_up(self):
        copy_ledger(self.ledger, self.site.root / "ledger.backup")
        if self.warehouse.exists():
            shutil.copyfile(self.warehouse, self.site.root / "warehouse.backup")

    @rule()
    def restore_ledger(self):
        copy_ledger(self.site.root / "ledger.backup", self.ledger)

    @rule(is_recovered=st.booleans())
    def lose_ledger(self, is_recovered):
        lose_ledger(self.site)
        assert self.site.workspace.ledger.batches("acme") == []
        if is_recovered:
            list(resync_all(self.site.workspace, "kds_cdc", accept_gaps=False))

    @rule(is_restored=st.booleans())
    def lose_warehouse(self, is_restored):
        self.warehouse.unlink(missing_ok=True)
        if is_restored:
            shutil.copyfile(self.site.root / "warehouse.backup", self.warehouse)

    @precondition(lambda self: self.site.published("kds_tickets"))
    @rule()
    def lose_published_files(self):
        shutil.rmtree(self.site.root / "data/lake/curated/kds_tickets")

    @rule()
    def change_zone(self):
        self.zone = next(zone for zone in ZONES if zone != self.zone)
        self.site.configure(tenant(timezone=self.zone))

    @rule()
    def change_declaration(self):
        self.site.edit(SOURCES, *self.declarations)
        self.declarations = self.declarations[::-1]

    @rule()
    def compact(self):
        list(compact(self.site.workspace, "kds_cdc", "acme", after_days=1))

    def teardown(self):
        self.site.run()
        self.check()


@pytest.fixture(scope="module")
def search(new_site):
    """Both declarations are compiled once, for every history."""
    compiled = new_site(tenant())
    compiled.edit(SOURCES, *DECLARATIONS)
    compiled.workspace.project().require_compiled()
    compiled.edit(SOURCES, *DECLARATIONS[::-1])
    limits = {"stateful_step_count": 12, "deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}

    def run(histories):
        machine = seed(SEED)(lambda: Pipeline(new_site(tenant(), like=compiled.root)))
        run_state_machine_as_test(machine, settings=settings(max_examples=histories, phases=[Phase.generate], **limits))

    return run


def test_rows_equal_the_model(search):
    search(HISTORIES)


def test_the_search_notices_a_reprocessing_that_passes_over_a_day(search, monkeypatch):
    whole = apply._reprocess

    def forgetful(workspace, state, action):
        whole(workspace, state, action)
        with workspace.ledger.engine.begin() as connection:
            oldest = "select min(business_date) from raw_batches"
            connection.exec_driver_sql(f"update raw_batches set next_stage = null where business_date = ({oldest})")

    monkeypatch.setattr(apply, "_reprocess", forgetful)
    with pytest.raises(AssertionError):
        search(50)

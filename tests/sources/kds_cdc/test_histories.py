"""Whatever the order, repetition and grouping of delivery, curated equals a table that applied the changes in order."""

from datetime import timedelta
from itertools import count
from unittest import mock

from hypothesis import HealthCheck, given, seed, settings
from hypothesis import strategies as st

from kds_etl.ledger.records import Partition, utc_now
from tests.support.changes import UNAVAILABLE, millis, postgres, ticket
from tests.support.site import tenant

KEYS = st.integers(0, 5)
ACTIONS = ["write"] * 4 + ["touch"] * 3 + ["move"] * 2 + ["delete"] * 2 + ["snapshot", "truncate", "item"]
STEPS = st.lists(st.tuples(st.sampled_from(ACTIONS), KEYS, KEYS), min_size=25, max_size=60)


class Database:
    """Tickets as key: (channel, fired_at). `channel` stands for a large value, which is withheld when unchanged."""

    def __init__(self):
        self.tickets, self.items, self.log, self.versions, self._clock = {}, {}, [], 0, count(1)

    def apply(self, action, key, other):
        now, row = next(self._clock), self.tickets.get(key)
        if action == "write":
            self.tickets[key] = (f"text {now}" if other else None, millis(other * 40_000))
            self._emit("u" if row else "c", key, now)
        elif action == "touch" and row:
            self.tickets[key] = (row[0], millis(other * 40_000))
            self._emit("u", key, now, withhold=True)
        elif action == "move" and row and other not in self.tickets:
            self._emit("d", key, now)
            self.tickets[other] = self.tickets.pop(key)
            self._emit("c", other, now, withhold=True)
        elif action == "delete" and row:
            self._emit("d", key, now)
            del self.tickets[key]
        elif action == "snapshot":
            for each in self.tickets:
                self._emit("r", each, now)
        elif action == "truncate":
            self.tickets.clear()
            self.log.append(ticket("t", None, now, at=now))
        elif action == "item":
            self.items[other] = key
            self.log.append(postgres("u", other, now, at=now, ticket_id=key))

    def _emit(self, op, key, now, withhold=False):
        channel, fired_at = self.tickets[key]
        self.log.append(ticket(op, key, now, at=now, channel=UNAVAILABLE if withhold else channel, fired_at=fired_at))
        self.versions += 1


@seed(20260303)
@settings(max_examples=8, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(steps=STEPS, random=st.randoms(use_true_random=False), runs=st.integers(2, 4))
def test_curated_equals_the_source(new_site, steps, random, runs):
    source, site = Database(), new_site(tenant())
    for step in [("write", 0, 1), *steps]:
        source.apply(*step)
    delivered = source.log + random.sample(source.log, len(source.log) // 3)
    random.shuffle(delivered)
    for run in range(runs):
        received_at = utc_now() - timedelta(days=(runs - run) // 2)
        with mock.patch("kds_etl.sources.kds_cdc.intake.folder_queue.utc_now", return_value=received_at):
            site.send(delivered[run::runs])
            site.run()

    expected = sorted((str(key), *row) for key, row in source.tickets.items())
    assert site.rows("select ticket_id, channel, epoch_ms(fired_at) from kds_tickets order by 1") == expected
    assert sorted(site.published("kds_tickets", "ticket_id, channel, epoch_ms(fired_at)")) == expected
    days = dict(site.rows("select ticket_id, service_date from kds_tickets"))
    assert dict(site.published("kds_ticket_items", "ticket_item_id, service_date")) == {
        str(item): days.get(str(key)) for item, key in source.items.items()
    }
    assert site.rows("select count(*) from kds_ticket_history") == [(source.versions,)]
    assert site.failed() == []
    checkpoints = site.workspace.ledger.checkpoints
    totals = [
        checkpoints.reconciliation(Partition("kds_cdc", "acme", d))
        for d in checkpoints.business_dates("kds_cdc", "acme")
    ]
    assert all(total.reconciles for total in totals)
    assert sum(total.received for total in totals) == len(delivered)

"""A connector whose heartbeats stop is a problem, and a closed kitchen is not."""

from datetime import UTC, timedelta

import pytest

from kds_etl.ledger.records import utc_now
from kds_etl.sources.kds_cdc import heartbeats
from tests.support.changes import postgres, snapshot
from tests.support.site import tenant


@pytest.fixture
def clock(monkeypatch):
    class Clock:
        now = utc_now()

        def millis(self):
            return int(self.now.replace(tzinfo=UTC).timestamp() * 1000)

    monkeypatch.setattr(heartbeats, "utc_now", lambda: Clock.now)
    return Clock


def named(connector, ts_ms):
    beat = postgres("u", 1, 1, table="commands") | {"after": {"id": "heartbeat", "type": "log"}, "ts_ms": ts_ms}
    beat["source"]["name"] = connector
    return beat


def test_one_of_two_connectors_stops(new_site, clock):
    site = new_site(tenant())
    site.send([{"ts_ms": clock().millis()}, named("east", clock().millis()), named("west", clock().millis())])
    assert (site.intake().ignored, site.problems()) == (3, [])
    clock.now += timedelta(minutes=20)
    site.send([{"ts_ms": clock().millis()}, *snapshot([1], name="east")])
    site.intake()
    [problem] = site.problems()
    assert (problem.kind, "west" in problem.message) == ("no_heartbeat", True)
    site.cli("status", "--forget-silent")


def test_heartbeats_that_wait_on_the_queue_count_and_old_ones_do_not(new_site, clock):
    site = new_site(tenant())
    sent = clock().millis()
    site.send([{"ts_ms": sent - 10_000}])
    site.intake()
    clock.now += timedelta(minutes=20)
    site.send([{"schema": {}, "payload": {"ts_ms": sent}}])
    assert site.problems() == []
    site.intake()
    assert [problem.kind for problem in site.problems()] == ["no_heartbeat"]
    site.send([{"ts_ms": clock().millis()}])
    site.intake()
    assert site.problems() == []

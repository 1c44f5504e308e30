"""Curated equals the database, whatever happened to a real connector and however its messages were delivered."""

import os
import random

import pytest

from tests.live.comparing import deliver, differences
from tests.live.upstream import Upstream
from tests.support.debezium import SHIPPED
from tests.support.site import tenant

EVENTS = [
    Upstream.incremental_snapshot,
    Upstream.blocking_snapshot,
    Upstream.truncate,
    Upstream.kill,
    Upstream.lost_offsets,
    Upstream.filtered_snapshot,
]
SEEDS = os.environ.get("LIVE_SEEDS", "1 2 3").split()


@pytest.fixture
def follow(new_site, tmp_path):
    """Plays the events, and compares after each, since a later snapshot or truncate would hide a wrong row."""

    def play(database, events, seed, more_properties=""):
        site, chance = new_site(tenant()), random.Random(seed)
        with database.connector(tmp_path, more_properties) as connector:
            upstream, delivered = Upstream(database, connector, seed), 0
            for event in [Upstream.first_start, *events]:
                event(upstream)
                upstream.catch_up()
                deliver(site, connector.messages[delivered:], chance, runs=2)
                delivered = len(connector.messages)
                assert_exact(site, database, f"after {event.__name__}, with the messages in {tmp_path}")
        # Now a message can also overtake those of earlier events.
        site = new_site(tenant())
        deliver(site, connector.messages, chance, runs=3)
        assert_exact(site, database, f"with all the messages in {tmp_path} shuffled")
        return "\n".join(connector.messages)

    return play


def assert_exact(site, database, when):
    assert differences(site, database) == {}, when
    assert site.failed() == [], when
    site.cli("status")


def longer_run(seed):
    events = [*EVENTS, *EVENTS, Upstream.lost_log]
    return random.Random(seed).sample(events, len(events))


def test_postgresql_through_every_event(follow, new_database):
    sent = follow(new_database("postgresql"), EVENTS, seed="0")
    assert [text for text in ("__debezium_unavailable_value", '"op":"t"', "Heartbeat") if text not in sent] == []


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    "server",
    [
        ["postgresql"],
        ["mysql", "--gtid-mode=ON", "--enforce-gtid-consistency=ON"],
        ["mysql", "--gtid-mode=OFF", "--binlog-transaction-compression=ON"],
    ],
    ids=["postgresql", "mysql", "mysql_compressed"],
)
def test_events_in_any_order(follow, new_database, server, seed):
    assert '"op":"t"' in follow(new_database(*server), longer_run(seed), seed)


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
def test_the_unwrapped_form(follow, new_database, seed):
    events = [event for event in longer_run(seed) if event is not Upstream.truncate]
    unwrapping = (SHIPPED / "postgresql-unwrapped.properties").read_text()
    assert '"__deleted":"true"' in follow(new_database("postgresql"), events, seed, unwrapping)

"""Delivers a connector's messages as a standard queue might, and compares curated with the database."""

from datetime import UTC, datetime

from tests.live.database import KEY, TABLES

_CURATED_IDS = {"stations": "station_id", "tickets": "ticket_id", "ticket_items": "ticket_item_id"}


def deliver(site, messages, chance, runs):
    """In any order, and a tenth of them twice."""
    messages = messages + chance.sample(messages, len(messages) // 10)
    chance.shuffle(messages)
    for run in range(runs):
        site.send(messages[run::runs])
        site.run()


def differences(site, database):
    """By table and key: "missing", "extra", or each differing column as (the database's value, curated's)."""
    found = {}
    for table, columns in TABLES.items():
        source = _by_key(database.run(f"select {', '.join([*KEY, *columns])} from {table}"))
        selected = ", ".join(["location_id", _CURATED_IDS[table], *columns])
        curated = _by_key(site.rows(f"select {selected} from curated.kds_{table}"))
        found |= {(table, *key): "missing" for key in source.keys() - curated.keys()}
        found |= {(table, *key): "extra" for key in curated.keys() - source.keys()}
        for key in source.keys() & curated.keys():
            pairs = zip(columns, source[key], curated[key], strict=True)
            if differing := {column: (theirs, ours) for column, theirs, ours in pairs if theirs != ours}:
                found[table, *key] = differing
    return found


def without_zone(value):
    """Curated holds UTC, with no zone."""
    return value.astimezone(UTC).replace(tzinfo=None) if isinstance(value, datetime) and value.tzinfo else value


def _by_key(rows):
    by_key = {tuple(row[: len(KEY)]): [without_zone(value) for value in row[len(KEY) :]] for row in rows}
    assert len(by_key) == len(rows), "a key has two rows"
    return by_key

"""The simulated kitchens' PostgreSQL databases, as Debezium would put their changes on the queue."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from random import Random

import orjson

from kds_etl.demo.scenario import RESTAURANTS, Kitchen, Week, database_of
from kds_etl.pipeline.workspace import Workspace
from kds_etl.sources.kds_cdc.settings import shared_settings
from kds_etl.sources.synthetic_kds.simulation import STATIONS, Order, Ticket

# When it was committed, its table, its operation and the row.
Change = tuple[datetime, str, str, dict[str, object]]

# A standard queue delivers some messages twice, and any of them a little out of turn.
_REPEATED, _MOST_PLACES_LATE = 0.02, 200


def queue_changes(workspace: Workspace, week: Week) -> int:
    """Returns the number of messages."""
    queue, rng, sent = workspace.root / shared_settings(workspace.settings).queue, Random(0), 0
    queue.mkdir(parents=True, exist_ok=True)
    for tenant_id in RESTAURANTS:
        log = sorted((c for kitchen in week.kitchens_of(tenant_id) for c in _changes(kitchen)), key=lambda c: c[0])
        deliveries = [
            (n + rng.uniform(0, _MOST_PLACES_LATE), _message(database_of(tenant_id), 1000 + 56 * n, change))
            for n, change in enumerate(log)
            for _ in range(2 if rng.random() < _REPEATED else 1)
        ]
        (queue / f"{tenant_id}.jsonl").write_bytes(b"".join(message for _, message in sorted(deliveries)))
        sent += len(deliveries)
    return sent


def kitchen_messages(kitchen: Kitchen, database: str) -> list[bytes]:
    """In the order of the log."""
    log = sorted(_changes(kitchen), key=lambda change: change[0])
    return [_message(database, 1000 + 56 * n, change) for n, change in enumerate(log)]


def _changes(kitchen: Kitchen) -> Iterator[Change]:
    location_id = kitchen.restaurant.location_id
    orders = [order for day in kitchen.orders.values() for order in day]
    for station in STATIONS:
        row: dict[str, object] = {"location_id": location_id, "id": station.id, "name": station.name}
        row |= {"kind": "expo" if station.is_expo else "prep", "target_seconds": station.target_seconds}
        yield orders[0].opened_at - timedelta(hours=1), "stations", "c", row
    for order in orders:
        for ticket in order.tickets:
            yield from _ticket_changes(location_id, order, ticket)
            yield from _item_changes(location_id, ticket)


def _ticket_changes(location_id: str, order: Order, ticket: Ticket) -> Iterator[Change]:
    row: dict[str, object] = {
        "location_id": location_id,
        "id": ticket.id,
        "order_id": order.id,
        "send_number": 1,
        "station_id": ticket.station.id,
        "channel": order.channel,
        "fired_at": ticket.fired_at,
        "started_at": None,
        "bumped_at": None,
        "voided_at": None,
        "recall_count": 0,
    }
    yield ticket.fired_at, "tickets", "c", row
    for column, at in (("started_at", ticket.started_at), ("voided_at", ticket.voided_at)):
        if at:
            yield at, "tickets", "u", (row := row | {column: at})
    for recalls, at in enumerate(ticket.bumps):
        if recalls:
            recalled_at = ticket.bumps[recalls - 1] + timedelta(seconds=20)
            yield recalled_at, "tickets", "u", (row := row | {"bumped_at": None, "recall_count": recalls})
        yield at, "tickets", "u", (row := row | {"bumped_at": at})


def _item_changes(location_id: str, ticket: Ticket) -> Iterator[Change]:
    for n, item in enumerate(dict.fromkeys(ticket.items)):
        row: dict[str, object] = {
            "location_id": location_id,
            "id": ticket.id * 10 + n,
            "ticket_id": ticket.id,
            "menu_item_id": item.id,
            "name": item.name,
            "quantity": ticket.items.count(item),
            "unit_price": str(item.price),
            "note": None,
            "done_at": None,
            "voided_at": None,
        }
        yield ticket.fired_at, "ticket_items", "c", row
        at = ticket.voided_at or ticket.bumps[0]
        yield at, "ticket_items", "u", row | {"voided_at" if ticket.voided_at else "done_at": at}


def _message(database: str, lsn: int, change: Change) -> bytes:
    at, table, operation, row = change
    millis = int(at.replace(tzinfo=UTC).timestamp() * 1000)
    source = {"connector": "postgresql", "db": database, "schema": "public", "table": table}
    source_position = {"lsn": lsn, "ts_ms": millis}
    envelope = {"before": None, "after": row, "source": source | source_position, "op": operation, "ts_ms": millis}
    return orjson.dumps(envelope, option=orjson.OPT_NAIVE_UTC | orjson.OPT_UTC_Z | orjson.OPT_APPEND_NEWLINE)

"""Constructed CDC messages, in each producer's shape."""

import json
from datetime import UTC, datetime, timedelta

UNAVAILABLE = "__debezium_unavailable_value"
START = datetime(2026, 3, 3, 18, tzinfo=UTC)
_BLANK = {
    "stations": {"name": "Wok", "kind": "prep", "target_seconds": 240},
    "tickets": {
        "order_id": "o1",
        "send_number": 1,
        "station_id": 1,
        "channel": "counter",
        "fired_at": "2026-03-03T18:00:00Z",
        **dict.fromkeys(("started_at", "bumped_at", "voided_at")),
        "recall_count": 0,
    },
    "ticket_items": {
        "ticket_id": 1,
        "menu_item_id": "m1",
        "name": "Soup",
        "quantity": 1,
        "unit_price": "4.25",
        **dict.fromkeys(("note", "done_at", "voided_at")),
    },
}


def image(table, key, /, without=(), **values):
    row = {"location_id": "7", "id": key} | _BLANK.get(table, {}) | values
    return {name: value for name, value in row.items() if name not in without}


def millis(seconds):
    """That many seconds after START."""
    return int((START + timedelta(seconds=seconds)).timestamp() * 1000)


def debezium(op, key, source, /, table="ticket_items", db="acme", at=0, before=None, **values):
    row = None if op == "t" else image(table, key, **values)
    return {
        "op": op,
        "before": {"location_id": row["location_id"], "id": key} if op == "d" else before,
        "after": None if op == "d" else row,
        "source": {"db": db, "table": table, "ts_ms": millis(at), "snapshot": str(op == "r").lower()} | source,
        "ts_ms": millis(at) + 15,
    }


def postgres(op, key, lsn, /, **values):
    return debezium(op, key, {"connector": "postgresql", "schema": "public", "lsn": lsn}, **values)


def ticket(op, key, lsn, /, **values):
    return postgres(op, key, lsn, table="tickets", **values)


def committed(change, previous_commit):
    """As PostgreSQL sends it since Debezium 1.5."""
    sequence = json.dumps([str(previous_commit), str(change["source"]["lsn"])])
    return change | {"source": change["source"] | {"sequence": sequence}}


def snapshot(keys, lsn=5000, at=600, tables=None, **source):
    """A start-up snapshot of tickets, with its marks. `tables` puts some keys in other tables."""
    names = [(tables or {}).get(key, "tickets") for key in keys]
    rows = []
    for n, (key, table) in enumerate(zip(keys, names, strict=True)):
        flag = "true" if names[n - 1] == table else "first_in_data_collection"
        flag = flag if table in names[n + 1 :] else "last_in_data_collection"
        flag = "last" if n == len(keys) - 1 else flag if n else "first"
        rows.append(row := postgres("r", key, lsn, table=table, at=at))
        row["source"] |= {"snapshot": flag, "sequence": f'[null,"{lsn or 5000}"]'} | source
    return rows


def mysql(op, key, binlog, pos, row=0, /, **values):
    return debezium(op, key, {"connector": "mysql", "file": f"log.{binlog}", "pos": pos, "row": row}, **values)


def sql_server(op, key, commit, change, serial=1, /, **values):
    lsns = {"commit_lsn": f"0000002a:{commit:08x}:0001", "change_lsn": f"0000002a:{change:08x}:0001"}
    return debezium(op, key, {"connector": "sqlserver", "schema": "dbo", "event_serial_no": serial} | lsns, **values)


def unwrapped(op, key, lsn, /, **values):
    added = {"__op": op, "__db": "acme", "__table": "ticket_items", "__deleted": str(op == "d").lower()}
    return image("ticket_items", key, **values) | added | ({"__source_lsn": lsn} if lsn else {})


def dms(operation, key, lsn, /, extra=None, **values):
    metadata = {"record-type": "data", "operation": operation, "schema-name": "kds", "table-name": "ticket_items"}
    metadata["timestamp"] = "2026-03-03T18:00:00.000000Z"
    if lsn:
        metadata |= {"stream-position": f"00000001/{lsn:08X}.1.00000001/{lsn:08X}", "transaction-record-id": 1}
    data = {name: value for name, value in image("ticket_items", key, **values).items() if value is not None}
    return {"data": data, "metadata": metadata} | (extra or {})


def with_schema(message, **fields):
    """`fields` gives some columns' Connect schemas."""
    row = {"type": "struct", "fields": [{"field": name} | schema for name, schema in fields.items()]}
    envelope = [row | {"field": "before"}, row | {"field": "after"}, {"field": "op", "type": "string"}]
    return {"schema": {"type": "struct", "fields": envelope} if "op" in message else row, "payload": message}


def logical(name, **parameters):
    return {"type": "bytes", "name": f"io.debezium.time.{name}", "parameters": parameters}


def sns(message):
    return {"Type": "Notification", "TopicArn": "arn:aws:sns:us-east-1:0:kds", "Message": json.dumps(message)}


def event_bridge(detail, source="kds", kind="change"):
    return {"version": "0", "source": source, "detail-type": kind, "detail": detail}


def service(tickets, db="acme"):
    """A few days of one kitchen in log order, with bumps, voids, corrections and deletes."""
    steps = [("stations", "c", n, {"name": name, "at": 0}) for n, name in enumerate(("Wok", "Fryer"))]
    for n in range(tickets):
        at = n * 259_200 // tickets
        fired = {"fired_at": millis(at), "station_id": n % 2, "order_id": f"o{n}"}
        steps += [("tickets", "c", n, fired | {"at": at}), ("ticket_items", "c", n, {"ticket_id": n, "at": at})]
        ending = [{"bumped_at": millis(at + 100 + n * 7 % 300)}, {"voided_at": millis(at + 5)}, {"fired_at": millis(0)}]
        steps.append(("tickets", "u", n, fired | ending[max(n % 6 - 3, 0)] | {"at": at + 400}))
        steps += [("tickets", "d", n, {"at": at + 500})] * (n % 7 == 3)
    return [postgres(op, key, lsn, table=table, db=db, **v) for lsn, (table, op, key, v) in enumerate(steps, 100)]

"""A KDS database in PostgreSQL, and a stand-in for its connector that sends constructed messages."""

import json
import time
from itertools import count

from tests.support import postgresql as servers
from tests.support.changes import debezium

READER_PASSWORD = "p@ss/w0rd-s3cret"
TABLES = """
    create table stations (location_id text, id int, name text, kind text, target_seconds int,
        primary key (location_id, id));
    create table tickets (location_id text, id bigint, order_id text, send_number int, station_id int, channel text,
        fired_at timestamptz, started_at timestamptz, bumped_at timestamptz, voided_at timestamptz, recall_count int,
        primary key (location_id, id));
    create table ticket_items (location_id text, id bigint, ticket_id bigint, menu_item_id text, name text,
        quantity int, unit_price numeric(15, 2), note text, done_at timestamptz, voided_at timestamptz,
        primary key (location_id, id));
"""


class SourceDatabase:
    """`url` is that of a role with SELECT alone."""

    def __init__(self, server, tables=TABLES):
        self.server, self.name, self._positions = server, server.new_database(), count(1000, 10)
        self.role = f"reader_{self.name}"
        self.run(f"create role {self.role} login password '{READER_PASSWORD}'")
        self.run(f"alter default privileges grant select on tables to {self.role}")
        self.run(f"alter default privileges grant usage on schemas to {self.role}")
        self.run(tables)
        password = READER_PASSWORD.replace("@", "%40").replace("/", "%2F")
        self.url = server.url(self.name).replace(servers.USER, f"{self.role}:{password}", 1)

    def run(self, sql):
        return self.server.run(self.name, sql)

    def changes(self, op, table, where="true", schema="public"):
        """A message for each row as it is now."""
        return [
            self._message(op, schema, table, row, {"lsn": next(self._positions)})
            for row in self._rows(schema, table, where)
        ]

    def incremental_snapshot(self, schema, table):
        position = next(self._positions)
        source = {"snapshot": "incremental", "sequence": json.dumps([str(position), str(position)])}
        return [self._message("r", schema, table, row, source) for row in self._rows(schema, table)]

    def start_up_snapshot(self, table, where="true"):
        position, rows = next(self._positions), self._rows("public", table, where)
        source = {"lsn": position, "sequence": json.dumps([None, str(position)]), "ts_ms": int(time.time() * 1000)}
        marks = ["first", *["true"] * (len(rows) - 2), "last"][-len(rows) :]
        return [
            self._message("r", "public", table, row, source | {"snapshot": m})
            for row, m in zip(rows, marks, strict=True)
        ]

    def _rows(self, schema, table, where="true"):
        rows = self.run(f'select to_json(t)::text from "{schema}"."{table}" as t where {where}')
        return [json.loads(text, parse_float=str) for (text,) in rows]

    def _message(self, op, schema, table, row, source):
        now = int(time.time() * 1000)
        source = {"connector": "postgresql", "schema": schema, "ts_ms": now} | source
        images = {"before": row, "after": None} if op == "d" else {"after": row}
        return debezium(op, None, source, table=table, db=self.name) | images | {"ts_ms": now}

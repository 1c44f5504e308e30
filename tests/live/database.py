"""A KDS database on a server of its own, prepared for Debezium by the SQL that the project ships."""

import json
import re
from contextlib import contextmanager
from dataclasses import dataclass
from uuid import uuid4

from tests.support import debezium, mysql, postgresql
from tests.support.processes import eventually

NAME = "acme"
# Some columns have defaults, which a null must not turn into.
TABLES = {
    "stations": {"name": "varchar(200)", "kind": "varchar(20) default 'prep'", "target_seconds": "integer default 300"},
    "tickets": {
        "order_id": "varchar(64) not null",
        "send_number": "integer default 1",
        "station_id": "varchar(64)",
        "channel": "varchar(20) default 'dine_in'",
        "fired_at": "{zoned} not null",
        "started_at": "{zoned} null",
        "bumped_at": "{zoneless}",
        "voided_at": "{zoneless}",
        "recall_count": "integer default 0",
    },
    "ticket_items": {
        "ticket_id": "varchar(64) not null",
        "menu_item_id": "varchar(64)",
        "name": "varchar(200)",
        "quantity": "integer default 1",
        "unit_price": "decimal(10,2)",
        "note": "text",
        "done_at": "{zoned} null",
        "voided_at": "{zoneless}",
    },
}
KEY = ["location_id", "id"]
_TIMES = {
    "postgresql": {"zoned": "timestamptz", "zoneless": "timestamp"},
    "mysql": {"zoned": "timestamp(6)", "zoneless": "datetime(6)"},
}

# A new slot waits for the open transactions. MySQL's global lock waits for a statement that waits for one.
_BLOCKED_CONNECTOR = {
    "postgresql": "select 1 from pg_stat_activity where backend_type = 'walsender' and wait_event = 'transactionid'",
    "mysql": """select 1 from performance_schema.threads
        where processlist_user = 'debezium' and processlist_state like 'Waiting for%' and processlist_time > 1""",
}


@dataclass
class Database:
    server: object
    dialect: str

    def connect(self):
        return self.server.connect(NAME)

    def run(self, sql, parameters=None):
        return self.server.run(NAME, sql, parameters)

    def qualified(self, table):
        return f"{'public' if self.dialect == 'postgresql' else NAME}.{table}"

    def ask_for_snapshot(self, kind, tables, where=None):
        request = {"type": kind, "data-collections": [self.qualified(table) for table in tables]}
        if where:
            conditions = [{"data-collection": name, "filter": where} for name in request["data-collections"]]
            request["additional-conditions"] = conditions
        self.run("insert into debezium_signal values (%s, 'execute-snapshot', %s)", [uuid4().hex, json.dumps(request)])

    def capture_too(self, table):
        """Does the database's part of capturing another table, and returns the connector's."""
        if self.dialect == "postgresql":
            self.run(f"grant select on {table} to debezium; alter publication debezium add table {table}")
        return f"debezium.source.table.include.list={','.join(map(self.qualified, [*TABLES, table]))}\n"

    def discard_log(self):
        """The server holds on to the log until it notices that a killed connector is gone."""
        if self.dialect == "postgresql":
            eventually(lambda: self.run("select 1 from pg_replication_slots where not active"))
            self.run("select pg_drop_replication_slot(slot_name) from pg_replication_slots")
        else:
            eventually(self._purged_binary_logs)

    def blocks_connector(self):
        return bool(self.run(_BLOCKED_CONNECTOR[self.dialect]))

    @contextmanager
    def connector(self, folder, more_properties=""):
        """Not yet started."""
        shipped = (debezium.SHIPPED / f"{self.dialect}.properties").read_text()
        connector = debezium.Connector(folder, shipped + more_properties, self.server.port, NAME)
        try:
            yield connector
        finally:
            connector.kill()

    def _purged_binary_logs(self):
        self.run("flush binary logs")
        self.run("purge binary logs to %s", [self.run("show binary logs")[-1][0]])
        return len(self.run("show binary logs")) == 1


@contextmanager
def started(dialect, *settings):
    if dialect == "postgresql":
        serving = postgresql.started("-c wal_level=logical -c deadlock_timeout=50ms")
        first, let_in = "postgres", "alter role debezium password %s"
    else:
        # In the default isolation, locks on gaps would let an open transaction hold up all the others.
        serving = mysql.started("--transaction-isolation=READ-COMMITTED", *settings)
        first, let_in = None, "alter user debezium identified by %s account unlock"
    with serving as server:
        server.run(first, f"create database {NAME}")
        database = Database(server, dialect)
        for table, columns in TABLES.items():
            typed = dict.fromkeys(KEY, "varchar(64)") | columns
            declared = ", ".join(f"{name} {kind}" for name, kind in typed.items()).format(**_TIMES[dialect])
            database.run(f"create table {table} ({declared}, primary key (location_id, id))")
        script = re.sub("--.*", "", (debezium.SHIPPED / f"{dialect}.sql").read_text())
        for statement in script.split(";")[:-1]:
            database.run(statement)
        database.run(let_in, [debezium.PASSWORD])
        yield database

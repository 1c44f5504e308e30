"""What can happen to a database and its connector, each under load."""

from contextlib import contextmanager
from itertools import count

from tests.live.database import TABLES
from tests.live.workload import Workload

# These match the unwrapped form's fields too.
_SNAPSHOT_ENDED, _INCREMENTAL, _INSERTED = 'snapshot":"last"', 'snapshot":"incremental"', 'op":"c"'
_REQUIRED = {"stations": {}, "tickets": {"order_id": "1", "fired_at": "2026-03-03"}, "ticket_items": {"ticket_id": "1"}}


class Upstream:
    def __init__(self, database, connector, seed):
        self.database, self.connector = database, connector
        self._workload, self._sentinels = Workload(database, seed), count()

    def first_start(self):
        for table in TABLES:
            self._workload.fill(table)
        with self._workload.busy(), self._snapshot(_SNAPSHOT_ENDED):
            self.connector.start()

    def incremental_snapshot(self):
        # Rows are read in the order of their keys, so the sentinel is the last of all.
        last_row = self._sentinel("ticket_items")
        with self._workload.busy(), self._snapshot(_INCREMENTAL, last_row):
            self.database.ask_for_snapshot("incremental", TABLES)

    def blocking_snapshot(self):
        with self._workload.busy(), self._snapshot(_SNAPSHOT_ENDED):
            self.database.ask_for_snapshot("blocking", TABLES)

    def filtered_snapshot(self):
        """It lacks too few rows to raise a doubt, so they would go if it were taken for a full one."""
        query = f"select * from {self.database.qualified('tickets')} where id not like '%7'"
        with self._workload.busy(), self._snapshot(_SNAPSHOT_ENDED):
            self.database.ask_for_snapshot("blocking", ["tickets"], query)

    def truncate(self):
        with self._workload.busy():
            self.database.run("truncate table tickets")
        self._workload.fill("tickets")

    def kill(self):
        """What was sent since the offsets were last stored is sent again."""
        with self._workload.busy(), self._workload.open_transaction():
            self.connector.wait_for_new_offsets()
            self.catch_up()
            self.connector.kill_keeping_offsets()
            self.connector.start()
            self.catch_up()

    def lost_offsets(self):
        """What changes while the connector is down is never streamed."""
        self.connector.kill()
        self.connector.forget_offsets()
        self._start_after_deletes()

    def lost_log(self):
        """The connector has its offsets, but the database no longer has that place in its log."""
        self.connector.kill_keeping_offsets()
        self.database.discard_log()
        self._start_after_deletes()

    def catch_up(self):
        """Until all that was committed has been sent. The first sentinel may come in a snapshot, the second cannot."""
        self.connector.wait_for(self._sentinel("stations"))
        self.connector.wait_for(self._sentinel("stations"), _INSERTED)

    def _start_after_deletes(self):
        self._workload.delete_old_rows()
        with self._workload.busy(), self._snapshot(_SNAPSHOT_ENDED):
            self.connector.start()

    @contextmanager
    def _snapshot(self, *texts_of_last_message):
        """The block starts a snapshot. A transaction stays open across it, unless the connector waits for that."""
        since = len(self.connector.messages)
        with self._workload.open_transaction():
            yield
            self.connector.wait_until(
                lambda: (
                    self.connector.has_sent(*texts_of_last_message, since=since) or self.database.blocks_connector()
                ),
                "the snapshot",
            )
        self.connector.wait_for(*texts_of_last_message, since=since)

    def _sentinel(self, table):
        row = {"location_id": "zz", "id": f"sentinel-{next(self._sentinels):06}"} | _REQUIRED[table]
        self.database.run(f"insert into {table} ({', '.join(row)}) values %s", [tuple(row.values())])
        return row["id"]

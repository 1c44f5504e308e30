"""Random changes to the KDS tables. The seed fixes each connection's choices, but not how they interleave."""

import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from decimal import Decimal

from tests.live.database import KEY, TABLES

# Both stores use the same ids.
LOCATIONS = ["7", "12"]
# Only the newest rows change. A wrong row is then left alone, where a later change would have mended it.
_ACTIVE_IDS = 8
_WRITERS = 3
# So that a slow machine gets no more work than a fast one.
_MOST_TRANSACTIONS = 200
_TEXTS = ["grill", "", "1234", "null", "Crème brûlée 🍮", 'a "b" \\ c\nd']
# PostgreSQL's deadlock, then MySQL's.
_DEADLOCKS = {"40P01", 1213}


class Workload:
    def __init__(self, database, seed):
        self._database, self._random = database, random.Random(seed)
        self._newest = dict.fromkeys(TABLES, 0)
        self._numbering = threading.Lock()

    def fill(self, table, rows=60):
        with self._cursor() as cursor:
            for _ in range(rows):
                self._insert(cursor, self._random, table)

    @contextmanager
    def busy(self):
        """Several connections write from before the block until after it."""
        stop = threading.Event()
        self._change_some()
        with ThreadPoolExecutor(_WRITERS) as pool:
            writers = [pool.submit(self._write, random.Random(self._random.random()), stop) for _ in range(_WRITERS)]
            try:
                yield
            finally:
                stop.set()
        for writer in writers:
            writer.result()

    @contextmanager
    def open_transaction(self):
        """Changes old rows in every way, and commits after the block. Nothing else touches those rows meanwhile."""
        with self._cursor() as cursor:
            cursor.execute("begin")
            for table in TABLES:
                changes = [self._update, self._update, self._update, self._move, self._delete]
                for change, key in zip(changes, self._old_keys(table, len(changes)), strict=True):
                    change(cursor, self._random, table, key)
            yield
            cursor.execute("commit")

    def delete_old_rows(self):
        with self._cursor() as cursor:
            for table in TABLES:
                for key in self._old_keys(table, 4):
                    self._delete(cursor, self._random, table, key)

    def _change_some(self):
        """Every kind of change, to a row with a large value too, however little the writers get done."""
        with self._cursor() as cursor:
            cursor.execute("begin")
            [key] = self._old_keys("ticket_items", 1)
            self._set(cursor, "ticket_items", key, {"note": _large_text(self._random)})
            self._set(cursor, "ticket_items", key, {"quantity": self._random.randrange(1000, 10**6)})
            self._move(cursor, self._random, "ticket_items", key)
            cursor.execute("commit")

    def _write(self, chance, stop):
        with self._cursor() as cursor:
            for number in range(_MOST_TRANSACTIONS):
                if stop.is_set() and number >= 10:
                    return
                try:
                    self._transaction(cursor, chance)
                except Exception as error:
                    if (getattr(error, "pgcode", None) or error.args[0]) not in _DEADLOCKS:
                        raise
                    cursor.execute("rollback")

    def _transaction(self, cursor, chance):
        cursor.execute("begin")
        table = chance.choice(list(TABLES))
        key = self._active_key(chance, table)
        for _ in range(chance.randint(1, 6)):
            # Otherwise the same row changes again, which tests the order within a transaction.
            if chance.random() < 0.6:
                table = chance.choice(list(TABLES))
                key = self._active_key(chance, table)
            if chance.random() < 0.2:
                key = self._insert(cursor, chance, table)
            else:
                [change] = chance.choices([self._update, self._move, self._delete, self._replace], [12, 1, 1, 2])
                change(cursor, chance, table, key)
            # The pauses make transactions overlap, and commit in another order than they began.
            time.sleep(chance.choice([0, 0, 0.005, 0.05]))
        cursor.execute("rollback" if chance.random() < 0.05 else "commit")

    def _insert(self, cursor, chance, table, key=None):
        key = key or [chance.choice(LOCATIONS), self._new_id(table)]
        values = [*key, *(_value(chance, column, kind) for column, kind in TABLES[table].items())]
        columns, marks = ", ".join([*KEY, *TABLES[table]]), ", ".join(["%s"] * len(values))
        unless_taken = {"postgresql": "on conflict do nothing", "mysql": "on duplicate key update id = id"}
        cursor.execute(
            f"insert into {table} ({columns}) values ({marks}) {unless_taken[self._database.dialect]}", values
        )
        return key

    def _update(self, cursor, chance, table, key):
        columns = chance.sample(list(TABLES[table].items()), 2)
        self._set(cursor, table, key, {column: _value(chance, column, kind) for column, kind in columns})

    def _move(self, cursor, chance, table, key):
        # No other statement makes such an id, so the new key is free.
        new_id = f"moved-{chance.getrandbits(48):x}"
        self._set(cursor, table, key, {"location_id": chance.choice(LOCATIONS), "id": new_id})

    def _delete(self, cursor, chance, table, key):
        cursor.execute(f"delete from {table} where location_id = %s and id = %s", key)

    def _replace(self, cursor, chance, table, key):
        self._delete(cursor, chance, table, key)
        self._insert(cursor, chance, table, key)

    def _set(self, cursor, table, key, values):
        assignments = ", ".join(f"{column} = %s" for column in values)
        cursor.execute(f"update {table} set {assignments} where location_id = %s and id = %s", [*values.values(), *key])

    def _new_id(self, table):
        with self._numbering:
            self._newest[table] += 1
            return f"{self._newest[table]:06}"

    def _active_key(self, chance, table):
        return [chance.choice(LOCATIONS), f"{self._newest[table] - chance.randrange(_ACTIVE_IDS):06}"]

    def _old_keys(self, table, count):
        """Moved rows are among them, so a key can change twice."""
        keys = self._database.run(
            f"select location_id, id from {table} where id < %s or id like 'moved%%' order by 1, 2",
            [f"{self._newest[table] - 2 * _ACTIVE_IDS:06}"],
        )
        return self._random.sample(keys, count)

    @contextmanager
    def _cursor(self):
        with closing(self._database.connect()) as connection, connection.cursor() as cursor:
            yield cursor


def _value(chance, column, kind):
    if "not null" not in kind and chance.random() < 0.2:
        return None
    if column.endswith("_at"):
        moment = datetime(2026, 3, 3, tzinfo=UTC) + timedelta(microseconds=chance.randrange(86_400 * 10**6))
        return moment.replace(tzinfo=None)
    if column == "note" and chance.random() < 0.5:
        return _large_text(chance)
    if kind.startswith("integer"):
        return chance.randrange(1000)
    if kind.startswith("decimal"):
        return Decimal(chance.randrange(-500, 10**6)) / 100
    return f"{chance.randrange(1, 100):06}" if column.endswith("_id") else chance.choice(_TEXTS)


def _large_text(chance):
    """It does not compress, so PostgreSQL stores it apart, and leaves it out of updates to other columns."""
    return chance.randbytes(2500).hex()

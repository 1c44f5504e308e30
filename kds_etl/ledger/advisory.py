"""Locks that hold across machines: PostgreSQL's advisory locks, each on a connection of its own."""

import hashlib
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import sqlalchemy as sa

from kds_etl.errors import KdsEtlError
from kds_etl.ledger.locks import Locks, LockTakenError

# Waiting inside the server would leave the process deaf to Ctrl-C and SIGTERM.
_FIRST_POLL_SECONDS, _LONGEST_POLL_SECONDS = 0.01, 0.25


class AdvisoryLocks(Locks):
    def __init__(self, engine: sa.Engine) -> None:
        self._engine = engine.execution_options(isolation_level="AUTOCOMMIT")
        self._held: dict[sa.Connection, tuple[int, str]] = {}

    @contextmanager
    def hold(self, name: str, *, wait: bool = True) -> Iterator[None]:
        digest = hashlib.sha256(f"kds_etl.{name}".encode()).digest()
        key = sa.literal(int.from_bytes(digest[:8], signed=True), sa.BigInteger)
        with self._engine.connect() as connection:
            try:
                delay = _FIRST_POLL_SECONDS
                while not (is_mine := connection.scalar(sa.func.pg_try_advisory_lock(key))) and wait:
                    time.sleep(delay)
                    delay = min(2 * delay, _LONGEST_POLL_SECONDS)
                if not is_mine:
                    raise LockTakenError(name)
                self._held[connection] = threading.get_ident(), name
                yield
            finally:
                self._held.pop(connection, None)
                _release(connection)

    def confirm(self) -> None:
        for connection, (thread, name) in list(self._held.items()):
            if thread != threading.get_ident():
                continue
            try:
                # An invalidated connection would quietly open a new one, which holds nothing.
                if not connection.invalidated and connection.scalar(sa.select(1)):
                    continue
            except sa.exc.DBAPIError:
                connection.invalidate()
            raise KdsEtlError(f"The lock {name} was lost with its connection to the ledger. The work will be redone.")


def _release(connection: sa.Connection) -> None:
    """No connection goes back to the pool with a lock."""
    try:
        connection.execute(sa.select(sa.func.pg_advisory_unlock_all()))
    except BaseException as error:
        connection.invalidate()
        if not isinstance(error, sa.exc.SQLAlchemyError):
            raise

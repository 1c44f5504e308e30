"""A source's limits on calls. They are kept in the ledger, so they hold across runs and processes."""

import logging
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import count
from threading import Event

from kds_etl.errors import KdsEtlError
from kds_etl.ledger import Ledger
from kds_etl.ledger.locks import LockTakenError
from kds_etl.ledger.records import fingerprint
from kds_etl.pipeline.pulls.settings import PullSettings

MOST_CALLS_AT_ONCE = 5
_ANNOUNCED_WAIT_SECONDS = 10


class Pacer:
    """For one tenant, whose source lock the caller holds. Tenants on one server share its five calls."""

    def __init__(self, ledger: Ledger, source_type: str, tenant_id: str, settings: PullSettings) -> None:
        self._ledger, self._source, self._tenant_id, self._settings = ledger, source_type, tenant_id, settings
        self._stopped, self._announced = Event(), Event()

    def stop(self) -> None:
        """End every wait, in every thread, with an error."""
        self._stopped.set()

    @contextmanager
    def turn(self, location_id: str, operation: str, at_least_seconds: float = 0) -> Iterator[None]:
        """Waits until the operation may be called again at the location, and for a free slot."""
        note, spacing = f"called:{fingerprint(location_id, operation)}", self._settings.seconds_between_calls
        # A clock that was set back must not lengthen the wait.
        elapsed = max(time.time() - (self._ledger.notes.get(self._source, note, self._tenant_id) or 0), 0)
        self._wait(max(spacing - elapsed, at_least_seconds))
        with self._slot():
            # Before the call in case the process dies, and after it since the pause begins at its end.
            self._ledger.notes.put(self._source, note, self._tenant_id, time.time())
            try:
                yield
            finally:
                self._ledger.notes.put(self._source, note, self._tenant_id, time.time())

    def _slot(self) -> ExitStack:
        held, server = ExitStack(), fingerprint(self._settings.url.lower())
        for attempt in count(1):
            try:
                name = f"{self._source}.{server}.{attempt % MOST_CALLS_AT_ONCE}"
                held.enter_context(self._ledger.locks.hold(name, wait=False))
                break
            except LockTakenError:
                self._wait(0 if attempt % MOST_CALLS_AT_ONCE else 0.1)
        return held

    def _wait(self, seconds: float) -> None:
        if seconds > _ANNOUNCED_WAIT_SECONDS and not self._announced.is_set():
            self._announced.set()
            logging.getLogger(__name__).warning(
                "%s: waiting %.0f s to call %s.", self._tenant_id, seconds, self._source
            )
        if self._stopped.wait(seconds):
            raise KdsEtlError("The pull was interrupted.")

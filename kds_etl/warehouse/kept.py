"""A warehouse that stays open from one stage to the next. Closing DuckDB's rewrites each table's newest rows."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager

from kds_etl.warehouse.base import Warehouse

# Then queries and other sources get their turn.
_LONGEST_HOLD_SECONDS = 5


class KeptWarehouse:
    def __init__(self) -> None:
        self.warehouse: Warehouse | None = None
        self._held, self._opened_at = ExitStack(), 0.0

    @contextmanager
    def session(self, open_locked: Callable[[], AbstractContextManager[Warehouse]]) -> Iterator[Warehouse]:
        if not self.warehouse:
            self.warehouse, self._opened_at = self._held.enter_context(open_locked()), time.monotonic()
        try:
            yield self.warehouse
        except BaseException:
            self.close()
            raise
        if time.monotonic() > self._opened_at + _LONGEST_HOLD_SECONDS:
            self.close()
        else:
            self.warehouse.new_session()

    def close(self) -> None:
        self.warehouse = None
        self._held.close()

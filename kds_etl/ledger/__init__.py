"""The ledger: what ran, what each stage has consumed, and what was set aside."""

from pathlib import Path

from kds_etl.ledger.advisory import AdvisoryLocks
from kds_etl.ledger.database import ensure_format, postgresql_engine, sqlite_engine
from kds_etl.ledger.ledger import Ledger
from kds_etl.ledger.locks import FileLocks, Locks
from kds_etl.settings.production import is_postgresql

__all__ = ["Ledger", "open_ledger"]


def open_ledger(location: str, root: Path) -> Ledger:
    """The ledger that the `ledger` setting names, migrated to this release's format."""
    locks: Locks
    if is_postgresql(location):
        engine = postgresql_engine(location)
        locks = AdvisoryLocks(engine)
    else:
        engine = sqlite_engine(root / location)
        locks = FileLocks((root / location).parent / "locks")
    ensure_format(engine, locks)
    return Ledger(engine, locks)

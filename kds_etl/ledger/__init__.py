"""The ledger: what ran, what each stage has consumed, and what was set aside."""

from pathlib import Path

from kds_etl.ledger.advisory import AdvisoryLocks
from kds_etl.ledger.database import ensure_format, frozen_sqlite_engine, postgresql_engine, sqlite_engine
from kds_etl.ledger.ledger import Ledger
from kds_etl.ledger.locks import FileLocks, Locks
from kds_etl.private_files import make_private
from kds_etl.settings.production import is_postgresql

__all__ = ["Ledger", "open_ledger"]


def open_ledger(location: str, root: Path, *, is_frozen: bool = False) -> Ledger:
    """The one that the `ledger` setting names, migrated to this release's format. A frozen one can only be read."""
    locks: Locks
    if is_postgresql(location):
        engine = postgresql_engine(location)
        locks = AdvisoryLocks(engine)
    else:
        path = root / location
        locks = FileLocks(path.parent / "locks")
        # Reasons and errors may quote input. SQLite gives the files beside it the same rights.
        if not path.exists():
            path.touch(mode=0o600)
        for suffix in ("", "-wal", "-shm"):
            make_private(path.with_name(path.name + suffix))
        engine = frozen_sqlite_engine(path) if is_frozen else sqlite_engine(path)
    ensure_format(engine, locks)
    return Ledger(engine, locks)

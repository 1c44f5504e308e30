"""The ledger: what ran, what each stage has consumed, and what was set aside."""

from pathlib import Path

from kds_etl.ledger.database import open_database
from kds_etl.ledger.ledger import Ledger
from kds_etl.ledger.locks import FileLocks

__all__ = ["Ledger", "open_ledger"]


def open_ledger(location: str, root: Path) -> Ledger:
    """The ledger that the `ledger` setting names, migrated to this release's format."""
    path = root / location
    locks = FileLocks(path.parent / "locks")
    return Ledger(open_database(path, locks), locks)

"""When a tenant's views last changed without a change to a source's tables: by an edit, a setting or `synthetic`."""

import time

from kds_etl.ledger import Ledger

_NOTE = ("workspace", "other_change_at")


def note_other_change(ledger: Ledger, tenant_id: str) -> None:
    """Before the commit, so that a kill cannot lose it. The caller holds the warehouse, so no export comes between."""
    ledger.notes.put(*_NOTE, tenant_id, time.time())


def other_change_at(ledger: Ledger, tenant_id: str) -> float:
    return float(ledger.notes.get(*_NOTE, tenant_id) or 0)

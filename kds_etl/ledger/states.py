"""The stored state of each source and tenant. `pipeline.recovery.state` gives it its meaning."""

from typing import Any

import sqlalchemy as sa

from kds_etl.ledger.database import upsert
from kds_etl.ledger.tables import source_states


class States:
    def __init__(self, engine: sa.Engine) -> None:
        self._engine = engine

    def get(self, source_type: str, tenant_id: str) -> dict[str, Any] | None:
        return next((state for *_, state in self.find(source_type=source_type, tenant_id=tenant_id)), None)

    def find(self, **equal: str) -> list[tuple[str, str, dict[str, Any]]]:
        """Each with its source and tenant."""
        with self._engine.connect() as connection:
            rows = connection.execute(sa.select(source_states).filter_by(**equal))
            return [(row.source_type, row.tenant_id, row.state | {"journal": row.journal}) for row in rows]

    def without_journal(self) -> list[tuple[str, str]]:
        query = sa.select(source_states.c.source_type, source_states.c.tenant_id).filter_by(journal=None)
        with self._engine.connect() as connection:
            return [(row.source_type, row.tenant_id) for row in connection.execute(query)]

    def put(self, source_type: str, tenant_id: str, state: dict[str, Any]) -> None:
        with self._engine.begin() as connection:
            self.write(connection, source_type, tenant_id, state)

    def write(self, connection: sa.Connection, source_type: str, tenant_id: str, state: dict[str, Any]) -> None:
        values = {"journal": state.pop("journal", 0), "state": state}
        key = {"source_type": source_type, "tenant_id": tenant_id}
        connection.execute(upsert(self._engine, source_states, key | values, values))

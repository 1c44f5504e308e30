"""Small JSON facts that must outlive a run, by source, name and tenant."""

from typing import Any

import sqlalchemy as sa

from kds_etl.ledger.database import upsert
from kds_etl.ledger.tables import notes


class Notes:
    def __init__(self, engine: sa.Engine) -> None:
        self._engine = engine

    def get(self, source_type: str, name: str, tenant_id: str = "") -> Any:
        query = sa.select(notes.c.value).filter_by(source_type=source_type, name=name, tenant_id=tenant_id)
        with self._engine.connect() as connection:
            return connection.scalar(query)

    def by_tenant(self, source_type: str, name: str) -> dict[str, Any]:
        query = sa.select(notes.c.tenant_id, notes.c.value).filter_by(source_type=source_type, name=name)
        with self._engine.connect() as connection:
            return {row.tenant_id: row.value for row in connection.execute(query)}

    def put(self, source_type: str, name: str, tenant_id: str, value: Any) -> None:
        key = {"source_type": source_type, "name": name, "tenant_id": tenant_id}
        with self._engine.begin() as connection:
            connection.execute(upsert(self._engine, notes, key | {"value": value}, {"value": value}))

    def delete(self, source_type: str, name: str, tenant_id: str = "") -> None:
        with self._engine.begin() as connection:
            connection.execute(notes.delete().filter_by(source_type=source_type, name=name, tenant_id=tenant_id))

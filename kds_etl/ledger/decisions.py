"""An index of the decisions in the lake's journals."""

from collections.abc import Sequence

import sqlalchemy as sa

from kds_etl.ledger.database import upsert
from kds_etl.ledger.records import Decision
from kds_etl.ledger.tables import decisions


class Decisions:
    def __init__(self, engine: sa.Engine) -> None:
        self._engine = engine

    def find(self, source_type: str, tenant_id: str, **equal: str) -> list[Decision]:
        query = sa.select(decisions).filter_by(source_type=source_type, tenant_id=tenant_id, **equal)
        with self._engine.connect() as connection:
            return [Decision(row.kind, row.key, row.value) for row in connection.execute(query)]

    def of_kind(self, kind: str, tenant_id: str | None) -> list[Decision]:
        """Of any source, and with None of any tenant."""
        query = sa.select(decisions).filter_by(kind=kind, **({"tenant_id": tenant_id} if tenant_id else {}))
        with self._engine.connect() as connection:
            return [Decision(row.kind, row.key, row.value) for row in connection.execute(query)]

    def add(self, source_type: str, tenant_id: str, made: Sequence[Decision]) -> None:
        """A later decision of one kind and key replaces the earlier."""
        if not made:
            return
        with self._engine.begin() as connection:
            for decision in made:
                values = {"source_type": source_type, "tenant_id": tenant_id} | vars(decision)
                connection.execute(upsert(self._engine, decisions, values, {"value": decision.value}))

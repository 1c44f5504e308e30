"""What `kds-etl trace` asks of a source, and what it gets back."""

from dataclasses import dataclass
from typing import Any, Literal

from kds_etl.dbt.project import relation_sql
from kds_etl.ledger.records import RawBatch
from kds_etl.pipeline.workspace import Workspace
from kds_etl.settings.models import Tenant
from kds_etl.warehouse import duckdb_file
from kds_etl.warehouse.sql import names
from kds_etl.warehouse.state import stored_state


@dataclass(frozen=True)
class TraceStep:
    """A curated `row`, or a piece of raw input and what became of it."""

    outcome: Literal["curated", "loaded", "duplicate", "set_aside"]
    summary: str
    location_id: str | None
    batch_id: str
    row: dict[str, Any] | None = None
    origin: str | None = None
    raw_url: str | None = None
    message: str | None = None


@dataclass(frozen=True)
class Ticket:
    """With no `location_id`, it stands for the tickets of that id at every location."""

    workspace: Workspace
    tenant: Tenant
    id: str
    location_id: str | None

    def rows(self, relation: str, where: str, **parameters: object) -> list[dict[str, Any]]:
        """Rows at the ticket's location. `where` may use `${ticket_id}`. A table that does not exist has none."""
        if self.tenant.engine == "duckdb" and not duckdb_file(self.workspace.root, self.tenant.id).exists():
            return []
        with self.workspace.warehouse(self.tenant, read_only=True) as warehouse:
            if not (state := stored_state(warehouse)) or relation not in state.relations:
                return []
            columns = [column.name for column in state.columns(relation)]
            select = f"select {names(columns)} from {relation_sql(relation)} where {where}"
            found = warehouse.query(select, {"ticket_id": self.id} | parameters)
        rows = (dict(zip(columns, values, strict=True)) for values in found)
        return [row for row in rows if self.is_at(row.get("location_id"))]

    def is_at(self, location_id: object) -> bool:
        return None in (self.location_id, location_id) or str(location_id) == self.location_id

    def raw_batch(self, source_type: str, batch_id: str) -> RawBatch:
        [raw] = self.workspace.ledger.checkpoints.raw_batches(source_type, self.tenant.id, batch_id=batch_id)
        return raw


def curated_step(relation: str, row: dict[str, Any]) -> TraceStep:
    return TraceStep("curated", f"The row in {relation}", row.get("location_id"), row["_etl_batch_id"], row)

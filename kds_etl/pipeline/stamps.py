"""Notices a warehouse that was restored from a backup, and so lacks batches that the ledger says it has.

A transaction stamps the warehouse with its batch's number, and the ledger notes that number after the commit. A crash
can leave the warehouse ahead. Only a restore can leave it behind.
"""

from kds_etl.pipeline.adapter import StageContext
from kds_etl.pipeline.state import WarehouseState, stored_state
from kds_etl.pipeline.workspace import Workspace
from kds_etl.settings.models import Tenant
from kds_etl.warehouse import Warehouse

STAMP_NOTE = "stamp"


def stamp(context: StageContext, state: WarehouseState) -> None:
    state[f"stamp:{context.partition.source_type}"] = context.batch.number


def note_stamp(context: StageContext) -> None:
    context.workspace.ledger.notes.put(
        context.partition.source_type, STAMP_NOTE, context.tenant.id, context.batch.number
    )


def is_behind(workspace: Workspace, source_type: str, tenant_id: str, state: WarehouseState) -> bool:
    noted = workspace.ledger.notes.get(source_type, STAMP_NOTE, tenant_id)
    return (state[f"stamp:{source_type}"] or 0) < (noted or 0)


def is_older_copy(workspace: Workspace, tenant: Tenant, warehouse: Warehouse) -> bool:
    """For readers. A source with no stamp is one that a refill has yet to reach."""
    sources = [source for source in workspace.ledger.notes.sources_with(STAMP_NOTE, tenant.id) if tenant.uses(source)]
    if not sources or not (state := stored_state(warehouse)):
        return False
    return any(state[f"stamp:{source}"] and is_behind(workspace, source, tenant.id, state) for source in sources)

"""Makes work pending again on a person's word. A run then does it."""

from kds_etl.identity import Stage
from kds_etl.ledger.packages import REPLAYED
from kds_etl.ledger.records import FailedPackage
from kds_etl.pipeline.adapter import Adapter
from kds_etl.pipeline.curated import BUILT_NOTE
from kds_etl.pipeline.state import WarehouseState, run_all
from kds_etl.pipeline.versions import notice_lost_warehouse, rewind_newest
from kds_etl.pipeline.workspace import Workspace
from kds_etl.settings.models import Tenant


def replay(workspace: Workspace, adapter: Adapter, package: FailedPackage) -> None:
    """Input that intake set aside goes through intake again. Otherwise its whole raw batch is read again."""
    ledger = workspace.ledger
    if package.raw_batch_id and package.tenant_id:
        scope = (package.source_type, package.tenant_id)
        with workspace.source_lock(*scope):
            ledger.checkpoints.rewind(*scope, Stage.NORMALIZE_LOAD, batch_id=package.raw_batch_id)
    elif adapter.replay_intake and package.id not in adapter.replay_intake(workspace, package):
        ledger.packages.resolve(package.id, REPLAYED)


def request_rebuild(workspace: Workspace, source_type: str, tenant: Tenant) -> None:
    """The next run recomputes the source's curated tables from all of staging, in one transaction."""
    if notice_lost_warehouse(workspace, tenant) or not workspace.ledger.notes.get(source_type, BUILT_NOTE, tenant.id):
        # Its next build is whole in any case.
        return
    with workspace.source_lock(source_type, tenant.id), workspace.warehouse(tenant) as warehouse:
        rewind_newest(workspace, source_type, tenant.id)
        state = WarehouseState(warehouse)
        state.request_rebuild(source_type)
        warehouse.transact(lambda: run_all(warehouse, state.save()))

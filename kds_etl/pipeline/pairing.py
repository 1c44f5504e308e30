"""Checks that the ledger and the lake belong together. With the wrong pair, reprocessing would drop history."""

from kds_etl.errors import KdsEtlError
from kds_etl.lake import layout, packs
from kds_etl.pipeline.workspace import Workspace


def check_pairing(workspace: Workspace, source_type: str, tenant_id: str) -> None:
    lake, checkpoints = workspace.lake, workspace.ledger.checkpoints
    # Listed first: a batch is in the ledger before it is normalized, so a run beside this cannot mislead it.
    is_used = bool(lake.folders(folder := layout.normalized_days(source_type, tenant_id)))
    days = checkpoints.business_dates(source_type, tenant_id)
    if is_used and not days:
        raise KdsEtlError(
            f"The ledger knows nothing of what was loaded from {lake.url(folder)}. Go back to the earlier `ledger`, or "
            f"restore it here. `kds-etl remove-tenant {tenant_id}` would delete all its data, to start afresh."
        )
    for day in days[-1:]:
        key = checkpoints.raw_batches(source_type, tenant_id, 1, business_date=day)[0].files[0]
        raw = packs.day_folder(key) or key.rpartition("/")[0]
        if {key, f"{raw}/{packs.PACK}"}.isdisjoint(lake.keys(raw)):
            raise KdsEtlError(
                f"The ledger has loaded {lake.url(key)}, which does not exist. If `lake` has changed, copy the earlier "
                f"lake here. `kds-etl remove-tenant {tenant_id}` would delete all its data, to start afresh."
            )

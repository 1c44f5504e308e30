"""Notices when settings or models have changed under a tenant's data, and makes the affected work pending again."""

from kds_etl.errors import KdsEtlError
from kds_etl.identity import Stage
from kds_etl.ledger.records import fingerprint
from kds_etl.pipeline import remarks, retries
from kds_etl.pipeline.adapter import Adapter
from kds_etl.pipeline.curated import BUILT_NOTE
from kds_etl.pipeline.dbt.project import Project
from kds_etl.pipeline.pairing import check_pairing
from kds_etl.pipeline.workspace import Workspace
from kds_etl.settings.models import Tenant
from kds_etl.warehouse import duckdb_file

VERSIONS_NOTE = "versions"
# In place of the versions that a lost warehouse was built with.
LOST = {"inputs": "lost", "models": "lost"}
PAIRING_CHECK = "The check of ledger and lake"


def current_versions(workspace: Workspace, adapter: Adapter, tenant: Tenant, project: Project) -> dict[str, str]:
    """`inputs` covers what decides the staging rows, and `models` what else decides the curated schema."""
    default = (tenant.timezone, tenant.day_starts_at, ())
    calendars = {
        key: (tenant.timezone_of(key), tenant.day_start_of(key), place.aliases)
        for key, place in tenant.locations.items()
    }
    # Listing a location only to give it a name changes no row.
    special = {key: calendar for key, calendar in calendars.items() if calendar != default}
    declarations = project.declarations_version(adapter.source_type)
    parsing = adapter.parsing_inputs(workspace, tenant)
    return {
        "inputs": fingerprint(default, special, tenant.warehouse, declarations, parsing),
        "models": fingerprint(project.fingerprint, project.error, tenant.model_dump(), workspace.settings.lake),
    }


def lacks_file(workspace: Workspace, tenant: Tenant) -> bool:
    return tenant.engine == "duckdb" and not duckdb_file(workspace.root, tenant.id).exists()


def notice_lost_warehouse(workspace: Workspace, tenant: Tenant, *, lacks_rows: bool = False) -> bool:
    """Whether a warehouse that held rows is gone. Each of the tenant's sources is then due to be reprocessed.

    Asking Redshift costs a statement, so a caller that has found its rows missing says so.
    """
    if not (lacks_rows or lacks_file(workspace, tenant)):
        return False
    notes = workspace.ledger.notes
    sources = notes.sources_with(BUILT_NOTE, tenant.id)
    for source_type in sources:
        notes.put(source_type, VERSIONS_NOTE, tenant.id, LOST)
    return bool(sources)


def refuse_lost_warehouse(workspace: Workspace, tenant: Tenant, *, lacks_rows: bool = False) -> None:
    """A reader would otherwise be told that there are no rows."""
    if notice_lost_warehouse(workspace, tenant, lacks_rows=lacks_rows):
        raise KdsEtlError(f"The warehouse of {tenant.id} is gone. `kds-etl run SOURCE` refills it from raw.")


def apply_changes(workspace: Workspace, source_type: str, tenant_id: str, versions: dict[str, str]) -> None:
    """The caller holds the source's lock."""
    notes, checkpoints = workspace.ledger.notes, workspace.ledger.checkpoints
    earlier = notes.get(source_type, VERSIONS_NOTE, tenant_id)
    if earlier == versions:
        return
    with retries.recorded(workspace, source_type, tenant_id, PAIRING_CHECK, fingerprint(versions)):
        check_pairing(workspace, source_type, tenant_id)
    if earlier and earlier["inputs"] != versions["inputs"]:
        checkpoints.rewind(source_type, tenant_id, Stage.NORMALIZE_LOAD)
        # The change may be the cure that they asked for. Those that still hold are given again.
        remarks.forget_warnings(workspace, source_type, tenant_id)
    elif earlier:
        rewind_newest(workspace, source_type, tenant_id)
    notes.put(source_type, VERSIONS_NOTE, tenant_id, versions)


def rewind_newest(workspace: Workspace, source_type: str, tenant_id: str) -> None:
    """Give the curated stage something to do, so that it runs even though nothing has arrived."""
    checkpoints = workspace.ledger.checkpoints
    for day in checkpoints.business_dates(source_type, tenant_id)[-1:]:
        newest = checkpoints.raw_batches(source_type, tenant_id, business_date=day)[-1]
        checkpoints.rewind(source_type, tenant_id, Stage.STAGING_TO_CURATED, batch_id=newest.batch_id)

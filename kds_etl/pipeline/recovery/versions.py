"""Fingerprints of the settings and declarations that can alter a tenant's rows, and of nothing else."""

from kds_etl.dbt.project import Project
from kds_etl.ledger.records import fingerprint
from kds_etl.pipeline.adapter import Adapter
from kds_etl.pipeline.recovery.state import Versions
from kds_etl.pipeline.workspace import Workspace
from kds_etl.settings.models import Tenant


def current_versions(workspace: Workspace, adapter: Adapter, tenant: Tenant, project: Project) -> Versions:
    default = (tenant.timezone, tenant.day_starts_at, ())
    calendars = {
        key: (tenant.timezone_of(key), tenant.day_start_of(key), place.aliases if adapter.reads_aliases else ())
        for key, place in tenant.locations.items()
    }
    # Listing a location only to give it a name changes no row.
    special = {key: calendar for key, calendar in calendars.items() if calendar != default}
    tables = project.table_versions(adapter.source_type, adapter.meta_keys)
    # The source's own bookkeeping, such as CDC's marks, is about every table.
    shared = [tables[t.name] for t in project.staging_of(adapter.source_type) if "rows_about" in t.meta]
    parsing = adapter.parsing_inputs(workspace, tenant), sorted(shared) if adapter.has_independent_tables else tables
    return Versions(
        inputs=fingerprint(default, special, tenant.warehouse, parsing),
        tables=tables,
        models=fingerprint(project.fingerprint, project.error, tenant.model_dump(), workspace.settings.lake),
    )

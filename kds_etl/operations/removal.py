"""Deletes all that is stored for one tenant. After a failure it can be run again."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from pathlib import Path

from kds_etl.lake import Lake, layout
from kds_etl.pipeline.recovery.state import NO_TENANT, load_states
from kds_etl.pipeline.workspace import Workspace
from kds_etl.plurals import counted
from kds_etl.warehouse import duckdb_file


def remove_tenant(workspace: Workspace, tenant_id: str, source_types: Sequence[str]) -> Iterator[str]:
    """Yields what it removed. Every warehouse is searched, since the tenant may have moved or left the settings."""
    with ExitStack() as stack:
        for source_type in sorted(source_types):
            stack.enter_context(workspace.source_lock(source_type, tenant_id))
        stack.enter_context(workspace.ledger.locks.hold(f"dbt.{tenant_id}"))
        stack.enter_context(workspace.warehouse_lock(tenant_id))
        # The ledger first, so that no run is asked for and then finds its files gone.
        if records := workspace.ledger.remove_tenant(tenant_id):
            yield f"{records:,} records of the ledger"
        for folder in tenant_folders(workspace.lake, tenant_id):
            if keys := workspace.lake.keys(folder):
                workspace.lake.delete(keys)
                yield f"{counted(len(keys), 'object')} in {workspace.lake.url(folder)}"
        local = [duckdb_file(workspace.root, tenant_id).parent, workspace.data / "dbt" / tenant_id]
        for path in local + diagnostics_of(workspace, tenant_id):
            if path.exists():
                shutil.rmtree(path)
                yield str(path)
        for name, settings in workspace.settings.redshift.items():
            from kds_etl.warehouse.redshift.warehouse import RedshiftWarehouse

            with closing(RedshiftWarehouse(settings, tenant_id, lambda: workspace.lake)) as warehouse:
                for schema in warehouse.drop_schemas():
                    yield f"the schema {schema} of redshift.{name}"


def diagnostics_of(workspace: Workspace, tenant_id: str) -> list[Path]:
    """What `validate` wrote: with --tenant, about files in the tenant's dropbox, or in a workspace with no other."""
    is_alone = workspace.settings.tenants.keys() <= {tenant_id}
    is_alone &= not any(state.tenant_id not in (tenant_id, NO_TENANT) for state in load_states(workspace.ledger))

    def is_own(folder: Path) -> bool:
        if owner := folder.name.partition(".")[2]:
            return owner == tenant_id
        return is_alone or any(f"dropbox/{tenant_id}/".encode() in path.read_bytes() for path in folder.glob("*.json"))

    return sorted(filter(is_own, workspace.diagnostics.glob("*/")))


def shared_folders(lake: Lake) -> list[str]:
    """Those with input that belongs to no one tenant, and so is never removed with one."""
    return [folder for parent in _parents(lake) if lake.keys(folder := f"{parent}/unassigned")]


def tenant_folders(lake: Lake, tenant_id: str) -> list[str]:
    return [*(f"{parent}/tenant_id={tenant_id}" for parent in _parents(lake)), layout.delta_tables(tenant_id)]


def _parents(lake: Lake) -> list[str]:
    """Such as `raw/<source>` and `curated/<table>`, also of sources and models that are gone."""
    return [parent for layer in lake.folders() for parent in lake.folders(layer)]

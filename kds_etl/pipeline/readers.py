"""A person's read-only queries."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from kds_etl.errors import KdsEtlError
from kds_etl.ledger.records import utc_now
from kds_etl.pipeline.executor.schema import ensure_schema, has_outdated_kitchen, update_kitchen
from kds_etl.pipeline.recovery.assess import assess
from kds_etl.pipeline.recovery.journal import Journal
from kds_etl.pipeline.recovery.observe import Observed
from kds_etl.pipeline.recovery.restore_detection import read_stamps
from kds_etl.pipeline.recovery.state import SourceState, Stamp, load_states
from kds_etl.pipeline.workspace import Workspace
from kds_etl.settings.models import Tenant
from kds_etl.warehouse import Warehouse, duckdb_file
from kds_etl.warehouse.state import stored_state


def read_rows(workspace: Workspace, tenant: Tenant, sql: str) -> tuple[list[str], list[tuple[Any, ...]]]:
    """All rows are fetched before the lock is released, so that a pager cannot hold up the tenant's runs."""
    with reading(workspace, tenant) as warehouse:
        columns, rows = warehouse.read(sql)
        return columns, list(rows)


@contextmanager
def reading(workspace: Workspace, tenant: Tenant) -> Iterator[Warehouse]:
    """It refuses a warehouse that lacks rows that were loaded, since its answers would be wrong."""
    # First, so that a run beside this leaves the warehouse ahead of them and never behind.
    states = [state for state in load_states(workspace.ledger, tenant_id=tenant.id) if tenant.uses(state.source_type)]
    if not _exists(workspace, tenant):
        _refuse_if_lacking(tenant, states, {}, has_history=not states and _has_journal(workspace, tenant))
        # Nothing has arrived yet. Its tables are empty, which is a better answer than that they do not exist.
        workspace.project(tenant.engine).require_compiled()
        with workspace.warehouse(tenant) as warehouse:
            ensure_schema(workspace, tenant, warehouse)
    with workspace.warehouse(tenant, read_only=True) as warehouse:
        stored = stored_state(warehouse)
        _refuse_if_lacking(tenant, states, read_stamps(stored))
        if not (stored and has_outdated_kitchen(stored, tenant)):
            yield warehouse
            return
    update_kitchen(workspace, tenant)
    with workspace.warehouse(tenant, read_only=True) as warehouse:
        yield warehouse


def require_whole(workspace: Workspace, tenant: Tenant) -> None:
    with reading(workspace, tenant):
        pass


def _refuse_if_lacking(
    tenant: Tenant, states: list[SourceState], stamps: dict[str, Stamp], *, has_history: bool = False
) -> None:
    lacking = [state.source_type for state in states if assess(state, Observed(utc_now(), stamps=stamps)).lacks_rows]
    if lacking or has_history:
        commands = " and ".join(f"`kds-etl run {source} --tenant {tenant.id}`" for source in lacking)
        raise KdsEtlError(
            f"The warehouse of {tenant.id} is gone, or lacks rows that were loaded. "
            f"{commands or '`kds-etl recover`'} will refill it from raw."
        )


def _has_journal(workspace: Workspace, tenant: Tenant) -> bool:
    sources = (folder.rpartition("/")[2] for folder in workspace.lake.folders("raw"))
    return any(Journal(workspace.lake, source, tenant.id).has(1) for source in sources)


def _exists(workspace: Workspace, tenant: Tenant) -> bool:
    if tenant.engine == "duckdb":
        return duckdb_file(workspace.root, tenant.id).exists()
    with workspace.warehouse(tenant, read_only=True) as warehouse:
        return bool(warehouse.relations())

"""A person's read-only queries."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from kds_etl.errors import KdsEtlError
from kds_etl.pipeline.schema import ensure_schema
from kds_etl.pipeline.stamps import is_older_copy
from kds_etl.pipeline.versions import notice_lost_warehouse, refuse_lost_warehouse
from kds_etl.pipeline.workspace import Workspace
from kds_etl.settings.models import Tenant
from kds_etl.warehouse import Warehouse, duckdb_file


def read_rows(workspace: Workspace, tenant: Tenant, sql: str) -> tuple[list[str], list[tuple[Any, ...]]]:
    """All rows are fetched before the lock is released, so that a pager cannot hold up the tenant's runs."""
    with reading(workspace, tenant) as warehouse:
        columns, rows = warehouse.read(sql)
        return columns, list(rows)


@contextmanager
def reading(workspace: Workspace, tenant: Tenant) -> Iterator[Warehouse]:
    if not _exists(workspace, tenant):
        refuse_lost_warehouse(workspace, tenant, lacks_rows=True)
        # Nothing has arrived yet. Its tables are empty, which is a better answer than that they do not exist.
        workspace.project(tenant.engine).require_compiled()
        with workspace.warehouse(tenant) as warehouse:
            ensure_schema(workspace, tenant, warehouse)
    with workspace.warehouse(tenant, read_only=True) as warehouse:
        if is_older_copy(workspace, tenant, warehouse):
            notice_lost_warehouse(workspace, tenant, lacks_rows=True)
            raise KdsEtlError(
                f"The warehouse of {tenant.id} lacks rows that were loaded. `kds-etl run SOURCE` refills it."
            )
        yield warehouse


def _exists(workspace: Workspace, tenant: Tenant) -> bool:
    if tenant.engine == "duckdb":
        return duckdb_file(workspace.root, tenant.id).exists()
    with workspace.warehouse(tenant, read_only=True) as warehouse:
        return bool(warehouse.relations())

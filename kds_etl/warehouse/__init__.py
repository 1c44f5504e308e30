"""A tenant's warehouse: the `staging` and `curated` schemas, behind one interface for every engine."""

from collections.abc import Callable
from pathlib import Path

from kds_etl.lake import Lake
from kds_etl.settings.models import Settings, Tenant
from kds_etl.warehouse.base import Warehouse
from kds_etl.warehouse.redshift import names

__all__ = ["Warehouse", "duckdb_file", "open_warehouse", "schema_name"]


def duckdb_file(root: Path, tenant_id: str) -> Path:
    # DuckDB names its catalog after the file, and a tenant called "curated" must not clash with the schema.
    return root / "data" / "warehouse" / tenant_id / "warehouse.duckdb"


def schema_name(tenant: Tenant, schema: str) -> str:
    """What the tenant's warehouse calls `staging`, `curated`, or another schema of a dbt model."""
    return names.schema_name(tenant.id, schema) if tenant.engine == "redshift" else schema


def open_warehouse(
    settings: Settings,
    tenant: Tenant,
    root: Path,
    lake: Callable[[], Lake],
    confirm_lock: Callable[[], None] = lambda: None,
    *,
    read_only: bool = False,
) -> Warehouse:
    """The caller closes it, and holds the tenant's warehouse lock unless it only reads Redshift."""
    if tenant.engine == "redshift":
        from kds_etl.warehouse.redshift.warehouse import RedshiftWarehouse

        return RedshiftWarehouse(
            settings.redshift[tenant.warehouse], tenant.id, lake, confirm_lock, read_only=read_only
        )

    from kds_etl.warehouse.duckdb import DuckDbWarehouse

    return DuckDbWarehouse(duckdb_file(root, tenant.id), lake(), read_only=read_only)

"""A tenant's warehouse: the `staging` and `curated` schemas, behind one interface for every engine."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from kds_etl.lake import Lake
from kds_etl.settings.models import Tenant
from kds_etl.warehouse.base import Warehouse

__all__ = ["Warehouse", "duckdb_file", "open_warehouse"]


def duckdb_file(root: Path, tenant_id: str) -> Path:
    # DuckDB names its catalog after the file, and a tenant called "curated" must not clash with the schema.
    return root / "data" / "warehouse" / tenant_id / "warehouse.duckdb"


@contextmanager
def open_warehouse(tenant: Tenant, root: Path, lake: Lake, *, read_only: bool = False) -> Iterator[Warehouse]:
    """The caller holds the tenant's warehouse lock."""
    from kds_etl.warehouse.duckdb import DuckDbWarehouse

    with closing(DuckDbWarehouse(duckdb_file(root, tenant.id), lake, read_only=read_only)) as warehouse:
        yield warehouse

"""For notebooks and other programs."""

import os
from pathlib import Path

import pyarrow as pa

from kds_etl.pipeline.readers import reading
from kds_etl.pipeline.workspace import current_root
from kds_etl.sources.registry import REGISTRY

__all__ = ["query"]


def query(sql: str, *, tenant: str, workspace: str | os.PathLike[str] | None = None) -> pa.Table:
    """Runs read-only SQL on a tenant's warehouse, as `kds-etl query` does. It takes turns with runs.

    The workspace is by default `KDS_ETL_HOME`, or else the current folder. It raises `kds_etl.errors.KdsEtlError`.
    """
    opened = REGISTRY.open(Path(workspace).expanduser().resolve() if workspace else current_root())
    with reading(opened, opened.settings.tenant(tenant)) as warehouse:
        return warehouse.read_arrow(sql)

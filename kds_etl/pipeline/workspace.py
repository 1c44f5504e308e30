"""A workspace's settings and the services that they name, each opened when first used."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from functools import cached_property
from pathlib import Path

from kds_etl.dbt.compiler import Compiler
from kds_etl.dbt.project import Project
from kds_etl.lake import Lake, open_lake
from kds_etl.ledger import Ledger, open_ledger
from kds_etl.private_files import make_private
from kds_etl.settings.models import Settings, Tenant
from kds_etl.warehouse import Warehouse, open_warehouse
from kds_etl.warehouse.kept import KeptWarehouse


def current_root() -> Path:
    return Path(os.environ.get("KDS_ETL_HOME") or Path.cwd()).expanduser().resolve()


class Workspace:
    """It keeps the settings and models that it first read. Long-lived processes open a new one for each run."""

    def __init__(
        self,
        root: Path,
        settings: Settings,
        open_lake: Callable[[str, Path], Lake] = open_lake,
        open_warehouse: Callable[..., Warehouse] = open_warehouse,
    ) -> None:
        self._open_lake, self._open_warehouse = open_lake, open_warehouse
        self.root = root
        self.settings = settings
        self.data = root / "data"
        self.diagnostics = self.data / "diagnostics"
        self.dbt_dir = root / "dbt_project"
        self.compiler = Compiler(self.dbt_dir, self.data / "compiled")
        self._projects: dict[str, Project] = {}
        self._kept: dict[tuple[int, str], KeptWarehouse] = {}

    @cached_property
    def lake(self) -> Lake:
        return self._open_lake(self.settings.lake, self.root)

    @cached_property
    def ledger(self) -> Ledger:
        make_private(self.diagnostics)
        return open_ledger(self.settings.ledger, self.root)

    def project(self, engine: str = "duckdb") -> Project:
        if engine not in self._projects:
            self._projects[engine] = self.compiler.project(engine)
        return self._projects[engine]

    def source_lock(self, source_type: str, tenant_id: str, *, wait: bool = True) -> AbstractContextManager[None]:
        """Held for each stage. Take it before the warehouse, never after."""
        return self.ledger.locks.hold(f"source.{tenant_id}.{source_type}", wait=wait)

    def warehouse_lock(self, tenant_id: str, *, wait: bool = True) -> AbstractContextManager[None]:
        return self.ledger.locks.hold(f"warehouse.{tenant_id}", wait=wait)

    @contextmanager
    def warehouse(self, tenant: Tenant, *, read_only: bool = False, wait: bool = True) -> Iterator[Warehouse]:
        if (kept := self._kept.get((threading.get_ident(), tenant.id))) and (kept.warehouse or not read_only):
            with kept.session(lambda: self._locked_warehouse(tenant, read_only=False, wait=wait)) as opened:
                yield opened
        else:
            with self._locked_warehouse(tenant, read_only=read_only, wait=wait) as opened:
                yield opened

    @contextmanager
    def keeping_warehouse(self, tenant: Tenant) -> Iterator[None]:
        """Once this thread has opened it, it stays open for the block. The caller holds its source's lock."""
        key = (threading.get_ident(), tenant.id)
        with closing(self._kept.setdefault(key, KeptWarehouse())):
            try:
                yield
            finally:
                del self._kept[key]

    @contextmanager
    def _locked_warehouse(self, tenant: Tenant, *, read_only: bool, wait: bool) -> Iterator[Warehouse]:
        # DuckDB admits one process. Redshift gives each reader a snapshot.
        is_shared = read_only and tenant.engine == "redshift"
        lock = nullcontext() if is_shared else self.warehouse_lock(tenant.id, wait=wait)
        with lock, closing(self.open_warehouse(tenant, read_only=read_only)) as opened:
            yield opened

    def open_warehouse(self, tenant: Tenant, *, read_only: bool = False) -> Warehouse:
        """For a caller that holds its lock already, and closes it."""
        services = (lambda: self.lake, lambda: self.ledger.locks.confirm())
        return self._open_warehouse(self.settings, tenant, self.root, *services, read_only=read_only)

"""The resources that assets and sensors use. Each reads `kds_etl.toml` anew, so a change needs no reload."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, Self, cast

import dagster as dg
import duckdb
from dagster_duckdb import DuckDBResource
from pydantic import Field, PrivateAttr

from kds_etl.errors import UsageError
from kds_etl.identity import Trigger
from kds_etl.lake import Lake, open_lake
from kds_etl.ledger.records import Partition
from kds_etl.orchestration.liveness import marked_alive
from kds_etl.orchestration.partitions import OLDER_DAYS_TAG, PULL_TAG, REQUESTER_TAG, TRIGGER_TAG
from kds_etl.pipeline.adapter import Adapter, IntakeReport, IntakeRequest
from kds_etl.pipeline.executor.transaction import CuratedExecutor
from kds_etl.pipeline.intake.attempts import run_intake
from kds_etl.pipeline.readers import read_rows, require_whole
from kds_etl.pipeline.registry import Registry
from kds_etl.pipeline.runner import PartitionRun, RunRequest
from kds_etl.pipeline.workspace import Workspace, current_root
from kds_etl.sources.registry import REGISTRY
from kds_etl.warehouse import Warehouse, duckdb_file, open_warehouse
from kds_etl.warehouse.local import OBEY_LIMITS


class Home:
    """Which workspace, with which sources. By default the one in KDS_ETL_HOME. A run's config cannot change it."""

    def __init__(self, root: Path | None = None, registry: Registry = REGISTRY) -> None:
        self.root, self.registry = root, registry


class WorkspaceResource(dg.ConfigurableResource[Any]):
    home: dg.ResourceDependency[Home] = cast(Any, Home())

    @property
    def registry(self) -> Registry:
        return self.home.registry

    def open_workspace(self) -> Workspace:
        return self.registry.open(self.home.root or current_root())


class LakeResource(WorkspaceResource):
    """The lake, in a folder or on S3."""

    def get_lake(self) -> Lake:
        workspace = self.open_workspace()
        return self.connect(workspace.settings.lake, workspace.root)

    def connect(self, location: str, root: Path) -> Lake:
        return open_lake(location, root)


class WarehouseResource(WorkspaceResource):
    """Each tenant's warehouse, on DuckDB or Redshift."""

    def query(self, tenant: str, sql: str) -> list[dict[str, Any]]:
        """Read-only, as `kds-etl query` is."""
        workspace = self.open_workspace()
        columns, rows = read_rows(workspace, workspace.settings.tenant(tenant), sql)
        return [dict(zip(columns, row, strict=True)) for row in rows]

    def connect(self, *arguments: Any, read_only: bool) -> Warehouse:
        return open_warehouse(*arguments, read_only=read_only)


class QueueResource(WorkspaceResource):
    """Where a source's input waits: a folder, SQS or the dropboxes."""

    def take_in(self, source_type: str, request: IntakeRequest) -> IntakeReport:
        return run_intake(self.open_workspace(), self.registry[source_type], request)


class TenantDuckDBResource(WorkspaceResource, DuckDBResource):
    """A tenant's DuckDB warehouse, for your own assets. It takes turns with runs, so keep the connection briefly."""

    database: str = Field(default="", description="Not used: the tenant decides the file.")
    tenant: str | None = Field(default=None, description="The tenant, unless get_connection() is given one.")
    read_only: bool = True

    @contextmanager
    def get_connection(self, tenant: str | None = None) -> Iterator[duckdb.DuckDBPyConnection]:
        workspace = self.open_workspace()
        chosen = workspace.settings.tenant(tenant or self.tenant or "")
        if chosen.engine != "duckdb":
            raise UsageError(f"{chosen.id} is on Redshift. WarehouseResource reads either kind of warehouse.")
        require_whole(workspace, chosen)
        path, config = duckdb_file(workspace.root, chosen.id), {"autoinstall_known_extensions": False}
        with (
            workspace.warehouse_lock(chosen.id),
            closing(duckdb.connect(path, read_only=self.read_only, config=config | self.connection_config)) as opened,
        ):
            opened.execute(f"set timezone = 'UTC'; {OBEY_LIMITS}")
            yield opened


class CuratedExecutorResource(CuratedExecutor, dg.ConfigurableResource[Any]):
    """Replaces curated targets, and runs their dbt tests, in one transaction."""


class PipelineResource(WorkspaceResource):
    """What the assets of one run share: the workspace as it is when the run starts, and why the run was started."""

    force_reset: bool = Field(default=False, description="Rebuild the partition from raw, without calling the source.")
    lake: LakeResource
    warehouse: WarehouseResource

    _workspace: Workspace = PrivateAttr()
    _request: RunRequest = PrivateAttr()
    _runs: dict[Partition, PartitionRun] = PrivateAttr(default_factory=dict)

    @contextmanager
    def yield_for_execution(self, context: dg.InitResourceContext) -> Iterator[Self]:
        run, opened = context.run, self.open_workspace()
        assert run is not None
        trigger = Trigger(run.tags.get(TRIGGER_TAG, Trigger.MANUAL))
        self._workspace = Workspace(opened.root, opened.settings, self.lake.connect, self.warehouse.connect)
        self._request = RunRequest(
            trigger=trigger,
            requested_by=run.tags.get(REQUESTER_TAG) or run.tags.get("user") or "dagster",
            run_id=run.run_id,
            pull=trigger == Trigger.MANUAL or PULL_TAG in run.tags,
            recompute=trigger == Trigger.MANUAL,
            older_days=OLDER_DAYS_TAG in run.tags,
            reset=self.force_reset,
        )
        with marked_alive(self._workspace, run.run_id):
            yield self

    @property
    def workspace(self) -> Workspace:
        return self._workspace

    def partition_run(self, adapter: Adapter, partition: Partition, executor: CuratedExecutor) -> PartitionRun:
        if partition not in self._runs:
            self._runs[partition] = PartitionRun(self._workspace, adapter, partition, self._request, executor)
        return self._runs[partition]


def resources(root: Path, registry: Registry) -> dict[str, Any]:
    place: dict[str, Any] = {"home": Home(root, registry)}
    lake, warehouse = LakeResource(**place), WarehouseResource(**place)
    return {
        "lake": lake,
        "warehouse": warehouse,
        "queue": QueueResource(**place),
        "duckdb": TenantDuckDBResource(**place),
        "curated_executor": CuratedExecutorResource(),
        "pipeline": PipelineResource(**place, lake=lake, warehouse=warehouse),
    }

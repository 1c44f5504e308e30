"""The resources of a run."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import dagster as dg

from kds_etl.identity import Trigger
from kds_etl.ledger.records import Batch, Partition
from kds_etl.orchestration.liveness import marked_alive
from kds_etl.orchestration.partitions import OLDER_DAYS_TAG, PULL_TAG, REQUESTER_TAG, TRIGGER_TAG
from kds_etl.pipeline.adapter import Adapter, StageResult
from kds_etl.pipeline.executor.transaction import CuratedExecutor
from kds_etl.pipeline.registry import Registry
from kds_etl.pipeline.runner import PartitionRun, RunRequest
from kds_etl.pipeline.workspace import Workspace

Observer = Callable[[Batch, StageResult], None]


@dataclass
class Pipeline:
    """What the assets of one run share."""

    workspace: Workspace
    request: RunRequest
    observe: Observer
    _runs: dict[Partition, PartitionRun] = field(default_factory=dict)

    def partition_run(self, adapter: Adapter, partition: Partition, executor: CuratedExecutor) -> PartitionRun:
        if partition not in self._runs:
            self._runs[partition] = PartitionRun(
                self.workspace, adapter, partition, self.request, executor, self.observe
            )
        return self._runs[partition]


def resources(root: Path, registry: Registry, observe: Observer) -> dict[str, dg.ResourceDefinition]:
    force_reset = dg.Field(
        bool, default_value=False, description="Rebuild the partition from raw, without calling the source."
    )

    @dg.resource(config_schema={"force_reset": force_reset}, description="The workspace, as it is when the run starts.")
    def pipeline(context: dg.InitResourceContext) -> Iterator[Pipeline]:
        run = context.run
        assert run is not None
        trigger = Trigger(run.tags.get(TRIGGER_TAG, Trigger.MANUAL))
        request = RunRequest(
            trigger=trigger,
            requested_by=run.tags.get(REQUESTER_TAG) or run.tags.get("user") or "dagster",
            run_id=run.run_id,
            pull=trigger == Trigger.MANUAL or PULL_TAG in run.tags,
            recompute=trigger == Trigger.MANUAL,
            older_days=OLDER_DAYS_TAG in run.tags,
            reset=context.resource_config["force_reset"],
        )
        workspace = registry.open(root)
        with marked_alive(workspace, run.run_id):
            yield Pipeline(workspace, request, observe)

    @dg.resource(description="Replaces curated targets, and runs their dbt tests, in one transaction.")
    def curated_executor() -> CuratedExecutor:
        return CuratedExecutor()

    return {"pipeline": pipeline, "curated_executor": curated_executor}

"""Work that was done outside Dagster, and that Dagster has yet to be told of. Its batches have no run id.

A report can come late, so whether a partition has failed is read from its state now, and not from those batches.
"""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from datetime import date

from kds_etl.identity import Stage
from kds_etl.ledger.records import Batch, Partition
from kds_etl.pipeline.recovery.planning import nearest_partition_date
from kds_etl.pipeline.recovery.state import Failure, load_state
from kds_etl.pipeline.runner import PARTITION_DATE
from kds_etl.pipeline.workspace import Workspace


@dataclass(frozen=True)
class Unreported:
    partition: Partition
    # Those that have finished, oldest first.
    batches: list[Batch]
    failure: Failure | None
    # Those that have work left.
    waiting_stages: set[Stage]

    @property
    def failed_stage(self) -> Stage | None:
        """As in the source's own job, a run fails in its first stage before it starts, and in its last after a part."""
        if not self.failure:
            return None
        if self.failure.is_incomplete:
            return Stage.CURATED_TO_S3
        return next((stage for stage in Stage if stage == self.failure.step), Stage.EXTRACT_RAW)

    @property
    def done_stages(self) -> list[Stage]:
        """Also those that had nothing to do, so that an earlier failure of theirs no longer shows."""
        if self.failed_stage and self.failure and not self.failure.is_incomplete:
            return list(self.failed_stage.earlier)
        if not self.waiting_stages:
            return list(Stage)
        return [stage for stage in Stage if any(map(self.succeeded, (stage, *stage.later)))]

    def succeeded(self, stage: Stage) -> list[Batch]:
        return [batch for batch in self.batches if (batch.stage, batch.status) == (stage, "succeeded")]


def unreported(workspace: Workspace, source_type: str, tenant_id: str, ran: Collection[date]) -> list[Unreported]:
    """`ran` has the dates of partitions whose runs have ended, since a run may have no batch."""
    by_date: defaultdict[date, list[Batch]] = defaultdict(list, {day: [] for day in ran})
    for batch in workspace.ledger.without_run(source_type, tenant_id):
        day = date.fromisoformat(batch.details.get(PARTITION_DATE, str(batch.business_date)))
        by_date[nearest_partition_date(workspace, day)].append(batch)
    failures = sorted(load_state(workspace.ledger, source_type, tenant_id).failures, key=lambda f: f.is_incomplete)
    waiting, found = workspace.ledger.checkpoints.waiting(source_type, tenant_id), []
    for day, own in sorted(by_date.items()):
        days = {day, *(batch.business_date for batch in own)}
        failure = next((failure for failure in failures if failure.day in days), None)
        stages = {item.stage for item in waiting if item.partition.business_date in days}
        found.append(Unreported(Partition(source_type, tenant_id, day), own, failure, stages))
    return found

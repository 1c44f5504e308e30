"""Work that was done outside Dagster, and that Dagster has yet to be told of. Its batches have no run id."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date

from kds_etl.identity import Stage
from kds_etl.ledger.records import Batch, Partition
from kds_etl.pipeline.recovery.planning import nearest_partition_date
from kds_etl.pipeline.runner import PARTITION_DATE
from kds_etl.pipeline.workspace import Workspace


@dataclass(frozen=True)
class Unreported:
    """A partition's finished batches, oldest first, and the error of its last run if that failed."""

    partition: Partition
    batches: list[Batch]
    error: str | None

    @property
    def failed_stage(self) -> Stage | None:
        """A run can also fail before its first batch, or after its last."""
        if not self.error or not self.batches:
            return Stage.EXTRACT_RAW if self.error else None
        last = self.batches[-1]
        return Stage(last.stage) if last.status == "failed" else Stage.CURATED_TO_S3

    def succeeded(self, stage: Stage) -> list[Batch]:
        return [batch for batch in self.batches if (batch.stage, batch.status) == (stage, "succeeded")]


def unreported(workspace: Workspace, source_type: str, tenant_id: str, errors: Mapping[date, str]) -> list[Unreported]:
    """`errors` are those of the tenant's last runs, by partition, since not every failure is a batch's."""
    by_date: defaultdict[date, list[Batch]] = defaultdict(list, {day: [] for day in errors})
    for batch in workspace.ledger.without_run(source_type, tenant_id):
        day = date.fromisoformat(batch.details.get(PARTITION_DATE, str(batch.business_date)))
        by_date[nearest_partition_date(workspace, day)].append(batch)
    return [
        Unreported(Partition(source_type, tenant_id, day), own, errors.get(day) or (own[-1].error if own else None))
        for day, own in sorted(by_date.items())
    ]

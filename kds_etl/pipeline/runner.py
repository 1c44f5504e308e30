"""Runs one stage of one partition: takes the lock, splits the work into batches and records each in the ledger."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from kds_etl.errors import KdsEtlError
from kds_etl.identity import Stage, Trigger
from kds_etl.lake import layout, packs
from kds_etl.ledger.records import Batch, FailedPackage, Partition, RawBatch, fingerprint
from kds_etl.pipeline import inbox, remarks, retries
from kds_etl.pipeline.adapter import PIECE_SIZE, Adapter, SetAside, StageContext, StageResult
from kds_etl.pipeline.executor import CuratedExecutor, RolledBackError
from kds_etl.pipeline.versions import apply_changes, current_versions, notice_lost_warehouse
from kds_etl.pipeline.workspace import Workspace

_RAW_BATCHES_PER_PIECE = 500
Sized = TypeVar("Sized", inbox.Arrival, RawBatch)


@dataclass(frozen=True)
class RunRequest:
    trigger: Trigger
    requested_by: str
    run_id: str | None = None
    # Call the source, if it is one that is pulled.
    pull: bool = False
    # Each stage takes the whole partition again, not only what is new.
    recompute: bool = False
    # Everything again from raw.
    reset: bool = False


@dataclass
class PartitionRun:
    workspace: Workspace
    adapter: Adapter
    partition: Partition
    request: RunRequest
    executor: CuratedExecutor = field(default_factory=CuratedExecutor)
    # Told of each batch that succeeds.
    observe: Callable[[Batch, StageResult], None] = lambda batch, result: None

    def __post_init__(self) -> None:
        self._tenant = self.workspace.settings.tenant(self.partition.tenant_id)
        self._ledger = self.workspace.ledger
        self._scope = (self.partition.source_type, self.partition.tenant_id)
        self.project = self.workspace.project(self._tenant.engine)
        self._versions = current_versions(self.workspace, self.adapter, self._tenant, self.project)
        notice_lost_warehouse(self.workspace, self._tenant)
        self._rewind_to = Stage.NORMALIZE_LOAD if self.request.reset else None

    def run(self, stage: Stage) -> list[tuple[Batch, StageResult]]:
        """The batches that the stage ran, which are none if nothing waited for it."""
        if not self.project.staging_of(self.adapter.source_type) and stage != Stage.EXTRACT_RAW:
            self.project.require_compiled()
        with self.workspace.source_lock(*self._scope):
            self._ledger.fail_abandoned(*self._scope)
            apply_changes(self.workspace, *self._scope, self._versions)
            rewind_to = self._rewind_to or (stage if self.request.recompute and stage.earlier else None)
            if rewind_to:
                self._ledger.checkpoints.rewind(*self._scope, rewind_to, business_date=self.partition.business_date)
                self._rewind_to = None
            return list(self._extract() if stage == Stage.EXTRACT_RAW else self._consume(stage))

    def _extract(self) -> Iterator[tuple[Batch, StageResult]]:
        if not self.adapter.intake:
            if self.request.pull and not self.request.reset:
                yield self._run_batch(Stage.EXTRACT_RAW)
            return
        lake = self.workspace.lake
        waiting = [arrival for arrival in inbox.arrivals(lake, *self._scope) if arrival.partition == self.partition]
        for piece in _pieces(waiting, self.adapter.arrivals_per_batch):
            # A crash may have come between recording a batch and clearing its arrivals.
            taken = self._ledger.checkpoints.taken([arrival.raw_key for arrival in piece])
            if fresh := [arrival for arrival in piece if arrival.raw_key not in taken]:
                yield self._run_batch(Stage.EXTRACT_RAW, arrivals=fresh)
            lake.delete(arrival.key for arrival in piece)

    def _consume(self, stage: Stage) -> Iterator[tuple[Batch, StageResult]]:
        day = self.partition.business_date
        # Asked again each time: a batch may find that others must be done again, as on a new warehouse.
        while waiting := self._ledger.checkpoints.raw_batches(
            *self._scope, _RAW_BATCHES_PER_PIECE, business_date=day, next_stage=stage
        ):
            piece = waiting if self._takes_all(stage, waiting) else next(_pieces(waiting, _RAW_BATCHES_PER_PIECE))
            yield self._run_batch(stage, raw_batches=piece)

    def _takes_all(self, stage: Stage, waiting: Sequence[RawBatch]) -> bool:
        """Publishing goes by day. A tenant's first backlog is built whole, in less than half the time of its pieces."""
        if stage == Stage.STAGING_TO_CURATED:
            return not self._ledger.checkpoints.has_others(*self._scope, [raw.batch_id for raw in waiting])
        return stage == Stage.CURATED_TO_S3

    def _run_batch(
        self, stage: Stage, arrivals: Sequence[inbox.Arrival] = (), raw_batches: Sequence[RawBatch] = ()
    ) -> tuple[Batch, StageResult]:
        request, ids = self.request, [raw.batch_id for raw in raw_batches]
        batch = self._ledger.start(
            self.partition,
            stage,
            ingestion_mode=self.adapter.descriptor.ingestion_mode,
            company_id=self._tenant.company_id,
            trigger=request.trigger,
            requested_by=request.requested_by,
            run_id=request.run_id,
            upstream_batch_id=self._ledger.checkpoints.newest_batch(ids, stage.earlier[-1]) if ids else None,
        )
        context = StageContext(
            workspace=self.workspace,
            tenant=self._tenant,
            partition=self.partition,
            batch=batch,
            project=self.project,
            executor=self.executor,
            inputs=self._versions["inputs"],
            recompute=request.recompute or request.reset,
            arrivals=arrivals,
            raw_batches=raw_batches,
        )
        try:
            if stage in (Stage.NORMALIZE_LOAD, Stage.LOAD_TO_STAGING):
                packs.unpack(context.lake, layout.normalized_day(*self._scope, batch.business_date))
            result = self.adapter.stages[stage](context)
            self._record(batch, ids, result)
        except BaseException as error:
            details = error.report.as_details() if isinstance(error, RolledBackError) else {}
            self._ledger.fail(batch, describe_error(error), details)
            retries.record_failure(self.workspace, batch, error, fingerprint(self._versions))
            if not (arrivals or raw_batches):
                # A failed pull leaves nothing pending, and a good pull of another day would hide it.
                remarks.record(self.workspace, self.partition, stage, [describe_error(error)])
            raise
        remarks.record(self.workspace, self.partition, stage, result.errors, result.warnings)
        retries.record_success(self.workspace, batch)
        self.observe(batch, result)
        return batch, result

    def _record(self, batch: Batch, consumed: list[str], result: StageResult) -> None:
        raw = None
        if result.raw_files:
            raw = RawBatch(batch.batch_id, batch.number, batch.business_date, result.raw_size, tuple(result.raw_files))
            consumed = [batch.batch_id]
        for item in result.set_aside:
            result.counts[item.raw_batch_id].set_aside += item.count
        summary = {"raw_batches": consumed, "rows": result.rows, "warnings": result.warnings, "errors": result.errors}
        details = {name: value for name, value in summary.items() if value} | result.details
        packages = [_package(batch, item) for item in result.set_aside]
        self._ledger.succeed(batch, {i: result.counts[i] for i in consumed}, details, packages, raw)


def describe_error(error: BaseException) -> str:
    return str(error) if isinstance(error, KdsEtlError | OSError) else f"{type(error).__name__}: {error}"


def _package(batch: Batch, item: SetAside) -> FailedPackage:
    return FailedPackage(
        id=fingerprint(item.raw_batch_id, batch.stage, item.cause or item.reason)[:12],
        source_type=batch.source_type,
        ingestion_mode=batch.ingestion_mode,
        tenant_id=batch.tenant_id,
        reason=item.reason,
        count=item.count,
        files=list(item.files),
        raw_batch_id=item.raw_batch_id,
        stage=batch.stage,
        details=dict(item.details),
    )


def _pieces(items: Sequence[Sized], most: int) -> Iterator[list[Sized]]:
    piece: list[Sized] = []
    size = 0
    for item in items:
        if piece and (size + item.size > PIECE_SIZE or len(piece) == most):
            yield piece
            piece, size = [], 0
        piece.append(item)
        size += item.size
    if piece:
        yield piece

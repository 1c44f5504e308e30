"""Runs one stage of one partition: takes the lock, splits the work into batches and records each in the ledger."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import date
from typing import TypeVar

from kds_etl.identity import Stage, Trigger
from kds_etl.lake import layout, packs
from kds_etl.ledger.records import Batch, Partition, RawBatch
from kds_etl.pipeline.adapter import PIECE_SIZE, Adapter, StageContext, StageFunction, StageResult
from kds_etl.pipeline.batch_records import record_failure, record_success
from kds_etl.pipeline.executor.transaction import CuratedExecutor
from kds_etl.pipeline.intake import inbox
from kds_etl.pipeline.personal.forgotten import blank_on_arrival
from kds_etl.pipeline.recovery import backoff, lost_raw
from kds_etl.pipeline.recovery.actions import Redo
from kds_etl.pipeline.recovery.apply import apply
from kds_etl.pipeline.recovery.planning import nearest_partition_date
from kds_etl.pipeline.recovery.restore_detection import file_signature
from kds_etl.pipeline.recovery.start import end_abandoned, recover, write_first_journals
from kds_etl.pipeline.recovery.state import Phase, SourceState, changing_state, load_state, save_state
from kds_etl.pipeline.recovery.versions import current_versions
from kds_etl.pipeline.workspace import Workspace

# In the details of a batch that was run by the partition of another date.
PARTITION_DATE = "partition_date"
_RAW_BATCHES_PER_PIECE = 500
Sized = TypeVar("Sized", inbox.Arrival, RawBatch)
Outcome = tuple[Batch, StageResult]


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
    # Also take the work that waits on earlier dates.
    older_days: bool = False
    # Pull only these, if any are given.
    locations: tuple[str, ...] = ()


@dataclass
class PartitionRun:
    """While its tenant is being reprocessed, each stage takes every date and not only the partition's."""

    workspace: Workspace
    adapter: Adapter
    partition: Partition
    request: RunRequest
    executor: CuratedExecutor = field(default_factory=CuratedExecutor)
    # Told of each batch that succeeds.
    observe: Callable[[Batch, StageResult], None] = lambda batch, result: None

    def __post_init__(self) -> None:
        self._tenant = self.workspace.settings.tenant(self.partition.tenant_id)
        self._ledger, self._checkpoints = self.workspace.ledger, self.workspace.ledger.checkpoints
        self._scope = (self.partition.source_type, self.partition.tenant_id)
        self.project = self.workspace.project(self._tenant.engine)
        self._versions = current_versions(self.workspace, self.adapter, self._tenant, self.project)
        self._rewind_to = Stage.NORMALIZE_LOAD if self.request.reset else None
        self._days = {self.partition.business_date}
        self._has_started = False
        # Whether a batch has read the warehouse's stamps since its file was last noted.
        self._has_stamps = False
        # Parts that failed while the rest loaded. Whoever runs the last stage ends the run as failed.
        self.errors: list[str] = []
        write_first_journals(self.workspace)

    def run(self, stage: Stage) -> list[Outcome]:
        """The batches that the stage ran, which are none if nothing waited for it."""
        with self.workspace.source_lock(*self._scope):
            self._start(stage)
            outcomes = self._run(stage)
            self._save_if_changed(is_last=stage == Stage.CURATED_TO_S3)
            return outcomes

    def run_all(self) -> None:
        """As `run` for each stage, but it takes the lock and opens the warehouse only once."""
        with self.workspace.source_lock(*self._scope):
            self._start(Stage.EXTRACT_RAW)
            with self.workspace.keeping_warehouse(self._tenant):
                for stage in Stage:
                    self._run(stage)
            self._save_if_changed(is_last=True)

    def _run(self, stage: Stage) -> list[Outcome]:
        if not self.project.staging_of(self.adapter.source_type) and stage != Stage.EXTRACT_RAW:
            with self._failing_as_start():
                self.project.require_compiled()
        if rewind_to := self._rewind_to or (stage if self.request.recompute and stage.earlier else None):
            apply(self.workspace, self._state, Redo(rewind_to, day=self.partition.business_date))
            self._rewind_to = None
        return list(self._extract() if stage == Stage.EXTRACT_RAW else self._consume(stage))

    def _start(self, stage: Stage) -> None:
        with self._failing_as_start():
            end_abandoned(self.workspace, *self._scope)
            self._state: SourceState = load_state(self._ledger, *self._scope)
            # Between two stages, a run with other settings may have had the lock.
            if not self._has_started or self._state.versions != self._versions or stage == Stage.EXTRACT_RAW:
                is_pull = self.request.pull and not self.adapter.intake
                self._state = recover(self.workspace, self.adapter, self._tenant, self.project, is_pull=is_pull)
            self._has_started = True

    @contextmanager
    def _failing_as_start(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            with changing_state(self._ledger, *self._scope) as state:
                backoff.record_failure(state, backoff.START, self.partition.business_date, error, self._versions)
            raise

    def _own_days(self, days: set[date]) -> list[date]:
        if self._state.phase != Phase.LOADING:
            return sorted(days)
        own = self.partition.business_date
        older = {day for day in days if day < own and self.request.older_days}
        return sorted(older | {day for day in days if own in (day, nearest_partition_date(self.workspace, day))})

    def _extract(self) -> Iterator[Outcome]:
        if not self.adapter.intake:
            if self.request.pull and not self.request.reset:
                yield self._run_batch(Stage.EXTRACT_RAW, self.partition.business_date)
            return
        lake = self.workspace.lake
        arrivals = inbox.arrivals(lake, *self._scope)
        for day in self._own_days({arrival.partition.business_date for arrival in arrivals}):
            waiting = [arrival for arrival in arrivals if arrival.partition.business_date == day]
            for piece in _pieces(waiting, self.adapter.arrivals_per_batch):
                # A crash may have come between recording a batch and clearing its arrivals.
                taken = self._checkpoints.taken([arrival.raw_key for arrival in piece])
                if fresh := [arrival for arrival in piece if arrival.raw_key not in taken]:
                    yield self._run_batch(Stage.EXTRACT_RAW, day, arrivals=fresh)
                lake.delete(arrival.key for arrival in piece)

    def _consume(self, stage: Stage) -> Iterator[Outcome]:
        # Asked again each time: a batch may find that others must be done again.
        while piece := self._next_piece(stage):
            yield self._run_batch(stage, piece[0].business_date, raw_batches=piece)

    def _next_piece(self, stage: Stage) -> list[RawBatch]:
        waiting, phase = self._checkpoints.waiting(*self._scope), self._state.phase
        is_last_step = stage in (Stage.STAGING_TO_CURATED, Stage.CURATED_TO_S3)
        # Curated waits until staging is full again, and publishing until curated has been built from it.
        is_early = stage == Stage.CURATED_TO_S3 or any(item.stage in stage.earlier for item in waiting)
        if phase == Phase.REPROCESSING and is_last_step and is_early:
            return []
        days = self._own_days({item.partition.business_date for item in waiting if item.stage == stage})
        self._days.update(days)
        if not days:
            return []
        if phase == Phase.REPROCESSING and stage == Stage.STAGING_TO_CURATED:
            return self._checkpoints.raw_batches(*self._scope, 1, next_stage=stage, business_date=days[-1])
        found = self._checkpoints.raw_batches(
            *self._scope, _RAW_BATCHES_PER_PIECE, business_date=days[0], next_stage=stage
        )
        alike = [raw for raw in found if is_last_step or raw.is_partial == found[0].is_partial]
        return alike if self._takes_all(stage, alike) else next(_pieces(alike, _RAW_BATCHES_PER_PIECE))

    def _takes_all(self, stage: Stage, waiting: Sequence[RawBatch]) -> bool:
        """Publishing goes by day. A tenant's first backlog is built whole, in less than half the time of its pieces."""
        if stage == Stage.STAGING_TO_CURATED:
            return not self._checkpoints.has_others(*self._scope, [raw.batch_id for raw in waiting])
        return stage == Stage.CURATED_TO_S3

    def _run_batch(
        self,
        stage: Stage,
        day: date,
        arrivals: Sequence[inbox.Arrival] = (),
        raw_batches: Sequence[RawBatch] = (),
        work: StageFunction | None = None,
    ) -> Outcome:
        request, ids = self.request, [raw.batch_id for raw in raw_batches]
        batch = self._ledger.start(
            partition := replace(self.partition, business_date=day),
            stage,
            ingestion_mode=self.adapter.descriptor.ingestion_mode,
            company_id=self._tenant.company_id,
            trigger=request.trigger,
            requested_by=request.requested_by,
            run_id=request.run_id,
            upstream_batch_id=self._checkpoints.newest_batch(ids, stage.earlier[-1]) if ids else None,
            details={} if day == self.partition.business_date else {PARTITION_DATE: str(self.partition.business_date)},
        )
        context = StageContext(
            workspace=self.workspace,
            tenant=self._tenant,
            partition=partition,
            batch=batch,
            project=self.project,
            executor=self.executor,
            state=self._state,
            redo=lambda again, batch_ids: apply(self.workspace, self._state, Redo(again, list(batch_ids))),
            recompute=request.recompute or request.reset,
            arrivals=arrivals,
            raw_batches=raw_batches,
            locations=request.locations,
        )
        try:
            if stage in (Stage.NORMALIZE_LOAD, Stage.LOAD_TO_STAGING):
                packs.unpack(context.lake, layout.normalized_day(*self._scope, day))
            result = (work or self.adapter.stages[stage])(context)
            blank_on_arrival(
                self.workspace, self._tenant.id, result.raw_files, self.adapter.read_texts, self.adapter.before_rewrite
            )
            batch = record_success(self.adapter, context, result)
        except BaseException as error:
            may_lack_raw = stage == Stage.NORMALIZE_LOAD and not work and isinstance(error, FileNotFoundError)
            if not (lost := lost_raw.without_files(self.workspace, raw_batches) if may_lack_raw else []):
                record_failure(context, error)
                raise
            self._ledger.fail(batch, backoff.describe_error(error), {})
            self._state.lost_raw[day] = sorted({*self._state.lost_raw.get(day, ()), *(raw.batch_id for raw in lost)})
            return self._run_batch(stage, day, raw_batches=lost, work=lost_raw.carry_over)
        self.errors += result.errors
        self._has_stamps |= stage in Stage.NORMALIZE_LOAD.later
        self.observe(batch, result)
        return batch, result

    def _save_if_changed(self, *, is_last: bool) -> None:
        state = self._state
        before = (list(state.failures), state.file)
        if self._has_stamps:
            # Only now, since closing the warehouse writes to its file.
            state.file, self._has_stamps = file_signature(self.workspace, self._tenant), False
        if is_last:
            self._finish()
        if (state.failures, state.file) != before:
            save_state(self._ledger, state)

    def _finish(self) -> None:
        """Checks the counts of each day that this run has worked on, and clears the failures whose work is done."""
        state = self._state
        backoff.clear_failures(state, backoff.START)
        for day in sorted(self._days - state.lost_raw.keys()):
            counts = self._checkpoints.reconciliation(replace(self.partition, business_date=day))
            if counts.reconciles:
                backoff.clear_failures(state, backoff.RECONCILIATION, [day])
            else:
                self.errors.append(fault := f"The counts of {day} do not reconcile: {counts}.")
                backoff.record_failure(state, backoff.RECONCILIATION, day, fault, is_incomplete=True)
        if any(not failure.is_incomplete for failure in state.failures):
            waiting = {item.partition.business_date for item in self._checkpoints.waiting(*self._scope)}
            waiting |= {a.partition.business_date for a in inbox.arrivals(self.workspace.lake, *self._scope)}
            state.failures = [f for f in state.failures if f.is_incomplete or f.day in waiting]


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

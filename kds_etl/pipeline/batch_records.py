"""Records how a batch ended: in the lake's journal if it took raw in, and then in the ledger, in one transaction."""

from dataclasses import asdict
from typing import Literal

from kds_etl.identity import Stage
from kds_etl.ledger.records import Batch, FailedPackage, Pass, RawBatch, fingerprint, utc_now
from kds_etl.pipeline.adapter import Adapter, SetAside, StageContext, StageResult
from kds_etl.pipeline.executor.transaction import RolledBackError
from kds_etl.pipeline.recovery import backoff, ownership
from kds_etl.pipeline.recovery.apply import apply, note_manifest
from kds_etl.pipeline.recovery.assess import assess
from kds_etl.pipeline.recovery.journal import Entry, Journal, Manifest
from kds_etl.pipeline.recovery.observe import Observed
from kds_etl.pipeline.recovery.restore_detection import StaleWarehouseError
from kds_etl.pipeline.recovery.state import FailingTest, Phase, Stamp, changing_state

_ENDS_OF_PHASES = {
    (Phase.REPROCESSING, Stage.STAGING_TO_CURATED): Phase.PUBLISHING,
    (Phase.PUBLISHING, Stage.CURATED_TO_S3): Phase.LOADING,
}


def record_success(adapter: Adapter, context: StageContext, result: StageResult) -> Batch:
    batch, state, ledger = context.batch, context.state, context.workspace.ledger
    stage, consumed = Stage(batch.stage), context.raw_batch_ids
    for item in result.set_aside:
        result.counts[item.raw_batch_id].set_aside += item.count
        if (table := item.details.get("table")) in result.table_counts:
            result.table_counts[table][item.raw_batch_id].set_aside += item.count
    packages, raw = [_package(batch, item) for item in result.set_aside], None
    if result.raw_files:
        raw, consumed = _write_manifest(adapter, context, result, packages), [batch.batch_id]
    if stage in Stage.NORMALIZE_LOAD.later:
        state.stamp = state.stamps.get(state.source_type, Stamp())
        state.file = None
    backoff.record_warnings(state, stage, result.warnings)
    if errors := [*result.errors, *result.earlier_errors]:
        backoff.record_failure(state, stage, batch.business_date, "\n".join(errors), is_incomplete=True)
    else:
        backoff.clear_failures(state, stage, [batch.business_date])
    covers: Literal["all", "partial"] | None = None
    if next_phase := _ENDS_OF_PHASES.get((state.phase, stage)):
        # This one batch has done the stage's work for the others too.
        covers = "all" if state.tables is None else "partial"
        state.phase, state.tables, state.is_refilling = next_phase, None, False
    elif state.phase == Phase.REPROCESSING and stage.earlier:
        result.details["left"] = ledger.checkpoints.count(*state.scope, next_stage=stage) - len(consumed)
    summary: dict[str, object] = {
        "raw_batches": consumed,
        "rows": result.rows,
        "warnings": result.warnings,
        "errors": result.errors,
    }
    summary["files"] = len(result.raw_files)
    details = {name: value for name, value in summary.items() if value} | result.details
    counts = {raw_batch_id: result.counts[raw_batch_id] for raw_batch_id in consumed}
    done = Pass(counts, packages, raw, dict(result.table_counts), result.only_tables, covers)
    return ledger.succeed(batch, details, done, state.as_stored())


def record_failure(context: StageContext, error: BaseException) -> None:
    batch, workspace = context.batch, context.workspace
    details = error.report.as_details() if isinstance(error, RolledBackError) else {}
    workspace.ledger.fail(batch, backoff.describe_error(error), details)
    # Not the context's own, which the stage may have changed for a commit that did not happen.
    with changing_state(workspace.ledger, *context.state.scope) as state:
        stamps = error.stamps if isinstance(error, StaleWarehouseError) else None
        if action := assess(state, Observed(utc_now(), versions=state.versions, stamps=stamps)).action:
            apply(workspace, state, action)
        for test in error.report.tests if isinstance(error, RolledBackError) else ():
            if test.status == "error":
                state.failing_tests[test.name] = FailingTest(rows=test.failures, is_error=True)
        # A failed pull leaves nothing waiting, and a good pull of another day must not hide it.
        is_pull = not (context.arrivals or context.raw_batches)
        backoff.record_failure(state, batch.stage, batch.business_date, error, is_incomplete=is_pull)


def _write_manifest(
    adapter: Adapter, context: StageContext, result: StageResult, packages: list[FailedPackage]
) -> RawBatch:
    """Before the ledger has the batch. After a crash between the two, the ledger catches up."""
    batch, state = context.batch, context.state
    manifest = Manifest(
        batch_id=batch.batch_id,
        # Batches are numbered afresh in a ledger that was restored or rebuilt.
        number=max(batch.number, (state.last_raw_number or _last_number_of_former_ids(context)) + 1),
        business_date=batch.business_date,
        size=result.raw_size,
        files=result.raw_files,
        taken_as=batch.tenant_id,
        ingestion_mode=batch.ingestion_mode,
        company_id=batch.company_id,
        counts=asdict(result.counts[batch.batch_id]),
        claims=adapter.claims(context.tenant),
        shared_claims=ownership.shared_claims(context.workspace, adapter, context.tenant),
    )
    state.journal = (state.journal or 0) + 1
    context.workspace.ledger.locks.confirm()
    Journal(context.lake, *state.scope).write(state.journal, Entry(manifest=manifest, packages=packages))
    note_manifest(state, manifest)
    return manifest.raw_batch


def _last_number_of_former_ids(context: StageContext) -> int:
    """A new tenant may be an old one under another id, whose batches must come first when the two are joined."""
    lake, source_type = context.lake, context.partition.source_type
    former = ownership.tenants_in_lake(lake, source_type) - context.workspace.settings.tenants.keys()
    entries = (entry for tenant_id in former for _, entry in Journal(lake, source_type, tenant_id).whole())
    return max((entry.manifest.number for entry in entries if entry.manifest), default=0)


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

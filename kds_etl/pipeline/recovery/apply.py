"""The only code that makes finished work pending again. The caller holds the source's lock.

Each action makes work pending first and saves the state last, so after a crash `assess` asks for it again.
"""

import secrets
from collections.abc import Iterable
from dataclasses import asdict

from kds_etl.errors import PermanentError
from kds_etl.identity import Stage
from kds_etl.lake import layout
from kds_etl.ledger.packages import DISMISSED, REPLAYED
from kds_etl.ledger.records import Counts, Decision
from kds_etl.pipeline.recovery import actions, published_days
from kds_etl.pipeline.recovery.journal import Entry, Journal, Manifest
from kds_etl.pipeline.recovery.state import NO_TENANT, Phase, SourceState, Stamp, save_state
from kds_etl.pipeline.workspace import Workspace
from kds_etl.warehouse.state import WarehouseState, run_all


def apply(workspace: Workspace, state: SourceState, action: actions.Action) -> None:
    """Changes `state` in place, and saves it."""
    checkpoints = workspace.ledger.checkpoints
    match action:
        case actions.CatchUp():
            if not state.journal:
                _resync_if_uneven(workspace, state)
            for number, entry in Journal(workspace.lake, *state.scope).after(state.journal or 0):
                take_entry(workspace, state, number, entry)
        case actions.Resync(accept_gaps):
            _resync(workspace, state, accept_gaps=accept_gaps)
        case actions.Adopt(versions):
            state.versions = versions
        case actions.Reprocess():
            _resync_if_uneven(workspace, state)
            _reprocess(workspace, state, action)
        case actions.UpdateModels(versions):
            _rewind_newest(workspace, state, Stage.STAGING_TO_CURATED)
            state.versions = versions
        case actions.NoteLostRaw(days):
            # Raw that is back may have been passed over by a reprocessing.
            found = [batch_id for day, carried in state.lost_raw.items() if day not in days for batch_id in carried]
            _rewind(workspace, state, Stage.NORMALIZE_LOAD, found)
            state.lost_raw = {day: state.lost_raw.get(day, []) for day in days}
            state.lost_rows = [day for day in state.lost_rows if day in days]
        case actions.Republish(days):
            _rewind_newest(workspace, state, Stage.CURATED_TO_S3)
            state.unpublished = days
        case actions.Rebuild():
            _rewind_newest(workspace, state, Stage.STAGING_TO_CURATED)
            with workspace.warehouse(workspace.settings.tenant(state.tenant_id)) as warehouse:
                stored = WarehouseState(warehouse)
                stored.request_rebuild(state.source_type)
                warehouse.transact(lambda: run_all(warehouse, stored.save()))
        case actions.Redo(stage, batch_ids, day):
            _rewind(workspace, state, stage, batch_ids)
            if day:
                checkpoints.rewind(*state.scope, stage, business_date=day)
            return
    save_state(workspace.ledger, state)


def append_entry(workspace: Workspace, state: SourceState, entry: Entry) -> None:
    """The lake first, and then the ledger."""
    journal = Journal(workspace.lake, *state.scope)
    is_in_line = state.journal is not None and (not state.journal or journal.has(state.journal))
    apply(workspace, state, actions.CatchUp() if is_in_line else actions.Resync())
    journal.write((state.journal or 0) + 1, entry)
    apply(workspace, state, actions.CatchUp())


def take_entry(workspace: Workspace, state: SourceState, number: int, entry: Entry) -> None:
    """Taking an entry twice changes nothing."""
    ledger = workspace.ledger
    if manifest := entry.manifest:
        counts = Counts(**manifest.counts)
        labels = {"ingestion_mode": manifest.ingestion_mode, "company_id": manifest.company_id}
        ledger.adopt(*state.scope, manifest.raw_batch, counts, **labels)
        note_manifest(state, manifest)
    ledger.packages.add(entry.packages)
    _rewind(workspace, state, Stage.NORMALIZE_LOAD, entry.reread)
    ledger.decisions.add(*state.scope, entry.decisions)
    for decision in entry.decisions:
        if decision.kind in (DISMISSED, REPLAYED):
            ledger.packages.resolve(decision.key, decision.kind)
    state.journal = max(number, state.journal or 0)


def note_manifest(state: SourceState, manifest: Manifest) -> None:
    state.last_raw_number = max(state.last_raw_number, manifest.number)
    state.claims = sorted({*state.claims, *manifest.claims} - {*manifest.shared_claims})


def _resync_if_uneven(workspace: Workspace, state: SourceState) -> None:
    """A lost entry hides the later ones from a look at the journal's end, and a rebuild would drop their rows."""
    numbers = Journal(workspace.lake, *state.scope).numbers()
    if len(numbers) != max(numbers, default=0):
        _resync(workspace, state, accept_gaps=False)


def _resync(workspace: Workspace, state: SourceState, *, accept_gaps: bool) -> None:
    journal, ledger = Journal(workspace.lake, *state.scope), workspace.ledger
    known, last, position = set[object](), 0, state.journal or 0
    numbers = journal.numbers()
    gaps = sorted(set(range(1, max(numbers, default=0))) - set(numbers))
    if not accept_gaps and (unknown_gaps := [number for number in gaps if number > position]):
        raise PermanentError(
            f"The journal in {workspace.lake.url(layout.journal(*state.scope))} lacks entry {unknown_gaps[0]}, and the "
            "ledger does not know what it held. Restore it, or go on without it by `kds-etl recover --accept-gaps`."
        )
    for last, entry in journal.whole():
        known |= {entry.manifest and entry.manifest.batch_id, *(package.id for package in entry.packages)}
        known |= {(decision.kind, decision.key) for decision in entry.decisions}
        # After both were restored, the ledger may lack an entry that lies below its position.
        take_entry(workspace, state, last, entry if last > position else Entry(manifest=entry.manifest))
    entries = [Entry(manifest=manifest) for manifest in _manifests(workspace, state, known)]
    own = ledger.packages.find(source_type=state.source_type, tenant_id=state.tenant_id or None)
    packages = [p for p in own if p.stage in (None, Stage.EXTRACT_RAW) and p.id not in known]
    decisions = [*ledger.decisions.find(*state.scope)]
    decisions += [Decision(DISMISSED, p.id, p.details.get("held")) for p in own if p.resolution == DISMISSED]
    decisions += [Decision(REPLAYED, p.id) for p in packages if p.resolution == REPLAYED]
    unknown = {(d.kind, d.key): d for d in decisions if (d.kind, d.key) not in known}
    if packages or unknown:
        entries.append(Entry(packages=packages, decisions=list(unknown.values())))
    state.journal = last
    for number, entry in enumerate(entries, last + 1):
        journal.write(number, entry)
        state.journal = number
    for number in gaps:
        journal.write(number, Entry())
    ledger.decisions.add(*state.scope, list(unknown.values()))
    if entries and state.published:
        # The lake was restored from a backup, so its published files are old too.
        _rewind_newest(workspace, state, Stage.CURATED_TO_S3)
        state.unpublished = {table: [published_days.WHOLE_TABLE] for table in state.published}


def _manifests(workspace: Workspace, state: SourceState, known: set[object]) -> Iterable[Manifest]:
    if state.tenant_id == NO_TENANT:
        return
    extracted = workspace.ledger.batches(state.tenant_id, source_type=state.source_type, stage=Stage.EXTRACT_RAW)
    batches = {batch.batch_id: vars(batch) for batch in extracted}
    for raw in workspace.ledger.checkpoints.raw_batches(*state.scope):
        if raw.batch_id not in known:
            taken_as = {"taken_as": raw.taken_as or state.tenant_id}
            yield Manifest.model_validate(batches[raw.batch_id] | asdict(raw) | taken_as)


def _reprocess(workspace: Workspace, state: SourceState, action: actions.Reprocess) -> None:
    tables = None if action.tables is None else {*action.tables}
    if state.phase == Phase.REPROCESSING and tables is not None:
        tables = None if state.tables is None else tables | {*state.tables}
    workspace.ledger.checkpoints.rewind(*state.scope, Stage.NORMALIZE_LOAD, in_part=tables is not None)
    state.versions, state.phase, state.generation = action.versions, Phase.REPROCESSING, secrets.token_hex(8)
    state.cause, state.tables = action.cause, None if tables is None else sorted(tables)
    state.is_refilling |= action.is_refill
    if action.is_refill:
        state.stamp = Stamp()
    # The change may be the cure that they asked for. Those that still hold are given again.
    state.warnings = []


def _rewind(workspace: Workspace, state: SourceState, stage: Stage, batch_ids: Iterable[str]) -> None:
    for batch_id in batch_ids:
        workspace.ledger.checkpoints.rewind(*state.scope, stage, batch_id=batch_id)


def _rewind_newest(workspace: Workspace, state: SourceState, stage: Stage) -> None:
    """Gives the stage something to do, so that it runs even though nothing has arrived."""
    workspace.ledger.checkpoints.rewind(*state.scope, stage, number=state.last_raw_number)

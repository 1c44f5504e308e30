"""The one judge of what is due for a tenant and source, and of what needs attention. It reads and writes nothing."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date

from kds_etl.identity import Stage
from kds_etl.pipeline.adapter import Problem
from kds_etl.pipeline.recovery import backoff
from kds_etl.pipeline.recovery.actions import (
    Action,
    CatchUp,
    NoteLostRaw,
    Reprocess,
    Republish,
    Resync,
    UpdateModels,
)
from kds_etl.pipeline.recovery.observe import LakeStanding, Observed
from kds_etl.pipeline.recovery.restore_detection import is_stale, lacks_rows
from kds_etl.pipeline.recovery.state import Failure, Phase, SourceState
from kds_etl.plurals import counted
from kds_etl.time_spans import ago


@dataclass(frozen=True)
class Assessment:
    # Why nothing may run, whoever asks.
    stop: str | None = None
    # What `apply` must do before any stage runs.
    action: Action | None = None
    # The business dates with work waiting.
    days: frozenset[date] = frozenset()
    # Whether one run must take every date.
    is_one_job: bool = False
    # Whether runs that no person started must wait.
    must_wait: bool = False
    # The dates that they may load even so, since only publishing has failed.
    days_to_load: frozenset[date] = frozenset()
    # Whether a reader would miss rows that were loaded.
    lacks_rows: bool = False
    problems: list[Problem] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)


def assess(state: SourceState, observed: Observed) -> Assessment:
    stop = _stop(state, observed)
    action = None if stop else _action(state, observed)
    is_lost = state.is_refilling or (observed.stamps is not None and lacks_rows(state, observed.stamps))
    # These two name no waiting work, and only a run can clear them.
    is_owed_a_run = any(failure.step == backoff.START for failure in state.failures) or bool(stop)
    blocked = {f.step for f in state.failures if backoff.blocks(f, observed.versions, observed.now)}
    to_load = (work.day for work in observed.work if work.stage != Stage.CURATED_TO_S3)
    return Assessment(
        stop=stop,
        action=action,
        days=frozenset(work.day for work in observed.work),
        is_one_job=bool(action) or state.phase != Phase.LOADING or (is_owed_a_run and not observed.work),
        must_wait=bool(blocked),
        days_to_load=frozenset(to_load if blocked == {Stage.CURATED_TO_S3} else ()),
        lacks_rows=is_lost,
        problems=list(_problems(state, observed, stop, is_lost)),
        notices=list(_notices(state, observed, action)),
    )


def _stop(state: SourceState, observed: Observed) -> str | None:
    afresh = f"`kds-etl remove-tenant {state.tenant_id}` would delete all its data, to start afresh."
    if observed.lake == LakeStanding.STRANGE:
        return (
            "The lake has nothing of what the ledger says was loaded. If `lake` has changed, copy the earlier lake "
            f"here. If that is lost, `kds-etl recover` goes on with the rows in the warehouse. {afresh}"
        )
    if observed.lake == LakeStanding.UNINDEXED:
        return (
            "The ledger knows nothing of what was loaded, and the lake has no journal of it. Go back to the earlier "
            f"`ledger`, or restore it here. {afresh}"
        )
    return None


def _action(state: SourceState, observed: Observed) -> Action | None:
    if observed.lake == LakeStanding.BEHIND:
        return Resync()
    if observed.lake == LakeStanding.AHEAD:
        return CatchUp()
    old, new = state.versions, observed.versions
    if not new:
        return None
    if not old:
        is_refill = observed.stamps is not None and state.source_type not in observed.stamps
        return Reprocess(new, "the ledger was rebuilt", is_refill=is_refill) if state.last_raw_number else None
    if observed.stamps is not None and is_stale(state, observed.stamps):
        if lacks_rows(state, observed.stamps):
            return Reprocess(new, "its warehouse was lost", is_refill=True)
        return Reprocess(new, "the ledger was restored")
    if not state.last_raw_number:
        return None
    if old.inputs != new.inputs:
        return Reprocess(new, "settings, declarations or the release have changed")
    if changed := sorted(name for name in old.tables | new.tables if old.tables.get(name) != new.tables.get(name)):
        return Reprocess(new, f"the declaration of {', '.join(changed)} has changed", tables=changed)
    if old.models != new.models:
        return UpdateModels(new)
    if observed.lost_raw is not None and observed.lost_raw != state.lost_raw.keys():
        return NoteLostRaw(observed.lost_raw)
    if observed.missing_files:
        return Republish(observed.missing_files)
    return None


def _problems(state: SourceState, observed: Observed, stop: str | None, is_lost: bool) -> Iterator[Problem]:
    run = f"kds-etl run {state.source_type} --tenant {state.tenant_id}"
    if stop:
        yield Problem("history", stop)
    if is_lost:
        yield Problem("lost", f"Its warehouse was lost, or is an older copy. `{run}` refills it from raw.")
    if missing := observed.missing_files or state.unpublished:
        files = counted(sum(map(len, missing.values())), "published file")
        yield Problem("lost", f"The lake lacks {files} of {', '.join(missing)}. `{run}` writes them again.")
    if lost := sorted(state.lost_raw if observed.lost_raw is None else observed.lost_raw):
        yield from _lost_raw(state, lost)
    for failure in state.failures:
        if failure.error != stop:
            yield _failed(failure, observed, run)


def _lost_raw(state: SourceState, days: list[date]) -> Iterator[Problem]:
    way_out = f"Restore them, or run `kds-etl dismiss raw_lost --tenant {state.tenant_id}`."
    for day in days:
        # With a subject of its own, since whoever dismissed the loss was told that the rows stay.
        if day in state.lost_rows:
            outcome, subject = "No other copy was left, so the tables lack their rows.", f"{day} rows"
        else:
            outcome, subject = "Their rows stay, but cannot be read again when settings change.", str(day)
        yield Problem("raw_lost", f"Raw files of {day} are gone. {outcome} {way_out}", subject=subject)


def _failed(failure: Failure, observed: Observed, run: str) -> Problem:
    if failure.is_incomplete:
        reset = " --reset" * (failure.step == backoff.RECONCILIATION)
        message = f"{failure.day}: {failure.error}\n`{run} --date {failure.day}{reset}` tries again."
        return Problem("incomplete", message, subject=failure.subject)
    what = f"{failure.step} of {failure.day} failed {ago(failure.at, observed.now)}"
    if not failure.is_permanent:
        return Problem("failing", f"{what}, on attempt {failure.attempts}: {failure.error}")
    if backoff.is_outdated(failure, observed.versions):
        return Problem("stopped", f"{what}. The models or settings have changed since. `{run}` tries again.")
    return Problem("stopped", f"{what}, and retrying cannot help: {failure.error}")


def _notices(state: SourceState, observed: Observed, action: Action | None) -> Iterator[str]:
    if isinstance(action, Reprocess) and not action.is_refill:
        yield f"Its next run reprocesses it, since {action.cause}."
    elif isinstance(action, CatchUp | Resync):
        yield "The ledger and the lake's journal differ. Its next run brings them into line."
    if state.phase != Phase.LOADING:
        stage = min((work.stage for work in observed.work if work.stage.earlier), key=list(Stage).index, default=None)
        days = counted(sum(work.stage == stage for work in observed.work), "day")
        yield f"It is being reprocessed, since {state.cause}." + (f" {stage} has {days} left." if stage else "")
    for warning in backoff.recent_warnings(state, observed.now):
        yield f"Warned {ago(warning.at, observed.now)}: {warning.text}"

"""Records failures and warnings in a state, and says when runs that no person started may try again."""

import re
from collections.abc import Collection, Iterator, Sequence
from datetime import date, datetime, timedelta

from kds_etl.errors import KdsEtlError, PermanentError
from kds_etl.ledger.records import fingerprint, utc_now
from kds_etl.pipeline.recovery.state import Failure, RunWarning, SourceState, Versions
from kds_etl.warehouse.base import RefusedError

# The steps of a run that are no stage: whatever comes around them, and the check of a partition's counts.
START, RECONCILIATION = "A run", "reconciliation"
_FIRST_DELAY, _LONGEST_DELAY = timedelta(seconds=15), timedelta(minutes=30)
# Each attempt on Redshift is paid for. An outage is no refusal, and is waited out however long it lasts.
_MOST_REPEATS = 4
# Long enough to outlast a weekend.
_WARNINGS_KEPT_FOR, _MOST_WARNINGS = timedelta(days=3), 20


def delay(attempts: int) -> timedelta:
    return min(_FIRST_DELAY * (1 << min(attempts - 1, 10)), _LONGEST_DELAY)


def blocks(failure: Failure, versions: Versions | None, now: datetime) -> bool:
    if failure.is_incomplete or is_outdated(failure, versions):
        return False
    return failure.is_permanent or is_recent(failure, now)


def is_recent(failure: Failure, now: datetime) -> bool:
    return timedelta() <= now - failure.at < delay(failure.attempts)


def is_outdated(failure: Failure, versions: Versions | None) -> bool:
    """Whether the settings or models have changed since, which may be the cure."""
    return versions is None or failure.versions != _fingerprint(versions)


def describe_error(error: BaseException) -> str:
    return str(error) if isinstance(error, KdsEtlError | OSError) else f"{type(error).__name__}: {error}"


def record_failure(
    state: SourceState,
    step: str,
    day: date,
    error: BaseException | str,
    versions: Versions | None = None,
    *,
    is_incomplete: bool = False,
) -> None:
    earlier = [failure for failure in state.failures if (failure.step, failure.day) == (step, day)]
    causes = () if isinstance(error, str) else (error, error.__cause__)
    failure = Failure(
        step=step,
        day=day,
        error=(error if isinstance(error, str) else describe_error(error)) or type(error).__name__,
        at=utc_now(),
        attempts=earlier[0].attempts + 1 if earlier else 1,
        is_permanent=any(isinstance(cause, PermanentError) for cause in causes),
        is_incomplete=is_incomplete,
        versions=_fingerprint(versions or state.versions),
    )
    # An error may quote input, and no database takes half a surrogate pair.
    failure.error = failure.error.encode(errors="backslashreplace").decode()
    if earlier and _without_ids(earlier[0].error) == _without_ids(failure.error):
        failure.repeats = earlier[0].repeats + 1
    if failure.repeats >= _MOST_REPEATS and any(isinstance(cause, RefusedError) for cause in causes):
        failure.is_permanent = True
    clear_failures(state, step, [day])
    state.failures.append(failure)


def _without_ids(error: str) -> str:
    """Redshift's errors hold the ids of the query, the process and the request."""
    return re.sub(r"\S*\d\S*", "", error)


def clear_failures(state: SourceState, step: str, days: Collection[date] | None = None) -> None:
    state.failures = [f for f in state.failures if f.step != step or (days is not None and f.day not in days)]


def record_warnings(state: SourceState, stage: str, texts: Sequence[str]) -> None:
    now = utc_now()
    new = (RunWarning(text=text.encode(errors="backslashreplace").decode(), at=now, stage=stage) for text in texts)
    # A warning that differs only in its counts is the same one again.
    latest = {re.sub(r"\b\d[\d,]*\b", "", warning.text): warning for warning in (*recent_warnings(state, now), *new)}
    state.warnings = sorted(latest.values(), key=lambda warning: warning.at)[-_MOST_WARNINGS:]


def recent_warnings(state: SourceState, now: datetime) -> Iterator[RunWarning]:
    return (warning for warning in state.warnings if now - warning.at < _WARNINGS_KEPT_FOR)


def _fingerprint(versions: Versions | None) -> str:
    return fingerprint(versions and versions.model_dump())

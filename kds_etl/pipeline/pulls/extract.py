"""extract_raw: pulls each location's day, and keeps the replies that differ from the last ones."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial

from kds_etl.errors import KdsEtlError
from kds_etl.identity import Trigger
from kds_etl.ledger.records import fingerprint
from kds_etl.pipeline.adapter import StageContext, StageResult
from kds_etl.pipeline.personal.forgotten import blank_on_arrival
from kds_etl.pipeline.pulls import twins
from kds_etl.pipeline.pulls.calls import Call, Reply
from kds_etl.pipeline.pulls.coverage import Coverage
from kds_etl.pipeline.pulls.errors import PullError
from kds_etl.pipeline.pulls.pacing import Pacer
from kds_etl.pipeline.pulls.readings import read_texts
from kds_etl.pipeline.pulls.replies import RawReply
from kds_etl.pipeline.pulls.source import Operation, PulledSource

# More than may call at once, so that locations that are backing off do not hold up the rest.
_LOCATIONS_AT_ONCE = 16
# Replies that belong to no day, such as names, rarely change. They are asked for this many times less often.
_UNDATED_SPACING_FACTOR = 30


@dataclass
class _Outcome:
    """Of one location. `stored` has the number of records in each new raw file."""

    stored: dict[str, int] = field(default_factory=dict)
    errors: list[str] = field(default_factory=list)
    # Of the first operation's records. None unless the location has its day.
    marks: list[int] | None = None
    age: int = 0


def extract_raw(source: PulledSource, context: StageContext) -> StageResult:
    coverage, day = Coverage(context.workspace, source, context.tenant), context.partition.business_date
    outcomes = _Pull(source, context).run(_locations(source, context, coverage))
    stored = {key: records for outcome in outcomes.values() for key, records in outcome.stored.items()}
    ages = {location_id: outcome.age for location_id, outcome in outcomes.items() if outcome.marks is not None}
    coverage.record(day, ages, {key: outcome.errors for key, outcome in outcomes.items()}, has_raw=bool(stored))
    errors = [error for outcome in outcomes.values() for error in outcome.errors]
    if outcomes and not ages:
        raise KdsEtlError("\n".join(error for own in coverage.errors(day).values() for error in own))
    result = StageResult(errors=errors, raw_files=list(stored), raw_size=sum(stored.values()))
    result.earlier_errors = [error for key, own in coverage.errors(day).items() if key not in outcomes for error in own]
    result.counts[context.batch.batch_id].received = result.raw_size
    result.details["locations"] = {
        location_id: "failed" if outcome.errors else "changed" if outcome.stored else "unchanged"
        for location_id, outcome in outcomes.items()
    }
    return result


def _locations(source: PulledSource, context: StageContext, coverage: Coverage) -> list[str]:
    """A schedule that goes back for one location must not move the first day of a newer one."""
    settings, day = source.settings_of(context.tenant), context.partition.business_date
    if context.locations:
        return [location_id for location_id in settings.location_ids if location_id in context.locations]
    today = context.tenant.service_date_at(datetime.now(UTC))
    if context.batch.trigger == Trigger.SCHEDULE and (today - day).days > max(settings.nightly_days, 1):
        return [key for key in settings.location_ids if (first := coverage.first_day(key)) and first <= day]
    return [key for key in settings.location_ids if settings.first_day.get(key, day) <= day]


class _Pull:
    def __init__(self, source: PulledSource, context: StageContext) -> None:
        self._source, self._context, self._settings = source, context, source.settings_of(context.tenant)
        self._ledger, self._day = context.workspace.ledger, context.partition.business_date
        self._pacer = Pacer(self._ledger, source.name, context.tenant.id, self._settings)
        earlier = self._ledger.checkpoints.raw_batches(source.name, context.tenant.id, business_date=self._day)
        replies = {key: RawReply.at(key) for raw in earlier for key in raw.files}
        self._latest = {(reply.location_id, reply.operation): key for key, reply in replies.items()}
        self._with_one_token = twins.with_one_token(self._settings)

    def run(self, locations: list[str]) -> dict[str, _Outcome]:
        with ThreadPoolExecutor(_LOCATIONS_AT_ONCE) as pool:
            try:
                outcomes = dict(zip(locations, pool.map(self._location, locations), strict=True))
            finally:
                self._pacer.stop()
        if not any(outcome.marks for outcome in outcomes.values()):
            return outcomes
        pulled = {key: outcome.marks for key, outcome in outcomes.items() if outcome.marks is not None}
        others = {key: self._stored_marks(key) for key in self._settings.location_ids if key not in pulled}
        for location_id, reason in twins.with_the_same_records(pulled | others).items():
            if location_id in pulled:
                self._context.lake.delete(outcomes[location_id].stored)
                outcomes[location_id] = _refused(location_id, reason)
        return outcomes

    def _location(self, location_id: str) -> _Outcome:
        if reason := self._with_one_token.get(location_id):
            return _refused(location_id, reason)
        today = self._context.tenant.service_date_at(datetime.now(UTC), location_id)
        outcome = _Outcome(age=max((today - self._day).days, 0))
        for operation in (each for each in self._source.operations if each.is_wanted(self._settings)):
            try:
                (self._pull_day if operation.tables else self._pull_undated)(location_id, operation, outcome)
            except PullError as error:
                if operation is self._source.main:
                    return _refused(location_id, str(error))
                outcome.errors.append(f"Location {location_id} loads without a new reply to {error}")
                # If the server is down, each further call would only back off as well.
                if error.is_transient:
                    break
        return outcome

    def _pull_day(self, location_id: str, operation: Operation, outcome: _Outcome) -> None:
        reply, is_main = self._call(location_id, operation), operation is self._source.main
        raw = RawReply.of(location_id, operation.name, reply.content, was_open=not outcome.age)
        self._keep(raw, reply, self._latest.get((location_id, operation.name)), outcome)
        if is_main:
            outcome.marks = reply.marks

    def _pull_undated(self, location_id: str, operation: Operation, outcome: _Outcome) -> None:
        where = self._source.name, f"names:{fingerprint(location_id, operation.name)}", self._context.tenant.id
        note = self._ledger.notes.get(*where)
        # The note is written before its batch succeeds, so it may be of one that never did.
        key = note["key"] if note and self._ledger.checkpoints.taken([note["key"]]) else None
        if key and 0 <= time.time() - note["at"] < _UNDATED_SPACING_FACTOR * self._settings.seconds_between_calls:
            return
        reply = self._call(location_id, operation)
        key = self._keep(RawReply.of(location_id, operation.name, reply.content), reply, key, outcome)
        self._ledger.notes.put(*where, {"key": key, "at": time.time()})

    def _call(self, location_id: str, operation: Operation) -> Reply:
        return Call(self._settings, location_id, self._day, operation, self._pacer).make()

    def _keep(self, raw: RawReply, reply: Reply, latest_key: str | None, outcome: _Outcome) -> str:
        """Stores a reply unless it equals the latest. If that one's file was lost, this puts it back."""
        lake = self._context.lake
        if not latest_key or raw != RawReply.at(latest_key):
            lake.put(key := raw.key(self._context.batch, self._source.suffix), reply.content)
            outcome.stored[key] = len(reply.marks)
            return key
        if not lake.has(latest_key):
            lake.put(latest_key, reply.content)
            blank_on_arrival(
                self._context.workspace, self._context.tenant.id, [latest_key], partial(read_texts, self._source)
            )
        return latest_key

    def _stored_marks(self, location_id: str) -> list[int]:
        with suppress(KeyError, FileNotFoundError):
            key = self._latest[location_id, self._source.main.name]
            return Reply.of(self._source.main, self._context.lake.get(key)).marks
        return []


def _refused(location_id: str, reason: str) -> _Outcome:
    return _Outcome(errors=[f"Location {location_id} keeps its last good day. {reason}"])

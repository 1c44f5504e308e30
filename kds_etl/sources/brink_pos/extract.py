"""extract_raw: pulls each location's day, and keeps the replies that differ from the last ones."""

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from kds_etl.errors import KdsEtlError
from kds_etl.ledger.records import fingerprint
from kds_etl.pipeline.adapter import StageContext, StageResult
from kds_etl.sources.brink_pos.pacing import Pacer
from kds_etl.sources.brink_pos.raw import RawReply
from kds_etl.sources.brink_pos.settings import SOURCE, tenant_settings
from kds_etl.sources.brink_pos.soap import (
    BUMPS,
    DESTINATIONS,
    ITEMS,
    ORDERS,
    QUEUES,
    BrinkError,
    Operation,
    is_nil,
    records,
)

# More than may call at once, so that locations that are backing off do not hold up the rest.
_LOCATIONS_AT_ONCE = 16
# Names belong to no day and rarely change, so they are asked for this many times less often: hourly by default.
_NAMES_SPACING_FACTOR = 30


@dataclass
class _Outcome:
    """Of one location. `stored` has the number of records in each new raw file."""

    stored: dict[str, int] = field(default_factory=dict)
    errors: list[str] = field(default_factory=list)
    has_day: bool = False


def extract_raw(context: StageContext) -> StageResult:
    outcomes = _Pull(context).run()
    errors = [error for outcome in outcomes.values() for error in outcome.errors]
    if not any(outcome.has_day for outcome in outcomes.values()):
        raise KdsEtlError("\n".join(errors))
    stored = {key: records for outcome in outcomes.values() for key, records in outcome.stored.items()}
    result = StageResult(errors=errors, raw_files=list(stored), raw_size=sum(stored.values()))
    result.counts[context.batch.batch_id].received = result.raw_size
    result.details["locations"] = {
        location_id: "failed" if outcome.errors else "changed" if outcome.stored else "unchanged"
        for location_id, outcome in outcomes.items()
    }
    return result


class _Pull:
    def __init__(self, context: StageContext) -> None:
        self._context, self._settings = context, tenant_settings(context.tenant)
        self._ledger, self._day = context.workspace.ledger, context.partition.business_date
        self._pacer = Pacer(self._ledger, context.tenant.id, self._settings)
        earlier = self._ledger.checkpoints.raw_batches(SOURCE, context.tenant.id, business_date=self._day)
        replies = {key: RawReply.at(key) for raw in earlier for key in raw.files}
        self._latest = {(reply.location_id, reply.operation): key for key, reply in replies.items()}

    def run(self) -> dict[str, _Outcome]:
        locations = self._settings.location_ids
        with ThreadPoolExecutor(_LOCATIONS_AT_ONCE) as pool:
            try:
                return dict(zip(locations, pool.map(self._location, locations), strict=True))
            finally:
                self._pacer.stop()

    def _location(self, location_id: str) -> _Outcome:
        from kds_etl.sources.brink_pos.client import Client

        outcome, with_kitchen = _Outcome(), self._settings.kitchen_times
        try:
            client = Client(self._settings, location_id, self._pacer)
            # Nothing is kept until both have come, so a day's orders and bumps are always of one moment.
            day = {operation: client.call(operation, self._day) for operation in [ORDERS] + [BUMPS] * with_kitchen}
            for operation, reply in day.items():
                if not reply.records and is_nil(operation, reply.content) and self._had_records(location_id, operation):
                    raise BrinkError(f"{operation.name}: the reply's {operation.collection} is nil, and was not before")
        except BrinkError as error:
            return _Outcome(errors=[f"Location {location_id} keeps its last good day. {error}"])
        outcome.has_day = True
        for operation, reply in day.items():
            raw = RawReply.of(location_id, operation, reply.content)
            if not self._is_stored(raw, reply.content, self._latest.get((location_id, operation))):
                outcome.stored[self._store(raw, reply.content)] = reply.records
        for operation in [QUEUES] * with_kitchen + [DESTINATIONS, ITEMS]:
            key, age = self._last_names(location_id, operation)
            if key and 0 <= age < _NAMES_SPACING_FACTOR * self._settings.seconds_between_calls:
                continue
            try:
                reply = client.call(operation, self._day)
            except BrinkError as error:
                outcome.errors.append(f"Location {location_id} keeps its earlier names. {error}")
                # If Brink is down, each further call would only back off as well.
                if error.is_transient:
                    break
                continue
            raw = RawReply.of(location_id, operation, reply.content)
            if not self._is_stored(raw, reply.content, key):
                key = self._store(raw, reply.content)
                outcome.stored[key] = reply.records
            note = {"key": key, "at": time.time()}
            self._ledger.notes.put(SOURCE, _names_note(location_id, operation), self._context.tenant.id, note)
        return outcome

    def _had_records(self, location_id: str, operation: Operation) -> bool:
        key = self._latest.get((location_id, operation))
        if not key or not self._context.lake.has(key):
            return bool(key)
        return any(True for _ in records(operation, self._context.lake.get(key)))

    def _last_names(self, location_id: str, operation: Operation) -> tuple[str | None, float]:
        """The latest reply, in whichever partition, and the seconds since Brink confirmed it."""
        note = self._ledger.notes.get(SOURCE, _names_note(location_id, operation), self._context.tenant.id)
        # The note is written before its batch succeeds, so it may be of one that never did.
        if note and self._ledger.checkpoints.taken([note["key"]]):
            return note["key"], time.time() - note["at"]
        return None, 0

    def _is_stored(self, raw: RawReply, content: bytes, latest_key: str | None) -> bool:
        """Whether the reply is the same as the latest. If that one's file was lost, this puts it back."""
        if not latest_key or raw != RawReply.at(latest_key):
            return False
        if not self._context.lake.has(latest_key):
            self._context.lake.put(latest_key, content)
        return True

    def _store(self, raw: RawReply, content: bytes) -> str:
        self._context.lake.put(key := raw.key(self._context.batch), content)
        return key


def _names_note(location_id: str, operation: Operation) -> str:
    return f"names:{fingerprint(location_id, operation.name)}"

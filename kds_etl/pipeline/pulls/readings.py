"""Reads the stored replies of one day, and says which of them count."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from functools import lru_cache

from kds_etl.pipeline import losses
from kds_etl.pipeline.adapter import StageContext
from kds_etl.pipeline.normalized import staging_rows, text_limits
from kds_etl.pipeline.personal.fields import is_about_people
from kds_etl.pipeline.pulls.errors import PullError, UnreadableError
from kds_etl.pipeline.pulls.replies import RawReply
from kds_etl.pipeline.pulls.source import Operation, PulledSource, Record
from kds_etl.pipeline.workspace import Workspace

_READINGS_KEPT = 8


@dataclass
class Reading:
    """Of one reply."""

    kept: dict[Hashable, Record] = field(default_factory=dict)
    duplicates: int = 0
    # The places in the reply, from 1, of the records with each problem.
    unreadable: defaultdict[str, list[int]] = field(default_factory=lambda: defaultdict(list))
    # None stands for any key that cannot be read.
    unreadable_keys: set[Hashable] = field(default_factory=set)

    @property
    def size(self) -> int:
        return len(self.kept) + self.duplicates + sum(map(len, self.unreadable.values()))

    def contents(self, *, is_earlier: bool = False) -> losses.Contents:
        """Its columns are its amounts and its kinds of part, since a time may rightly go when an order is opened again.

        So may a part that few records had, such as a discount.
        """
        rows = (record.rows[0][1] for record in self.kept.values())
        amounts = dict.fromkeys(name for row in rows for name, value in row.items() if isinstance(value, Decimal))
        parts = Counter(name for record in self.kept.values() for name in dict(record.rows[1:]))
        usual = (name for name, count in parts.items() if not is_earlier or 2 * count > len(self.kept))
        return losses.Contents(self.size, [*amounts, *usual])

    def has_only_strays(self, day: date) -> bool:
        dates = {record.own_date for record in self.kept.values()}
        return bool(dates) and dates.isdisjoint({None, day}) and not self.unreadable

    def may_hide(self, key: Hashable) -> bool:
        """Whether the record may be among the unreadable ones, and so has not vanished at the source."""
        return key not in self.kept and not self.unreadable_keys.isdisjoint({key, None})

    def refuse(self, place: int, key: Hashable, problem: str) -> None:
        self.unreadable[problem].append(place)
        self.unreadable_keys.add(key)


def read_reply(operation: Operation, content: bytes, context: StageContext | None = None) -> Reading:
    """With a context, a record that its staging tables would refuse is unreadable too."""
    reading, places = Reading(), {}
    for place, element in enumerate(operation.records(content), 1):
        try:
            if (record := operation.read(element)).key in (None, ""):
                raise UnreadableError("it has no id")
        except (UnreadableError, ValueError, ArithmeticError, LookupError, TypeError, AttributeError) as error:
            # Only our own error is sure not to quote a value.
            problem = str(error) if isinstance(error, UnreadableError) else f"reading it gave a {type(error).__name__}"
            reading.refuse(place, _key_of(operation, element), problem)
            continue
        earlier = reading.kept.get(record.key)
        reading.duplicates += earlier is not None
        if not (earlier and earlier.at) or (record.at and record.at >= earlier.at):
            reading.kept[record.key], places[record.key] = record, place
    for key, problem in list(_misfits(context, reading.kept)) if context else ():
        if reading.kept.pop(key, None):
            reading.refuse(places[key], key, problem)
    if reading.unreadable and not reading.kept:
        # A reply of which nothing can be read is not trusted to say what has vanished.
        reading.unreadable_keys.add(None)
    return reading


def read_texts(source: PulledSource, workspace: Workspace, key: str, content: bytes) -> Iterator[str]:
    with suppress(PullError, ValueError, LookupError, StopIteration):
        for record in read_reply(source.operation(RawReply.at(key).operation), content).kept.values():
            values = (value for _, row in record.rows for name, value in row.items() if not is_about_people(name))
            yield from (value for value in values if isinstance(value, str))


def _key_of(operation: Operation, element: object) -> Hashable:
    try:
        return None if (key := operation.key(element)) == "" else key
    except (UnreadableError, ValueError, LookupError, TypeError, AttributeError):
        return None


def _misfits(context: StageContext, records: Mapping[Hashable, Record]) -> Iterator[tuple[Hashable, str]]:
    by_table = defaultdict(list)
    for key, record in records.items():
        for name, row in record.rows:
            by_table[name].append((key, row))
    for name, rows in by_table.items():
        table = context.project.staging_table(context.partition.source_type, name)
        for column, most in text_limits(context, table).items():
            too_long = (key for key, row in rows if len(str(row.get(column) or "").encode(errors="replace")) > most)
            yield from ((key, f"{name}.{column} is longer than the {most} bytes declared for it") for key in too_long)

        def fits(some: list[Mapping[str, object]]) -> bool:
            try:
                staging_rows(table, "", some)  # noqa: B023
            except (ValueError, TypeError, OverflowError):
                return False
            return True

        for key, row in () if fits([row for _, row in rows]) else rows:
            for declared in table.declared if not fits([row]) else ():
                if not fits([{declared.name: row.get(declared.name)}]):
                    yield key, f"{name}.{declared.name} does not fit its type, {declared.data_type}"


class Replies:
    """Those of the context's day. Each is named by its key in the lake."""

    def __init__(self, source: PulledSource, context: StageContext) -> None:
        self._source, self._context, ledger = source, context, context.workspace.ledger
        self._choices = losses.choices(ledger, source.name, context.tenant.id)
        self._series: dict[tuple[str, str], list[str]] = {}
        day = context.partition.business_date
        for raw in ledger.checkpoints.raw_batches(source.name, context.tenant.id, business_date=day):
            for key in raw.files:
                reply = RawReply.at(key)
                self._series.setdefault((reply.location_id, reply.operation), []).append(key)
        self._losses: dict[str, str | None] = {}
        self.reading = lru_cache(_READINGS_KEPT)(self._read)

    def _read(self, key: str) -> Reading:
        operation = self._source.operation(RawReply.at(key).operation)
        return read_reply(operation, self._context.lake.get(key), self._context)

    def later(self, key: str) -> list[str]:
        series = self._series_of(key)
        return series[series.index(key) + 1 :]

    def is_superseded(self, key: str) -> bool:
        return any(not self.loss(later) for later in self.later(key))

    def loss(self, key: str) -> str | None:
        """Why it is held, if it is."""
        if key not in self._losses:
            self._losses[key] = None if self._choices.get(choice_key(key)) == losses.REPLACE else self._weigh(key)
        return self._losses[key]

    def _weigh(self, key: str) -> str | None:
        reply = RawReply.at(key)
        if not self._source.operation(reply.operation).tables or not self._context.lake.has(key):
            return None
        reading = self.reading(key)
        # While a day is open its replies come often, and each is soon replaced.
        is_another_days = reading.has_only_strays(self._context.partition.business_date)
        if (reply.was_open and reading.size and not is_another_days) or (reading.unreadable and not reading.kept):
            return None
        if not (earlier := next(self._earlier(key), None)):
            return None
        before = self.reading(earlier) if self._context.lake.has(earlier) else Reading(duplicates=1)
        is_empty = is_another_days and reading.kept.keys().isdisjoint(before.kept)
        return losses.loss([before.contents(is_earlier=True)], losses.Contents(0) if is_empty else reading.contents())

    def last_good(self, key: str) -> dict[Hashable, Record]:
        """The last good versions of a reply's unreadable records. Earlier replies are read only as needed."""
        reading, found = self.reading(key), dict[Hashable, Record]()
        # Any record but those in `seen` is sought while `wanted` has None.
        seen, wanted = set(reading.kept), reading.unreadable_keys - reading.kept.keys()
        replies = map(self.reading, self._earlier(key))
        while wanted and (older := next(replies, None)):
            sought = older.kept.keys() - seen if None in wanted else older.kept.keys() & wanted
            found |= {key: record for key, record in older.kept.items() if key in sought}
            seen |= older.kept.keys()
            # What this reply did not hold in any form had vanished by then, or was yet to come.
            hidden = older.unreadable_keys if None in wanted else filter(older.may_hide, wanted)
            wanted = set(hidden) - seen
        return found

    def _earlier(self, key: str) -> Iterator[str]:
        """Those that counted, newest first."""
        series = self._series_of(key)
        return (earlier for earlier in reversed(series[: series.index(key)]) if not self.loss(earlier))

    def _series_of(self, key: str) -> list[str]:
        reply = RawReply.at(key)
        return self._series[reply.location_id, reply.operation]


def choice_key(key: str) -> str:
    """It stays the same when the tenant is renamed."""
    return "/".join(key.split("/")[-2:])

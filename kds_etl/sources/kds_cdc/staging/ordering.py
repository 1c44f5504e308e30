"""The order of one key's changes. Positions give it for nearly every key, and this is the rule for the rest.

The result is stored in the log, so models, `trace` and the other steps read `ORDER` and never work it out again.
"""

from collections.abc import Container
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum
from typing import NamedTuple

from kds_etl.sources.kds_cdc.formats import positions
from kds_etl.sources.kds_cdc.formats.positions import Nature, commit_of, epoch_of, log_of, nature_of
from kds_etl.sources.kds_cdc.origins import Origin

ORDER = "coalesce(_cdc_moved_to, _cdc_position)"

# MySQL stamps a change with the start of its statement, which may then wait 50 s for a lock.
_CLOCK_TOLERANCE = timedelta(seconds=60)
# No connector restarts faster than this.
_RESTART_TIME = timedelta(seconds=1)


class LeftOut(StrEnum):
    """Why a change in the log does not count. All but a repeat are also set aside."""

    REPEAT = "repeat"
    OTHER_ORIGIN = "other_origin"
    RESTARTED = "restarted"


class Times(NamedTuple):
    committed_at: datetime | None
    seen_at: datetime | None


@dataclass(eq=False, slots=True)
class Change:
    arrival: int
    op: str
    position: str
    # Which record of the source's log it is.
    record: str
    origin: Origin
    # Equal for changes to one key that have the same values.
    content: int
    # A snapshot row counts as committed when its snapshot began.
    times: Times
    moved_to: str | None = None
    left_out: LeftOut | None = None

    @property
    def order(self) -> str:
        return self.moved_to or self.position


def settle(changes: list[Change], active: Container[tuple[str, str]] = ()) -> list[tuple[Change, Change]]:
    """Fills in `moved_to` and `left_out`. Returns the pairs whose order shows that the log started again.

    `active` has each epoch with each place that changed the table in it.
    """
    _leave_out_other_origins(changes, active)
    own = [change for change in changes if not change.left_out]
    _move(own)
    own.sort(key=lambda change: (change.order, change.arrival))
    _leave_out_repeats(own)
    restarts = _restarts(own)
    for first, second in restarts:
        if first.op != "r" and first.arrival > second.arrival:
            first.left_out = LeftOut.RESTARTED
    return restarts


def overtakes(position: str, times: Times, began: Times) -> bool:
    """Whether a streamed change follows a snapshot that has a later position.

    A transaction that was open as the snapshot began has an earlier lsn. With no commit to go by, only times tell.
    PostgreSQL's snapshot is stamped a moment after it is fixed, so one that commits in between is known by its sending.
    """
    is_sent_later = _is_after(times.seen_at, began.seen_at) and log_of(position) == positions.POSTGRESQL
    was_open = is_sent_later and not _is_after(began.committed_at, times.committed_at, _CLOCK_TOLERANCE)
    return nature_of(position) == Nature.LOGGED and (was_open or _is_after(times.committed_at, began.committed_at))


def is_out_of_step(first: Times, second: Times) -> bool:
    """Whether the change that positions put first was made well after the second, and not sent before it."""
    was_sent_first = _is_after(second.seen_at, first.seen_at)
    return _is_after(first.committed_at, second.committed_at, _CLOCK_TOLERANCE) and not was_sent_first


def _is_after(one: datetime | None, other: datetime | None, margin: timedelta = timedelta()) -> bool:
    return one is not None and other is not None and one - other > margin


def _leave_out_other_origins(changes: list[Change], active: Container[tuple[str, str]]) -> None:
    """A key belongs to the default schema, or else to whichever origin committed first.

    It can pass to another in a new epoch, but only if its owner has stopped changing the table, which is then a move.
    """

    def claim(change: Change) -> tuple[object, ...]:
        is_vague = not (change.origin.database and change.origin.schema)
        moment = change.times.committed_at or change.times.seen_at
        return not change.origin.is_default_schema, is_vague, moment, change.position, change.origin

    if len({change.origin for change in changes}) == 1:
        return
    owner = None
    for epoch in sorted({epoch_of(change.position) for change in changes}):
        own = [change for change in changes if epoch_of(change.position) == epoch]
        first = min(own, key=claim).origin
        if not owner or (epoch, owner.place) not in active or first.is_default_schema > owner.is_default_schema:
            owner = first
        for change in own:
            if owner.is_elsewhere_than(change.origin):
                change.left_out = LeftOut.OTHER_ORIGIN


def _move(changes: list[Change]) -> None:
    streamed = [change for change in changes if change.op != "r"]
    committed = [change for change in streamed if nature_of(change.position) == Nature.COMMITTED]
    for change in streamed:
        if nature_of(change.position) == Nature.LOGGED and log_of(change.position) == positions.POSTGRESQL:
            # Its lsn stands in for the previous commit, which puts it behind the rest of its own transaction.
            _move_before(change, [other for other in committed if other.record > change.record])
    for row in (change for change in changes if change.op == "r"):
        _move_before(row, [other for other in streamed if overtakes(other.position, other.times, row.times)])
        # After a quiet spell it has the position of the last transaction, and ranks ahead of that.
        sent_long_before = (
            other.order
            for other in streamed
            if commit_of(other.position) == commit_of(row.position)
            and _is_after(row.times.seen_at, other.times.seen_at, _CLOCK_TOLERANCE)
        )
        if not row.moved_to and (last := max(sent_long_before, default="")) > row.position:
            row.moved_to = last + row.position


def _move_before(change: Change, followers: list[Change]) -> None:
    first = min((other.order for other in followers), default=change.position)
    if first < change.position:
        # A position ends in a letter, so this sorts just ahead of it.
        change.moved_to = f"{first[:-1]}0{change.position}"


def _leave_out_repeats(changes: list[Change]) -> None:
    """A change that is sent again can get another position. Where others come between the copies, the last stands."""
    standing: dict[tuple[str, int, str], Change] = {}
    previous = None
    for change in changes:
        # Two kinds of snapshot can have one position, and the later kind removes the rows of the other.
        identity = (change.record, change.content, nature_of(change.position) if change.op == "r" else "")
        if (copy := standing.get(identity)) and copy is previous and copy.arrival < change.arrival:
            change.left_out = LeftOut.REPEAT
            continue
        if copy and (copy is previous or not _may_be_distinct(copy, change)):
            copy.left_out = LeftOut.REPEAT
        standing[identity] = previous = change


def _may_be_distinct(first: Change, second: Change) -> bool:
    """The statements of a compressed MySQL transaction share a record, and may set a row to the same values twice."""
    is_resent = _is_after(second.times.seen_at, first.times.seen_at, _RESTART_TIME)
    return log_of(first.position) == positions.MYSQL and not is_resent


def _restarts(changes: list[Change]) -> list[tuple[Change, Change]]:
    """Each change, with the oldest of those that positions put after it, if the two are out of step."""
    found, last = [], changes[-1]
    oldest = None
    for change in reversed(changes):
        if log_of(change.position) == positions.UNPOSITIONED_SNAPSHOT:
            # Changes that are made during a load are sent after it. One that was sent before shows a reload.
            if change.content != last.content and _is_after(change.times.seen_at, last.times.seen_at, _CLOCK_TOLERANCE):
                found.append((change, last))
            continue
        if oldest and is_out_of_step(change.times, oldest.times):
            found.append((change, oldest))
        if change.times.committed_at and not (
            oldest and _is_after(change.times.committed_at, oldest.times.committed_at)
        ):
            oldest = change
    return found

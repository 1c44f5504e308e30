"""What a snapshot's marks say about it: whether it has ended, and whether it can be trusted to hold every row."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from kds_etl.sources.kds_cdc.formats.positions import CLOSING_FLAGS, OPENING_FLAGS, SIGNALLED_FLAG, Nature, nature_of
from kds_etl.sources.kds_cdc.marks import Kind, Mark
from kds_etl.sources.kds_cdc.origins import Origin
from kds_etl.sources.kds_cdc.staging.ordering import Times


@dataclass(frozen=True)
class Snapshot:
    connector: str
    position: str
    marks: Sequence[Mark]

    @cached_property
    def times(self) -> Times:
        """Of its beginning."""
        return Times(
            min((mark.committed_at for mark in self.marks if mark.committed_at), default=None),
            min((mark.seen_at for mark in self.marks if mark.seen_at), default=None),
        )

    @property
    def first_received_at(self) -> datetime:
        return min(mark.received_at for mark in self.marks)

    @cached_property
    def ended_at(self) -> datetime | None:
        """When the last of its opening and closing marks was first received. None if it is unfinished."""
        received: dict[tuple[str, str | None], datetime] = {}
        for mark in sorted(self.marks, key=lambda mark: mark.received_at):
            if mark.kind == Kind.SNAPSHOT and mark.detail != "true":
                received.setdefault((mark.origin, mark.detail), mark.received_at)
        flags = {flag for _, flag in received}
        # The unwrapped form may leave the flags out, and its end cannot then be told.
        is_unmarked = flags == {None} and nature_of(self.position) == Nature.START_UP
        return max(received.values()) if "last" in flags or is_unmarked else None

    def origins_of(self, table_name: str) -> list[Origin]:
        return sorted({Origin.parse(mark.origin) for mark in self.marks if mark.table_name == table_name})

    def would_hold(self, origin: Origin) -> bool:
        """Whether it holds other tables of that schema."""
        held = (Origin.parse(mark.origin)._replace(table=origin.table) for mark in self.marks)
        return any(origin.text in other.spellings() for other in held)

    def removes_rows(self, setting: str | None) -> bool:
        if setting == "filtered" or any(mark.detail == SIGNALLED_FLAG for mark in self.marks):
            return False
        return nature_of(self.position) in (Nature.START_UP, Nature.UNKNOWN)

    def fault(self, table_name: str, setting: str | None) -> str | None:
        """Why it cannot be trusted, as far as its own marks tell."""
        if not self._has_all_marks:
            return (
                "some of its opening or closing marks have not come, which needs Debezium 2 or later and, "
                "in the unwrapped form, `snapshot` in add.fields"
            )
        if any(mark.kind == Kind.UNKNOWN_ROW and mark.table_name == table_name for mark in self.marks):
            return "one of its rows was set aside, and its key cannot be read"
        if nature_of(self.position) == Nature.UNKNOWN and setting != "complete":
            return (
                "its messages do not say whether it was filtered. If its snapshots never are, "
                'add snapshots = "complete" to the tenant\'s kds_cdc settings'
            )
        return None

    @cached_property
    def _has_all_marks(self) -> bool:
        """A table of one row has only a closing mark or, if it is the first table, only `first`."""
        flags: defaultdict[str, set[str | None]] = defaultdict(set)
        for mark in self.marks:
            if mark.kind == Kind.SNAPSHOT:
                flags[mark.origin].add(mark.detail)
        # Of a table that is not the tenant's, only the first and last marks of the whole snapshot are passed on.
        own = [seen for origin, seen in flags.items() if Origin.parse(origin).table and seen != {"first"}]
        return any(seen & {*OPENING_FLAGS} for seen in flags.values()) and all(
            seen & {*CLOSING_FLAGS} and (seen & {*OPENING_FLAGS} or "true" not in seen) for seen in own
        )


def snapshots_in(marks: Sequence[Mark]) -> list[Snapshot]:
    """In the order of the log."""
    grouped: defaultdict[tuple[str, str], list[Mark]] = defaultdict(list)
    for mark in marks:
        if mark.kind in (Kind.SNAPSHOT, Kind.UNKNOWN_ROW):
            grouped[mark.position, Origin.parse(mark.origin).connector].append(mark)
    return [Snapshot(connector, position, own) for (position, connector), own in sorted(grouped.items())]

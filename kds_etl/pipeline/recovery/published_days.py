"""Which files each published table should have, kept small, and which of them are gone."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import date

from kds_etl.lake import Lake, delta, layout
from kds_etl.lake.day_parts import own_files, parts_of
from kds_etl.pipeline.recovery.state import SourceState

# A day is its ordinal. These stand for the file of the rows with no service date, and of a table that has no days.
NO_DAY, WHOLE_TABLE = 0, -1


def number(day: date | None) -> int:
    return day.toordinal() if day else NO_DAY


def day_of(day_number: int) -> date | None:
    return date.fromordinal(day_number) if day_number > NO_DAY else None


def published(state: SourceState, table: str) -> set[int]:
    return {day for first, last in state.published.get(table, ()) for day in range(first, last + 1)}


def set_published(state: SourceState, table: str, days: Iterable[int]) -> None:
    ranges: list[tuple[int, int]] = []
    for day in sorted(days):
        first = ranges.pop()[0] if ranges and ranges[-1][1] == day - 1 else day
        ranges.append((first, day))
    state.published[table] = ranges
    state.unpublished.pop(table, None)


def missing_files(lake: Lake, state: SourceState, tables: Iterable[str], *, has_delta: bool) -> dict[str, list[int]]:
    missing = {}
    for table in (table for table in tables if state.published.get(table)):
        by_folder = defaultdict[str, list[str]](list)
        sizes = lake.sizes(root := layout.published(table, state.tenant_id))
        for key in sizes:
            by_folder[key.rpartition("/")[0]].append(key)
        days = sorted(published(state, table))
        if gone := [day for day in days if not parts_of(by_folder[_folder(table, state.tenant_id, day)])]:
            missing[table] = gone
        own = {key.removeprefix(f"{root}/"): sizes[key] for key in own_files(sizes)}
        version = state.delta_versions.get(table, 0)
        if has_delta and not delta.is_whole(lake, layout.delta(table, state.tenant_id), version, own):
            missing[table] = [WHOLE_TABLE]
    return missing


def _folder(table: str, tenant_id: str, day: int) -> str:
    if day == WHOLE_TABLE:
        return layout.published(table, tenant_id)
    return layout.published_day(table, tenant_id, day_of(day))

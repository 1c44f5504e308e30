"""Warnings about what has changed upstream. None of it stops a load."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import yaml

from kds_etl.pipeline.adapter import StageContext
from kds_etl.sources.kds_cdc.declarations import CapturedColumn, CapturedTable
from kds_etl.sources.kds_cdc.formats.reader import Reader
from kds_etl.sources.kds_cdc.normalize.layouts import accepted_names, matching_keys
from kds_etl.sources.kds_cdc.normalize.renames import later_names
from kds_etl.sources.kds_cdc.settings import SOURCE

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_MOST_NAMED = 20
_SHAPES_NOTE = "shapes"
_SHAPES_KEPT = 10


@dataclass(frozen=True)
class Sighting:
    table: CapturedTable
    reader: Reader
    # The keys of the images other than deletes', each under the last position that had them.
    whole_rows: Mapping[str, list[str]]


def column_drift(context: StageContext, sightings: Sequence[Sighting], *, is_latest: bool) -> Iterator[str]:
    """A rename changes a message's schema and may fall between two runs, so all of a table's shapes count together."""
    by_table: dict[tuple[str, str], Sighting] = {}
    for one in sightings:
        # A schema around the change makes no difference to its keys.
        place = (one.table.name, one.reader.name.removesuffix("_with_schema"))
        by_table[place] = replace(one, whole_rows={**by_table.get(place, one).whole_rows, **one.whole_rows})
    for sighting in by_table.values():
        yield from _table_drift(sighting, _earlier_shapes(context, sighting), is_latest=is_latest)


def _table_drift(sighting: Sighting, earlier: list[list[str]], *, is_latest: bool) -> Iterator[str]:
    """Only the latest change can show that a column is gone. Earlier ones may be from before it was added."""
    table, reader = sighting.table.upstream, sighting.reader
    names, seen = accepted_names(sighting.table, reader), _in_order(sighting.whole_rows)
    # With each declared column under its declared name, a former name or another case is no change.
    shapes = [_as_declared(names, keys, reader.own_keys) for keys in (*earlier, *seen)]
    declared = [own[0] for own in names.values()]
    new = {key for keys in shapes[len(earlier) :] for key in keys} - set(declared)
    gone = []
    for column in sighting.table.columns if is_latest and seen and not reader.absent_is_null else ():
        if column.name not in names or (name := names[column.name][0]) in shapes[-1]:
            continue
        if (later := later_names(name, [declared, *shapes])) and later[0] not in declared:
            new -= set(later)
            yield (
                f"{table}.{name} looks renamed to {later[0][:100]}. New rows lack its value and old rows keep the last "
                f"one sent, until the dbt sources file has this line: {_declaration(column, later)}"
            )
        else:
            gone.append(name)
    if new:
        listed = ", ".join(name[:100] for name in sorted(new)[:_MOST_NAMED])
        yield (
            f"{table} has columns that are not declared: {listed}. "
            "They are kept in raw, and declaring them in the dbt sources file fills them in for the past."
        )
    if gone:
        yield (
            f"{table} no longer sends the declared columns {', '.join(sorted(gone))}. Rows keep the last value sent. "
            "If one was renamed, give it `upstream: [new, old]` in the dbt sources file."
        )


def _earlier_shapes(context: StageContext, sighting: Sighting) -> list[list[str]]:
    """The keys that the table's images had before these, oldest first. These are noted for the next run."""
    if sighting.reader.absent_is_null or not (whole_rows := sighting.whole_rows):
        return []
    notes, place = context.workspace.ledger.notes, (SOURCE, _SHAPES_NOTE, context.tenant.id)
    by_table = notes.get(*place) or {}
    known = by_table.get(sighting.table.name, {})
    last_seen = {tuple(keys): position for position, keys in sorted((known | dict(whole_rows)).items()) if keys}
    kept = dict(sorted((position, list(keys)) for keys, position in last_seen.items())[-_SHAPES_KEPT:])
    notes.put(*place, by_table | {sighting.table.name: kept})
    return _in_order({position: keys for position, keys in known.items() if position < min(whole_rows)})


def _in_order(whole_rows: Mapping[str, list[str]]) -> list[list[str]]:
    return [keys for _, keys in sorted(whole_rows.items()) if keys]


def _as_declared(names: Mapping[str, list[str]], keys: list[str], own_keys: tuple[str, ...]) -> list[str]:
    meant: dict[str, list[str]] = {}
    for column, matches in matching_keys(names, keys).items():
        for key in matches:
            meant.setdefault(key, []).append(names[column][0])
    return [name for key in keys for name in meant.get(key, [] if key.startswith(own_keys) else [key])]


def _declaration(column: CapturedColumn, later: list[str]) -> str:
    """The column's line, with whatever else its meta has."""
    meta = {"upstream": [*later, *column.upstream_names]} | column.meta.model_dump(
        exclude_unset=True, exclude={"upstream"}
    )
    line = {"name": column.name, "data_type": column.data_type, "config": {"meta": meta}}
    return (
        "- " + yaml.safe_dump(line, default_flow_style=True, sort_keys=False, width=10**6, allow_unicode=True).strip()
    )


def may_be_shifted_sql(wall_clock: str, committed_at: str) -> str:
    """A change usually stamps a column with the time of its commit. Whole hours apart, that is local time."""
    return f"abs(epoch_us({wall_clock}) - epoch_us({committed_at})) between {54 * 60 * 10**6} and {846 * 60 * 10**6}"


def time_drift(db: "DuckDBPyConnection", table: CapturedTable, typed: str, plain: Sequence[str]) -> Iterator[str]:
    """`plain` selects the table's other rows. None is shifted, so they are counted only if some of these are."""
    is_stamped = "_cdc_op <> 'r' and _cdc_wall_clock is not null and _cdc_committed_at is not null"
    [(stamped, shifted, hours, doubtful)] = db.execute(
        f"""select count_if(is_stamped), count(shift), mode(shift), count_if(_cdc_has_two_readings)
            from (
                select _cdc_has_two_readings, {is_stamped} as is_stamped,
                    case when is_stamped and {may_be_shifted_sql("_cdc_wall_clock", "_cdc_committed_at")}
                        then epoch(_cdc_wall_clock - _cdc_committed_at) / 3600 end as hours,
                    case when abs(hours - round(hours * 2) / 2) < 1 / 30 then round(hours * 2) / 2 end as shift
                from {typed} where _cdc_wall_clock is not null or _cdc_has_two_readings
            )"""
    ).fetchall()
    for select in plain if shifted and shifted >= stamped / 2 else ():
        stamped += db.execute(f"select count(*) from ({select}) where {is_stamped}").fetchall()[0][0]
    if shifted and shifted >= stamped / 2:
        columns = ", ".join(c.name for c in table.columns if c.kind == "timestamp" and not c.meta.local)
        yield (
            f"Times with no zone in {table.upstream} ({columns}) sit {hours:+g} hours from their commit time, so they "
            "look local, but are read as UTC. Declare them with `local: true` in the dbt sources file."
        )
    if doubtful:
        yield (
            f"{doubtful:,} changes to {table.upstream} have a local time in the hour that the autumn clock change "
            "repeats, and were committed too late to tell which. They are read as the second."
        )

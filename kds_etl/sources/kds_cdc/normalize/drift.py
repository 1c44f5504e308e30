"""Warnings about what has changed upstream. None of it stops a load."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from kds_etl.sources.kds_cdc.declarations import CapturedTable
from kds_etl.sources.kds_cdc.normalize.rows import RowReader

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_MOST_NAMED = 20


def column_drift(rows: RowReader, whole_rows: Mapping[str, list[str]], *, is_latest: bool) -> Iterator[str]:
    """`whole_rows` has the keys of the images other than deletes', each under the last position that had them.

    Only the latest change can show that a column is gone. Earlier ones may be from before it was added.
    """
    table, declared, reader = rows.table.upstream, set(rows.fields.values()), rows.reader
    seen = [set(keys) for _, keys in sorted(whole_rows.items()) if keys]
    if new := sorted({key for keys in seen for key in keys - declared if not key.startswith(reader.own_keys)}):
        yield (
            f"{table} has columns that are not declared: {', '.join(name[:100] for name in new[:_MOST_NAMED])}. "
            "They are kept in raw, and declaring them in the dbt sources file fills them in for the past."
        )
    if is_latest and seen and not reader.absent_is_null and (gone := sorted(declared - seen[-1])):
        yield (
            f"{table} no longer sends the declared columns {', '.join(gone)}. Rows keep the last value sent. "
            "If they were renamed or dropped upstream, change the dbt sources file."
        )


def time_drift(db: "DuckDBPyConnection", table: CapturedTable, typed: str) -> Iterator[str]:
    """A change usually stamps a column with the time of its commit. Whole hours apart, that is local time."""
    [(stamped, shifted, hours, doubtful)] = db.execute(
        f"""select count(hours), count(shift), mode(shift), count_if(_cdc_has_two_readings)
            from (
                select
                    _cdc_has_two_readings,
                    case when _cdc_op <> 'r' then epoch(_cdc_wall_clock - _cdc_committed_at) / 3600 end as hours,
                    case when abs(hours) between 0.9 and 14.1 and abs(hours - round(hours * 2) / 2) < 1 / 30
                        then round(hours * 2) / 2 end as shift
                from {typed} where _cdc_wall_clock is not null or _cdc_has_two_readings
            )"""
    ).fetchall()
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

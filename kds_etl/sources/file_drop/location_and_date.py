"""SQL that gives a file's checked rows their location, UTC times, service date and keys."""

from collections.abc import Mapping

import pyarrow as pa

from kds_etl.dbt.project import StagingTable
from kds_etl.sources.file_drop.validation.contracts import Contract, Load
from kds_etl.warehouse.sql import literal, quote

# A time that occurs twice when the clocks go back is taken as the first. DuckDB alone would take the second.
TO_UTC_MACRO = """
    create macro to_utc(wall_clock, zone) as timezone('UTC', least(
        timezone(zone, wall_clock), timezone(zone, wall_clock - interval 1 hour) + interval 1 hour
    ))"""
PLACED_COLUMNS = ("location_id", "service_date", "occurred_at")
# For each file and location text, the location and its calendar. `day` is that of the file's download.
CALENDARS = pa.schema(
    {"_n": pa.int64()}
    | dict.fromkeys(("text", "location_id", "zone"), pa.string())
    | {"day_start": pa.int32(), "day": pa.date32()}
)


def placed_rows_sql(contract: Contract, load: Load, table: StagingTable, limits: Mapping[str, int]) -> str:
    """Reads `calendars`, and `passed`: the rows of some files, which `_n` numbers.

    Gives the staging table's own columns, `_n`, `_file_line`, `_row_key`, `_order_key`, `_money` and `_problem`.
    """
    zone = f"coalesce(passed.{quote(load.time_zone)}, calendars.zone)" if load.time_zone else "calendars.zone"

    def in_utc(moment: str, offset_of: str) -> str:
        has_offset = contract.columns[offset_of].type != "date"
        offset = f"passed._offset_{offset_of}" if has_offset else "null"
        return f"coalesce({moment} - to_seconds({offset}), to_utc({moment}, {zone}))"

    def value(name: str) -> str:
        if name not in contract.columns:
            return "null"
        column = f"passed.{quote(name)}"
        if contract.columns[name].type != "timestamp":
            return column
        # One that is worked out has the offset of the row's own time.
        return in_utc(column, load.time[-1] if contract.columns[name].sql and load.time else name)

    local = "timezone(calendars.zone, timezone('UTC', _moment))"
    service_date = f"cast({local} - to_minutes(calendars.day_start) as date)"
    if len(load.time) == 2:
        moment = in_utc(" + ".join(map(value, load.time)), load.time[1])
    elif load.time and contract.columns[load.time[0]].type == "timestamp":
        moment = value(load.time[0])
    else:
        moment, service_date = "cast(null as timestamp)", value(load.time[0]) if load.time else "calendars.day"
    # Exports of one shape share a table.
    parts = [f"cast({value(name)} as varchar)" for name in load.key] + [literal(contract.name)] * bool(contract.shape)
    key = f"md5(to_json(list_value({', '.join(parts)})))"
    order = f"coalesce(md5(cast({value(load.order)} as varchar)), _key)" if load.order else "_key"
    declared = [column.name for column in table.declared if column.name not in PLACED_COLUMNS]
    values = {name: value(name) for name in declared} | ({"contract": literal(contract.name)} if contract.shape else {})
    own = [name for name in declared if name in contract.columns]
    texts = {name: (f"cast({value(name)} as varchar)", contract.label(name)) for name in own}
    too_long = "".join(
        f" when strlen({text}) > {limits[name]} or contains({text}, chr(0)) then "
        + literal(f"have a {header} longer than the {limits[name]} bytes that staging declares, or with a NUL")
        for name, (text, header) in (texts | {"location_id": ("calendars.location_id", "location")}).items()
        if name in limits
    )
    # Staging's cast would round such a number, or fail the whole batch.
    misfit = "".join(
        f" when try_cast({value(column.name)} as {column.cast_type}) is distinct from {value(column.name)} then "
        + literal(
            f"have a {contract.label(column.name)} that does not fit {column.data_type}, the type that staging declares"
        )
        for column in table.declared
        if column.name in own
        and contract.columns[column.name].type in ("integer", "decimal", "duration")
        and not column.max_bytes
    )
    return f"""
        select
            * exclude (_key, _moment),
            _moment as occurred_at,
            _key || '-' || row_number() over (partition by _n, location_id, service_date, _key order by _file_line)
                as _row_key
        from (
            select
                {"".join(f"{sql} as {quote(name)}, " for name, sql in values.items())}
                passed._n,
                calendars.location_id,
                {moment} as _moment,
                {service_date} as service_date,
                {key} as _key,
                {order} as _order_key,
                {value(load.money) if load.money else "cast(null as decimal(18, 2))"} as _money,
                passed._line as _file_line,
                case when calendars.location_id is null then $no_location{too_long}{misfit} end as _problem
            from passed
            join calendars on calendars._n = passed._n
                and calendars.text is not distinct from {value(load.location) if load.location else "null"}
        )"""

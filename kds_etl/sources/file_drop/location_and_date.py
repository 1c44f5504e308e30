"""SQL that gives a file's checked rows their location, UTC times, service date and keys."""

from collections.abc import Mapping

from kds_etl.dbt.project import StagingTable
from kds_etl.sources.file_drop.validation.contracts import Contract, Load
from kds_etl.warehouse.sql import literal, quote

# A time that occurs twice when the clocks go back is taken as the first. DuckDB alone would take the second.
TO_UTC_MACRO = """
    create macro to_utc(wall_clock, zone) as timezone('UTC', least(
        timezone(zone, wall_clock), timezone(zone, wall_clock - interval 1 hour) + interval 1 hour
    ))"""
PLACED_COLUMNS = ("location_id", "service_date", "occurred_at")


def placed_rows_sql(contract: Contract, load: Load, table: StagingTable, limits: Mapping[str, int]) -> str:
    """Reads `passed`, the file's rows, and `calendars`: for each location text its id, zone and day start.

    Gives the staging table's own columns, `_file_line`, `_row_key`, `_order_key`, `_money` and `_problem`.
    """
    zone = f"coalesce(passed.{quote(load.time_zone)}, calendars.zone)" if load.time_zone else "calendars.zone"

    def value(name: str) -> str:
        column = f"passed.{quote(name)}"
        if contract.columns[name].type != "timestamp":
            return column
        return f"coalesce({column} - to_seconds(passed._offset_{name}), to_utc({column}, {zone}))"

    first = load.time[0]
    local = "timezone(calendars.zone, timezone('UTC', _moment))"
    service_date = f"cast({local} - to_minutes(calendars.day_start) as date)"
    if len(load.time) == 2:
        moment = f"to_utc({value(first)} + {value(load.time[1])}, {zone})"
    elif contract.columns[first].type == "timestamp":
        moment = value(first)
    else:
        moment, service_date = "cast(null as timestamp)", value(first)
    key = f"md5(to_json(list_value({', '.join(f'cast({value(name)} as varchar)' for name in load.key)})))"
    order = f"coalesce(md5(cast({value(load.order)} as varchar)), _key)" if load.order else "_key"
    own = [column.name for column in table.declared if column.name not in PLACED_COLUMNS]
    texts = {name: (f"cast({value(name)} as varchar)", contract.columns[name].header) for name in own}
    too_long = "".join(
        f" when strlen({text}) > {limits[name]} or contains({text}, chr(0)) then "
        + literal(f"have a {header} longer than the {limits[name]} bytes that staging declares, or with a NUL")
        for name, (text, header) in (texts | {"location_id": ("calendars.location_id", "location")}).items()
        if name in limits
    )
    # Staging's cast would round such a number, or fail the whole batch.
    misfit = "".join(
        f" when try_cast({value(column.name)} as {column.cast_type}) is distinct from {value(column.name)} then "
        + literal(f"have a {declared.header} that does not fit {column.data_type}, the type that staging declares")
        for column in table.declared
        if column.name in own
        and (declared := contract.columns[column.name]).type in ("integer", "decimal", "duration")
        and not column.max_bytes
    )
    return f"""
        select
            * exclude (_key, _moment),
            _moment as occurred_at,
            _key || '-' || row_number() over (partition by location_id, service_date, _key order by _file_line)
                as _row_key
        from (
            select
                {"".join(f"{value(name)} as {quote(name)}, " for name in own)}
                calendars.location_id,
                {moment} as _moment,
                {service_date} as service_date,
                {key} as _key,
                {order} as _order_key,
                {value(load.money) if load.money else "cast(null as decimal(18, 2))"} as _money,
                passed._line as _file_line,
                case when calendars.location_id is null then $no_location{too_long}{misfit} end as _problem
            from passed
            join calendars on calendars.text is not distinct from {value(load.location) if load.location else "null"}
        )"""

"""SQL that reads one value. It checks the shape before it casts, and gives null for what it cannot read exactly.

A bare `try_cast` would drop a UTC offset, round 1.5 to 2 and take `1_000` for a number.
"""

import base64
import json
import uuid
from hashlib import md5

from kds_etl.sources.kds_cdc.declarations import CapturedColumn, Encoding, Kind
from kds_etl.warehouse.sql import literals

_DATE, _CLOCK = r"([1-9]\d\d\d|0[1-9]\d\d|00[1-9]\d|000[1-9])-\d\d-\d\d", r"([01]\d|2[0-3]):\d\d(:\d\d(\.\d+)?)?"
_OFFSET = r" ?[+-]\d\d(:?\d\d)?"
_NUMBER = r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?"
_MICROSECONDS = {"days": 86_400_000_000, "seconds": 1_000_000, "milliseconds": 1000, "microseconds": 1}
# From 1980 to 2200, in seconds. The same span in each finer unit overlaps no other.
_PLAUSIBLE = (315_532_800, 7_289_654_400)

MACROS = r"""
-- Big-endian two's complement, of up to 16 bytes.
create macro signed_integer(hex_digits) as list_transform(
    [lpad(hex_digits, 32, if(hex_digits >= '8', 'F', '0'))],
    lambda h: (('0x' || h[1:16])::ubigint::hugeint - if(h >= '8', 18446744073709551616, 0)) * 18446744073709551616
        + ('0x' || h[17:32])::ubigint
)[1];

create macro base64_decimal(text, scale) as case
    when regexp_full_match(text, '[A-Za-z0-9+/]{2,22}={0,2}') and strlen(text) % 4 = 0 and scale between -38 and 76
    then list_transform(
        [try(signed_integer(hex(from_base64(text))))::varchar],
        lambda n: if(n[1] = '-', '-', '') || case
            when scale <= 0 then ltrim(n, '-') || repeat('0', -scale)
            else left('0' || ltrim(n, '-'), greatest(length(ltrim(n, '-')) + 1 - scale, 1))
                || '.' || right(repeat('0', scale) || ltrim(n, '-'), scale)
        end
    )[1]
end;

-- Debezium's `structured` mode sends a time as an object of its parts. Null if a part is missing or unknown.
create macro parts_as_iso(text) as case
    when regexp_full_match(text, '\{(("(year|month|day|hour|minute|second|offsetSeconds|precision)":(-?\d{1,9}|null)'
        '|"nanos":(\d{1,9}|null)|"picoseconds":(\d{1,12}|null)|"zoneId":("[^"]*"|null)|"specialValue":null),?)+\}')
    then list_transform(
        [json_extract_string(text, [
            'year', 'month', 'day', 'hour', 'minute', 'second', 'nanos', 'picoseconds', 'offsetSeconds', 'zoneId'
        ])],
        lambda part: concat_ws(
            'T',
            if(coalesce(part[1], part[2], part[3]) is null, null,
                coalesce(printf('%04d-%02d-%02d', part[1]::bigint, part[2]::bigint, part[3]::bigint), '?')),
            if(coalesce(part[4], part[5], part[6]) is null, null,
                coalesce(printf('%02d:%02d:%02d.', part[4]::bigint, part[5]::bigint, part[6]::bigint), '?')
                || coalesce(printf('%09d', part[7]::bigint), printf('%012d', part[8]::bigint), '0'))
        ) || case
            when part[9] is null and part[10] is null then ''
            when part[9]::bigint % 60 = 0 then if(part[9]::bigint < 0, '-', '+')
                || printf('%02d:%02d', abs(part[9]::bigint) // 3600, abs(part[9]::bigint) // 60 % 60)
        end
    )[1]
end;

create macro zone_to_utc(wall_clock, zone) as timezone('UTC', timezone(zone, wall_clock));

-- The first of the two moments that an hour repeated in autumn can mean, or null in any other hour.
create macro first_reading(wall_clock, zone) as list_transform(
    [zone_to_utc(wall_clock - interval 3 hour, zone) + interval 3 hour],
    lambda first: case
        when first < zone_to_utc(wall_clock, zone) and timezone(zone, timezone('UTC', first)) = wall_clock then first
    end
)[1];
"""


def parsed_as(column: CapturedColumn, encoding: Encoding | None) -> str:
    """A decimal keeps its JSON form, since the number 1234 and the text "1234" differ."""
    return "JSON" if "decimal" in (column.kind, encoding and encoding.kind) else "VARCHAR"


def as_text(value: str, column: CapturedColumn, encoding: Encoding | None) -> str:
    """A time that was sent in parts becomes ISO 8601, and is read like any other from there."""
    if {column.kind, encoding and encoding.kind}.isdisjoint(("date", "time", "timestamp")):
        return value
    return f"if(starts_with({value}, '{{'), coalesce(parts_as_iso({value}), {value}), {value})"


def read_value(value: str, column: CapturedColumn, encoding: Encoding | None) -> str:
    if parsed_as(column, encoding) == "JSON":
        text = _decimal_text(value, encoding)
        if column.kind == "text":
            return f"if(starts_with({value}, '\"') or starts_with({value}, '{{'), {text}, {value}::varchar)"
        return f"list_transform([{text}], lambda written: {_from_text('written', column, None)})[1]"
    if column.kind == "text":
        temporal = encoding and encoding.kind and _temporal(value, encoding.kind, encoding)
        return f"cast({temporal} as varchar)" if temporal else value
    return _from_text(value, column, encoding)


def has_no_zone(value: str, encoding: Encoding | None, *, z_is_utc: bool) -> str:
    """Whether a timestamp is a wall-clock reading."""
    if encoding and encoding.name == "zoned":
        return "false"
    no_offset = f"not regexp_matches({value}, ':.*{_OFFSET}$')"
    return f"case when ends_with({value}, 'Z') then {not z_is_utc} else {no_offset} end"


def is_placeholder(value: str, placeholder: str) -> str:
    """Whether Debezium withheld an unchanged large value. The stand-in takes the form of the column's type."""
    as_bytes = placeholder.encode()
    as_base64 = base64.b64encode(as_bytes).decode()
    as_uuid = str(uuid.UUID(bytes=md5(as_bytes, usedforsecurity=False).digest(), version=3))
    nested = ([placeholder], [as_base64], list(as_bytes), {placeholder: placeholder}, [as_uuid], placeholder, as_base64)
    forms = [placeholder, as_base64, *(json.dumps(form, separators=(",", ":")) for form in nested)]
    return f"case when strlen({value}) >= {len(as_bytes)} then list_contains([{literals(forms)}], {value}::varchar) end"


def expectation(column: CapturedColumn, encoding: Encoding | None) -> str:
    """Completes "... is not"."""
    if column.kind == "decimal" and not encoding:
        return (
            f"a {column.data_type}, or is text that could be base64 or digits. "
            'Set kds_cdc.decimals to "base64" or "string", as decimal.handling.mode is `precise` or `string`'
        )
    advice = {
        "timestamp": ": ISO 8601, or an epoch number within 1980-2200. Correct it upstream, or declare its `encoding`",
        "time": ". A number needs a declared `encoding`",
    }.get(column.kind, ". Correct it upstream, or widen its declared data_type")
    return f"a valid {column.data_type}{advice}"


def _decimal_text(value: str, encoding: Encoding | None) -> str:
    text = f"({value} ->> '$')"
    name, scale = (encoding.name, encoding.scale) if encoding else (None, None)
    other_text = {"string": text, "base64": f"base64_decimal({text}, {'null::integer' if scale is None else scale})"}
    return f"""case
        when starts_with({value}, '{{')
            then base64_decimal({value} ->> 'value', try_cast({value} ->> 'scale' as integer))
        when not starts_with({value}, '"') then {value}::varchar
        when contains({value}, '.') then trim({value}, '"')
        else {other_text.get(name or "", "null")}
    end"""


def _from_text(text: str, column: CapturedColumn, encoding: Encoding | None) -> str:
    cast = f"try_cast({text} as {column.data_type})"
    match column.kind:
        case "integer":
            return rf"case when regexp_full_match({text}, '[+-]?\d+(\.0*)?') then {cast} end"
        case "decimal":
            scale = column.precision_and_scale[1]
            return rf"""case
                when regexp_full_match({text}, '[+-]?(\d+|\d*\.\d{{0,{scale}}}0*)') then {cast}
                when regexp_full_match({text}, '[+-]?[\d.]+[eE][+-]?\d+')
                    and {cast}::double = try_cast({text} as double) then {cast}
            end"""
        case "float":
            return f"case when regexp_full_match({text}, '{_NUMBER}|(?i)nan|-?infinity') then {cast} end"
        case "boolean":
            return f"case when regexp_full_match({text}, '(?i)true|false|t|f|0|1') then {cast} end"
    return _temporal(text, column.kind, encoding)


def _temporal(text: str, kind: Kind, encoding: Encoding | None) -> str:
    unit = encoding.name if encoding and encoding.name in (*_MICROSECONDS, "nanoseconds") else None
    number, is_number = f"try_cast({text} as hugeint)", rf"regexp_full_match({text}, '-?\d{{1,20}}')"
    if kind == "time":
        micros = _microseconds(number, unit) if unit else "null"
        return f"""case
            when regexp_full_match({text}, '{_CLOCK}Z?') then try_cast(rtrim({text}, 'Z') as time)
            when {is_number} and {micros} between 0 and 86399999999 then make_timestamp(({micros})::bigint)::time
        end"""
    micros = _microseconds(number, unit or ("days" if kind == "date" else None))
    # Years 1 to 9999. PostgreSQL's infinities fall outside.
    in_range = f"{micros} between -62135596800000000 and 253402300799999999"
    moment = f"""case
        when regexp_full_match({text}, '{_DATE}[T ]{_CLOCK}Z?') then try_cast({text} as timestamp)
        when {is_number} then case when {in_range} then make_timestamp(({micros})::bigint) end
        when regexp_full_match({text}, '{_DATE}[T ]{_CLOCK}{_OFFSET}')
            then timezone('UTC', try_cast(regexp_replace({text}, ' ([+-])', '\\1') as timestamptz))
        when regexp_full_match({text}, '{_DATE}Z?') then try_cast(left({text}, 10) as timestamp)
    end"""
    if kind == "date":
        return f"list_transform([{moment}], lambda t: case when t = date_trunc('day', t) then t::date end)[1]"
    return moment


def _microseconds(number: str, unit: str | None) -> str:
    if unit == "nanoseconds":
        return f"{number} // 1000"
    if unit:
        return f"{number} * {_MICROSECONDS[unit]}"
    low, high = _PLAUSIBLE
    readings = (
        f"when {number} between {low * 1000**n} and {high * 1000**n} then {_microseconds(number, name)}"
        for n, name in enumerate(("seconds", "milliseconds", "microseconds", "nanoseconds"))
    )
    return f"case {' '.join(readings)} end"

"""SQL that reads dates, timestamps and times of day. Whatever lies beyond years 1 to 9999 is clamped to them."""

from datetime import date

from kds_etl.sources.kds_cdc.declarations import Encoding

EARLIEST, LATEST = "timestamp '0001-01-01'", "timestamp '9999-12-31 23:59:59.999999'"
INTEGER = r"-?\d{1,25}"
# MySQL allows a month or a day of zero in any year, and Debezium takes all of those for the zero date.
ZERO_DATE = r"\d{4}-(00-\d\d|\d\d-00)([T ][\d:.]+)?(Z|[+-][\d:]+)?"

_DATE, _CLOCK = r"([1-9]\d\d\d|0[1-9]\d\d|00[1-9]\d|000[1-9])-\d\d-\d\d", r"([01]\d|2[0-3]):\d\d(:\d\d(\.\d+)?)?"
_OFFSET = r" ?[+-]\d\d(:?\d\d)?"
_AFTER_YEAR = rf"-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01])([T ]{_CLOCK})?(Z|{_OFFSET}(:\d\d)?)?"
_DAY = 86_400_000_000
_MICROSECONDS = {"days": _DAY, "seconds": 1_000_000, "milliseconds": 1000, "microseconds": 1}
# From 1980 to 2200, in seconds. The same span in each finer unit overlaps no other.
_PLAUSIBLE = (315_532_800, 7_289_654_400)
# From here to the edge of a 64-bit integer lie the numbers that stand for infinity, whatever the unit.
_INFINITE = f"between 9223372036825200000 and {2**63}"


def _micros(day: str, days_later: int = 0) -> int:
    return ((date.fromisoformat(day) - date(1970, 1, 1)).days + days_later) * _DAY


_FIRST, _LAST = _micros("0001-01-01"), _micros("9999-12-31", 1) - 1
# The days that systems write for "never" and "always", with room for any zone and for Java's Julian calendar.
_IS_SENTINEL = " or ".join(
    f"micros between {_micros(first, -3)} and {_micros(last, 2)}"
    for first, last in (
        ("0001-01-01", "0001-01-01"),
        ("1000-01-01", "1000-01-06"),
        ("1753-01-01", "1753-01-01"),
        ("1899-12-30", "1900-01-01"),
        ("2999-12-31", "3000-01-01"),
        ("9999-01-01", "9999-12-31"),
    )
)


def _wrapped(micros: int) -> int:
    """In nanoseconds, after overflowing 64 bits."""
    return (micros * 1000 + 2**63) % 2**64 - 2**63


MACROS = rf"""
-- Debezium's `structured` mode sends a time as an object of its parts. Null if a part is missing or unknown.
create macro parts_as_iso(text) as case
    when contains(text, '"specialValue":"POSITIVE_INFINITY"') then 'infinity'
    when contains(text, '"specialValue":"NEGATIVE_INFINITY"') then '-infinity'
    when regexp_full_match(text, '\{{(("(year|month|day|hour|minute|second|offsetSeconds|precision)":(-?\d{{1,9}}|null)'
        '|"nanos":(\d{{1,9}}|null)|"picoseconds":(\d{{1,12}}|null)|"zoneId":("[^"]*"|null)|"specialValue":null),?)+\}}')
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

create macro clamped(moment) as list_transform(
    [moment], lambda t: case when t < {EARLIEST} then {EARLIEST} when t > {LATEST} then {LATEST} else t end
)[1];

create macro from_micros(number) as list_transform([number], lambda us: case
    when us < {_FIRST} then {EARLIEST} when us > {_LAST} then {LATEST} else make_timestamp(us::bigint)
end)[1];

-- An infinite date overflows 32 bits and comes out negative: one number when streamed, another in a snapshot.
create macro days_as_micros(n) as if(n = -2147472692 or n between -622191235 and -622191233, {2**31}, n) * {_DAY};

-- 64 bits of nanoseconds span only 1677 to 2262, and Debezium lets the first and last days of the calendar overflow.
create macro nanos_as_micros(n) as case
    when abs(n) {_INFINITE} then n
    when n = {_wrapped(_FIRST)} then {_FIRST}
    when n = {_wrapped(_LAST + 1 - _DAY)} or n between {_wrapped(_LAST - 999_999)} and {_wrapped(_LAST + 1)}
        then (n + {_LAST * 1000 - _wrapped(_LAST)}) // 1000
    else n // 1000
end;

create macro sentinel_as_micros(n) as if(n = 0, 0, list_filter(
    [n * 1000000, n * 1000, n, nanos_as_micros(n)], lambda micros: {_IS_SENTINEL} or abs(micros) {_INFINITE}
)[1]);

-- The two years that are named are Debezium's infinite dates, whose signs are wrong.
create macro far_moment(text) as case
    when regexp_full_match(text, '(?i)\+?infinity|-5877611-06-21Z?') then {LATEST}
    when regexp_full_match(text, '(?i)-infinity|(-\d+|0000|\+?292269055){_AFTER_YEAR}|\d{{4,}}{_AFTER_YEAR} BC')
        then {EARLIEST}
    when regexp_full_match(text, '\+?[1-9]\d{{4,}}{_AFTER_YEAR}') then {LATEST}
end;

create macro micros_as_clock(n) as if(n < 0, '-', '') || printf('%02d', abs(n) // 3600000000)
    || substr(make_timestamp(abs(n) % 3600000000)::time::varchar, 3);

create macro zone_to_utc(wall_clock, zone) as timezone('UTC', timezone(zone, wall_clock));

-- The first of the two moments that an hour repeated in autumn can mean, or null in any other hour.
create macro first_reading(wall_clock, zone) as list_transform(
    [zone_to_utc(wall_clock - interval 3 hour, zone) + interval 3 hour],
    lambda first: case
        when first < zone_to_utc(wall_clock, zone) and timezone(zone, timezone('UTC', first)) = wall_clock then first
    end
)[1];
"""


def unit_of(encoding: Encoding | None) -> str | None:
    return encoding.name if encoding and encoding.name in (*_MICROSECONDS, "nanoseconds") else None


def from_parts(value: str) -> str:
    """A time that was sent in parts becomes ISO 8601, and is read like any other from there."""
    return f"if(starts_with({value}, '{{'), coalesce(parts_as_iso({value}), {value}), {value})"


def has_no_zone(value: str, encoding: Encoding | None, *, z_is_utc: bool) -> str:
    """Whether a timestamp is a wall-clock reading."""
    if encoding and encoding.name == "zoned":
        return "false"
    no_offset = f"not regexp_matches({value}, ':.*{_OFFSET}$')"
    return f"""case
        when ends_with({value}, 'Z') then {not z_is_utc} when contains({value}, ':') then {no_offset} else true
    end"""


def zoned_timestamp(text: str) -> str:
    """Null unless it is written as Debezium writes a recent `timestamptz`."""
    return f"case when {text} like '2___-__-__T__:__:__.%Z' then try_strptime({text}, '%Y-%m-%dT%H:%M:%S.%fZ') end"


def usual_timestamps(text: str, encoding: Encoding | None) -> str:
    """Branches of a CASE, for ISO 8601 in UTC and for the numbers that are in range by their digits alone."""
    branches = [f"when regexp_full_match({text}, '{_DATE}[T ]{_CLOCK}Z?') then try_cast({text} as timestamp)"]
    for unit, length, convert in (("milliseconds", 13, "epoch_ms"), ("microseconds", 16, "make_timestamp")):
        if unit_of(encoding) in (unit, None):
            branches.append(
                rf"when regexp_full_match({text}, '[1-6]\d{{{length - 1}}}') then {convert}({text}::bigint)"
            )
    return " ".join(branches)


def read_timestamp(text: str, encoding: Encoding | None) -> str:
    micros = _epoch_micros(encoding)
    return f"""case
        {usual_timestamps(text, encoding)}
        when regexp_full_match({text}, '{INTEGER}')
            then from_micros(list_transform([{text}::hugeint], lambda n: {micros})[1])
        when regexp_full_match({text}, '{_DATE}[T ]{_CLOCK}{_OFFSET}')
            then clamped(timezone('UTC', try_cast(regexp_replace({text}, ' ([+-])', '\\1') as timestamptz)))
        when regexp_full_match({text}, '{_DATE}Z?') then try_cast(left({text}, 10) as timestamp)
        else far_moment({text})
    end"""


def read_date(text: str, encoding: Encoding | None) -> str:
    moment = read_timestamp(text, encoding if unit_of(encoding) else Encoding("days"))
    return f"list_transform([{moment}], lambda m: case when m in (date_trunc('day', m), {LATEST}) then m::date end)[1]"


def read_time(text: str, encoding: Encoding | None) -> str:
    """Redshift's times stop short of 24:00:00, and so do Python's."""
    micros = _clock_micros(text, encoding)
    return rf"""case
        when regexp_full_match({text}, '{_CLOCK}Z?') then try_cast(rtrim({text}, 'Z') as time)
        when regexp_full_match({text}, '24:00(:00(\.0+)?)?Z?') then time '23:59:59.999999'
        when {micros} between 0 and {_DAY} then make_timestamp(least({micros}, {_DAY - 1}))::time
    end"""


def read_clock_text(text: str, encoding: Encoding | None) -> str:
    """A TIME of any length, as its database writes it."""
    return rf"""case
        when regexp_full_match({text}, '-?\d{{2,3}}:[0-5]\d(:[0-5]\d(\.\d+)?)?Z?')
            then regexp_replace({text}, '(\.0+|(\.\d*[1-9])0*)?Z?$', '\2')
        else list_transform([{_clock_micros(text, encoding)}], lambda span: micros_as_clock(span))[1]
    end"""


def _clock_micros(text: str, encoding: Encoding | None) -> str:
    if not (unit := unit_of(encoding)):
        return "null::bigint"
    scaled = "// 1000" if unit == "nanoseconds" else f"* {_MICROSECONDS[unit]}"
    return rf"case when regexp_full_match({text}, '-?\d{{1,18}}') then try_cast({text}::hugeint {scaled} as bigint) end"


def _epoch_micros(encoding: Encoding | None) -> str:
    """Of the integer `n`."""
    low, high = _PLAUSIBLE
    seconds, millis, micros, nanos = (f"n between {low * 1000**power} and {high * 1000**power}" for power in range(4))
    if not (encoding and (unit := unit_of(encoding))):
        return f"""case
            when {millis} then n * 1000 when {micros} then n when {seconds} then n * 1000000 when {nanos} then n // 1000
            else sentinel_as_micros(n) end"""
    macros = {"days": "days_as_micros(n)", "nanoseconds": "nanos_as_micros(n)"}
    scaled = macros.get(unit) or f"n * {_MICROSECONDS[unit]}"
    # Where no schema vouches for the unit, a time of our own age in a finer one shows that the unit is wrong, and must
    # not pass for the end of time. The infinite date, just short of 2^31 days, is no such case.
    finer = {
        "days": (f"n between {low} and 2145000000", millis, micros, nanos),
        "seconds": (millis, micros, nanos),
        "milliseconds": (micros, nanos),
    }.get(unit)
    return f"case when not ({' or '.join(finer)}) then {scaled} end" if finer and not encoding.kind else scaled

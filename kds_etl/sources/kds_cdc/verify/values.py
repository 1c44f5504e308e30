"""DuckDB SQL that brings a source's value, which is text, and its curated copy to one form.

It shares nothing with the code that reads messages, so that a fault there shows as a difference.
"""

from dataclasses import dataclass

from kds_etl.sources.kds_cdc.declarations import CapturedColumn
from kds_etl.sources.kds_cdc.verify.database import Family

MACROS = r"""
create macro plain_number(text) as case
    when contains(text, '.') then regexp_replace(rtrim(rtrim(text, '0'), '.'), '^(-?)(\.|$)', '\10\2') else text
end;
create macro source_number(text) as case when text not in ('NaN', 'Infinity', '-Infinity') then plain_number(text) end;
create macro copied_number(text) as case
    when regexp_full_match(text, '-?(\d+\.?\d*|\.\d+)') then plain_number(text)
end;

create macro source_moment(text) as case
    when text = '-infinity' or ends_with(text, 'BC') then timestamp '0001-01-01'
    when text[5] <> '-' then timestamp '9999-12-31 23:59:59.999999'
    else try_cast(text as timestamp)
end;
create macro copied_moment(text) as case
    when contains(text[2:], '-') then timezone('UTC', try_cast(text as timestamptz))
end;

create macro from_wall_clock(moment, zone) as case
    when year(moment) <= 1 then timestamp '0001-01-01'
    when year(moment) >= 9999 then timestamp '9999-12-31'
    else timezone('UTC', timezone(zone, moment))
end;

create macro clock_microseconds(text) as case
    when regexp_full_match(text, '-?\d+:\d\d:\d\d(\.\d+)?Z?') then if(text[1] = '-', -1, 1) * (
        abs(split_part(text, ':', 1)::bigint) * 3600000000 + split_part(text, ':', 2)::bigint * 60000000
        + (rtrim(split_part(text, ':', 3), 'Z')::decimal(18, 6) * 1000000)::bigint
    )
end;

create macro members(text) as case
    when json_valid(text) and starts_with(text, '[') then json_extract_string(text, '$[*]')
end;
"""
_NUMBERS = (Family.INTEGER, Family.DECIMAL, Family.BOOLEAN)
_MOMENTS = (Family.DATE, Family.TIMESTAMP, Family.INSTANT)
_EPOCH = "timestamp '1970-01-01'"


@dataclass(frozen=True)
class Forms:
    """Templates, in which `{0}` is the value and `{zone}` its location's time zone.

    `copied` gives null for a value that it cannot read, such as a decimal that was stored as base64.
    """

    source: str
    copied: str = "{0}"
    # Another form of the source's value that is as right.
    alternative: str | None = None


def forms(column: CapturedColumn, family: Family, *, has_zero_dates: bool) -> Forms | None:
    """None if the two types cannot be compared exactly."""
    match column.kind:
        case "text":
            return _as_text(family)
        case "integer" if family == Family.INTEGER:
            return Forms("{0}", "{0}::varchar")
        case "integer" | "decimal" if family in _NUMBERS:
            return Forms("source_number({0})", "plain_number({0}::varchar)")
        case "integer" | "decimal" if family == Family.TEXT:
            return Forms(f"try_cast({{0}} as {column.data_type})")
        case "float" if family == Family.FLOAT:
            # A snapshot of MySQL gets a FLOAT with six digits.
            return Forms("{0}::double::real", "try_cast({0} as real)", "printf('%.6g', {0}::double)::real")
        case "float" if family in (*_NUMBERS, Family.DOUBLE):
            return Forms(f"try_cast({{0}} as {column.data_type})")
        case "boolean" if family in (Family.BOOLEAN, Family.INTEGER):
            return Forms("{0} <> '0'")
        case "date" | "timestamp" if family in _MOMENTS:
            return _as_moment(column, family, has_zero_dates)
        case "time" if family == Family.TIME:
            micros = "clock_microseconds({0})"
            return Forms(f"if({micros} = 86400000000, 86399999999, {micros})", "clock_microseconds({0}::varchar)")
    return None


def _as_moment(column: CapturedColumn, family: Family, has_zero_dates: bool) -> Forms:
    source, copied, alternative = "source_moment({0})", "{0}", None
    if has_zero_dates:
        # The log cannot tell a zero date from the epoch, so either may have become the other, or null.
        alternative = f"nullif({source}, {_EPOCH})"
        source = f"case when {{0}} is not null then coalesce({source}, {_EPOCH}) end"
    if column.kind == "date":
        return Forms(f"({source})::date", copied, alternative)
    if column.meta.local and family != Family.INSTANT:
        # Through the wall clock, since either reading of the hour that autumn repeats may be the true one.
        copied = "from_wall_clock(timezone({zone}, timezone('UTC', {0})), {zone})"
        source = f"from_wall_clock({source}, {{zone}})"
        alternative = alternative and f"from_wall_clock({alternative}, {{zone}})"
    return Forms(source, copied, alternative)


def _as_text(family: Family) -> Forms | None:
    return {
        Family.TEXT: Forms("{0}"),
        Family.INTEGER: Forms("{0}", "case {0} when 'true' then '1' when 'false' then '0' else {0} end"),
        Family.DECIMAL: Forms("source_number({0})", "copied_number({0})"),
        Family.FLOAT: Forms("{0}::double::real", "try_cast({0} as real)"),
        Family.DOUBLE: Forms("{0}::double", "try_cast({0} as double)"),
        Family.BOOLEAN: Forms("{0} <> '0'", "try_cast({0} as boolean)"),
        Family.DATE: Forms("source_moment({0})::date", "copied_moment({0})::date"),
        Family.TIMESTAMP: Forms("source_moment({0})", "copied_moment({0})"),
        Family.INSTANT: Forms("source_moment({0})", "copied_moment({0})"),
        Family.TIME: Forms("clock_microseconds({0})", "clock_microseconds({0})"),
        Family.BYTES: Forms("to_base64(unhex({0}))", alternative="lower({0})"),
        # MySQL spaces a document in one way in a snapshot, and in another in its log.
        Family.JSON: Forms(*["coalesce(try(json_normalize({0})::varchar), {0})"] * 2),
        Family.TEXTS: Forms("members({0})", "members({0})"),
        Family.DECIMALS: _array("source_number(m)", "copied_number(m)"),
        Family.DATES: _array("source_moment(m)::date", "copied_moment(m)::date"),
        Family.TIMESTAMPS: _array("source_moment(m)", "copied_moment(m)"),
    }.get(family)


def _array(source: str, copied: str) -> Forms:
    read = f"list_transform(members({{0}}), lambda m: {copied})"
    return Forms(
        f"list_transform(members({{0}}), lambda m: {source})",
        f"case when list_count({read}) = list_count(members({{0}})) then {read} end",
    )

"""SQL that reads one value. It checks the shape before it casts, and gives null for what it cannot read exactly.

A bare `try_cast` would drop a UTC offset, round 1.5 to 2 and take `1_000` for a number.
"""

import base64
import json
import uuid
from hashlib import md5

from kds_etl.sources.kds_cdc.declarations import CapturedColumn, Encoding, Kind
from kds_etl.sources.kds_cdc.normalize import decimals, times
from kds_etl.warehouse.sql import literals

MACROS = decimals.MACROS + times.MACROS

_NUMBER = r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?"
_TIME_READERS = {"timestamp": times.read_timestamp, "date": times.read_date, "time": times.read_time}


def parsed_as(column: CapturedColumn, encoding: Encoding | None) -> str:
    """A decimal keeps its JSON form, since the number 1234 and the text "1234" differ."""
    return "JSON" if "decimal" in (column.kind, encoding and encoding.kind) else "VARCHAR"


def as_text(value: str, column: CapturedColumn, encoding: Encoding | None) -> str:
    return times.from_parts(value) if _kind(column, encoding) in _TIME_READERS else value


def read_value(value: str, column: CapturedColumn, encoding: Encoding | None) -> str:
    if column.kind == "text":
        return _readable(value, column, encoding)
    if parsed_as(column, encoding) == "JSON":
        digits = decimals.digits(value, encoding)
        return f"list_transform([{digits}], lambda written: {_from_text('written', column, None)})[1]"
    read = _from_text(value, column, encoding)
    if column.is_key and column.kind in ("date", "timestamp"):
        # A key cannot be null, and the epoch is what Debezium itself sends for a zero date there.
        return f"coalesce({read}, case when {stands_for_null(value, column, encoding)} then date '1970-01-01' end)"
    return read


def read_usual(value: str, column: CapturedColumn, encoding: Encoding | None) -> str:
    """As `read_value`, but null for the rare forms, whose SQL takes longer to plan than a small batch takes to run.

    What Debezium nearly always sends is tried first, in half the time.
    """
    if column.kind == "decimal":
        digits, scale = decimals.digits(value, encoding, only_short=True), column.precision_and_scale[1]
        return rf"""case
            when regexp_full_match({value}, '"?-?\d+\.\d{{0,{scale}}}"?')
                then try_cast(replace({value}, '"', '') as {column.data_type})
            else list_transform([{digits}], lambda written: {_from_text("written", column, None)})[1]
        end"""
    if column.kind == "timestamp" and parsed_as(column, encoding) != "JSON":
        return f"coalesce({times.zoned_timestamp(value)}, case {times.usual_timestamps(value, encoding)} end)"
    return read_value(
        value if parsed_as(column, encoding) == "JSON" else as_text(value, column, encoding), column, encoding
    )


def stands_for_null(value: str, column: CapturedColumn, encoding: Encoding | None) -> str:
    """Whether something that `read_value` gives null for is legal, and has no counterpart in a warehouse."""
    patterns = {"decimal": decimals.NOT_A_NUMBER, "date": times.ZERO_DATE, "timestamp": times.ZERO_DATE}
    pattern = patterns.get(_kind(column, encoding))
    return f"regexp_full_match({value}::varchar, '{pattern}')" if pattern else "false"


def has_no_unit(value: str, column: CapturedColumn, encoding: Encoding | None) -> str:
    """Whether something that `read_value` gives null for is an epoch number whose unit cannot be told."""
    is_guessed = column.kind == "timestamp" and not times.unit_of(encoding) and parsed_as(column, encoding) != "JSON"
    return f"regexp_full_match({value}, '{times.INTEGER}')" if is_guessed else "false"


def is_epoch(read: str, column: CapturedColumn, encoding: Encoding | None) -> str | None:
    """None for a column in which that never stands for no date."""
    kind = _kind(column, encoding)
    if column.is_key or kind not in ("date", "timestamp") or column.meta.epoch_is_null is False:
        return None
    return f"{read} = {kind} '1970-01-01'" + ("::varchar" if column.kind == "text" else "")


def is_zero_date(read: str, column: CapturedColumn, encoding: Encoding | None) -> str | None:
    """Whether a value that was read as the epoch stands for MySQL's zero date. None if it never does."""
    if not (at_epoch := is_epoch(read, column, encoding)) or column.meta.epoch_is_null:
        return at_epoch
    # Debezium sends null for a zero date where it can, so this one is somebody's birthday.
    return None if encoding and encoding.kind == "date" and encoding.is_optional else f"is_mysql and {at_epoch}"


def is_placeholder(value: str, placeholder: str) -> str:
    """Whether Debezium withheld an unchanged large value. The stand-in takes the form of the column's type."""
    as_bytes = placeholder.encode()
    texts = [placeholder, base64.b64encode(as_bytes).decode(), as_bytes.hex()]
    as_uuid = str(uuid.UUID(bytes=md5(as_bytes, usedforsecurity=False).digest(), version=3))
    nested = (*([text] for text in texts), list(as_bytes), {placeholder: placeholder}, [as_uuid], *texts[:2])
    forms = [*texts, *(json.dumps(form, separators=(",", ":")) for form in nested)]
    return f"case when strlen({value}) >= {len(as_bytes)} then list_contains([{literals(forms)}], {value}::varchar) end"


def expectation(column: CapturedColumn, encoding: Encoding | None) -> str:
    """Completes "... is not"."""
    if column.kind == "decimal" and not encoding:
        return (
            f"a {column.data_type}, or is text that could be base64 or digits. "
            'Set kds_cdc.decimals to "base64" or "string", as decimal.handling.mode is `precise` or `string`'
        )
    advice = {
        "timestamp": ": ISO 8601, or an epoch number. Correct it upstream, or declare the right `encoding`",
        "time": " from 00:00:00 to 24:00:00. To keep longer and negative times, declare it as varchar(32)"
        + ("" if times.unit_of(encoding) else ". A number needs a declared `encoding`"),
    }.get(column.kind, ". Correct it upstream, or widen its declared data_type")
    return f"a valid {column.data_type}{advice}"


def _kind(column: CapturedColumn, encoding: Encoding | None) -> Kind:
    """What the value is read as, before a text column writes it out."""
    return encoding.kind if column.kind == "text" and encoding and encoding.kind else column.kind


def _readable(value: str, column: CapturedColumn, encoding: Encoding | None) -> str:
    """A text column has what was sent, unless that is an encoded number or time, or an array of those."""
    if not (encoding and encoding.kind):
        if column.meta.encoding != "string" or column.meta.taken_from:
            return value
        digits = decimals.digits(f"{value}::json", None)
        is_decimal = rf"""regexp_full_match({value}, '\{{"scale":-?\d+,"value":"[\w+/=]+"\}}')"""
        return f"if({is_decimal}, {digits}, {value})"
    if encoding.kind == "decimal":
        one = decimals.digits("member", encoding)
        members, written = f"{value} -> '$[*]'", f"case when regexp_full_match(text, '{_NUMBER}') then text end"
    else:
        one = _time_text("member", encoding)
        members = f"list_transform({value} ->> '$[*]', lambda parts: {times.from_parts('parts')})"
        zone = "Z" if encoding.name == "zoned" else ""
        written = f"""'"' || replace(text, ' ', 'T') || '{zone}"'"""
    # A single value is read as an array of one, so that the SQL that decodes is planned once.
    is_array = f"starts_with({value}, '[') and json_valid({value})"
    is_null = f"member is null or member::varchar = 'null' or {stands_for_null('member', column, encoding)}"
    texts = f"list_transform(if({is_array}, {members}, [{value}]), lambda member: if({is_null}, '', {one}))"
    listed = f"list_transform(texts, lambda text: if(text = '', 'null', {written}))"
    return f"""list_transform([{texts}], lambda texts: case
        when not ({is_array}) then nullif(texts[1], '')
        when len(texts) = 0 then '[]'
        when list_count({listed}) = len(texts) then '[' || array_to_string({listed}, ',') || ']'
    end)[1]"""


def _time_text(text: str, encoding: Encoding) -> str:
    if encoding.kind == "time":
        return times.read_clock_text(text, encoding)
    return f"cast({_TIME_READERS[str(encoding.kind)](text, encoding)} as varchar)"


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
    return _TIME_READERS[column.kind](text, encoding)

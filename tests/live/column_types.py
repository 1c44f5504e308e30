"""Each database's column types with their edge values. Those that docs/debezium.md lists as lost are left out."""

import json
from base64 import b64decode
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from decimal import Decimal


@dataclass
class Type:
    """`selected` is SQL for what curated must hold, from the source's column. `read` parses curated's value."""

    declared: str
    values: list
    selected: str = "{}"
    read: Callable = lambda value: value
    written: str = "%s"


def _single(value):
    return float(f"{value:.6g}")


def _bits(text):
    return int.from_bytes(b64decode(text), "little")


def _clock(text):
    hours, minutes, seconds = text.removeprefix("-").split(":")
    length = timedelta(hours=int(hours), minutes=int(minutes), microseconds=int(Decimal(seconds) * 10**6))
    return -length if text.startswith("-") else length


def _array_of(read):
    return lambda text: [None if member is None else read(member) for member in json.loads(text, parse_float=Decimal)]


def _text_as_bytes(text):
    return b64decode(text).decode()


def _shape(text):
    return b64decode(json.loads(text)["wkb"])


def _point(text):
    return "({x},{y})".format(**json.loads(text))


_TEXT = "{}::text"
_AWKWARD = ["", 'naïve 🍔 "q" \\ \n\t', "1234", "null", "2026-03-08"]
_NOT_NUMBERS = ["NaN", "Infinity", "-Infinity"]
_UUID = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
_DATES = ["2026-03-08", "1969-12-31", "1970-01-01", "0001-01-01", "9999-12-31"]
_MOMENTS = ["2026-03-08 02:30:00.123456", "1969-12-31 23:59:59.999999", "0001-01-01", "9999-12-31 23:59:59.999999"]
_BEYOND = ["infinity", "-infinity", "20000-01-01"]
_CLAMPED = "greatest(least({}, '9999-12-31 23:59:59.999999'), '0001-01-01')"
_CLAMPED_MEMBERS = f"array(select {_CLAMPED.format('member')} from unnest({{}}) as member)"
_INTERVAL = """concat(
    'P', extract(year from {0}), 'Y', extract(month from {0}), 'M', extract(day from {0}), 'DT',
    extract(hour from {0}), 'H', extract(minute from {0}), 'M', trim_scale(extract(second from {0})), 'S'
)"""

POSTGRESQL_SET_UP = "create type mood as enum ('sad', 'ok'); create domain positive as integer check (value > 0)"
POSTGRESQL = [
    Type("smallint", [-(2**15), 2**15 - 1, 0]),
    Type("integer", [-(2**31), 2**31 - 1]),
    Type("bigint", [-(2**63), 2**63 - 1]),
    Type("oid", [2**32 - 1]),
    Type("positive", [5]),
    Type("boolean", [True, False]),
    Type("real", ["3.14", "-3.4e38", "1e-37", *_NOT_NUMBERS], read=_single),
    Type("double precision", ["0.1", "1.7976931348623157e308", "5e-324", *_NOT_NUMBERS]),
    Type("numeric(10,2)", ["-99999999.99", "0", "12.34", "NaN"], "nullif({}, 'NaN')"),
    Type("numeric(38,10)", ["9" * 28 + "." + "9" * 10, "-0.0000000001"]),
    Type("numeric(60,20)", ["1" * 40 + "." + "1" * 20], _TEXT),
    Type("numeric(5,-2)", ["1234500"], read=Decimal),
    Type("numeric", ["3." + "3" * 43, "1e40", "-0.10", "0", "NaN"], "trim_scale(nullif({}, 'NaN'))::text"),
    Type("money", ["12.34", "-92233720368547758.08"], "{}::numeric"),
    Type("text", _AWKWARD),
    Type("varchar(10)", ["🍔" * 10]),
    Type("char(5)", ["ab"]),
    Type('"char"', ["x"]),
    Type("name", ["a_name"]),
    Type("mood", ["ok"]),
    Type("bytea", [b"\0\xff\x10", b""], "encode({}, 'base64')"),
    Type("bit(1)", ["1", "0"], "{} = '1'"),
    Type("bit(10)", ["1000000001"], "{}::integer", _bits),
    Type("varbit(20)", ["101"], "{}::bit(3)::integer", _bits),
    Type("uuid", [_UUID], _TEXT),
    Type("json", ['{"a":  [1, 2.50]}', "null", '"x"'], _TEXT),
    Type("jsonb", ['{"b": 1, "a": "é"}', "[]"], _TEXT),
    Type("xml", ["<a>b</a>"], _TEXT),
    Type("date", _DATES + _BEYOND, _CLAMPED),
    Type("timestamp", [*_MOMENTS, *_BEYOND, "0044-03-15 BC", "1970-01-01"], _CLAMPED),
    Type("timestamp(3)", ["2026-03-08 02:30:00.123", "1900-01-01", *_BEYOND], _CLAMPED),
    Type("timestamptz", [*_MOMENTS, *_BEYOND, "0044-03-15 BC", "2026-03-08 02:30-06"], _CLAMPED + "::timestamp"),
    Type("time", ["00:00", "24:00", "23:59:59.999999", "12:00:00.5"], "{}::interval", _clock),
    Type("time(3)", ["24:00", "01:02:03.004"], "{}::interval", _clock),
    Type("timetz", ["12:00+02", "23:59:59.999999+00"], "({} at time zone 'UTC')::time::text || 'Z'"),
    Type("interval", ["1 year 2 months 3 days 04:05:06.789", "-1 day", "0"], _INTERVAL),
    Type("inet", ["192.0.2.1/24", "2001:db8::1"]),
    Type("cidr", ["192.0.2.0/24"]),
    Type("macaddr", ["08:00:2b:01:02:03"]),
    Type("macaddr8", ["08:00:2b:01:02:03:04:05"]),
    Type("int4range", ["[1,5)", "empty"], _TEXT),
    Type("int8range", ["[1,)"], _TEXT),
    Type("numrange", ["[1.5,2.5]"], _TEXT),
    Type("daterange", ["[2026-01-01,2026-02-01)"], _TEXT),
    Type("tsrange", ["[2026-01-01 10:00,infinity)"], _TEXT),
    Type("tstzrange", ["[2026-01-01 10:00+00,2026-01-02 10:00+00)"], _TEXT),
    Type("tsvector", ["a fat cat"], _TEXT),
    Type("point", ["(1.5,-2.5)"], _TEXT, _point),
    # Debezium does not know these, and sends the bytes of their text.
    Type("int4multirange", ["{[1,2),[5,7)}"], _TEXT, _text_as_bytes),
    Type("line", ["{1.5,2.5,3.5}"], _TEXT, _text_as_bytes),
    Type("lseg", ["[(0.5,0.5),(1.5,1.5)]"], _TEXT, _text_as_bytes),
    Type("box", ["(1.5,1.5),(0.5,0.5)"], _TEXT, _text_as_bytes),
    Type("path", ["[(0.5,0.5),(1.5,1.5)]"], _TEXT, _text_as_bytes),
    Type("polygon", ["((0.5,0.5),(1.5,1.5),(1.5,0.5))"], _TEXT, _text_as_bytes),
    Type("circle", ["<(0.5,0.5),2.5>"], _TEXT, _text_as_bytes),
    Type("jsonpath", ["$.a"], _TEXT, _text_as_bytes),
    Type("tsquery", ["fat & cat"], _TEXT, _text_as_bytes),
    Type("pg_lsn", ["16/B374D848"], _TEXT, _text_as_bytes),
    Type("integer[]", ["{1,NULL,-3}", "{}"], read=json.loads),
    Type("bigint[]", ["{9223372036854775807}"], read=json.loads),
    Type("boolean[]", ["{t,f}"], read=json.loads),
    Type("double precision[]", ["{0.1,-2}"], read=json.loads),
    Type("text[]", ['{"a,b","",NULL,🍔}'], read=json.loads),
    Type("mood[]", ["{ok,sad}"], "{}::text[]", json.loads),
    Type("uuid[]", [f"{{{_UUID}}}"], "{}::text[]", json.loads),
    Type("jsonb[]", ['{"[1, 2]"}'], "{}::text[]", json.loads),
    Type("bytea[]", ['{"\\\\x00ff"}'], "array[encode({}[1], 'base64')]", json.loads),
    Type("numeric(10,2)[]", ["{1.50,-2.25,NULL}"], read=_array_of(Decimal)),
    Type("numeric[]", ["{1.5,2.250}"], read=_array_of(Decimal)),
    Type("date[]", ["{2026-01-01,1969-12-31,infinity}"], _CLAMPED_MEMBERS, _array_of(date.fromisoformat)),
    Type("time[]", ["{10:00:00.5}"], read=_array_of(time.fromisoformat)),
    Type("timestamp[]", ['{"2026-01-01 10:00:00.123456"}'], read=_array_of(datetime.fromisoformat)),
    Type("timestamptz[]", ['{"2026-01-01 10:00:00.5-06"}'], read=_array_of(datetime.fromisoformat)),
]

_BASE64 = "to_base64({})"
_ZERO = "0000-00-00"
_UNLESS_ZERO = "if(month({0}) = 0, null, {0})"
_SHAPES = {
    "geometry": "POINT(1 2)",
    "point": "POINT(1.5 -2)",
    "linestring": "LINESTRING(0 0,1 1)",
    "polygon": "POLYGON((0 0,1 1,1 0,0 0))",
    "multipoint": "MULTIPOINT((0 0),(1 1))",
    "multilinestring": "MULTILINESTRING((0 0,1 1))",
    "multipolygon": "MULTIPOLYGON(((0 0,1 1,1 0,0 0)))",
    "geometrycollection": "GEOMETRYCOLLECTION(POINT(1 2))",
}
_INTEGER_BITS = {"tinyint": 8, "smallint": 16, "mediumint": 24, "int": 32, "bigint": 64}

MYSQL = [
    *(Type(name, [-(2 ** (bits - 1)), 2 ** (bits - 1) - 1]) for name, bits in _INTEGER_BITS.items()),
    *(Type(f"{name} unsigned", [0, 2**bits - 1]) for name, bits in _INTEGER_BITS.items()),
    Type("boolean", [1, 0, 5]),
    Type("float", ["3.14", "-3.4e38"], read=_single),
    Type("double", ["0.1", "1.7976931348623157e308"]),
    Type("decimal", ["1234567890"]),
    Type("decimal(10,2)", ["-99999999.99", "0", "12.34"]),
    Type("decimal(65,30)", ["9" * 35 + "." + "9" * 30, "-0." + "0" * 29 + "1"], "cast({} as char)"),
    Type("bit(1)", [1, 0], "{} + 0"),
    Type("bit(10)", [513], "{} + 0", _bits),
    Type("bit(64)", [2**64 - 1], "{} + 0", _bits),
    Type("char(5)", ["ab"]),
    Type("varchar(10)", ["🍔" * 10]),
    Type("varchar(10) character set latin1", ["naïve €"]),
    *(Type(f"{size}text", _AWKWARD) for size in ["tiny", "", "medium", "long"]),
    *(Type(f"{size}blob", [b"\0\xff\x10", b""], _BASE64) for size in ["tiny", "", "medium", "long"]),
    Type("binary(4)", [b"\0\xff"], _BASE64),
    Type("varbinary(4)", [b"\0\xff", b""], _BASE64),
    Type("enum('sad','ok')", ["ok"]),
    Type("set('a','b','c')", ["a,c", ""]),
    # A snapshot puts a space after each comma, and the stream does not.
    Type("json", ['{"b": 1, "a": [2.5, "é"]}', "null"], "replace({}, ' ', '')", lambda text: text.replace(" ", "")),
    Type("year", [1901, 2155]),
    Type("date", [*_DATES, _ZERO, "2026-00-00"], _UNLESS_ZERO),
    Type("datetime", ["2026-03-08 02:30:00", "1000-01-01", "9999-12-31 23:59:59", _ZERO], _UNLESS_ZERO),
    Type("datetime(3)", ["2026-03-08 02:30:00.123"]),
    Type("datetime(6)", [*_MOMENTS, _ZERO], _UNLESS_ZERO),
    Type("timestamp(6) null", [_MOMENTS[0], "1970-01-01 00:00:01", "2038-01-19 03:14:07", _ZERO], _UNLESS_ZERO),
    *(
        Type(f"{name} not null default '{_ZERO}'", ["2026-03-08", _ZERO], _UNLESS_ZERO)
        for name in ["date", "datetime", "timestamp"]
    ),
    Type("time", ["00:00:00", "24:00:00", "838:59:59", "-838:59:59", "-00:00:01"], read=_clock),
    Type("time(6)", ["23:59:59.999999", "-00:00:00.5", "-12:34:56.000789"], read=_clock),
    *(Type(name, [text], "st_aswkb({})", _shape, "st_geomfromtext(%s)") for name, text in _SHAPES.items()),
]

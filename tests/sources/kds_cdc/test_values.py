"""Every encoding of a value, on a table that `add-table` declared from a message's schema."""

import base64
import json
from datetime import date, datetime, time
from decimal import Decimal

import pytest

from tests.support.changes import UNAVAILABLE, logical, mysql, postgres, with_schema
from tests.support.site import tenant

SCHEMA = {
    "id": {"type": "int32"},
    "Order": {"type": "string"},
    "tenant_id": {"type": "string"},
    "price {{ 1 }}": logical("Decimal", scale="2", **{"connect.decimal.precision": "12"}),
    "wide": logical("Decimal", scale="4"),
    "hundreds": logical("Decimal", scale="2046", **{"connect.decimal.precision": "5"}),
    "count": {"type": "int64"},
    "ratio": {"type": "double"},
    "flag": {"type": "boolean"},
    "day": logical("Date"),
    "clock": logical("MicroTime"),
    "span": logical("MicroTime"),
    "any": logical("VariableScaleDecimal"),
    "list": {"type": "array", "items": logical("Date")},
    "moment": logical("MicroTimestamp"),
    "closed": logical("MicroTimestamp"),
    "born": logical("Date"),
}
SOURCES = "dbt_project/models/kds_cdc/_sources.yml"
LOCAL, KEEPS_EPOCH = ", config: {meta: {local: true}}", ", config: {meta: {epoch_is_null: false}}"
PRICE = "price {{ 1 }}"
MOMENT = datetime.fromisoformat("2023-03-23T14:30:05.123")
SET_ASIDE = object()
FIRST, LAST = datetime.fromisoformat("0001-01-01"), datetime.fromisoformat("9999-12-31 23:59:59.999999")
DAY, CLOCK = {"year": 2023, "month": 3, "day": 23}, {"hour": 14, "minute": 30, "second": 5}
PARTS = DAY | CLOCK | {"nanos": 123_000_000, "specialValue": None, "precision": 3}


def array(name, **parameters):
    return {"type": "array", "items": logical(name, **parameters)}


def unscaled(number):
    return json.dumps(base64.b64encode(number.to_bytes(number.bit_length() // 8 + 1, signed=True)).decode())


# The column, the value as JSON, its schema if the message has one, and what must be read.
CASES = [
    (PRICE, '"AxY="', logical("Decimal", scale="2"), Decimal("7.90")),
    (PRICE, '"/2o="', logical("Decimal", scale="2"), Decimal("-1.50")),
    (PRICE, '"BQ=="', logical("Decimal", scale="2"), Decimal("0.05")),
    (PRICE, '"BQ=="', logical("Decimal", scale="-2"), Decimal(500)),
    (PRICE, '"1234"', {"type": "string"}, Decimal(1234)),
    (PRICE, "12.5", logical("Decimal", scale="2"), Decimal("12.5")),
    (PRICE, '{"scale": 1, "value": "AxY="}', logical("VariableScaleDecimal"), Decimal(79)),
    (PRICE, '{"scale": 2, "value": "AxY="}', None, Decimal("7.90")),
    (PRICE, "1234", None, Decimal(1234)),
    (PRICE, "1.5e3", None, Decimal(1500)),
    (PRICE, '"-0.500"', None, Decimal("-0.5")),
    (PRICE, '"1234"', None, SET_ASIDE),
    (PRICE, "1.005", None, SET_ASIDE),
    (PRICE, '"."', None, SET_ASIDE),
    (PRICE, "12345678901.0", None, SET_ASIDE),
    *((PRICE, f'"{text}"', {"type": "string"}, None) for text in ("NAN", "NEGATIVE_INFINITY", "Infinity")),
    (PRICE, '"NaN"', None, None),
    (PRICE, '"Infinity"', logical("Decimal", scale="2"), None),
    (PRICE, '"A==="', logical("Decimal", scale="2"), SET_ASIDE),
    (PRICE, '"AxY="', logical("Decimal"), SET_ASIDE),
    ("wide", '"B1g="', logical("Decimal", scale="4"), Decimal("0.1880")),
    ("wide", '"BAg="', logical("Decimal", scale="4"), Decimal("0.1032")),
    ("wide", '"AP//////////"', logical("Decimal", scale="0"), Decimal(2**64 - 1)),
    ("wide", '"/wAAAAAAAAAB"', logical("Decimal", scale="0"), Decimal(1 - 2**64)),
    ("wide", "12345678901234567890.1234", None, Decimal("12345678901234567890.1234")),
    ("wide", "123456789012345678901234", None, Decimal(123456789012345678901234)),
    *(
        ("any", f'{{"scale": 0, "value": {unscaled(number)}}}', schema, str(number))
        for number in (0, -(2**55), 2**55, 2**127, -(2**128), 10**65 - 1, 10**45, -(7**1500))
        for schema in (logical("VariableScaleDecimal"), None)
    ),
    ("any", unscaled(1 - 10**65), logical("Decimal", scale="30"), f"-{'9' * 35}.{'9' * 30}"),
    ("any", unscaled(5), logical("Decimal", scale="400"), f"0.{'0' * 399}5"),
    ("hundreds", unscaled(9999900 * 10**2046), SCHEMA["hundreds"], Decimal(9999900)),
    ("wide", unscaled(15 * 10**59), logical("Decimal", scale="60"), Decimal("1.5")),
    ("list", '["AJY=", null, "/2o="]', array("Decimal", scale="2"), "[1.50,null,-1.50]"),
    ("list", '[{"scale": 3, "value": "AJY="}, "NaN"]', array("VariableScaleDecimal"), "[0.150,null]"),
    ("list", "[]", array("Decimal", scale="2"), "[]"),
    ("list", "[null]", array("Date"), "[null]"),
    ("list", "[19439, -2147472692]", array("Date"), '["2023-03-23","9999-12-31"]'),
    ("list", f"[{json.dumps(DAY)}]", array("StructuredDate"), '["2023-03-23"]'),
    ("list", "[86400000000]", array("MicroTime"), '["24:00:00"]'),
    ("list", "[1679581805123]", array("Timestamp"), '["2023-03-23T14:30:05.123"]'),
    ("list", '["2023-03-23T09:30:05-05:00"]', array("ZonedTimestamp"), '["2023-03-23T14:30:05Z"]'),
    ("list", '["a b", null]', {"type": "array", "items": {"type": "string"}}, '["a b",null]'),
    ("list", '[19439, "soon"]', array("Date"), SET_ASIDE),
    ("list", '["1.5,2.5"]', array("Decimal", scale="2"), SET_ASIDE),
    ("count", "9223372036854775807", None, 2**63 - 1),
    ("count", '"12.0"', None, 12),
    ("count", '"AxY="', logical("Decimal", scale="0"), 790),
    ("count", "1.5", None, SET_ASIDE),
    ("count", '"1_000"', None, SET_ASIDE),
    ("count", "9223372036854775808", None, SET_ASIDE),
    ("ratio", "3.140000104904175", None, 3.140000104904175),
    ("flag", "1", None, True),
    ("flag", '"maybe"', None, SET_ASIDE),
    ("Order", '"AxY="', logical("Decimal", scale="0"), "790"),
    ("Order", "19439", logical("Date"), "2023-03-23"),
    ("Order", '{"a": [1]}', None, '{"a":[1]}'),
    ("Order", json.dumps('\'); -- ${staging} "wide": 1.5'), None, '\'); -- ${staging} "wide": 1.5'),
    ("day", "19439", None, date(2023, 3, 23)),
    ("day", '"2023-03-23Z"', None, date(2023, 3, 23)),
    ("day", '"2023-03-23T10:00:00Z"', None, SET_ASIDE),
    ("clock", "36803000", logical("Time"), time(10, 13, 23)),
    ("clock", "36803000000000", logical("NanoTime"), time(10, 13, 23)),
    ("clock", '"10:13:23Z"', None, time(10, 13, 23)),
    ("clock", "36803000", None, SET_ASIDE),
    ("clock", "86400000000", logical("MicroTime"), time.max),
    ("clock", '"24:00:00"', None, time.max),
    ("clock", "86400000001", logical("MicroTime"), SET_ASIDE),
    ("clock", "-1", logical("MicroTime"), SET_ASIDE),
    ("span", "36803000", logical("Time"), "10:13:23"),
    ("span", "36803120000000", logical("NanoTime"), "10:13:23.12"),
    ("span", '"10:13:20.120Z"', logical("IsoTime"), "10:13:20.12"),
    ("span", '"10:13:20Z"', logical("IsoTime"), "10:13:20"),
    ("span", json.dumps(CLOCK), logical("StructuredTime"), "14:30:05"),
    ("span", "86400000000", logical("MicroTime"), "24:00:00"),
    ("span", "-3600000000", logical("MicroTime"), "-01:00:00"),
    ("span", "-500000", logical("MicroTime"), "-00:00:00.5"),
    ("span", "3020399000000", logical("MicroTime"), "838:59:59"),
    *(("day", sent, None, date.max) for sent in ("-2147472692", "-622191234", "2932897", '"-5877611-06-21Z"')),
    *(("day", sent, None, date.min) for sent in ("-2147472691", "-719163", '"-5877611-06-22Z"', '"0044-03-15 BC"')),
    ("day", "2145042905", logical("Date"), date.max),
    ("day", "1679581805000", None, SET_ASIDE),
    ("day", '"2023-00-00"', None, None),
    *(("moment", str(1679581805123 * 1000**n), None, MOMENT) for n in range(3)),
    ("moment", "1679581805", None, MOMENT.replace(microsecond=0)),
    ("moment", "1679581805", logical("Timestamp"), datetime.fromisoformat("1970-01-20T10:33:01.805")),
    ("moment", "1679581805123000000", logical("NanoTimestamp"), MOMENT),
    ("moment", '"2023-03-23T09:30:05.123-05:00"', logical("ZonedTimestamp"), MOMENT),
    ("moment", '"2023-03-23 20:00:05.1230000 +05:30"', None, MOMENT),
    ("moment", '"2023-03-23 14:30:05.123"', None, MOMENT),
    *(
        ("moment", str(sent), schema and logical(schema), edge)
        for sent, edge in ((9223372036825200000, LAST), (2**63 - 1, LAST), (-9223372036832400000, FIRST))
        for schema in (None, "Timestamp", "MicroTimestamp", "NanoTimestamp")
    ),
    ("moment", "9223372036825200", None, LAST),
    ("moment", "400000000000000000", logical("MicroTimestamp"), LAST),
    ("moment", "-4852116231933722724", logical("NanoTimestamp"), LAST),
    ("moment", "-6795364578871345152", logical("NanoTimestamp"), FIRST),
    *(
        ("moment", str(seconds * 1000**n), None, datetime.fromisoformat(day))
        for seconds, day in (
            (253402300799, "9999-12-31 23:59:59"),
            (-62135596800, "0001-01-01"),
            (-30610224000, "1000-01-01"),
            (-6847804800, "1753-01-01"),
            (-2209161600, "1899-12-30"),
        )
        for n in range(4)
    ),
    ("moment", "0", None, datetime.fromisoformat("1970-01-01")),
    ("moment", "12345", None, None),
    ("moment", '"soon"', None, SET_ASIDE),
    ("moment", '"0000-00-00 00:00:00"', None, None),
    ("moment", '"2023-02-30T00:00:00Z"', None, SET_ASIDE),
    *(
        ("moment", f'"{text}"', None, FIRST)
        for text in ("-infinity", "0000-01-01T00:00:00Z", "-0043-03-15T10:00:00Z", "0001-01-01T00:00:00+05:00")
    ),
    *(
        ("moment", f'"{text}"', None, LAST)
        for text in ("infinity", "+294247-01-10T04:00:25.2Z", "9999-12-31T23:00-05", "9999-12-31 23:59:59.9999999")
    ),
    ("moment", json.dumps(PARTS | {"specialValue": "POSITIVE_INFINITY"}), None, LAST),
    ("moment", json.dumps(PARTS | {"year": -43}), None, FIRST),
    ("moment", json.dumps(PARTS | {"year": 0, "month": 0, "day": 0}), None, None),
    ("day", json.dumps(DAY), logical("StructuredDate"), date(2023, 3, 23)),
    ("Order", json.dumps(DAY), logical("StructuredDate"), "2023-03-23"),
    ("clock", json.dumps(CLOCK | {"picoseconds": 7_000_000}), None, time(14, 30, 5, 7)),
    ("moment", json.dumps(PARTS), logical("StructuredTimestamp"), MOMENT),
    ("moment", json.dumps(PARTS | {"hour": 11, "minute": 0, "offsetSeconds": -12_600}), None, MOMENT),
    *(
        ("moment", json.dumps(PARTS | odd), None, SET_ASIDE)
        for odd in (
            {"specialValue": "SOON"},
            {"month": 103},
            {"minute": None},
            {"nanos": 1_230_000_000},
            {"offset": 3600},
            {"offsetSeconds": 61},
            {"zoneId": "America/Chicago"},
        )
    ),
]


def message(key, column, value, schema):
    change = postgres("c", key, 1, table="Odd Things", without=["location_id"], **dict.fromkeys(SCHEMA.keys() - {"id"}))
    change["after"][column] = "VALUE"
    return json.dumps(with_schema(change, **{column: schema}) if schema else change).replace('"VALUE"', value)


def other_changes():
    odd = {"table": "Odd Things", "without": ["location_id"]}
    zeros = dict.fromkeys(("day", "moment", "closed", "born"), 0) | odd
    optional = {"day": logical("Date") | {"optional": True}, "moment": logical("Timestamp") | {"optional": True}}
    yield mysql("c", -10, 1, 1, **zeros)
    yield with_schema(mysql("c", -11, 1, 2, **zeros), **optional)
    yield mysql("c", -12, 1, 3, **odd, moment="1970-01-01T00:00:00Z", closed="0000-00-00 00:00:00", born="0000-00-00")
    for key, closed in enumerate(("infinity", "-infinity", "9999-12-31 23:00:00"), -22):
        yield postgres("c", key, 1, closed=closed, **odd)
    for key, placeholder in enumerate(([UNAVAILABLE], list(UNAVAILABLE.encode())), -31):
        for lsn, (op, days) in enumerate((("c", [0]), ("u", placeholder)), 1):
            yield with_schema(postgres(op, key, lsn, list=days, **odd), list=array("Date"))


@pytest.fixture(scope="module")
def site(new_site):
    site = new_site(tenant())
    site.send([with_schema(json.loads(message(-1, "tenant_id", '"theirs"', None)), **SCHEMA)])
    site.run()
    assert "add-table" in site.failed()[0].reason
    site.cli("add-table", "Odd Things", "--key", "id")
    site.edit(SOURCES, "{name: clock, data_type: varchar(32)}", "{name: clock, data_type: time}")
    site.edit(
        "dbt_project/models/kds_cdc/kds_odd_things.yml", "clock, data_type: varchar(32)", "clock, data_type: time"
    )
    site.edit(SOURCES, "{name: closed, data_type: timestamp", "{name: closed, data_type: timestamp" + LOCAL)
    site.edit(SOURCES, "{name: born, data_type: date", "{name: born, data_type: date" + KEEPS_EPOCH)
    site.send(message(key, *case[:3]) for key, case in enumerate(CASES))
    site.send(other_changes())
    site.run()
    return site


@pytest.mark.parametrize("key", range(len(CASES)), ids=[f"{case[0]} {case[1][:120]}" for case in CASES])
def test_a_value_is_read_exactly_or_set_aside(site, key):
    column, expected = CASES[key][0], CASES[key][3]
    found = site.rows(f'select "{"price____1___" if column == PRICE else column}" from kds_odd_things where id = {key}')
    assert found == ([] if expected is SET_ASIDE else [(expected,)])


def test_each_reason_names_its_column(site):
    assert sum(package.count for package in site.failed()) == sum(case[3] is SET_ASIDE for case in CASES)
    assert {package.reason.split(" is not")[0] for package in site.failed()} == {
        f"Odd Things.{case[0]}" for case in CASES if case[3] is SET_ASIDE
    }


def test_a_number_with_no_evident_unit_is_reported(site):
    [problem] = (problem for problem in site.problems() if problem.kind == "no_unit")
    assert "moment is null where it was sent as a number" in problem.message


def test_a_mysql_zero_date_is_null_unless_the_schema_or_the_column_shows_a_real_date(site):
    found = site.rows("select day, moment, closed, born from kds_odd_things where id in (-10, -11, -12) order by -id")
    epoch = date(1970, 1, 1)
    assert found == [(None, None, None, epoch), (epoch, None, None, epoch), (None,) * 4]


def test_a_local_time_stays_on_the_calendar(site):
    found = site.rows("select closed::varchar from kds_odd_things where id between -22 and -20 order by id")
    assert found == [(str(LAST),), (str(FIRST),), (str(LAST),)]


def test_an_array_that_was_withheld_keeps_its_members(site):
    assert site.rows("select list from kds_odd_things where id in (-30, -31)") == [('["1970-01-01"]',)] * 2


def test_an_upstream_column_cannot_overwrite_the_tenant(site):
    assert site.rows("select upstream_tenant_id, tenant_id from kds_odd_things where id = -1") == [("theirs", "acme")]


def test_add_table_keeps_every_digit_and_takes_any_names(new_site):
    wide, long = "123456789876543212345678987654321987654.110", "12345678901234567.89"
    row = {"place": 1, "event": "e", "Name": "a", "name": "b", "_reason": "c", "ratio": 0.5, "wide": "W", "long": "L"}
    change = postgres("c", 1, 1, table="clashes") | {"after": row}
    typed = with_schema(change, wide=logical("Decimal", scale="3", **{"connect.decimal.precision": "65"}))
    site = new_site(tenant())
    site.send(json.dumps(m).replace('"W"', wide).replace('"L"', long) for m in (typed, change))
    site.run()
    assert "Name or name" in site.cli("add-table", "clashes", "--key", "NAME", status=2).err
    site.cli("add-table", "clashes", "--key", "PLACE,event")
    site.run()
    [found] = site.rows("select * from kds_clashes")
    assert (found[:8], site.failed()) == ((1, "e", "a", "b", "c", 0.5, wide, Decimal(long)), [])


@pytest.mark.parametrize(
    ("table", "key", "cause"), [("tickets", "id", "declared already"), ("nope", "id", "No change")]
)
def test_add_table_refuses_what_it_cannot_do(site, table, key, cause):
    assert cause in site.cli("add-table", table, "--key", key, status=2).err


@pytest.mark.parametrize(("decimals", "price"), [("base64", Decimal("-26588.24")), ("string", Decimal(1234))])
def test_the_decimals_setting_decides_between_two_readings(new_site, decimals, price):
    site = new_site(f'[kds_cdc]\ndecimals = "{decimals}"\n' + tenant())
    site.send([postgres("c", 1, 1, unit_price="1234")])
    site.run()
    assert site.rows("select unit_price from kds_ticket_items") == [(price,)]

"""Every encoding of a value, on a table that `add-table` declared from a message's schema."""

import json
from datetime import date, datetime, time
from decimal import Decimal

import pytest

from tests.support.changes import logical, postgres, with_schema
from tests.support.site import tenant

SCHEMA = {
    "id": {"type": "int32"},
    "Order": {"type": "string"},
    "tenant_id": {"type": "string"},
    "price {{ 1 }}": logical("Decimal", scale="2", **{"connect.decimal.precision": "12"}),
    "wide": logical("Decimal", scale="4"),
    "count": {"type": "int64"},
    "ratio": {"type": "double"},
    "flag": {"type": "boolean"},
    "day": logical("Date"),
    "clock": logical("MicroTime"),
    "moment": logical("MicroTimestamp"),
}
PRICE = "price {{ 1 }}"
MOMENT = datetime.fromisoformat("2023-03-23T14:30:05.123")
SET_ASIDE = object()
DAY, CLOCK = {"year": 2023, "month": 3, "day": 23}, {"hour": 14, "minute": 30, "second": 5}
PARTS = DAY | CLOCK | {"nanos": 123_000_000, "specialValue": None, "precision": 3}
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
    (PRICE, '"NAN"', {"type": "string"}, SET_ASIDE),
    (PRICE, '"A==="', logical("Decimal", scale="2"), SET_ASIDE),
    (PRICE, '"AxY="', logical("Decimal"), SET_ASIDE),
    ("wide", '"B1g="', logical("Decimal", scale="4"), Decimal("0.1880")),
    ("wide", '"BAg="', logical("Decimal", scale="4"), Decimal("0.1032")),
    ("wide", '"AP//////////"', logical("Decimal", scale="0"), Decimal(2**64 - 1)),
    ("wide", '"/wAAAAAAAAAB"', logical("Decimal", scale="0"), Decimal(1 - 2**64)),
    ("wide", "12345678901234567890.1234", None, Decimal("12345678901234567890.1234")),
    ("wide", "123456789012345678901234", None, Decimal(123456789012345678901234)),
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
    *(("moment", str(1679581805123 * 1000**n), None, MOMENT) for n in range(3)),
    ("moment", "1679581805", None, MOMENT.replace(microsecond=0)),
    ("moment", "1679581805", logical("Timestamp"), datetime.fromisoformat("1970-01-20T10:33:01.805")),
    ("moment", "1679581805123000000", logical("NanoTimestamp"), MOMENT),
    ("moment", '"2023-03-23T09:30:05.123-05:00"', logical("ZonedTimestamp"), MOMENT),
    ("moment", '"2023-03-23 20:00:05.1230000 +05:30"', None, MOMENT),
    ("moment", '"2023-03-23 14:30:05.123"', None, MOMENT),
    ("moment", "9223372036825200000", logical("MicroTimestamp"), SET_ASIDE),
    ("moment", "12345", None, SET_ASIDE),
    ("moment", '"2023-02-30T00:00:00Z"', None, SET_ASIDE),
    ("moment", '"0000-01-01T00:00:00Z"', None, SET_ASIDE),
    ("moment", '"infinity"', None, SET_ASIDE),
    ("day", json.dumps(DAY), logical("StructuredDate"), date(2023, 3, 23)),
    ("Order", json.dumps(DAY), logical("StructuredDate"), "2023-03-23"),
    ("clock", json.dumps(CLOCK | {"picoseconds": 7_000_000}), None, time(14, 30, 5, 7)),
    ("moment", json.dumps(PARTS), logical("StructuredTimestamp"), MOMENT),
    ("moment", json.dumps(PARTS | {"hour": 11, "minute": 0, "offsetSeconds": -12_600}), None, MOMENT),
    *(
        ("moment", json.dumps(PARTS | odd), None, SET_ASIDE)
        for odd in (
            {"specialValue": "POSITIVE_INFINITY"},
            {"year": 0, "month": 0, "day": 0},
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


@pytest.fixture(scope="module")
def site(new_site):
    site = new_site(tenant())
    site.send([with_schema(json.loads(message(-1, "tenant_id", '"theirs"', None)), **SCHEMA)])
    site.run()
    assert "add-table" in site.failed()[0].reason
    site.cli("add-table", "Odd Things", "--key", "id")
    site.send(message(key, *case[:3]) for key, case in enumerate(CASES))
    site.run()
    return site


@pytest.mark.parametrize("key", range(len(CASES)), ids=[f"{case[0]} {case[1]}" for case in CASES])
def test_a_value_is_read_exactly_or_set_aside(site, key):
    column, expected = CASES[key][0], CASES[key][3]
    found = site.rows(f'select "{"price____1___" if column == PRICE else column}" from kds_odd_things where id = {key}')
    assert found == ([] if expected is SET_ASIDE else [(expected,)])


def test_each_reason_names_its_column(site):
    assert sum(package.count for package in site.failed()) == sum(case[3] is SET_ASIDE for case in CASES)
    assert {package.reason.split(" is not")[0] for package in site.failed()} == {
        f"Odd Things.{case[0]}" for case in CASES if case[3] is SET_ASIDE
    }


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
    site.cli("add-table", "clashes", "--key", "place,event")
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

from datetime import date
from decimal import Decimal

import pytest

from kds_etl.sources.file_drop.validation import times, values
from kds_etl.sources.file_drop.validation.times import OtherDateOrder
from kds_etl.sources.file_drop.validation.values import BadValue


@pytest.mark.parametrize(
    "text",
    [
        "-1200.5",
        "-$1,200.50",
        "$-1,200.50",
        "($1,200.50)",
        "1200.50-",
        "-1.200,50 €",
        "-1 200,5",
        "-1'200.50",
        "\u22121.2005e3",
        "-1200.5000000000002",
        "USD -1200.50",
    ],
)
def test_every_spelling_of_an_amount_is_the_same_amount(text):
    assert values.read_number(text, 2, None) == Decimal("-1200.50")


@pytest.mark.parametrize(
    "text",
    ["lots", "NaN", "inf", "1_000", "12 kg", "1,2,3", "1,23.45", "1.0051", "1e40", "--1", "-", "$", "5%", "1,234"],
)
def test_what_is_not_exactly_one_amount_is_refused(text):
    with pytest.raises(BadValue):
        values.read_number(text, 2, None)


def test_a_whole_number_is_never_rounded():
    assert values.read_number("12.0", 0, None) == 12
    with pytest.raises(BadValue, match="whole"):
        values.read_number("12.75", 0, None)


@pytest.mark.parametrize(
    ("others", "mark"), [(["1.5"], "."), (["1,5 €", "7"], ","), (["7", "1,234"], None), (["1.5", "1,5"], None)]
)
def test_the_other_numbers_of_a_file_show_its_decimal_mark(others, mark):
    assert values.decimal_mark(others) == mark


@pytest.mark.parametrize(
    ("text", "read"),
    [("12.0", "12"), ("1,204", "1204"), ("007", "007"), ("1.20E+02", "120"), ("1E5", "1E5"), ("1.10", "1.10")],
)
def test_an_id_loses_only_what_a_spreadsheet_added(text, read):
    assert values.read_id(text) == read


@pytest.mark.parametrize("text", ["5E+17", "1.23E+04"])
def test_an_id_that_a_spreadsheet_rounded_is_refused(text):
    with pytest.raises(BadValue, match="rounded"):
        values.read_id(text)


@pytest.mark.parametrize(
    "text",
    [
        "9/6/25",
        "09-06-2025",
        "2025-09-06",
        "2025/9/6",
        "20250906",
        "6 Sep 2025",
        "06-SEP-25",
        "Saturday, September 6th, 2025",
    ],
)
def test_every_spelling_of_a_date_is_the_same_date(text):
    assert times.read_date(text, "month_first") == date(2025, 9, 6)


@pytest.mark.parametrize("text", ["2/30/25", "9/6", "45906", "9/6/0025", "2025-13-01", "soon"])
def test_a_bad_date_casts_no_doubt_on_the_others(text):
    with pytest.raises(BadValue) as raised:
        times.read_date(text, "month_first")
    assert not isinstance(raised.value, OtherDateOrder)


@pytest.mark.parametrize(
    ("text", "minutes", "offset"),
    [
        ("12:05 AM", 5, None),
        ("12:05 p.m.", 725, None),
        ("18:29:00.000", 1109, None),
        ("1:00Z", 60, 0),
        ("01:00:00-05:30", 60, -19800),
    ],
)
def test_a_clock_keeps_its_offset(text, minutes, offset):
    assert times.read_clock(text) == (minutes * 60_000_000, offset, None)


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("1 hour, 2 minutes and 3 seconds", 3723),
        ("1 week and 1 day", 691200),
        ("0 milliseconds", 0),
        ("25:00:01", 90001),
    ],
)
def test_a_duration_is_read_in_seconds(text, seconds):
    assert times.read_duration(text) == seconds


@pytest.mark.parametrize("text", ["339", "5:39", "1.5 hours", "about 5 minutes", "-5 seconds"])
def test_a_duration_without_clear_units_is_refused(text):
    with pytest.raises(BadValue):
        times.read_duration(text)


def test_zones_are_known_by_the_names_that_exports_give_them():
    zones = {
        "Arizona": "America/Phoenix",
        "London": "Europe/London",
        "(GMT-06:00) Central Time (US & Canada)": "America/Chicago",
        "Eastern Standard Time": "America/New_York",
        "PT": "America/Los_Angeles",
        "CDT": "Etc/GMT+5",
        "UTC+02:00": "Etc/GMT-2",
    }
    assert {name: times.read_time_zone(name) for name in zones} == zones


def test_text_that_looks_the_same_is_the_same():
    assert values.cleanse(" Cafe\u0301\u00a0 Pen\u0303a\u200b\x00") == "Café Peña"


def test_true_and_false_are_read_in_the_spreadsheets_language():
    assert [values.read_boolean(text) for text in ("TRUE", "WAHR", "FAUX", "FALSO")] == [True, True, False, False]

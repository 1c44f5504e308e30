import io
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support.exports import ORDERS, as_csv, as_xlsx, as_zip, order, orders_csv

ROWS = [order(1, "1200.50", location="#1 Café"), order(2, "3.00", "9/17/25 12:00 AM", "#1 Café")]
TABLE = [ORDERS, *ROWS]
TYPED = [
    ["#1 Café", 1.0, datetime.fromisoformat("2025-09-16 13:30"), "A", 1200.5, 0.1],
    ["#1 Café", 2.0, datetime.fromisoformat("2025-09-17 00:00"), "A", 3.0, 0.3 - 0.2],
]


def as_parquet(rows):
    content = io.BytesIO()
    pq.write_table(pa.Table.from_pylist([dict(zip(ORDERS, row, strict=True)) for row in rows]), content)
    return content.getvalue()


SAVED = {
    "plain": as_csv(TABLE),
    "windows": as_csv(TABLE, "utf-8-sig", lineterminator="\r\n"),
    "old mac": as_csv(TABLE, "cp1252", lineterminator="\r"),
    "unicode text": as_csv(TABLE, "utf-16", delimiter="\t"),
    "utf-32": as_csv(TABLE, "utf-32"),
    "decimal commas": b"sep=;\n" + as_csv(TABLE, delimiter=";").replace(b".", b",").replace(b"1200", b"1.200"),
    "spaces": as_csv(TABLE, quoting=1).replace(b",", b", "),
    "titles": b"Orders for August\nMade by,Toast\n\n" + as_csv(TABLE),
    "padded titles": as_csv(
        [["Printed", "", "9/18/25 1:30", "", "", ""], ["From", "9/16/25", "9/17/25", *"abc"], *TABLE]
    ),
    "header sorted between the rows": as_csv([["Orders"], ROWS[0], ORDERS, ROWS[1]]),
    "header sorted last": as_xlsx(data=[*TYPED, ORDERS]),
    "headers": as_csv([[f" {name.upper()} " for name in ORDERS[::-1]], *(row[::-1] for row in ROWS)]),
    "clutter": as_csv([ORDERS, ROWS[0], [], [""] * 6, ORDERS, ROWS[1], ["Total", "3", "", "", "1203.50", ""]]),
    "trailing separators": as_csv([ORDERS, *([*row, ""] for row in ROWS)]),
    "long note": as_csv([[*ORDERS, "Note"], *([*row, "x" * 200_000] for row in ROWS)]),
    "end-of-file mark": as_csv(TABLE) + b"\x1a",
    "workbook": as_xlsx(notes=[["Read me"]], data=[ORDERS, *TYPED]),
    "parquet": as_parquet(TYPED),
    "zip": as_zip({"a/b.zip": as_zip({"c.xlsx": as_xlsx(data=TABLE)}), "__MACOSX/._b": b"\0"}),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_file_saved_another_way_reads_the_same(check, way):
    outcome = check(SAVED[way])
    assert outcome.errors == []
    assert [
        (r["location"], r["order_number"], str(r["opened_at"]), r["net_sales"], r["tax"]) for r in outcome.rows
    ] == [
        ("#1 Café", "1", "2025-09-16 13:30:00", Decimal("1200.50"), Decimal("0.10")),
        ("#1 Café", "2", "2025-09-17 00:00:00", Decimal("3.00"), Decimal("0.10")),
    ]


@pytest.mark.parametrize(
    "content",
    [
        as_csv(TABLE, "utf-8-sig").replace(b"Server 1", b"Jos\xe9"),
        as_csv(TABLE, "utf-16")[:-1],
        as_csv(TABLE, "utf-16-le"),
        as_csv(TABLE, "utf-16-be"),
    ],
    ids=["stray byte", "cut short", "unmarked", "unmarked big-endian"],
)
def test_unicode_that_does_not_decode_is_refused_for_its_encoding(check, content):
    outcome = check(content)
    assert outcome.errors == [("format", None)]
    assert "encoding" in outcome.issues[0]["message"]


def test_lines_are_physical_and_bad_rows_leave_the_good_ones(check):
    content = b"Title\n\n" + orders_csv(order(1, location="two\nlines"), [], order(2, "lots"), ["Main", "3"], order(4))
    outcome = check(content + b"Main,5,9/16/25 1:30 PM,A,1,200.50,\n")
    assert outcome.errors == [("type", 7), ("row_width", 8), ("row_width", 10)]
    assert outcome.column("_line") == [4, 9]
    [entry] = outcome.entries
    assert (entry.rows_read, entry.rows_passed, entry.rows_set_aside) == (5, 2, 3)


def test_every_sheet_is_read_and_its_lines_are_the_sheets_own(check):
    workbook = as_xlsx(2, one=TABLE, two=[ORDERS, [*order(3)[:5], "#DIV/0!"], order(4)])
    outcome = check(workbook)
    assert [(i["file"], i["line"], i["value"]) for i in outcome.issues] == [("export [two]", 4, "#DIV/0!")]
    assert outcome.column("order_number") == ["1", "2", "4"]


def test_a_date_without_a_time_is_not_taken_for_midnight(check):
    files = {
        "a": orders_csv(order(1, opened="9/16/25")),
        "b": as_xlsx(data=[ORDERS, order(1, opened=date(2025, 9, 16))]),
    }
    assert check(files).errors == [("type", 2), ("type", 2)]


def test_an_instant_keeps_its_offset(check):
    assert check(as_parquet([order(1, opened=datetime(2025, 9, 16, tzinfo=UTC))])).column("_offset_opened_at") == [0]


def test_a_lone_thousands_separator_is_read_by_the_rest_of_the_file(check):
    assert check(orders_csv(order(1, "1,234"))).column("net_sales") == [1234]
    [issue] = check(b"Order #;Opened;Amount\n1;9/16/25 1:30;1,234\n").issues
    assert "ambiguous" in issue["message"]


def test_one_date_in_the_other_order_refuses_the_file(check):
    content = orders_csv(order(1, opened="3/4/25 1:00"), order(2, opened="13/4/25 1:00"))
    refused = check(content)
    assert (refused.errors, refused.rows) == ([("date_order", 3)], [])
    assert [at.month for at in check(content, date_order="day_first").column("opened_at")] == [4, 4]


def test_dates_that_a_spreadsheet_swapped_refuse_the_file(check):
    def workbook(converted, left):
        return as_xlsx(data=[ORDERS, order(1, opened=left), order(2, opened=datetime.fromisoformat(converted))])

    assert check(workbook("2025-12-09 13:30", "9/13/25 1:30 PM")).errors == [("date_order", 3)]
    assert check(workbook("2025-12-09 13:30", "13/9/25 13:30"), date_order="day_first").errors == [("date_order", 3)]
    for converted, left in (("09-12", "9/13"), ("09-09", "9/13"), ("12-09", "9/11"), ("12-19", "9/13")):
        assert check(workbook(f"2025-{converted} 13:30", f"{left}/25 1:30 PM")).errors == []


def test_joined_downloads_are_refused_only_if_they_overlap(check):
    first = orders_csv(order(1), order(2), order(3))
    [issue] = check(first + orders_csv(order(4), order(2, "1"), order(3))).issues
    assert (issue["rule"], issue["line"]) == ("overlap", 5)
    assert "line 7 repeats line 3" in issue["message"]
    for rows in ([order(3), order(4)], [order(1, location="West"), order(2, location="West")]):
        assert len(check(first + orders_csv(*rows)).rows) == 5


def test_an_overlap_is_found_without_the_second_header_and_equal_rows_are_none(check):
    [issue] = check(orders_csv(*map(order, [*range(1, 9), *range(3, 12)]))).issues
    assert (issue["rule"], issue["line"], "line 10 repeats line 4" in issue["message"]) == ("overlap", 10, True)
    assert len(check(orders_csv(*map(order, sorted([*range(1, 9)] * 2)))).rows) == 16


REFUSED = {
    "empty": ("empty", b""),
    "unknown": ("unknown_file", b"Name,Shift\nA,late\n"),
    "unknown workbook": ("unknown_file", as_xlsx(one=[["Name"]])),
    "no amount": ("missing_column", b"Order #,Opened\n1,9/16/25 1:30 PM\n"),
    "two amounts": ("duplicate_column", as_csv([[*ORDERS, "amount"]])),
    "open quote": ("quoting", orders_csv(order(1)) + b'Main,2,"x\n' + as_csv([order(3)])),
    "two stray quotes": (
        "quoting",
        orders_csv(order(1), order(2)).replace(b"Server 1", b'"A', 1).replace(b"Server 1", b'B"'),
    ),
    "second table": ("second_table", as_csv([*TABLE, ORDERS[::-1]])),
    "cut zip": ("unreadable", SAVED["workbook"][:-50]),
    "cut parquet": ("unreadable", SAVED["parquet"][:-50]),
    "xls": ("format", b"\xd0\xcf\x11\xe0" + bytes(100)),
    "large": ("file_size", bytes(200_000)),
    "wide": ("columns", as_csv([ORDERS + ["x"] * 300])),
    "wide workbook": ("columns", as_xlsx(data=[ORDERS + [""] * 300 + ["x"]])),
    "bomb": ("unpacked_size", as_zip({"a.csv": bytes(2_000_000)})),
    "deep": ("unpacked_size", as_zip({"a": as_zip({"b": as_zip({"c": as_zip({"d": b"x"})})})})),
}


@pytest.mark.parametrize("fault", REFUSED)
def test_a_bad_structure_refuses_its_file_and_no_other(check, fault):
    rule, content = REFUSED[fault]
    outcome = check({"bad": content, "good": orders_csv(order(7))}, max_file_mb=0.1, max_unpacked_mb=1)
    assert [(issue["rule"], issue["severity"]) for issue in outcome.issues] == [(rule, "error")]
    assert outcome.column("order_number") == ["7"]


def test_toasts_other_reports_are_ignored_by_header_or_by_name_but_an_empty_zip_is_not(check):
    files = {"a": b"Unpaid amount\n0.0\n", "Deferred summary.csv": b"", "EOD_1.csv": b"Novel,Columns\n1,2\n"}
    outcome = check(files | {"b.zip": as_zip({"orders.csv": b""})})
    assert [entry.status for entry in outcome.entries] == ["ignored"] * 3 + ["refused"]


def test_every_spelling_of_a_moment_is_the_same_moment(check):
    spellings = {
        None: [
            "05.06.2025 18.00",
            "5. 6. 2025 18h00",
            "6/5/25 6 PM",
            "6/5/25, 6:00p",
            "6:00 PM 6/5/25",
            "20250605T180000",
        ],
        -18000: [
            "05-Jun-2025 06:00 PM CDT",
            "Thu Jun 5 18:00:00 CDT 2025",
            "2025-06-05 18:00 GMT-5",
            "Thu Jun 05 2025 18:00:00 GMT-0500 (Central Daylight Time)",
        ],
    }
    for offset, texts in spellings.items():
        outcome = check(orders_csv(*(order(n, opened=text) for n, text in enumerate(texts))))
        read = [(str(row["opened_at"]), row["_offset_opened_at"]) for row in outcome.rows]
        assert read == [("2025-06-05 18:00:00", offset)] * len(texts), outcome.issues
    assert (
        check(orders_csv(order(1, opened="05.06.2025 1:00")), date_order="month_first").rows[0]["opened_at"].month == 5
    )


def test_rows_of_totals_are_known_by_their_sums_and_a_sale_without_a_date_is_not_one(check):
    def undated(amount, label="", number=""):
        return [label, number, "", "", amount, ""]

    rows = [order(1, "1"), order(2, "2"), undated("3", "Zwischensumme"), order(3, "4"), undated("4"), undated("7")]
    outcome = check(orders_csv(*rows))
    assert ([(i["rule"], i["line"]) for i in outcome.issues], outcome.entries[0].rows_read) == (
        [("totals_row", line) for line in (4, 6, 7)],
        3,
    )
    for last in (undated("1", number="2"), undated("9")):
        assert ("required", 3) in check(orders_csv(order(1, "1"), last)).errors


def test_a_zip_member_is_written_nowhere(check, tmp_path):
    outcome = check(as_zip({"../escaped.csv": orders_csv(order(1)), f"{tmp_path}/absolute.csv": orders_csv(order(2))}))
    assert outcome.column("order_number") == ["1", "2"]
    assert not [*tmp_path.parent.glob("*.csv"), *tmp_path.rglob("*.csv")]

"""Turns a file's text columns into typed ones. Each distinct text is read once, however many rows repeat it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from functools import cached_property, partial

import pyarrow as pa
import pyarrow.compute as pc

from kds_etl.sources.file_drop.validation import times, values
from kds_etl.sources.file_drop.validation.contracts import Column
from kds_etl.sources.file_drop.validation.issues import Issue, Refusal
from kds_etl.sources.file_drop.validation.options import DateOrder
from kds_etl.sources.file_drop.validation.structure import Header
from kds_etl.sources.file_drop.validation.times import OtherDateOrder
from kds_etl.sources.file_drop.validation.values import BadValue

# How a time of day may begin: 18:29, 18h29, 18.29, 6 PM or 182900.
_CLOCK = r"\d\d?[:h].*|\d\d?\.\d\d(?:\.\d\d)?(?:[\s\pZ]*[A-Za-z].*)?|\d\d?[\s\pZ]?(?i:[ap]\.?m).*|\d{6}(?:[Z+-].*)?"
DAY_AND_CLOCK = rf"(?s)^(?P<day>\D*\d.*?|.*?)(?:[T\s\pZ](?P<clock>{_CLOCK}))?$"
# Rewrites that put the time last, for "6:29 PM 9/16/25" and "Tue Sep 16 18:29:00 CDT 2025".
TIME_LAST = {
    r"^(\d\d?:\d\d(?::\d\d)?(?: ?[AaPp][Mm])?),? +(.*\d)$": r"\2 \1",
    r"^(\D+\d\d?) (\d\d?:.*) (\d{4})$": r"\1 \3 \2",
}
FAULT = pa.struct([("problem", pa.string()), ("remediation", pa.string()), ("refuses_file", pa.bool_())])
CLOCK = pa.struct([("micros", pa.duration("us")), ("offset", pa.int32()), ("zone", pa.string())])


@dataclass(frozen=True)
class Reading:
    """One column, row for row. A blank cell has neither a value nor a fault."""

    value: pa.Array
    fault: pa.Array
    offset: pa.Array | None = None


@dataclass(frozen=True)
class Content:
    """`table` has `_line`, each declared column typed, its `_text_<name>`, and `_offset_<name>` if it has a clock.

    A timestamp is as written. Its offset is the seconds ahead of UTC, or null where the file gives none.
    `unreadable` has the fields of an issue for each cell that is not of its type.
    """

    table: pa.Table
    unreadable: list[pa.Table]
    # Whether its dates with points could be read either way.
    depends_on_order: bool = False


def read_content(text: pa.Table, header: Header, date_order: DateOrder, has_typed_cells: bool) -> Content:
    reader = _Reader(text, header, date_order, has_typed_cells)
    lines, absent = text["_line"].combine_chunks(), pa.repeat(pa.scalar("", pa.string()), text.num_rows)
    columns, unreadable = {"_line": lines}, []
    for name, column in header.contract.read_columns.items():
        texts = text[name].combine_chunks() if name in header.positions else absent
        distinct = texts.dictionary_encode()
        reading, rows = reader.read(distinct.dictionary, column), distinct.indices
        columns |= {name: reading.value.take(rows), f"_text_{name}": texts}
        if reading.offset is not None:
            columns[f"_offset_{name}"] = reading.offset.take(rows)
        if reading.fault.null_count < len(reading.fault):
            bad = reading.fault.is_valid().take(rows)
            faults = reading.fault.take(rows.filter(bad))
            cells = pa.table({"line": lines.filter(bad), "value": texts.filter(bad), "fault": faults}).flatten()
            _refuse_other_date_order(cells, header.spelling(name))
            unreadable.append(_as_issues(cells, header.spelling(name), column))
    return Content(pa.table(columns), unreadable, reader.depends_on_order)


def _refuse_other_date_order(cells: pa.Table, spelling: str) -> None:
    for cell in cells.filter(cells["fault.refuses_file"]).slice(0, 1).to_pylist():
        message = f"{spelling} {cell['fault.problem']}."
        raise Refusal(Issue("date_order", message, cell["fault.remediation"], cell["line"], spelling, cell["value"]))


def _as_issues(cells: pa.Table, spelling: str, column: Column) -> pa.Table:
    same = {"column": spelling, "rule": "type", "severity": column.severity}
    return pa.table(
        {
            "line": cells["line"],
            "value": cells["value"],
            "message": pc.binary_join_element_wise(f"{spelling} ", cells["fault.problem"], ".", ""),
            "remediation": cells["fault.remediation"],
            **{field: pa.repeat(value, cells.num_rows) for field, value in same.items()},
        }
    )


class _Reader:
    def __init__(self, text: pa.Table, header: Header, date_order: DateOrder, has_typed_cells: bool) -> None:
        self._text, self._header, self._date_order, self._has_typed_cells = text, header, date_order, has_typed_cells
        self.depends_on_order = False

    def read(self, texts: pa.Array, column: Column) -> Reading:
        match column.type:
            case "text":
                return _each(texts, values.read_text, pa.string())
            case "id":
                return _each(texts, values.read_id, pa.string())
            case "integer":
                return _each(texts, lambda text: int(self._number(text, 0)), pa.int64())
            case "decimal":
                read = partial(self._number, scale=column.scale, may_round=column.round)
                return _each(texts, read, pa.decimal128(18, column.scale))
            case "boolean":
                return _each(texts, values.read_boolean, pa.bool_())
            case "duration":
                return _each(texts, times.read_duration, pa.int32())
            case "time_zone":
                return _each(texts, times.read_time_zone, pa.string())
            case "time":
                clock = _each(texts, _time_of_day, CLOCK)
                micros, offset, _ = clock.value.flatten()
                return Reading(micros.cast(pa.int64()).cast(pa.time64("us")), clock.fault, offset)
            case "date" | "timestamp":
                return self._moments(texts, is_date=column.type == "date")

    def _number(self, text: str, scale: int, *, may_round: bool = False) -> Decimal:
        mark = self._decimal_mark if values.needs_decimal_mark(text) else None
        return values.read_number(text, scale, mark, may_round=may_round)

    @cached_property
    def _decimal_mark(self) -> str | None:
        return values.decimal_mark(self._number_texts())

    def _number_texts(self) -> Iterator[str]:
        if self._has_typed_cells:
            yield "0.5"  # Typed numbers were written out with a point, even if none happens to have a fraction.
        for name in self._header.positions:
            if self._header.contract.columns[name].type in ("integer", "decimal"):
                yield from map(values.cleanse, self._text[name].unique().to_pylist())

    def _date(self, text: str, swapped: set[str]) -> date:
        if text in swapped:
            raise OtherDateOrder(
                "seems to have had its day and month swapped by a spreadsheet: the column's days up to the 12th were "
                "converted and its later ones were not, so no date in the file can be trusted",
                "Send the file as it was exported, without saving it again, or write all its dates in one way.",
            )
        return times.read_date(text, self._date_order)

    def _moments(self, texts: pa.Array, is_date: bool) -> Reading:
        """Days and clocks are read apart, since a million timestamps hold few of either."""
        for pattern, replacement in TIME_LAST.items():
            texts = pc.replace_substring_regex(texts, pattern, replacement)
        parts = pc.extract_regex(texts, DAY_AND_CLOCK)
        days = parts.field("day")
        distinct = list(map(values.cleanse, days.unique().to_pylist()))
        swapped = times.swapped_dates(distinct, self._date_order)
        self.depends_on_order |= times.depends_on_order(distinct)
        day = _each_distinct(days, partial(self._date, swapped=swapped), pa.date32())
        clock = _each_distinct(parts.field("clock"), times.read_clock, CLOCK)
        micros, offset, zones = clock.value.flatten()
        has_day, has_clock = day.value.is_valid(), clock.value.is_valid()
        if is_date:
            misfit = pc.fill_null(pc.not_equal(micros.cast(pa.int64()), 0), False)
            bad = BadValue("has a time of day, where only a date belongs", "Write the date alone.")
        else:
            misfit = pc.not_equal(has_day, has_clock)
            bad = BadValue("needs both a date and a time of day", "Write both, such as 2025-09-16 18:29.")
        fault = pc.coalesce(day.fault, clock.fault, pc.if_else(misfit, pa.scalar(_fault(bad), FAULT), None))
        if is_date:
            return Reading(pc.if_else(fault.is_null(), day.value, None), fault)
        moments = pc.add(day.value.cast(pa.timestamp("us")), micros)
        for zone in zones.drop_null().unique().to_pylist():
            in_utc = pc.assume_timezone(moments, zone, ambiguous="earliest", nonexistent="latest").cast(moments.type)
            seconds = pc.seconds_between(in_utc, moments).cast(pa.int32())
            offset = pc.if_else(pc.fill_null(pc.equal(zones, zone), False), seconds, offset)
        return Reading(moments, fault, offset)


def _time_of_day(text: str) -> times.Clock:
    micros, _, zone = clock = times.read_clock(text)
    if zone:
        raise BadValue("names a zone whose offset depends on the date", "Give the zone a column of its own.")
    if micros == times.DAY_MICROS:
        raise BadValue("is the end of a day", "Write 0:00, and the next day's date.")
    return clock


def _fault(bad: BadValue) -> tuple[str, str, bool]:
    return bad.problem, bad.remediation, isinstance(bad, OtherDateOrder)


def _each(texts: pa.Array, read: Callable[[str], object], arrow_type: pa.DataType) -> Reading:
    read_values: list[object] = [None] * len(texts)
    faults: list[object] = [None] * len(texts)
    for n, text in enumerate(map(values.cleanse, texts.to_pylist())):
        try:
            read_values[n] = read(text) if text else None
        except BadValue as bad:
            faults[n] = _fault(bad)
    return Reading(pa.array(read_values, arrow_type), pa.array(faults, FAULT))


def _each_distinct(texts: pa.Array, read: Callable[[str], object], arrow_type: pa.DataType) -> Reading:
    distinct = texts.dictionary_encode()
    reading = _each(distinct.dictionary, read, arrow_type)
    return Reading(reading.value.take(distinct.indices), reading.fault.take(distinct.indices))

"""Drafts a contract from a sample file, by the names and the values of its columns."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from kds_etl.errors import UsageError
from kds_etl.sources.file_drop.validation import times, values
from kds_etl.sources.file_drop.validation.content import DAY_AND_CLOCK, TIME_LAST
from kds_etl.sources.file_drop.validation.formats import Document, Grid, Opener
from kds_etl.sources.file_drop.validation.issues import Refusal
from kds_etl.sources.file_drop.validation.options import ReadOptions
from kds_etl.sources.file_drop.validation.shapes import SHAPES
from kds_etl.sources.file_drop.validation.structure import HEAD_ROWS

_SAMPLE_ROWS = 500
# For each column of a shape, patterns for the header that it may have, the likeliest first.
_HEADERS = {
    "location": [r"(location|store|site|restaurant|outlet|branch)( name| id| number)?"],
    "time_zone": [r"time ?zone"],
    "order_id": [r"(order|check|transaction|receipt|sale|bill|invoice|ticket) ?(id|#|no|num|number)", "order|check|id"],
    "channel": [r"dining options?|order type|service (type|mode)|channel|destination|fulfil+ment type"],
    "net_sales": [r"net( sales?| amount| revenue)", r"sub ?total", r"(order )?(amount|total)|sales|total amount"],
    "tax": [r"(total |sales )?(tax|taxes|vat)( amount| total)?"],
    "refunds": [r"(sales )?refunds?( amount)?"],
    "is_voided": [r"(is )?(void(ed)?|cancell?ed)"],
    "is_refund": [r"(is )?refund(ed)?"],
    "station": [r"(prep |kitchen )?(station|screen|display|device|queue)( name)?"],
    "is_expo": [r"(is )?expo"],
    "started_at": [r".*\bstart.*"],
    "bumped_at": [r".*\b(bump|complet|fulfil|done|finish|end|clos).*"],
    "ticket_seconds": [r".*\b(duration|(prep|ticket|fulfil+ment|completion) time|seconds).*"],
    "target_seconds": [r".*\btarget.*"],
    "recall_count": [r"(?!.*\b(time|date|at)\b).*\brecall.*"],
    "job_title": [r"job( title| name)?|role|position"],
    "clocked_out_at": [r"(?!.*break).*\b(out|clockout)\b.*", r"(?!.*break).*\b(end|finish)\b.*"],
    "is_auto_clock_out": [r"auto.*"],
    "payable_hours": [r"(total )?(payable|paid) hours"],
    "total_hours": [r"(total )?hours( worked)?"],
    "unpaid_break_hours": [r"unpaid breaks?( time| hours| min\w*)?"],
    "opened_at": [r".*\b(open|creat|order|placed).*", ".*"],
    "fired_at": [r".*\b(fire|sent|creat|receiv).*", ".*"],
    "clocked_in_at": [r"(?!.*break).*\b(in|clockin|start)\b.*", ".*"],
    "date": [r".*\b(business|in|clockin|order|start)\b.*", ".*"],
    "time": [r".*\b(open|creat|order|fire|sent|in\b|clockin|start).*", ".*"],
}
# The seconds in each unit that a header may name.
_UNITS = {r"ms|millis\w*": 0.001, r"s|secs?|seconds": 1, r"m|mins?|minutes": 60, r"h|hrs?|hours": 3600}


@dataclass(frozen=True)
class _Column:
    header: str
    types: set[str]

    @property
    def unit(self) -> float | None:
        words = re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", self.header).lower())
        return next((size for word in words[::-1] for unit, size in _UNITS.items() if re.fullmatch(unit, word)), None)


def draft_contract(path: Path, shape: str | None, options: ReadOptions) -> str:
    """It holds no value of the file, since those may be people's names."""
    columns = _sample(path, options)
    shape = shape or _likeliest_shape(columns)
    mapped, own = _map(columns, shape), SHAPES[shape]
    advice = " net_sales must be after discounts, and without tax and tips." if own.money else ""
    lines = [f"# A draft, so check each column.{advice}", f"shape: {shape}", "columns:"]
    for name, column in mapped.items():
        wanted, keys = own.columns[name], {"header": _text(column.header)}
        if name in own.key and not wanted.get("required"):
            # So that another export with a date and an amount is not taken for this one.
            keys["required"] = "header"
        unit = 1 if wanted.get("type") == "duration" else 3600 if name.endswith("_hours") else None
        if unit and "duration" not in column.types and (unit == 1 or column.unit not in (None, unit)):
            lines.append(f"  {name}_as_given: {{header: {keys['header']}, type: decimal, scale: 4, round: true}}")
            keys = {"sql": _text(f"{name}_as_given * {column.unit}" + f" / {unit}" * (unit != 1))}
        if wanted.get("type") == "timestamp" and "timestamp" not in column.types:
            lines.append(f"  {name}_time: {{header: {keys['header']}, type: time}}")
            keys = {"sql": _text(f"date + {name}_time + interval (({name}_time < time)::integer) day")}
        lines.append(f"  {name}: {{{', '.join(f'{key}: {value}' for key, value in keys.items())}}}")
    if lacking := [name for name in own.own_columns if name not in mapped]:
        lines.append(f"  # The shape also has: {', '.join(lacking)}.")
    if unused := [_text(column.header) for column in columns if column not in mapped.values()]:
        lines += ["  # These columns of the file stay in raw:", *(f"  #   {header}" for header in unused)]
    return "\n".join(lines) + "\n"


def _likeliest_shape(columns: list[_Column]) -> str:
    signs = {"shifts": {"job_title", "payable_hours", "total_hours"}, "tickets": {"station", "ticket_seconds"}}
    if "net_sales" in _map(columns, "orders"):
        return "orders"
    for shape, names in signs.items():
        if names & _map(columns, shape).keys():
            return shape
    raise UsageError(f"The file's columns do not show what it holds. Give --shape: {', '.join(SHAPES)}.")


def _map(columns: list[_Column], shape: str) -> dict[str, _Column]:
    wanted, timestamp = SHAPES[shape].columns, SHAPES[shape].timestamp
    mapped: dict[str, _Column] = {}

    def find(name: str, *types: str) -> None:
        free = [each for each in columns if each not in mapped.values() and each.types.intersection(types)]
        for pattern in _HEADERS[name]:
            if fitting := [each for each in free if re.fullmatch(pattern, _words(each.header))]:
                mapped[name] = fitting[0]
                return

    if timestamp:
        find(timestamp, "timestamp")
    if timestamp not in mapped:
        find("date", "date")
        if timestamp:
            find("time", "time")
    for name, defaults in wanted.items():
        kind = defaults.get("type", "text")
        also = {"duration": ["amount of time"], "timestamp": ["time"] * ("time" in mapped)}.get(kind, [])
        if name not in (timestamp, "date", "time"):
            find(name, kind, *also)
    return mapped


def _sample(path: Path, options: ReadOptions) -> list[_Column]:
    grid = next(Opener(options).open(Document(path.name, path.stat().st_size, path.read_bytes)))
    if not isinstance(grid, Grid):
        raise UsageError(f"{path}: {grid[1].issues[0].message}")
    tables: list[list[list[str]]] = []
    for reading in grid.readings:
        with suppress(Refusal):
            rows = [list(map(values.cleanse, cells)) for _, cells in islice(reading(), HEAD_ROWS + _SAMPLE_ROWS)]
            tables += [rows[n:] for n in range(min(len(rows) - 1, HEAD_ROWS))]
    # The header is the first of the rows that have the most cells which begin as words do.
    header, *rows = max(tables, key=lambda t: sum(bool(re.match(r"[^\W\d]|#", c)) for c in t[0]), default=[[""]])
    if not any(header):
        raise UsageError(f"{path} has no header with rows beneath it.")
    cells = ([row[n] for row in rows if len(row) >= len(header) and row[n]] for n in range(len(header)))
    columns = [_Column(name, _types(texts)) for name, texts in zip(header, cells, strict=True) if name]
    for column in columns:
        # A bare number is a duration only if its header gives the unit.
        if "decimal" in column.types and column.unit:
            column.types.add("amount of time")
    return columns


def _types(texts: list[str]) -> set[str]:
    """Those that most of the texts have. A file may end in totals."""

    def share(read: Callable[[str], object]) -> float:
        fitting = 0
        for text in texts:
            with suppress(values.BadValue):
                fitting += read(text) is not None
        return fitting / len(texts)

    readers: dict[str, Callable[[str], object]] = {
        "integer": lambda text: values.read_number(text, 0, "."),
        "decimal": lambda text: values.read_number(text, 4, ".", may_round=True),
        "boolean": values.read_boolean,
        "duration": times.read_duration,
        "time": times.read_clock,
        "time_zone": times.read_time_zone,
        "date": lambda text: _moment(text, has_clock=False),
        "timestamp": lambda text: _moment(text, has_clock=True),
    }
    if not texts:
        return {"text", "id", "integer", "decimal", "boolean"}
    return {"text", "id", *(name for name, read in readers.items() if share(read) > 0.5)}


def _moment(text: str, *, has_clock: bool) -> object:
    for pattern, replacement in TIME_LAST.items():
        text = re.sub(pattern, replacement, text)
    parts = re.fullmatch(DAY_AND_CLOCK.replace(r"\pZ", ""), text)
    if not parts or bool(parts["clock"]) != has_clock:
        return None
    with suppress(times.OtherDateOrder):
        times.read_date(parts["day"], "by_separator")
    return True


def _words(header: str) -> str:
    return " ".join(re.sub(r"(?<=[a-z])(?=[A-Z])|\(.*\)|[_.:-]", " ", header).lower().split())


def _text(text: str) -> str:
    return json.dumps(text, ensure_ascii=not text.isprintable())

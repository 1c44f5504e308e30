"""Finds a grid's header, recognises its contract by it, and takes its rows as text."""

import re
from array import array
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import chain, islice, takewhile
from operator import itemgetter

import pyarrow as pa
import pyarrow.compute as pc

from kds_etl.sources.file_drop.validation.contracts import Catalog, Contract, IgnoredReports, header_key
from kds_etl.sources.file_drop.validation.formats import EXPORT_AGAIN, Grid, Rows, check_width
from kds_etl.sources.file_drop.validation.issues import Issue, Refusal
from kds_etl.sources.file_drop.validation.options import ReadOptions
from kds_etl.sources.file_drop.validation.values import cleanse

HEAD_ROWS = 50
# Few enough to stay in the processor's cache until Arrow has them.
CHUNK_ROWS = 500
ROW = pa.list_(pa.string())
TOTALS_LABEL = re.compile(r"\W*(grand |sub[ -]?)?(totals?|sum)\b(\s*\(.*\))?\W*", re.IGNORECASE)
# Enough of a value to tell a row of data from a title.
LOOKS_LIKE = {"date": re.compile(r"^\s*\d+[-/. ]\w+[-/. ]\d+"), "timestamp": re.compile(r"\d:\d\d")}


@dataclass(frozen=True)
class Header:
    contract: Contract
    line: int
    cells: list[str]
    reading: Callable[[], Rows]
    # The contract's columns that the file has, and where.
    positions: dict[str, int]

    @property
    def missing(self) -> list[str]:
        return [name for name in self.contract.required if name not in self.positions]

    def spelling(self, name: str) -> str:
        """The column as the file spells it."""
        return self.cells[self.positions[name]].strip() if name in self.positions else self.contract.label(name)


@dataclass
class Body:
    """`_line` and the contract's columns. No other column is kept, so undeclared personal data goes no further."""

    text: pa.Table
    issues: list[Issue] = field(default_factory=list)
    malformed_rows: int = 0
    # The lines on which the header comes again.
    repeated_headers: list[int] = field(default_factory=list)


def recognise(grid: Grid, catalog: Catalog, options: ReadOptions) -> Header | IgnoredReports:
    candidates: list[Header] = []
    ignored = broken = None
    width = 0
    for reading in grid.readings:
        try:
            for line, cells in islice((row for row in reading() if "".join(row[1]).strip()), HEAD_ROWS):
                width = max(width, len(cells))
                keys = [header_key(cell) for cell in cells[: options.max_columns]]
                possible = (c for c in catalog.contracts.values() if not c.names_by_header.keys().isdisjoint(keys))
                found = [_match(contract, line, cells, keys, reading) for contract in possible]
                if complete := [header for header in found if not header.missing]:
                    candidates += complete
                    break
                candidates += [header for header in found if _resembles(header)]
                ignored = ignored or _ignored(keys, catalog)
        except Refusal as refusal:
            # Another separator may still read it.
            broken = broken or (refusal if reading is grid.readings[0] else None)
        if ignored:
            break
    candidates.sort(key=lambda header: (not header.missing, len(header.positions)), reverse=True)
    if candidates and not candidates[0].missing:
        check_width(len(candidates[0].cells), options)
        return _unambiguous(candidates)
    check_width(width, options)
    if ignored:
        return ignored
    if candidates:
        raise _incomplete(candidates[0])
    if named := next((kind for kind in catalog.ignored if kind.has_name(grid.path)), None):
        return named
    if broken:
        raise broken
    if not width:
        raise Refusal(Issue("empty", "The file is empty.", EXPORT_AGAIN))
    kinds = "; ".join(
        f"{each.title} ({', '.join(each.columns[name].header for name in each.required)})"
        for each in catalog.contracts.values()
    )
    message = f"The file is of no known kind: none of its first {HEAD_ROWS} rows is a header that a contract describes."
    raise Refusal(
        Issue("unknown_file", message, f"Draft a contract for it with `kds-etl add-contract`, or send one of: {kinds}.")
    )


def _match(contract: Contract, line: int, cells: list[str], keys: list[str], reading: Callable[[], Rows]) -> Header:
    names = contract.names_by_header
    return Header(contract, line, cells, reading, {names[key]: n for n, key in enumerate(keys) if key in names})


def _resembles(header: Header) -> bool:
    has_most_required = 2 * len(header.missing) <= len(header.contract.required)
    return len(header.positions) >= 2 and (
        has_most_required or 2 * len(header.positions) >= len(header.contract.read_columns)
    )


def _ignored(keys: list[str], catalog: Catalog) -> IgnoredReports | None:
    present = set(keys)
    return next((kind for kind in catalog.ignored for header in kind.headers if header <= present), None)


def _unambiguous(candidates: list[Header]) -> Header:
    best = candidates[0]
    for other in candidates[1:]:
        if not other.missing and len(other.positions) == len(best.positions) and other.contract is not best.contract:
            message = f"The header fits both {best.contract.name} and {other.contract.name}."
            fix = "Declare a column in one of the two contracts that tells their files apart."
            raise Refusal(Issue("ambiguous_file", message, fix, best.line))
    for n, cell in enumerate(best.cells):
        name = best.contract.names_by_header.get(header_key(cell))
        if name and best.positions[name] != n:
            message = f"Columns {n + 1} and {best.positions[name] + 1} are both {best.contract.columns[name].header}."
            raise Refusal(Issue("duplicate_column", message, "Delete or rename one of them.", best.line, cell.strip()))
    return best


def _incomplete(header: Header) -> Refusal:
    return Refusal(
        *(
            Issue(
                "missing_column",
                f"The file looks like {header.contract.title}, but has no column {column}.",
                f"Export it again with the column {column}, or restore that column's name.",
                column=column,
            )
            for column in map(header.spelling, header.missing)
        )
    )


def read_body(header: Header) -> Body:
    rows = header.reading()
    above = [row for row in takewhile(lambda row: row[0] < header.line, rows) if any(row[1])]
    head = list(islice(rows, HEAD_ROWS))
    screen = _Screen(header, [cells for _, cells in head])
    # The extra position keeps the result a tuple when the contract has one column.
    pick = itemgetter(*header.positions.values(), *([0] if len(header.positions) == 1 else []))
    width, anchor, is_plain = screen.width, screen.anchor, screen.is_plain
    lines = array("q")
    kept: list[tuple[str, ...]] = []
    chunks = []
    # Sorting a table can take its header along, and leave data where titles would be.
    for line, cells in chain((row for row in above if screen.is_no_title(row[1])), head, rows):
        # Nearly every row has the usual width and a digit in its date. Only the others need a closer look.
        if (len(cells) == width and is_plain(cells[anchor])) or screen.admits(line, cells):
            lines.append(line)
            kept.append(pick(cells))
            if len(kept) == CHUNK_ROWS:
                chunks.append(pa.array(kept, ROW))
                kept.clear()
    picked = pa.chunked_array([*chunks, pa.array(kept, ROW)])
    columns = {name: pc.list_element(picked, n).combine_chunks() for n, name in enumerate(header.positions)}
    numbers = pa.Array.from_buffers(pa.int64(), len(lines), [None, pa.py_buffer(lines)])
    body = Body(pa.table({"_line": numbers, **columns}), screen.issues, screen.malformed_rows, screen.repeated_headers)
    if not body.text.num_rows and not body.malformed_rows:
        fix = "Check the period that was exported, unless nothing happened in it."
        body.issues.append(Issue("no_rows", "The file has a header and no rows.", fix, severity="warning"))
    return body


def totals_issue(line: int) -> Issue:
    fix = "Nothing, unless the row is data: then fill in its other columns."
    return Issue("totals_row", "A row of totals was left out.", fix, line, severity="warning")


class _Screen:
    """Tells data from what else people leave in a table: empty rows, totals, repeated headers and broken rows."""

    def __init__(self, header: Header, head: list[list[str]]) -> None:
        self._header = header
        self._keys = _trimmed([header_key(cell) for cell in header.cells])
        columns = header.contract.columns
        required = sorted(header.contract.required, key=lambda name: columns[name].required is not True)
        dated = [name for name in required if columns[name].type in ("date", "timestamp")]
        self._date_shape = LOOKS_LIKE[columns[dated[0]].type] if dated else None
        self.anchor = header.positions[(dated or required)[0]]
        self.is_plain: Callable[[str], object] = re.compile(r"\d").search if dated else self._is_no_label
        # Spare separators are padding only when rows agree on them. On one row they are an unquoted comma.
        widths = Counter(len(cells) for cells in head if any(cells) and len(_trimmed(cells)) <= len(self._keys))
        usual, count = max(widths.items(), key=itemgetter(1), default=(0, 0))
        self.width = usual if usual >= len(self._keys) and 2 * count > max(widths.total(), 2) else len(header.cells)
        self.issues: list[Issue] = []
        self.malformed_rows = 0
        self.repeated_headers: list[int] = []

    def is_no_title(self, cells: list[str]) -> bool:
        if not self._date_shape or len(cells) < len(self._keys) or not self._date_shape.search(cells[self.anchor]):
            return False
        positions = self._header.positions.values()
        return 2 * sum(bool(cells[n].strip()) for n in positions) > len(positions)

    def admits(self, line: int, cells: list[str]) -> bool:
        if not cleanse("".join(cells)):
            return False
        if self._is_header(line, cells):
            self.repeated_headers.append(line)
            return False
        if self._is_totals(cells):
            self.issues.append(totals_issue(line))
            return False
        if len(cells) in (self.width, len(self._keys)):
            return True
        self.malformed_rows += 1
        fix = (
            "Put quotation marks around any value that holds the separator."
            if len(cells) > self.width
            else "Restore the missing values, or delete the line if it is not data."
        )
        message = f"The row has {len(cells)} values, and the header has {len(self._keys)}."
        self.issues.append(Issue("row_width", message, fix, line))
        return False

    def _is_no_label(self, cell: str) -> bool:
        return bool(cell.strip()) and not TOTALS_LABEL.fullmatch(cell) and header_key(cell) not in self._keys

    def _is_header(self, line: int, cells: list[str]) -> bool:
        keys, contract = [header_key(cell) for cell in cells], self._header.contract
        if not set(map(contract.names_by_header.get, keys)).issuperset(contract.required):
            return False
        if _trimmed(keys) != self._keys:
            message = f"A second table, with other columns, starts on line {line}."
            raise Refusal(Issue("second_table", message, "Save each table as a file of its own.", line))
        return True

    def _is_totals(self, cells: list[str]) -> bool:
        labels = {n for n, cell in enumerate(cells) if TOTALS_LABEL.fullmatch(cell)}
        if not labels:
            return False
        if self._date_shape:
            return self.anchor in labels or self.anchor >= len(cells) or not cells[self.anchor].strip()
        return not any(re.search(r"[^\W\d]", cell) for n, cell in enumerate(cells) if n not in labels)


def _trimmed(cells: list[str]) -> list[str]:
    end = len(cells)
    while end and not cells[end - 1].strip():
        end -= 1
    return cells[:end]

"""Opens CSV, TSV, XLSX, Parquet and ZIP files as numbered rows of text, within the limits.

The content decides the format, never the name. Nothing is unpacked to disk, so a member's name is only a label.
"""

import codecs
import csv
import hashlib
import io
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import partial
from pathlib import PurePosixPath

import charset_normalizer
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum

from kds_etl.pipeline.personal.rewriting import read_member
from kds_etl.sources.file_drop.validation.issues import Issue, Refusal
from kds_etl.sources.file_drop.validation.options import DateOrder, ReadOptions
from kds_etl.unpacking import flat_columns, measure_part, parquet_bytes, shared_text_bytes

Rows = Iterator[tuple[int, list[str]]]

MEGABYTE = 1_000_000
MAX_MEMBERS = 10_000
MAX_NESTING = 3
# What a file may unpack to: this many times its own size, or this share of the limit, whichever is more.
MAX_RATIO, SHARE_FOR_ANY_FILE = 500, 1 / 8
# The empty cells that a file's sheets may span, and how many more for each cell with a value.
MAX_EMPTY_CELLS, EMPTY_CELLS_PER_VALUE = 2_000_000, 4
SEPARATORS = ",;\t|"
BYTE_ORDER_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
EXPORT_AGAIN = "Export it again as CSV or XLSX, and wait for the download to finish."
SPLIT_IT = "Export a shorter period into each file, or raise {} in the settings."
DAMAGED = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    OSError,
    RuntimeError,
    ValueError,
    CalamineError,
    pa.ArrowException,
)


@dataclass(frozen=True)
class Document:
    """A file that is not read until its size has been checked."""

    name: str
    size: int
    read: Callable[[], bytes]
    # How an earlier release read its dates, which holds while the options name no order.
    earlier_date_order: DateOrder | None = None

    @classmethod
    def of(cls, name: str, content: bytes) -> "Document":
        return cls(name, len(content), lambda: content)


@dataclass(frozen=True)
class Grid:
    """A text file, a sheet or a Parquet file. Text has one reading per separator, and its header picks among them."""

    path: str
    sha256: str
    readings: list[Callable[[], Rows]]
    sheet: str | None = None
    has_typed_cells: bool = False

    @property
    def name(self) -> str:
        return self.path if self.sheet is None else f"{self.path} [{self.sheet}]"


def is_hidden(name: str) -> bool:
    """Whether an operating system or an office program left this file beside the real ones."""
    parts = PurePosixPath(name).parts
    return any(re.fullmatch(r"\.(?!\.$).+|~\$.*|__MACOSX|Thumbs\.db|desktop\.ini", part) for part in parts)


def check_size(size: int, options: ReadOptions) -> None:
    if size > options.max_file_mb * MEGABYTE:
        message = f"The file is too large: {size / MEGABYTE:,.1f} MB, and the limit is {options.max_file_mb:g} MB."
        raise Refusal(Issue("file_size", message, SPLIT_IT.format("max_file_mb")))


def check_width(columns: int, options: ReadOptions) -> None:
    if columns > options.max_columns:
        message = f"The file has {columns:,} columns, and the limit is {options.max_columns}."
        raise Refusal(Issue("columns", message, "Delete the columns not needed, or raise max_columns in the settings."))


class Opener:
    """Opens one document. Everything inside it, at any depth, shares one allowance of unpacked bytes."""

    def __init__(self, options: ReadOptions) -> None:
        self._options = options
        self._size = self._unpacked = self._members = self._empty_cells = 0

    def open(self, document: Document, depth: int = 0) -> Iterator[Grid | tuple[str, Refusal]]:
        """Each grid in the document, or the name of what cannot be opened and why."""
        try:
            check_size(document.size, self._options)
            self._size = self._size or document.size
            content = document.read()
            if content.startswith((b"PK\x03\x04", b"PK\x05\x06")):
                yield from self._open_zip(document.name, content, depth)
            elif content.startswith(b"PAR1"):
                yield self._open_parquet(document.name, content)
            else:
                yield _open_text(document.name, content)
        except Refusal as refusal:
            yield document.name, refusal
        except DAMAGED as error:
            yield document.name, _unreadable(error)

    def _allow(self, size: int) -> None:
        self._unpacked += size
        most = self._options.max_unpacked_mb * MEGABYTE
        if self._unpacked > (limit := min(most, max(most * SHARE_FOR_ANY_FILE, self._size * MAX_RATIO))):
            message = (
                f"The file is too large once unpacked: {self._unpacked / MEGABYTE:,.1f} MB or more, and the limit for "
                f"a file of its size is {limit / MEGABYTE:,.1f} MB."
            )
            raise Refusal(Issue("unpacked_size", message, SPLIT_IT.format("max_unpacked_mb")))

    def _open_zip(self, name: str, content: bytes, depth: int) -> Iterator[Grid | tuple[str, Refusal]]:
        archive = zipfile.ZipFile(io.BytesIO(content))
        members = [member for member in archive.infolist() if not member.is_dir()]
        self._allow(sum(member.file_size for member in members))
        if any(member.flag_bits & 1 for member in members):
            raise Refusal(Issue("unreadable", "The ZIP has a password.", "Send it without a password."))
        if {member.compress_type for member in members} - {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
            # The other methods cannot be stopped at the size that a member declares.
            raise Refusal(Issue("format", "The ZIP uses an unusual compression.", "Make it again with Deflate."))
        if "xl/workbook.xml" in archive.namelist():
            yield from self._open_workbook(name, archive, content)
            return
        if {"[Content_Types].xml", "META-INF/manifest.xml"} & set(archive.namelist()):
            raise Refusal(Issue("format", "The file is an office document, but not XLSX.", "Save it as XLSX or CSV."))
        self._members += len(members)
        if depth >= MAX_NESTING or self._members > MAX_MEMBERS:
            message = f"The ZIP is over the limit of {MAX_MEMBERS:,} files, or of {MAX_NESTING} ZIPs inside each other."
            raise Refusal(Issue("unpacked_size", message, "Unpack it and send the files themselves."))
        if not (members := [member for member in members if not is_hidden(member.filename)]):
            raise Refusal(Issue("empty", "The ZIP is empty.", EXPORT_AGAIN))
        # Oldest first, so that a correction comes after what it corrects.
        for member in sorted(members, key=lambda member: member.date_time):
            inner = Document(f"{name}/{member.filename}", member.file_size, partial(read_member, archive, member))
            yield from self.open(inner, depth + 1)

    def _open_workbook(self, name: str, archive: zipfile.ZipFile, content: bytes) -> Iterator[Grid]:
        digest = _sha256(content)
        parts = {member.filename: read_member(archive, member) for member in archive.infolist()}
        sheets = [xml for xml in parts.values() if b"sheetData" in xml]
        self._check_extents([*sheets, *(xml for part, xml in parts.items() if "sharedstrings" in part.lower())])
        sheet_count = len(sheets)
        if any(b' t="e"' in xml for xml in sheets):
            content = _with_errors_as_text(parts)
        del parts, sheets
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
        if sum(sheet.typ == SheetTypeEnum.WorkSheet for sheet in workbook.sheets_metadata) > sheet_count:
            raise ValueError("it lists more sheets than it holds")
        every = (workbook.get_sheet_by_name(title, load_merged_cells=False) for title in workbook.sheet_names)
        filled = [sheet for sheet in every if sheet.height]
        if not filled:
            raise Refusal(Issue("empty", "The workbook is empty.", EXPORT_AGAIN))
        for sheet in filled:
            yield Grid(name, digest, [partial(_sheet_rows, sheet)], sheet.name if len(filled) > 1 else None, True)

    def _check_extents(self, parts: list[bytes]) -> None:
        extents = list(map(measure_part, parts))
        for extent in extents:
            check_width(extent.width, self._options)
            self._empty_cells += extent.empty_cells - EMPTY_CELLS_PER_VALUE * extent.filled_cells
            if self._empty_cells > MAX_EMPTY_CELLS:
                message = f"A sheet spans {extent.width} columns and {extent.height:,} rows, nearly all of them empty."
                fix = "Delete stray cells far from the table, or save it as CSV."
                raise Refusal(Issue("unpacked_size", message, fix))
        self._allow(shared_text_bytes(extents))

    def _open_parquet(self, name: str, content: bytes) -> Grid:
        file = pq.ParquetFile(pa.BufferReader(content))
        check_width(file.metadata.num_columns, self._options)
        for size in parquet_bytes(file):
            self._allow(size)
        return Grid(name, _sha256(content), [partial(_parquet_rows, content)], has_typed_cells=True)


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _unreadable(error: Exception) -> Refusal:
    return Refusal(Issue("unreadable", f"The file is damaged or cannot be read: {error}.", EXPORT_AGAIN))


def _open_text(name: str, content: bytes) -> Grid:
    if content.startswith(b"\xd0\xcf\x11\xe0"):
        message = "The file is an old Excel workbook (.xls), or one with a password."
        raise Refusal(Issue("format", message, "Save it as XLSX or CSV, without a password."))
    # The library's defaults misread most cp1252 files.
    text = charset_normalizer.from_bytes(
        content, cp_isolation=["utf_8", "utf_16", "utf_32", "cp1252"], steps=1, chunk_size=1, threshold=100
    ).best()
    # Windows-1252 fits nearly any bytes. It would make a damaged file's byte order mark part of a column's name.
    if text is None or (not text.bom and (content.startswith(BYTE_ORDER_MARKS) or 0 in content[:2])):
        message = (
            "The file's encoding is damaged or unknown. It is not text in UTF-8, Windows-1252, or UTF-16 or UTF-32 "
            "with a byte order mark, nor XLSX, Parquet or ZIP."
        )
        raise Refusal(Issue("format", message, "Save it as CSV UTF-8 or XLSX."))
    encoding = "utf_8_sig" if text.encoding == "utf_8" else text.encoding
    return Grid(name, _sha256(content), [partial(_text_rows, content, encoding, separator) for separator in SEPARATORS])


def _text_rows(content: bytes, encoding: str, separator: str) -> Rows:
    # DuckDB's reader is faster, but it counts records rather than lines and drops some malformed rows unseen.
    lines = io.TextIOWrapper(io.BytesIO(content), encoding, newline="")
    # The module's own limit on a value, 128 KB, would pass for a quoting error.
    csv.field_size_limit(max(csv.field_size_limit(), len(content)))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            if reader.line_num > line and len(cells) > 2 and _swallowed_rows(cells, separator):
                raise csv.Error("the value takes in the rows after it")
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        message = f"A quoted value in the row on line {line} does not end where it should ({error})."
        fix = "Close or remove the quotation mark. Inside a quoted value, write each quotation mark twice."
        raise Refusal(Issue("quoting", message, fix, line)) from error
    except UnicodeError as error:
        raise _unreadable(error) from error


def _swallowed_rows(cells: list[str], separator: str) -> bool:
    """Two stray quotation marks in one column make valid CSV, with the rows between them inside one value."""
    return any(("\n" in cell or "\r" in cell) and cell.count(separator) >= max(len(cells) - 1, 4) for cell in cells)


def _with_errors_as_text(parts: dict[str, bytes]) -> bytes:
    """The workbook reader shows #DIV/0! as an empty cell, which would pass for no value."""
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for part, xml in parts.items():
            archive.writestr(part, re.sub(rb'(<(?:\w+:)?c\b[^>]*) t="e"', rb'\1 t="str"', xml))
    return content.getvalue()


def _sheet_rows(sheet: CalamineSheet) -> Rows:
    # A time of exactly midnight comes as a bare date, and only the rest of its column tells the two apart.
    timed = {n for row in sheet.iter_rows() for n, cell in enumerate(row) if isinstance(cell, datetime)}
    for line, row in enumerate(sheet.iter_rows(), 1):
        yield line, [_cell_text(cell, n in timed) for n, cell in enumerate(row)]


def _cell_text(cell: object, is_timed: bool) -> str:
    if isinstance(cell, float):
        # Fifteen digits are all that a spreadsheet keeps; the rest is noise from binary fractions.
        return f"{cell:.15G}"
    if isinstance(cell, datetime):
        # A fraction of a day may fall just short of the second that was typed.
        return str((cell + timedelta(milliseconds=5)).replace(microsecond=0) if cell.microsecond >= 995_000 else cell)
    if isinstance(cell, timedelta):
        return f"{round(cell.total_seconds())} seconds"
    if type(cell) is date and is_timed:
        return f"{cell} 00:00:00"
    return str(cell)


def _parquet_rows(content: bytes) -> Rows:
    """The column names count as line 1, as they would in a CSV file."""
    try:
        file = pq.ParquetFile(pa.BufferReader(content))
        yield 1, flat_columns(file)
        line = 2
        for batch in file.iter_batches(batch_size=1024, columns=list(dict.fromkeys(flat_columns(file)))):
            yield from enumerate(map(list, zip(*map(_column_text, batch.columns), strict=True)), line)
            line += batch.num_rows
    except DAMAGED as error:
        raise _unreadable(error) from error


def _column_text(column: pa.Array) -> list[str]:
    if pa.types.is_duration(column.type) or pa.types.is_binary(column.type):
        cells = (cell.decode(errors="replace") if isinstance(cell, bytes) else cell for cell in column.to_pylist())
        return ["" if cell is None else _cell_text(cell, False) for cell in cells]
    texts: list[str] = pc.fill_null(column.cast(pa.string()), "").to_pylist()
    return texts

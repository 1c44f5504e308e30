"""Blanks the personal columns of a dropped file, and keeps what it takes to know a copy of that file later."""

import csv
import io
import zipfile
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice

from lxml import etree

from kds_etl.pipeline.personal.fields import field_key, is_about_people
from kds_etl.pipeline.personal.names import BLANK
from kds_etl.pipeline.personal.rewriting import (
    read_member,
    rewrite_parquet,
    rewrite_text,
    rewrite_zip,
    unreachable_if_damaged,
    with_members,
)
from kds_etl.pipeline.workspace import Workspace
from kds_etl.sources.file_drop.intake import read_receipt, receipt_key, write_receipt
from kds_etl.sources.file_drop.settings import CONTRACTS_FOLDER
from kds_etl.sources.file_drop.validation.contracts import load_catalog
from kds_etl.sources.file_drop.validation.formats import MAX_NESTING, SEPARATORS, Document, Grid, Opener
from kds_etl.sources.file_drop.validation.issues import Refusal
from kds_etl.sources.file_drop.validation.options import ReadOptions
from kds_etl.sources.file_drop.validation.structure import HEAD_ROWS, TOTALS_LABEL, Header, read_body, recognise


def vocabulary(workspace: Workspace) -> Iterator[str]:
    for contract in load_catalog(workspace.root / CONTRACTS_FOLDER).contracts.values():
        yield from (name for column in contract.read_columns.values() for name in (column.header, *column.aliases))


def read_texts(workspace: Workspace, key: str, content: bytes) -> Iterator[str]:
    catalog, options = load_catalog(workspace.root / CONTRACTS_FOLDER), ReadOptions()
    yield from vocabulary(workspace)
    for grid in (found for found in Opener(options).open(Document.of(key, content)) if isinstance(found, Grid)):
        with suppress(Refusal):
            if isinstance(header := recognise(grid, catalog, options), Header):
                text = read_body(header).text
                for name in (name for name in header.positions if not is_about_people(name)):
                    # What is no number or date there is a cell that has slipped, and may be a name.
                    if header.contract.columns[name].type in ("text", "id", "time_zone"):
                        yield from text[name].unique().to_pylist()
            else:
                yield from chain.from_iterable(header.ignore)


def keep_digests(workspace: Workspace, key: str, content: bytes) -> None:
    if workspace.lake.has(receipt_key(key)) and not (receipt := read_receipt(workspace.lake, key)).digests:
        found = Opener(ReadOptions()).open(Document.of(receipt.path, content))
        digests = {grid.path: grid.sha256 for grid in found if isinstance(grid, Grid)}
        write_receipt(workspace.lake, receipt_key(key), replace(receipt, digests=digests))


def strip_columns(fields: Collection[str], content: bytes, depth: int = 0) -> bytes:
    with unreachable_if_damaged():
        if content.startswith(b"PAR1"):
            return rewrite_parquet(content, lambda name: _blank_all if field_key(name) in fields else None)
        if not content.startswith(b"PK\x03\x04") or depth > MAX_NESTING:
            return rewrite_text(content, lambda text: _strip_text(fields, text))
        if "xl/workbook.xml" in zipfile.ZipFile(io.BytesIO(content)).namelist():
            # The first call only checks its size.
            return _strip_workbook(fields, rewrite_zip(content, lambda part: part))
        return rewrite_zip(content, lambda member: strip_columns(fields, member, depth + 1))


def _blank_all(texts: list[str]) -> list[str]:
    return [BLANK] * len(texts)


def _is_personal(fields: Collection[str], cell: str) -> bool:
    """Of a cell in a personal column. Its header and the label of a totals row tell how to read the file."""
    return bool(cell.strip()) and field_key(cell) not in fields and not TOTALS_LABEL.fullmatch(cell)


def _strip_text(fields: Collection[str], text: str) -> str:
    def reader(separator: str, *, strict: bool = False) -> Iterator[list[str]]:
        lines = io.StringIO(text.removeprefix(mark), newline="")
        return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)

    mark = "\ufeff" * text.startswith("\ufeff")
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    heads = ((s, row) for s in SEPARATORS for row in islice(filter(any, reader(s)), HEAD_ROWS))
    headers = [(separator, row) for separator, row in heads if any(field_key(cell) in fields for cell in row)]
    if not headers:
        return text
    separator, header = max(headers, key=lambda each: sum(bool(cell) and not cell[0].isdigit() for cell in each[1]))
    places = [n for n, cell in enumerate(header) if field_key(cell) in fields]
    writer = csv.writer(stripped := io.StringIO(), delimiter=separator)
    for row in reader(separator, strict=True):
        for n in (n for n in places if n < len(row) and _is_personal(fields, row[n])):
            # Rows are known by their lines, so a cell keeps its line breaks.
            row[n] = BLANK + "\n" * (len(io.StringIO(f"{row[n]}.", newline="").readlines()) - 1)
        writer.writerow(row)
    return mark + stripped.getvalue()


def _strip_workbook(fields: Collection[str], content: bytes) -> bytes:
    archive, parser = zipfile.ZipFile(io.BytesIO(content)), etree.XMLParser(resolve_entities=False)
    members = [m for m in archive.infolist() if m.filename.lower().startswith(("xl/worksheets/sheet", "xl/sharedstr"))]
    trees = {member: etree.fromstring(read_member(archive, member), parser) for member in members}
    strings = [string for tree in trees.values() for string in tree.iterfind("{*}si")]
    shown, is_edited = set(), False
    for tree in trees.values():
        cells = []
        for line, row in enumerate(tree.iterfind("{*}sheetData/{*}row")):
            for n, cell in enumerate(row):
                index = int(cell.findtext("{*}v") or 0) if cell.get("t") == "s" else None
                text = "".join(map(str, (cell if index is None else strings[index]).itertext()))
                cells.append((line, cell.get("r", "").rstrip("0123456789") or n, cell, index, text))
        columns = {column for line, column, *_, text in cells if line < HEAD_ROWS and field_key(text) in fields}
        for _, column, cell, index, text in cells:
            if column in columns and _is_personal(fields, text) and text != BLANK:
                cell[:], is_edited = [], True
                cell.set("t", "str")
                etree.SubElement(cell, cell.tag.removesuffix("c") + "v").text = BLANK
            else:
                shown.add(index)
    for index, string in enumerate(strings):
        for part in string.iter("{*}t") if index not in shown else ():
            part.text = BLANK
    edited = {member: etree.tostring(tree, xml_declaration=True, encoding="UTF-8") for member, tree in trees.items()}
    return with_members(archive, edited) if is_edited else content

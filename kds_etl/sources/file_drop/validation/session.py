"""A validation session: prepare, init, ingest, ensure content and emit, in that order."""

import os
import re
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Any, Self

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from kds_etl.errors import KdsEtlError
from kds_etl.sources.file_drop.validation import diagnostics
from kds_etl.sources.file_drop.validation.audit import FORMAT_VERSION, Audit, now
from kds_etl.sources.file_drop.validation.content import Content, read_content
from kds_etl.sources.file_drop.validation.contracts import Catalog, Column, Contract, Required, Rule
from kds_etl.sources.file_drop.validation.formats import Document, Grid, Opener, is_hidden
from kds_etl.sources.file_drop.validation.issues import Issue, Refusal
from kds_etl.sources.file_drop.validation.options import ReadOptions
from kds_etl.sources.file_drop.validation.overlaps import refuse_overlap
from kds_etl.sources.file_drop.validation.rules import compile_rule, rules_of
from kds_etl.sources.file_drop.validation.structure import Body, Header, read_body, recognise, totals_issue
from kds_etl.sources.file_drop.validation.totals_rows import without_totals
from kds_etl.warehouse.sql import quote

_SQL_TYPES = {"text": "varchar", "id": "varchar", "time_zone": "varchar", "integer": "bigint", "duration": "integer"}


class Status(StrEnum):
    FOUND = "found"
    INGESTED = "ingested"
    CHECKED = "checked"
    REFUSED = "refused"
    IGNORED = "ignored"


@dataclass
class Entry:
    """One text file, sheet or Parquet file. `path` leaves out the sheet, and runs through any ZIP."""

    id: int
    document: Document
    path: str
    file: str
    sha256: str | None
    is_reference: bool
    status: Status = Status.FOUND
    contract: Contract | None = None
    rows_read: int = 0
    rows_passed: int = 0
    # Whether its dates with points were kept as an earlier release read them, and would now be other dates.
    has_doubtful_dates: bool = False

    @property
    def rows_set_aside(self) -> int:
        return self.rows_read - self.rows_passed

    @property
    def table(self) -> str:
        return f"content_{self.id}"

    @property
    def passed_sql(self) -> str:
        errors = f"select line from issues where entry_id = {self.id} and severity = 'error' and line is not null"
        return f"from {self.table} where _line not in ({errors})"


@dataclass(frozen=True)
class Ingested:
    entry: Entry
    header: Header
    body: Body
    has_typed_cells: bool


def walk(roots: Iterable[Path]) -> Iterator[Document]:
    """Each file named, and each that is not hidden below a folder named."""
    for root in roots:
        below = (
            path for path in root.rglob("*") if path.is_file() and not is_hidden(path.relative_to(root).as_posix())
        )
        for path in sorted(below) if root.is_dir() else [root]:
            yield Document(os.fsencode(path).decode(errors="replace"), path.stat().st_size, path.read_bytes)


class Session:
    """Checks documents against a catalog, and writes its diagnostics to `folder` however that ends."""

    def __init__(self, catalog: Catalog, options: ReadOptions, folder: Path) -> None:
        self.catalog, self.options, self.folder = catalog, options, folder
        self.entries: list[Entry] = []
        self._audit = Audit()
        self._exporter = ThreadPoolExecutor(1)
        self._record: dict[str, Any] = {
            "session_id": uuid.uuid4().hex,
            "format_version": FORMAT_VERSION,
            "options": options.model_dump_json(),
            "status": "running",
            "error": None,
            "started_at": now(),
            "finished_at": None,
        }
        self._has_tables = False
        self._contents: dict[int, pa.Table] = {}
        self._bad_lines: dict[int, list[int]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._audit.db.close()

    def run(self, documents: Iterable[Document]) -> None:
        """A refusal concerns one file and becomes its issue. Any other error aborts the session."""
        steps: dict[str, Callable[[Any], Any]] = {
            "prepare": self._prepare,
            "init": self._init,
            "ingest": self._ingest,
            "ensure_content": self._ensure_content,
            "emit": self._emit,
        }
        result: object = documents
        try:
            for name, step in steps.items():
                self._audit.move(None, name)
                result = step(result)
        except Exception as error:
            self._finish("aborted", cause := f"{name}: {type(error).__name__}: {error}")
            raise KdsEtlError(f"Validation stopped in {cause}") from error
        self._finish("finished")

    def issues(
        self, entry: Entry | None = None, limit: int | None = None, severity: str | None = None
    ) -> Iterator[dict[str, Any]]:
        return diagnostics.read_issues(self._audit.db, entry.id if entry else None, limit, severity)

    def count(self, severity: str) -> int:
        return self._report().count(severity)

    def passed_rows(self, entry: Entry) -> pa.Table:
        """The rows with no error, in the file's order: `_line`, the typed columns and their offsets."""
        typed = [name for name in self._contents[entry.id].column_names if not name.startswith("_text_")]
        return self._passed(entry, typed)

    def _passed(self, entry: Entry, columns: list[str]) -> pa.Table:
        table, lines = self._contents[entry.id].select(columns), self._bad_lines.get(entry.id)
        return table.filter(~pc.field("_line").isin(lines)) if lines else table

    def first_warnings(self) -> dict[str, dict[str, Any]]:
        """Each file's, by its name."""
        return {issue["file"]: issue for issue in diagnostics.read_first_warnings(self._audit.db)}

    def _prepare(self, documents: Iterable[Document]) -> Iterable[Document]:
        self.folder.mkdir(parents=True, exist_ok=True)
        (self.folder / diagnostics.DATABASE).unlink(missing_ok=True)
        return documents

    def _init(self, documents: Iterable[Document]) -> Iterable[Document]:
        self._audit.create_tables()
        self._has_tables = True
        return documents

    def _ingest(self, documents: Iterable[Document]) -> list[Ingested]:
        references = [each for document in walk(self.catalog.reference_files) for each in self._take(document, True)]
        return references + [each for document in documents for each in self._take(document, False)]

    def _take(self, document: Document, is_reference: bool) -> list[Ingested]:
        ingested, unknown_sheets, empty_members, first = [], [], [], len(self.entries)
        for found in Opener(self.options).open(document):
            path, name, digest = (
                (found.path, found.name, found.sha256) if isinstance(found, Grid) else (found[0], found[0], None)
            )
            self.entries.append(entry := Entry(len(self.entries) + 1, document, path, name, digest, is_reference))
            self._move(entry, Status.FOUND)
            try:
                if not isinstance(found, Grid):
                    raise found[1]
                ingested += self._read(entry, found)
            except Refusal as refusal:
                rule = refusal.issues[0].rule
                if path != name and rule in ("unknown_file", "empty"):
                    unknown_sheets.append((entry, refusal))
                elif path != document.name and rule == "empty":
                    empty_members.append((entry, refusal))
                else:
                    self._refuse(entry, refusal)
        # Notes beside a known sheet are worth a warning. A workbook with nothing known is an unknown file.
        known = {entry.path for entry in self.entries[first:] if entry.status != Status.FOUND}
        for entry, unknown in unknown_sheets:
            if entry.path in known:
                self._audit.report(entry.id, [replace(issue, severity="warning") for issue in unknown.issues])
                self._move(entry, Status.IGNORED, "a sheet of no known kind")
            else:
                self._refuse(entry, unknown)
        # A ZIP's checksums show that a member is whole, so an empty one is a report with nothing to say.
        for entry, empty in empty_members:
            if known:
                self._move(entry, Status.IGNORED, "empty")
            else:
                self._refuse(entry, empty)
        return ingested

    def _read(self, entry: Entry, grid: Grid) -> list[Ingested]:
        header = recognise(grid, self.catalog, self.options)
        if not isinstance(header, Header):
            self._move(entry, Status.IGNORED, header.title)
            return []
        entry.contract = header.contract
        body = read_body(header)
        entry.rows_read = body.text.num_rows + body.malformed_rows
        self._audit.report(entry.id, body.issues)
        self._move(entry, Status.INGESTED, header.contract.title)
        # Letting go of the reading frees the file's bytes.
        return [Ingested(entry, replace(header, reading=lambda: iter(())), body, grid.has_typed_cells)]

    def _ensure_content(self, files: list[Ingested]) -> list[Future[None]]:
        # SQLite takes as long to store the text as the checks take, so it does that meanwhile.
        exports = [
            self._exporter.submit(diagnostics.export, self.folder, file.entry.table, file.body.text) for file in files
        ]
        order = list(self.catalog.contracts)
        passed: dict[str, list[str]] = defaultdict(list)
        for file in sorted(files, key=lambda file: order.index(file.header.contract.name)):
            entry = file.entry
            try:
                content, totals = without_totals(self._read_content(file), file.header.contract)
                entry.rows_read -= len(totals)
                self._audit.report(entry.id, map(totals_issue, totals))
                self._audit.db.register(entry.table, content.table)
                table = self._contents[entry.id] = self._derive(file, content.table)
                refuse_overlap(self._audit.db, entry.table, file.header.contract, file.body.repeated_headers)
                for issues in content.unreadable:
                    self._audit.report(entry.id, issues)
                for rule in rules_of(file.header):
                    if not isinstance(rule, Required) or table[rule.columns[0]].null_count:
                        self._apply(rule, file, passed)
            except Refusal as refusal:
                self._refuse(entry, refusal)
                continue
            passed[file.header.contract.name].append(entry.passed_sql)
            self._move(entry, Status.CHECKED)
        errors = "select entry_id, list(line) from issues where severity = 'error' and line is not null group by 1"
        self._bad_lines = dict(self._audit.db.execute(errors).fetchall())
        for entry in (file.entry for file in files if file.entry.status == Status.CHECKED):
            entry.rows_passed = self._passed(entry, ["_line"]).num_rows
        return exports

    def _read_content(self, file: Ingested) -> Content:
        read = partial(read_content, file.body.text, file.header, has_typed_cells=file.has_typed_cells)
        if not self.options.date_order and (earlier := file.entry.document.earlier_date_order):
            # A file that this order refuses was never loaded.
            with suppress(Refusal):
                content = read(earlier)
                file.entry.has_doubtful_dates = content.depends_on_order
                return content
        return read(self.options.date_order or "by_separator")

    def _derive(self, file: Ingested, table: pa.Table) -> pa.Table:
        """Adds the columns that the contract works out from others."""
        entry, contract = file.entry, file.header.contract
        for name, column in contract.columns.items():
            if not column.sql:
                continue
            value = f"select *, cast(({column.sql}\n) as {_sql_type(column)}) as {quote(name)} from {entry.table}"
            offset = f", cast(null as integer) as _offset_{name}" * (column.type in ("timestamp", "time"))
            sql = f"select *, cast({quote(name)} as varchar) as _text_{name}{offset} from ({value}) order by _line"
            try:
                self._audit.execute(f"sql of {name}", f"create or replace table derived as {sql}", entry_id=entry.id)
                table = self._audit.db.table("derived").to_arrow_table()
            except duckdb.Error as error:
                message = f"The sql of {name} could not run: {_without_values(error)}"
                raise Refusal(Issue("rule_crashed", message, f"Correct it in the contract {contract.name}.")) from error
            self._audit.db.register(entry.table, table)
        return table

    def _apply(self, rule: Rule, file: Ingested, passed: dict[str, list[str]]) -> None:
        check = compile_rule(rule, file.header, file.entry.table, passed)
        shown = [name for name in rule.columns if name in file.header.positions] or rule.columns
        column = " + ".join(map(file.header.spelling, shown))
        fields = {
            "entry_id": file.entry.id,
            "column": column,
            "rule": rule.rule,
            "severity": rule.severity,
            "message": rule.message or check.message,
            "remediation": rule.remediation or check.remediation,
        }
        value = " || ' + ' || ".join(f"_text_{name}" for name in shown)
        selected = ", ".join(f'${name} as "{name}"' for name in fields)
        sql = f"insert into issues by name select {selected}, _line as line, {value} as value from ({check.failing})"
        try:
            self._audit.execute(f"{rule.rule} on {column}", sql, fields | check.parameters, file.entry.id)
        except duckdb.Error as error:
            message = f"The {rule.rule} rule on {column} could not run: {_without_values(error)}"
            fix = f"Correct the rule in the contract {file.header.contract.name}."
            raise Refusal(Issue("rule_crashed", message, fix, column=column)) from error

    def _emit(self, exports: list[Future[None]]) -> None:
        for export in exports:
            export.result()

    def _finish(self, status: str, error: str | None = None) -> None:
        self._exporter.shutdown()
        self._audit.move(None, status, error)
        self._record |= {"status": status, "error": error, "finished_at": now()}
        report = self._report()
        if self._has_tables:
            self._audit.flush(report.session, report.entries)
        try:
            diagnostics.write(report, self.folder)
        except OSError as failure:
            raise KdsEtlError(f"The diagnostics cannot be written to {self.folder}: {failure}") from failure

    def _report(self) -> diagnostics.Report:
        entries = [
            {
                "entry_id": entry.id,
                "file": entry.file,
                "sha256": entry.sha256,
                "contract": entry.contract.name if entry.contract else None,
                "content_table": entry.table if entry.status == Status.CHECKED else None,
                "status": str(entry.status),
                "rows_read": entry.rows_read,
                "rows_passed": entry.rows_passed,
                "rows_set_aside": entry.rows_set_aside,
            }
            for entry in self.entries
        ]
        db = self._audit.db if self._has_tables else None
        return diagnostics.Report(self._record, entries, self._audit.states, self._audit.executions, db)

    def _refuse(self, entry: Entry, refusal: Refusal) -> None:
        self._audit.report(entry.id, refusal.issues)
        self._move(entry, Status.REFUSED, refusal.issues[0].message)

    def _move(self, entry: Entry, status: Status, reason: str | None = None) -> None:
        entry.status = status
        self._audit.move(entry.id, str(status), reason)


def _sql_type(column: Column) -> str:
    return f"decimal(18, {column.scale})" if column.type == "decimal" else _SQL_TYPES.get(column.type, column.type)


def _without_values(error: duckdb.Error) -> str:
    """The message reaches the ledger, and a value that could not be converted may be a person's name."""
    line = str(error).splitlines()[0]
    return re.sub(r"""['"].*['"]""", "a value", line) if isinstance(error, duckdb.DataError) else line

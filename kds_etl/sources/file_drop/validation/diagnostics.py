"""Writes what a session found: a workbook and Markdown for people, JSON and SQLite for programs."""

import io
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO

import adbc_driver_sqlite.dbapi as sqlite
import duckdb
import pyarrow as pa
import xlsxwriter

from kds_etl.sources.file_drop.validation.audit import ADMIN_TABLES

Row = dict[str, Any]

DATABASE = "session.sqlite"
MARKDOWN_ISSUES = 1_000
WORKBOOK_ISSUES = 20_000
# Column names, and their widths in the workbook.
ENTRY_FIELDS = {"file": 50, "contract": 24, "status": 10, "rows_read": 12, "rows_passed": 14, "rows_set_aside": 16}
ISSUE_FIELDS = {
    "file": 40,
    "line": 8,
    "column": 18,
    "value": 22,
    "rule": 14,
    "severity": 10,
    "message": 60,
    "remediation": 70,
}


@dataclass(frozen=True)
class Report:
    """`db` is None if the session stopped before it had tables."""

    session: Row
    entries: list[Row]
    states: list[Row]
    executions: list[Row]
    db: duckdb.DuckDBPyConnection | None

    def issues(self, limit: int | None = None) -> Iterator[Row]:
        return read_issues(self.db, limit=limit) if self.db else iter(())

    def count(self, severity: str) -> int:
        sql = "select count(*) from issues where severity = ?"
        return int(self.db.execute(sql, [severity]).fetchall()[0][0]) if self.db else 0

    def summary(self, shown: int) -> list[str]:
        errors, warnings = self.count("error"), self.count("warning")
        lines = [f"Files: {len(self.entries):,}. Errors: {errors:,}. Warnings: {warnings:,}."]
        if self.session["error"]:
            lines.append(f"The session was aborted, so these results are incomplete: {self.session['error']}")
        if errors + warnings > shown:
            lines.append(f"The first {shown:,} issues are listed here, and all of them in diagnostics.json.")
        return lines


def read_issues(
    db: duckdb.DuckDBPyConnection, entry_id: int | None = None, limit: int | None = None, severity: str | None = None
) -> Iterator[Row]:
    """By file and line. With a limit, errors come first, and above all those that concern a whole file."""
    urgency = "" if limit is None else "severity, line is not null,"
    sql = f"""
        select {", ".join(f'"{name}"' for name in ISSUE_FIELDS)} from issues join entries using (entry_id)
        where entry_id = coalesce($entry_id, entry_id) and severity = coalesce($severity, severity)
        order by {urgency} entry_id, line nulls first, issues.rowid limit $limit"""
    with db.cursor() as cursor:
        cursor.execute(sql, {"entry_id": entry_id, "severity": severity, "limit": limit})
        while rows := cursor.fetchmany(10_000):
            yield from (dict(zip(ISSUE_FIELDS, row, strict=True)) for row in rows)


def read_first_warnings(db: duckdb.DuckDBPyConnection) -> list[Row]:
    sql = """
        select file, line, message from issues join entries using (entry_id) where severity = 'warning'
        qualify row_number() over (partition by entry_id order by line nulls first, issues.rowid) = 1"""
    return [dict(zip(("file", "line", "message"), row, strict=True)) for row in db.execute(sql).fetchall()]


def write(report: Report, folder: Path) -> None:
    with (folder / "diagnostics.json").open("w", encoding="utf-8") as file:
        parts = {name: getattr(report, name) for name in ("session", "entries", "states", "executions")}
        file.write(json.dumps(parts, default=lambda moment: moment.isoformat())[:-1] + ', "issues": ')
        write_json_array(report.issues(), file)
        file.write("}\n")
    (folder / "diagnostics.md").write_text(_markdown(report), encoding="utf-8")
    (folder / "diagnostics.xlsx").write_bytes(_workbook(report))
    if report.db:
        for table in ADMIN_TABLES:
            export(folder, table, report.db.table(table).to_arrow_reader(100_000))


def write_json_array(rows: Iterable[Row], file: TextIO) -> None:
    """Row by row, since there may be millions."""
    file.write("[")
    file.writelines(f"{',' if n else ''}\n{json.dumps(row)}" for n, row in enumerate(rows))
    file.write("\n]\n")


def export(folder: Path, table: str, rows: pa.Table | pa.RecordBatchReader) -> None:
    """Add a table to the SQLite export."""
    with sqlite.connect(str(folder / DATABASE), autocommit=True) as connection, connection.cursor() as cursor:
        # Waiting for the disk would take most of the time, and the export can be made again.
        cursor.execute("pragma synchronous = off")
        cursor.adbc_ingest(table, rows, mode="replace")


def _markdown(report: Report) -> str:
    def text(value: object) -> str:
        return re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", " ".join(("" if value is None else str(value)).split()))

    def table(fields: Iterable[str], rows: Iterable[Row]) -> str:
        lines = [list(fields), ["---" for _ in fields], *([text(row[name]) for name in fields] for row in rows)]
        return "\n".join(f"| {' | '.join(line)} |" for line in lines)

    blocks = [
        f"# Validation of {report.session['started_at']:%Y-%m-%d %H:%M} UTC",
        *map(text, report.summary(MARKDOWN_ISSUES)),
        "## Files",
        table(ENTRY_FIELDS, report.entries),
        "## Issues",
        table(ISSUE_FIELDS, report.issues(limit=MARKDOWN_ISSUES)),
    ]
    return "\n\n".join(blocks) + "\n"


def _workbook(report: Report) -> bytes:
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True}) as workbook:
        bold = workbook.add_format({"bold": True})
        for title, fields, rows in (
            ("Issues", ISSUE_FIELDS, list(report.issues(limit=WORKBOOK_ISSUES))),
            ("Files", ENTRY_FIELDS, report.entries),
            ("Summary", {"summary": 120}, [{"summary": line} for line in report.summary(WORKBOOK_ISSUES)]),
        ):
            sheet = workbook.add_worksheet(title)
            sheet.freeze_panes(1, 0)
            sheet.autofilter(0, 0, len(rows), len(fields) - 1)
            for column, (name, width) in enumerate(fields.items()):
                sheet.set_column(column, column, width)
                sheet.write_string(0, column, name, bold)
                for line, value in enumerate((row[name] for row in rows), 1):
                    # The general write() would make a formula of "=..." and a link of "http://...".
                    if isinstance(value, str):
                        sheet.write_string(line, column, value)
                    elif value is not None:
                        sheet.write_number(line, column, value)
    return content.getvalue()

"""normalize_load: one validation session for each raw batch. Rows that pass become the staging tables' Parquet."""

from collections import Counter
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pyarrow as pa
from duckdb import DuckDBPyConnection, Error

from kds_etl.dbt.project import StagingTable
from kds_etl.errors import PermanentError
from kds_etl.lake import layout
from kds_etl.ledger.records import RawBatch, fingerprint
from kds_etl.pipeline.adapter import SetAside, StageContext, StageResult
from kds_etl.pipeline.normalized import text_limits, write_normalized
from kds_etl.plurals import counted
from kds_etl.sources.file_drop import decisions
from kds_etl.sources.file_drop.intake import Receipt, read_receipt
from kds_etl.sources.file_drop.location_and_date import PLACED_COLUMNS, TO_UTC_MACRO, placed_rows_sql
from kds_etl.sources.file_drop.settings import (
    CONTRACTS_FOLDER,
    SOURCE,
    default_location,
    listed_location,
    tenant_settings,
)
from kds_etl.sources.file_drop.validation.contracts import Contract, Load, load_catalog
from kds_etl.sources.file_drop.validation.formats import Document
from kds_etl.sources.file_drop.validation.session import Entry, Session, Status
from kds_etl.warehouse.local import workbench
from kds_etl.warehouse.sql import casts, quote

_ERRORS_IN_A_REASON = 3
_NO_LOCATION = "name no location. List the location in kds_etl.toml, and drop the file in a folder of that name"
_CALENDARS = pa.schema({"text": pa.string(), "location_id": pa.string(), "zone": pa.string(), "day_start": pa.int32()})


@dataclass(frozen=True)
class _File:
    """An entry, and the dropped file that it is or lies in."""

    id: str
    entry: Entry
    raw_batch_id: str
    raw_key: str
    receipt: Receipt
    diagnostics: str


def normalize_load(context: StageContext) -> StageResult:
    with context.lake.scratch() as scratch, workbench(context.lake) as db:
        normalizer = _Normalizer(context, db)
        for raw in context.raw_batches:
            normalizer.read(raw, scratch / raw.batch_id)
        selects = {name: f"from {quote(name)}" for name in normalizer.filled}
        normalizer.result.rows = write_normalized(context, db, selects)
    return normalizer.result


class _Normalizer:
    def __init__(self, context: StageContext, db: DuckDBPyConnection) -> None:
        self._context, self._db, self._tenant = context, db, context.tenant
        self._catalog = load_catalog(context.workspace.root / CONTRACTS_FOLDER)
        self._tables = {table.name: table for table in context.staging_tables}
        self._withdrawn = decisions.withdrawn(context.workspace.ledger, context.tenant.id)
        self.result = StageResult()
        self.filled: set[str] = set()
        db.execute(TO_UTC_MACRO)

    def read(self, raw: RawBatch, folder: Path) -> None:
        lake = self._context.lake
        # Fetched here, since a session would take a fault of the lake for a fault of the file.
        with lake.reading(raw.files) as paths:
            receipts = {key: receipt for key in raw.files if (receipt := self._receipt(raw, key))}
            documents = {
                Document(receipts[key].path, receipts[key].size, partial(Path.read_bytes, path)): key
                for key, path in zip(raw.files, paths, strict=True)
                if key in receipts
            }
            # Issues quote the files, so they are kept with raw.
            diagnostics = f"{layout.raw(SOURCE, self._tenant.id, raw.business_date)}/diagnostics/{raw.batch_id}"
            with Session(self._catalog, tenant_settings(self._tenant), folder) as session:
                try:
                    session.run(documents)
                finally:
                    for path in list(folder.glob("*")):
                        lake.put_file(f"{diagnostics}/{path.name}", path)
                seen: Counter[tuple[str, str]] = Counter()
                for entry in (entry for entry in session.entries if not entry.is_reference):
                    key = documents[entry.document]
                    # A ZIP may hold two members of one name.
                    seen[key, entry.file] += 1
                    # Decisions name a file by its id, which must stay the same when its tenant is renamed.
                    first_key = key.replace(f"={self._tenant.id}/", f"={raw.taken_as or self._tenant.id}/", 1)
                    file_id = fingerprint(first_key, entry.file, seen[key, entry.file])[:12]
                    self._take(session, _File(file_id, entry, raw.batch_id, key, receipts[key], diagnostics))

    def _receipt(self, raw: RawBatch, key: str) -> Receipt | None:
        try:
            return read_receipt(self._context.lake, key)
        except FileNotFoundError:
            name = key.rpartition("/")[2].split("_", 3)[3]
            reason = f"The lake has lost the receipt of {name}, which says where it was dropped. Drop the file again."
            self.result.counts[raw.batch_id].received += 1
            self.result.set_aside.append(SetAside(raw.batch_id, reason, 1, [key], cause=f"{key} receipt"))
            return None

    def _take(self, session: Session, file: _File) -> None:
        entry, counts = file.entry, self.result.counts[file.raw_batch_id]
        # A file counts as one where its rows are not known.
        size = entry.rows_read if entry.status == Status.CHECKED else entry.rows_read or 1
        counts.received += size
        is_withdrawn = file.id in self._withdrawn
        if entry.status == Status.IGNORED or is_withdrawn:
            counts.ignored += size
        elif entry.status == Status.REFUSED:
            self._set_aside(file, "refused", size, f"{entry.file} was refused. {_errors(session, entry)}")
        elif entry.rows_set_aside:
            reason = f"{entry.file}: {entry.rows_set_aside:,} of {size:,} rows have errors. {_errors(session, entry)}"
            self._set_aside(file, "rows", entry.rows_set_aside, reason, rows_read=size)
        if not is_withdrawn:
            for issue in session.issues(entry, limit=1, severity="warning"):
                self.result.warnings.append(f"{entry.file}: {_located(issue)}")
        if not entry.rows_passed or not (contract := entry.contract):
            return
        if not contract.load or contract.name not in self._tables:
            reason = (
                f"{entry.file} is valid, but has nowhere to load. Give the contract {contract.name} a `load` section, "
                f"and declare a table of that name in dbt_project/models/{SOURCE}/_sources.yml."
            )
            if not is_withdrawn:
                self._set_aside(file, "no table", entry.rows_passed, reason)
            return
        self._place(file, session.passed_rows(entry), contract, contract.load)
        self._record(file, contract, is_withdrawn)

    def _place(self, file: _File, passed: pa.Table, contract: Contract, load: Load) -> None:
        table, tenant = self._tables[contract.name], self._tenant
        if unknown := {column.name for column in table.declared} - {*contract.columns, *PLACED_COLUMNS}:
            raise PermanentError(
                f"The staging table {table.name} has columns that its contract lacks: {sorted(unknown)}"
            )
        calendars = []
        for text in passed[load.location].unique().to_pylist() if load.location else [None]:
            location_id = (listed_location(tenant, [text]) or text) if text else self._default_location(file)
            start, zone = tenant.day_start_of(location_id or ""), tenant.timezone_of(location_id or "")
            calendars.append(
                dict(zip(_CALENDARS.names, (text, location_id, zone, start.hour * 60 + start.minute), strict=True))
            )
        self._db.register("passed", passed)
        self._db.register("calendars", pa.Table.from_pylist(calendars, _CALENDARS))
        select = placed_rows_sql(contract, load, table, text_limits(self._context, table))
        self._db.execute(f"create or replace table placed as {select}", {"no_location": _NO_LOCATION})

    def _default_location(self, file: _File) -> str | None:
        names = [*file.entry.path.split("/")[-2::-1], *filter(None, [file.receipt.location_id])]
        listed = listed_location(self._tenant, names)
        return listed or file.receipt.location_id or default_location(self._tenant, file.receipt.path)

    def _record(self, file: _File, contract: Contract, is_withdrawn: bool) -> None:
        """A withdrawn file keeps its days, so that staging knows which to decide again."""
        entry = file.entry
        identity = {
            "file_id": file.id,
            "file_order": f"{file.receipt.order or file.receipt.received_at}-{entry.id:06}",
            "file_name": entry.file.encode()[-1024:].decode(errors="ignore"),
            "batch_id": file.raw_batch_id,
        }
        days = """
            select
                $file_id as file_id, $file_order as file_order, $file_name as file_name, $batch_id as _etl_batch_id,
                $export as export, $content_id as content_id, $raw_key as raw_key, $is_withdrawn as is_withdrawn,
                location_id, service_date, count(*) as row_count, sum(_money) as money
            from placed where _problem is null group by location_id, service_date"""
        content_id = fingerprint(entry.sha256, entry.file.removeprefix(entry.path))
        facts = {
            "export": contract.name,
            "content_id": content_id,
            "raw_key": file.raw_key,
            "is_withdrawn": is_withdrawn,
        }
        self._append(self._tables["file_days"], days, identity | facts)
        if is_withdrawn:
            return
        rows = """
            select
                *, $file_id as _file_id, $file_order as _file_order, $file_name as _file_name,
                $batch_id as _etl_batch_id
            from placed where _problem is null"""
        self._append(self._tables[contract.name], rows, identity)
        problems = "select _problem, count(*), min(_file_line) from placed where _problem is not null group by 1"
        for problem, count, line in self._db.execute(problems).fetchall():
            reason = f"{entry.file}: {counted(count, 'row')}, the first on line {line}, {problem}."
            self._set_aside(file, problem, count, reason, content_id=content_id, rows_passed=entry.rows_passed)

    def _append(self, table: StagingTable, select: str, parameters: dict[str, object] | dict[str, str]) -> None:
        verb = (
            f"insert into {quote(table.name)}" if table.name in self.filled else f"create table {quote(table.name)} as"
        )
        try:
            self._db.execute(
                f"{verb} select {casts((*table.declared, *table.shared))}, _etl_batch_id from ({select})", parameters
            )
        except Error as error:
            raise PermanentError(f"The staging table {table.name} does not fit its contract: {error}") from error
        self.filled.add(table.name)

    def _set_aside(self, file: _File, cause: str, count: int, reason: str, **details: object) -> None:
        details |= {"file_id": file.id, "file": file.entry.file, "diagnostics": file.diagnostics}
        self.result.set_aside.append(
            SetAside(file.raw_batch_id, reason, count, [file.raw_key], details, f"{file.id} {cause}")
        )


def _errors(session: Session, entry: Entry) -> str:
    """The values stay out of the ledger, since a misplaced one may be a person's name."""
    issues = list(session.issues(entry, limit=_ERRORS_IN_A_REASON + 1, severity="error"))
    told = [f"{_located(issue)} {issue['remediation']}" for issue in issues[:_ERRORS_IN_A_REASON]]
    return " ".join(told) + " `kds-etl failed show` lists more." * (len(issues) > len(told))


def _located(issue: dict[str, object]) -> str:
    return f"Line {issue['line']}: {issue['message']}" if issue["line"] else str(issue["message"])

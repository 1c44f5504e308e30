"""normalize_load: one validation session for each raw batch. Rows that pass become the staging tables' Parquet."""

from collections import Counter, defaultdict
from collections.abc import Sequence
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
from kds_etl.sources.file_drop.date_order import note_doubtful_dates
from kds_etl.sources.file_drop.downloads import Download, Locations, download_path
from kds_etl.sources.file_drop.intake import Receipt, read_receipt
from kds_etl.sources.file_drop.location_and_date import CALENDARS, PLACED_COLUMNS, TO_UTC_MACRO, placed_rows_sql
from kds_etl.sources.file_drop.settings import CONTRACTS_FOLDER, SOURCE, tenant_settings
from kds_etl.sources.file_drop.validation.contracts import Contract, Load, load_catalog
from kds_etl.sources.file_drop.validation.formats import Document
from kds_etl.sources.file_drop.validation.session import Entry, Session, Status
from kds_etl.warehouse.local import workbench
from kds_etl.warehouse.sql import casts, quote

_ERRORS_IN_A_REASON = 3
_NO_LOCATION = "name no location. List the location in kds_etl.toml, and drop the file in a folder of that name"


@dataclass
class _File:
    """An entry, and the dropped file that it is or lies in."""

    id: str
    entry: Entry
    raw_batch_id: str
    raw_key: str
    receipt: Receipt
    diagnostics: str
    is_withdrawn: bool
    download: Download | None

    @property
    def content_id(self) -> str:
        entry = self.entry
        return fingerprint(self.receipt.digests.get(entry.path, entry.sha256), entry.file.removeprefix(entry.path))


@dataclass(frozen=True)
class _Rows:
    """A file's rows that passed. `named` gives the location that each text of their location column names."""

    file: _File
    contract: Contract
    load: Load
    passed: pa.Table
    named: dict[str | None, str | None]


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
        self._ledger = context.workspace.ledger
        self._catalog = load_catalog(context.workspace.root / CONTRACTS_FOLDER)
        self._tables = {table.name: table for table in context.staging_tables}
        self._withdrawn = decisions.withdrawn(self._ledger, context.tenant.id)
        self.result = StageResult()
        self.filled: set[str] = set()
        db.execute(TO_UTC_MACRO)

    def read(self, raw: RawBatch, folder: Path) -> None:
        lake = self._context.lake
        self._locations = Locations(self._ledger, self._tenant, raw)
        # Fetched here, since a session would take a fault of the lake for a fault of the file.
        with lake.reading(raw.files) as paths:
            receipts = {key: receipt for key in raw.files if (receipt := self._receipt(raw, key))}
            documents = {
                Document(receipt.path, receipt.size, partial(Path.read_bytes, path), receipt.earlier_date_order): key
                for key, path in zip(raw.files, paths, strict=True)
                if (receipt := receipts.get(key))
            }
            # Issues quote the files, so they are kept with raw.
            diagnostics = f"{layout.raw(SOURCE, self._tenant.id, raw.business_date)}/diagnostics/{raw.batch_id}"
            with Session(self._catalog, tenant_settings(self._tenant), folder) as session:
                try:
                    session.run(documents)
                finally:
                    for path in list(folder.glob("*")):
                        lake.put_file(f"{diagnostics}/{path.name}", path)
                entries = [(entry, documents[entry.document]) for entry in session.entries if not entry.is_reference]
                files = self._files(raw, entries, receipts, diagnostics)
                warnings = session.first_warnings()
                for file in files:
                    if not file.is_withdrawn and (issue := warnings.get(file.entry.file)):
                        self.result.warnings.append(f"{file.entry.file}: {_located(issue)}")
                self._place_all([rows for file in files if (rows := self._take(session, file))])
        self._locations.save()
        doubtful = [file.entry.file for file in files if file.entry.has_doubtful_dates and not file.is_withdrawn]
        note_doubtful_dates(self._ledger, self._tenant.id, raw.batch_id, doubtful)

    def _files(
        self, raw: RawBatch, entries: Sequence[tuple[Entry, str]], receipts: dict[str, Receipt], diagnostics: str
    ) -> list[_File]:
        files, seen, downloads = [], Counter[tuple[str, str]](), dict[tuple[str, str], Download]()
        for entry, key in entries:
            # A ZIP may hold two members of one name.
            seen[key, entry.file] += 1
            # Decisions name a file by its id, which must stay the same when its tenant is renamed.
            first_key = key.replace(f"={self._tenant.id}/", f"={raw.taken_as or self._tenant.id}/", 1)
            file_id = fingerprint(first_key, entry.file, seen[key, entry.file])[:12]
            download, is_unpacked = None, entry.path == entry.document.name
            if path := download_path(entry.document.name, entry.path):
                download = downloads.setdefault(("" if is_unpacked else key, path), Download(path, is_unpacked))
            is_withdrawn = file_id in self._withdrawn
            files.append(_File(file_id, entry, raw.batch_id, key, receipts[key], diagnostics, is_withdrawn, download))
        return files

    def _receipt(self, raw: RawBatch, key: str) -> Receipt | None:
        try:
            return read_receipt(self._context.lake, key)
        except FileNotFoundError:
            name = key.rpartition("/")[2].split("_", 3)[3]
            reason = f"The lake has lost the receipt of {name}, which says where it was dropped. Drop the file again."
            self.result.counts[raw.batch_id].received += 1
            self.result.set_aside.append(SetAside(raw.batch_id, reason, 1, [key], cause=f"{key} receipt"))
            return None

    def _take(self, session: Session, file: _File) -> _Rows | None:
        """Counts the file's rows and sets aside the bad ones. Gives those that have a table to go to."""
        entry, counts = file.entry, self.result.counts[file.raw_batch_id]
        # A file counts as one where its rows are not known.
        size = entry.rows_read if entry.status == Status.CHECKED else entry.rows_read or 1
        counts.received += size
        if entry.status == Status.IGNORED or file.is_withdrawn:
            counts.ignored += size
        elif entry.status == Status.REFUSED:
            self._set_aside(file, "refused", size, f"{entry.file} was refused. {_errors(session, entry)}")
        elif entry.rows_set_aside:
            reason = f"{entry.file}: {entry.rows_set_aside:,} of {size:,} rows have errors. {_errors(session, entry)}"
            self._set_aside(file, "rows", entry.rows_set_aside, reason, rows_read=size)
        if not entry.rows_passed or not (contract := entry.contract):
            return None
        if not (load := contract.load) or contract.table not in self._tables:
            cure = (
                "Run `kds-etl init --upgrade`, which adds its table."
                if contract.shape
                else f"Give the contract {contract.name} a `shape`, or else a `load` section and a table of that name "
                f"in dbt_project/models/{SOURCE}/_sources.yml."
            )
            if not file.is_withdrawn:
                reason = f"{entry.file} is valid, but has nowhere to load. {cure}"
                self._set_aside(file, "no table", entry.rows_passed, reason)
            return None
        passed = session.passed_rows(entry)
        texts = passed[load.location].unique().to_pylist() if load.location else [None]
        named = {text: text and self._locations.named(text, is_counted=not file.is_withdrawn) for text in texts}
        for text in filter(None, () if file.is_withdrawn else texts):
            self._locations.note_in_folder(file.receipt, text)
        if file.download:
            file.download.locations.update(filter(None, named.values()))
        return _Rows(file, contract, load, passed, named)

    def _place_all(self, taken: list[_Rows]) -> None:
        """One statement places all the files of a kind. Summaries come last, since the other files place them."""
        unplaced = [rows for rows in taken if None in rows.named and not rows.load.in_download]
        for rows in unplaced:
            rows.named[None] = self._location_nearby(rows)
        for rows in unplaced:
            download = rows.file.download
            if not rows.named[None] and not (download and download.locations):
                rows.named[None] = self._locations.only_one(rows.file.receipt)
        by_kind: defaultdict[str, list[_Rows]] = defaultdict(list)
        for rows in sorted(taken, key=lambda rows: (rows.load.in_download, not rows.load.time)):
            by_kind[rows.contract.name].append(rows)
        for kind in by_kind.values():
            if placeable := [rows for rows in kind if not rows.load.in_download or self._place_summary(rows)]:
                self._place(placeable)
                self._record(placeable)

    def _location_nearby(self, rows: _Rows) -> str | None:
        """The one that the rest of its download names, or else that of its folder."""
        file, download = rows.file, rows.file.download
        if download and len(download.locations) == 1:
            return next(iter(download.locations))
        found = self._locations.of_folder(file.entry.path, file.receipt)
        if download and download.locations:
            return found if found in download.locations and len(self._tenant.locations) > 1 else None
        if found and rows.contract.shape and not self._locations.knows(found):
            found = self._locations.named_in(found) or found
        # The files of an unpacked download may have come in two batches, and the other may name its location.
        if not found or (
            download and download.is_unpacked and rows.contract.shape and not self._locations.knows(found)
        ):
            return None
        return self._locations.named(found, is_counted=not file.is_withdrawn)

    def _place_summary(self, rows: _Rows) -> bool:
        file, download = rows.file, rows.file.download
        if download and None in rows.named:
            # On a day with no trade, no other file has a row.
            folder = self._locations.of_folder(file.entry.path, file.receipt)
            places = download.placed_at or {folder or self._locations.only_one(file.receipt) or ""}
            rows.named[None] = min(places) if len(places) == 1 and self._locations.knows(min(places)) else None
        is_placed = bool(download and all(rows.named.values()) and (rows.load.time or download.day))
        if not is_placed and not file.is_withdrawn:
            self.result.counts[file.raw_batch_id].ignored += file.entry.rows_passed
        return is_placed

    def _place(self, kind: list[_Rows]) -> None:
        contract, load, tenant = kind[0].contract, kind[0].load, self._tenant
        table = self._tables[contract.table]
        unknown = {column.name for column in table.declared} - {*contract.columns, *PLACED_COLUMNS}
        if unknown and not contract.shape:
            raise PermanentError(
                f"The staging table {table.name} has columns that its contract lacks: {sorted(unknown)}"
            )
        calendars = []
        for n, rows in enumerate(kind):
            day = rows.file.download and rows.file.download.day
            for text, location_id in rows.named.items():
                start, zone = tenant.day_start_of(location_id or ""), tenant.timezone_of(location_id or "")
                values = (n, text, location_id, zone, start.hour * 60 + start.minute, day)
                calendars.append(dict(zip(CALENDARS.names, values, strict=True)))
        numbered = (rows.passed.append_column("_n", pa.repeat(n, len(rows.passed))) for n, rows in enumerate(kind))
        self._db.register("passed", pa.concat_tables(numbered).combine_chunks())
        self._db.register("calendars", pa.Table.from_pylist(calendars, CALENDARS))
        select = placed_rows_sql(contract, load, table, text_limits(self._context, table))
        self._db.execute(f"create or replace table placed as {select}", {"no_location": _NO_LOCATION})
        found = "select distinct _n, location_id, service_date from placed where _problem is null"
        for n, location_id, day in self._db.execute(found).fetchall():
            if (download := kind[n].file.download) and load.time:
                (download.reported_days if load.in_download else download.other_days).add(day)
                download.placed_at.add(location_id)

    def _record(self, kind: list[_Rows]) -> None:
        """A withdrawn file keeps its days, so that staging knows which to decide again."""
        contract, files = kind[0].contract, [rows.file for rows in kind]
        facts = [
            {
                "_n": n,
                "_file_id": file.id,
                "_file_order": f"{file.receipt.order or file.receipt.received_at}-{file.entry.id:06}",
                "_file_name": file.entry.file.encode()[-1024:].decode(errors="ignore"),
                "_etl_batch_id": file.raw_batch_id,
                "_export": contract.export,
                "_content_id": file.content_id,
                "_raw_key": file.raw_key,
                "_is_withdrawn": file.is_withdrawn,
            }
            for n, file in enumerate(files)
        ]
        self._db.register("_files", pa.Table.from_pylist(facts))
        days = """
            select
                _file_id as file_id, _file_order as file_order, _file_name as file_name, _etl_batch_id,
                _export as export, _content_id as content_id, _raw_key as raw_key, _is_withdrawn as is_withdrawn,
                location_id, service_date, count(*) as row_count, sum(_money) as money
            from placed join _files using (_n) where _problem is null group by all"""
        self._append(self._tables["file_days"], days)
        rows = "from placed join _files using (_n) where _problem is null and not _is_withdrawn"
        self._append(self._tables[contract.table], rows)
        problems = """
            select _n, _problem, count(*), min(_file_line) from placed where _problem is not null
            group by all order by all"""
        for n, problem, count, line in self._db.execute(problems).fetchall():
            if not (file := files[n]).is_withdrawn:
                reason = f"{file.entry.file}: {counted(count, 'row')}, the first on line {line}, {problem}."
                details = {"content_id": file.content_id, "rows_passed": file.entry.rows_passed}
                self._set_aside(file, problem, count, reason, **details)

    def _append(self, table: StagingTable, select: str) -> None:
        verb = (
            f"insert into {quote(table.name)}" if table.name in self.filled else f"create table {quote(table.name)} as"
        )
        try:
            self._db.execute(f"{verb} select {casts((*table.declared, *table.shared))}, _etl_batch_id from ({select})")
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

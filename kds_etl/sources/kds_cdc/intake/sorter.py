"""Sorts messages into tenants' inboxes and failed packages. When `flush` returns, all it was given is durable."""

import re
import shutil
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.compute as pc

from kds_etl.identity import IngestionMode
from kds_etl.lake import layout
from kds_etl.ledger.records import FailedPackage, fingerprint
from kds_etl.pipeline.adapter import IntakeReport
from kds_etl.pipeline.personal.forgotten import blank_on_arrival
from kds_etl.pipeline.recovery.decisions import set_aside_at_intake
from kds_etl.pipeline.workspace import Workspace
from kds_etl.sources.kds_cdc import limits, messages
from kds_etl.sources.kds_cdc.heartbeats import UNNAMED
from kds_etl.sources.kds_cdc.intake.connector_signs import ConnectorSigns
from kds_etl.sources.kds_cdc.intake.dms_files import DmsFile
from kds_etl.sources.kds_cdc.intake.files import few_messages, split_messages, unpacked
from kds_etl.sources.kds_cdc.intake.objects import Objects
from kds_etl.sources.kds_cdc.intake.routing import Route, Router
from kds_etl.sources.kds_cdc.intake.wrappers import (
    TOO_LARGE,
    Heartbeat,
    Item,
    S3Object,
    UnreadableError,
    check_limits,
    contents,
)
from kds_etl.sources.kds_cdc.read_texts import read_texts
from kds_etl.sources.kds_cdc.settings import SOURCE, shared_settings

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

Row = dict[str, Any]
# Lines that are no messages can be very short, and each costs Python objects, so their number is bounded too.
_CHUNK_BYTES, _CHUNK_MESSAGES = 32 * limits.MEBIBYTE, 150_000
_BLANK_LINES = pa.array([b"\n", b"\r\n"])


class Sorter:
    """The same input and `at` give the same names in the lake, so a repeat after a crash adds nothing."""

    def __init__(self, workspace: Workspace, db: "DuckDBPyConnection", report: IntakeReport, at: datetime) -> None:
        self._workspace, self._lake, self._report, self._at = workspace, workspace.lake, report, at
        self._settings = shared_settings(workspace.settings)
        self._router, self._objects = Router(workspace.settings, db), Objects(self._settings.buckets)
        self._waiting: list[pa.Table] = []
        # Messages of tiny files, which come after those.
        self._waiting_rows: list[Row] = []
        self._waiting_bytes = self._waiting_messages = 0
        self._is_in_object = False
        self._writer, self._deliveries = ThreadPoolExecutor(1), list[Future[None]]()
        self._signs = ConnectorSigns()
        self.package_ids: set[str] = set()

    def add(self, table: pa.Table) -> None:
        self._gather_rows()
        self._waiting.append(table)
        self._note_waiting(len(table), table["body"].nbytes)

    def _gather_rows(self) -> None:
        if self._waiting_rows:
            self._waiting.append(messages.from_rows(self._waiting_rows))
            self._waiting_rows = []

    def _note_waiting(self, count: int, size: int) -> None:
        self._waiting_bytes += size
        self._waiting_messages += count
        if self._waiting_bytes > _CHUNK_BYTES or self._waiting_messages >= _CHUNK_MESSAGES:
            self._sort()

    def add_file(self, path: Path, origin: str, **carried: Any) -> None:
        if bodies := few_messages(path):
            rows = [carried | {"origin": origin, "line": n, "body": b} for n, b in enumerate(bodies, 1) if b != b"\n"]
            self._waiting_rows += rows
            self._note_waiting(len(rows), sum(map(len, bodies)))
            return
        with self._lake.scratch() as scratch:
            try:
                self._add_runs(split_messages(path, scratch), origin=origin, **carried)
            except UnreadableError as error:
                shutil.copyfile(path, scratch / "copy")
                self._set_aside_file(scratch / "copy", f"{origin} {error}.", origin=origin, **carried)

    def flush(self) -> None:
        self._sort()
        self._await_deliveries()
        self._signs.record(self._workspace)
        if self._report.received > _CHUNK_MESSAGES:
            # DuckDB needs the memory next, and Arrow would keep it.
            pa.default_memory_pool().release_unused()

    def _await_deliveries(self) -> None:
        deliveries, self._deliveries = self._deliveries, []
        for delivery in deliveries:
            delivery.result()

    def _sort(self) -> None:
        """Writing a file takes one thread, so it goes on while the next messages are read."""
        self._gather_rows()
        waiting, self._waiting = self._waiting, []
        self._waiting_bytes = self._waiting_messages = 0
        if not waiting:
            return
        table = pa.concat_tables(waiting)
        by_tenant: defaultdict[str, list[tuple[pa.Table, Route]]] = defaultdict(list)
        aside: defaultdict[str, list[pa.Table]] = defaultdict(list)
        details: dict[str, Row] = {}
        announced: list[tuple[S3Object, Row]] = []
        for depth in range(limits.WRAPPER_DEPTH + 1):
            table = self._within_limits(table, aside)
            routes, rest = self._router.route(table["body"])
            for route in routes:
                self._signs.notice(table, route)
                for tenant_id in route.tenant_ids:
                    by_tenant[tenant_id].append((table, route))
                if route.reason:
                    aside[route.reason].append(_take(table, route.indexes))
                    _describe_change(details.setdefault(route.reason, {}), route)
                else:
                    self._count("routed" if route.tenant_ids else "ignored", len(route.indexes))
            table = self._unwrap(_take(table, rest).to_pylist(), aside, announced, depth)
            if not table:
                break
        self._at += timedelta(microseconds=1)
        self._await_deliveries()
        for tenant_id, parts in by_tenant.items():
            self._deliveries.append(
                self._writer.submit(messages.deliver, self._lake, tenant_id, _in_arrival_order(parts), self._at)
            )
        for reason, tables in aside.items():
            self._set_aside(reason, pa.concat_tables(tables), details=details.get(reason))
        for wanted, row in announced:
            self._take_object(wanted, row)

    def _add_runs(self, runs: Iterator[pa.ChunkedArray | Path], **carried: Any) -> None:
        line = 1
        for run in runs:
            if isinstance(run, Path):
                self._set_aside_file(run, f"{carried['origin']}, line {line}: {TOO_LARGE}", **carried)
                line += 1
                continue
            for start in range(0, len(run), _CHUNK_MESSAGES):
                table = messages.messages_of(run.slice(start, _CHUNK_MESSAGES), line + start, **carried)
                if pc.min(pc.binary_length(table["body"])).as_py() <= 2:
                    table = table.filter(pc.invert(pc.is_in(table["body"], _BLANK_LINES)))
                if table:
                    self.add(table)
            line += len(run)

    def _within_limits(self, table: pa.Table, aside: defaultdict[str, list[pa.Table]]) -> pa.Table:
        refused = []
        for index in self._router.suspects(table["body"]):
            try:
                check_limits(table["body"][index].as_py())
            except UnreadableError as error:
                aside[str(error)].append(table.slice(index, 1))
                refused.append(index)
        return table.filter(pc.invert(pc.is_in(messages.numbers(len(table)), pa.array(refused)))) if refused else table

    def _unwrap(
        self,
        rows: list[Row],
        aside: defaultdict[str, list[pa.Table]],
        announced: list[tuple[S3Object, Row]],
        depth: int,
    ) -> pa.Table:
        inner, refused = [], defaultdict(list)
        for row in rows:
            if not row["body"].strip() and not row["wrapper"]:
                continue
            try:
                found = [self._resolve(item) for item in contents(row["body"])]
                if found and depth == limits.WRAPPER_DEPTH:
                    raise UnreadableError(f"A message has more than {limits.WRAPPER_DEPTH} wrappers.")
            except UnreadableError as error:
                refused[str(error)].append(row)
                continue
            self._count("ignored", int(not found))
            for n, item in enumerate(found):
                if isinstance(item, S3Object):
                    announced.append((item, row))
                elif isinstance(item, Heartbeat):
                    self._signs.heartbeats.add(UNNAMED, item.ts_ms)
                    self._count("ignored", 1)
                elif len(found) == 1:
                    inner.append(row | {"body": item, "wrapper": row["wrapper"] or row["body"]})
                else:
                    # An array may hold several tenants' changes, so none of them keeps a copy of it.
                    sequence = row["sequence"] and f"{row['sequence']}{row['line']:010}"
                    inner.append(row | {"body": item, "wrapper": None, "sequence": sequence, "line": n + 1})
        for reason, refused_rows in refused.items():
            aside[reason].append(messages.from_rows(refused_rows))
        return messages.from_rows(inner)

    def _resolve(self, item: Item) -> Item:
        if isinstance(item, S3Object) and self._is_in_object:
            raise UnreadableError("A message in an S3 object points to another object.")
        if isinstance(item, S3Object) and item.is_payload:
            with self._lake.scratch() as scratch:
                return self._objects.fetch(item, scratch).path.read_bytes()
        return item

    def _take_object(self, wanted: S3Object, announcement: Row) -> None:
        if wanted.key.endswith("/"):
            self._count("ignored", 1)
            return
        url, name, copies = f"s3://{wanted.bucket}/{wanted.key}", wanted.key.rsplit("/", 1)[-1], []
        with self._lake.scratch() as scratch:
            try:
                fetched = self._objects.fetch(wanted, scratch)
                identity = fingerprint(url, fetched.etag)
                # Kept first: DMS deletes a table's files when the table is truncated.
                copies.append(f"{layout.unassigned_raw(SOURCE)}/{identity}")
                self._lake.put_file(copies[0], fetched.path)
                # Change files are named by time, which orders them better than their notices do.
                stamp = re.search(r"(\d{8})-(\d{6,9})", name)
                sequence = "".join(stamp.groups()).ljust(20, "0") if stamp else f"{fetched.modified_at:%Y%m%d%H%M%S%f}"
                carried: Row = {"carrier": identity, "sequence": sequence, "received_at": announcement["received_at"]}
                self._is_in_object = True
                with self._lake.reading(copies) as [path]:
                    if re.search(r"(?i)\.(csv|parquet)(\.gz|\.gzip)?$", name):
                        file = DmsFile(wanted.key, fetched.modified_at, self._settings.dms, self._router.schemas)
                        self._add_runs(file.bodies(unpacked(path, scratch)), origin=url, **carried)
                    else:
                        self.add_file(path, url, **carried)
            except UnreadableError as error:
                self._set_aside(f"{url} {error}." if copies else str(error), messages.from_rows([announcement]), copies)
            finally:
                self.flush()
                self._is_in_object = False
                blank_on_arrival(self._workspace, None, copies, read_texts)

    def _set_aside(
        self, reason: str, table: pa.Table, other_files: list[str] | None = None, details: Row | None = None
    ) -> None:
        table = table.sort_by([("received_at", "ascending"), ("sequence", "ascending"), ("line", "ascending")])
        with self._lake.scratch() as scratch:
            package_id = fingerprint(reason, messages.write(table.combine_chunks(), scratch / "messages"))[:12]
            key = f"{layout.failed(SOURCE, None)}/{package_id}.parquet"
            self._lake.put_file(key, scratch / "messages")
        origins = sorted(pc.unique(table["origin"]).to_pylist())
        where = f" From {origins[0]}{f' and {len(origins) - 1} more' * (len(origins) > 1)}."
        self._record(package_id, reason + where, len(table), [key, *(other_files or ())], details or {})

    def _set_aside_file(self, path: Path, reason: str, **carried: Any) -> None:
        package_id = fingerprint(reason, carried)[:12]
        self._lake.put_file(key := f"{layout.failed(SOURCE, None)}/{package_id}.bin", path)
        self._record(package_id, reason, 1, [key], {"file": carried | {"received_at": str(carried["received_at"])}})

    def _record(self, package_id: str, reason: str, count: int, files: list[str], details: Row) -> None:
        reason = reason.encode(errors="backslashreplace").decode().replace("\0", "")
        package = FailedPackage(package_id, SOURCE, IngestionMode.CDC, None, reason, count, files, details=details)
        blank_on_arrival(self._workspace, None, files, read_texts)
        set_aside_at_intake(self._workspace, package)
        self.package_ids.add(package_id)
        self._count("set_aside", count)

    def _count(self, outcome: str, count: int) -> None:
        self._report.received += count
        setattr(self._report, outcome, getattr(self._report, outcome) + count)


def _describe_change(details: Row, route: Route) -> None:
    """A package of changes that could be read says whose snapshots may lack a row because of it."""
    address = route.address
    if address.table:
        change = details.setdefault("change", {"table": address.table, "location": address.location, "tenants": []})
        if address.kind in ("snapshot", "mark"):
            change["tenants"] = list(route.sharers)


def _take(table: pa.Table, indexes: pa.Array) -> pa.Table:
    if len(indexes) in (0, len(table)):
        return table.slice(0, len(indexes))
    return table.filter(pc.is_in(messages.numbers(len(table)), indexes))


def _in_arrival_order(parts: list[tuple[pa.Table, Route]]) -> pa.Table:
    """The messages of some routes, each labelled with its format and table."""
    grouped: dict[tuple[int, str], tuple[pa.Table, list[Route]]] = {}
    for table, route in parts:
        grouped.setdefault((id(table), route.format), (table, []))[1].append(route)
    tables = []
    for (_, format_name), (table, routes) in grouped.items():
        indexes = pa.concat_arrays([route.indexes for route in routes])
        names = pa.concat_arrays([pa.repeat(pa.scalar(r.address.table, pa.string()), len(r.indexes)) for r in routes])
        taken = table.append_column(messages.TABLE, pc.scatter(names, indexes, max_index=len(table) - 1))
        if len(indexes) < len(table):
            taken = taken.filter(taken[messages.TABLE].is_valid())
        position = messages.SCHEMA.get_field_index("format")
        tables.append(taken.set_column(position, "format", pa.repeat(format_name, len(taken))))
    joined = pa.concat_tables(tables)
    return joined.sort_by([("sequence", "ascending"), ("line", "ascending")]) if len(tables) > 1 else joined

"""A ticket's messages: those in staging by their arrival, and the rest by reading raw again."""

import json
import re
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from kds_etl.ledger.packages import REPLAYED
from kds_etl.ledger.records import RawBatch
from kds_etl.pipeline.trace import Ticket, TraceStep, curated_step
from kds_etl.sources.kds_cdc import messages
from kds_etl.sources.kds_cdc.declarations import CapturedTable
from kds_etl.sources.kds_cdc.formats import readers
from kds_etl.sources.kds_cdc.marks import MARKS, Kind
from kds_etl.sources.kds_cdc.normalize import envelopes, values
from kds_etl.sources.kds_cdc.normalize.raw_files import RawFile
from kds_etl.sources.kds_cdc.origins import Origin
from kds_etl.sources.kds_cdc.packages import ARRIVAL_BITS, place
from kds_etl.sources.kds_cdc.settings import SOURCE, shared_settings, tenant_settings
from kds_etl.warehouse.local import workbench
from kds_etl.warehouse.sql import literal, quote

_CURATED, _CAPTURED, _LOCATION = "curated.kds_tickets", "tickets", "location_id"
_OPERATIONS = {"c": "insert", "u": "update", "d": "delete", "r": "snapshot row", "t": "truncate"}

Row = dict[str, Any]


def trace(ticket: Ticket) -> Iterator[TraceStep]:
    """Loaded messages come in the order of the source's log, so the last one decides the row."""
    table = CapturedTable(ticket.workspace.project(ticket.tenant.engine).staging_table(SOURCE, _CAPTURED))
    yield from (curated_step(_CURATED, row) for row in ticket.rows(_CURATED, "ticket_id = ${ticket_id}"))
    id_as_text = f"cast({quote(table.keys[-1].name)} as varchar(65535))"
    changes = ticket.rows(table.staging.relation, f"{id_as_text} = ${{ticket_id}} and _cdc_left_out is null")
    changes += _truncates(ticket, changes)
    for change in sorted(changes, key=lambda change: (_order(change), change["_cdc_arrival"])):
        raw = ticket.raw_batch(SOURCE, change["_etl_batch_id"])
        [message] = _messages(ticket, raw, pc.field("arrival") == change["_cdc_arrival"])
        when = f", committed {at:%Y-%m-%d %H:%M:%S} UTC" if (at := change["_cdc_committed_at"]) else ""
        summary = f"Loaded: {_OPERATIONS[change['_cdc_op']]}{when}"
        yield TraceStep("loaded", summary, change.get(_LOCATION), raw.batch_id, **_evidence(ticket, message))
    yield from _not_loaded(ticket, table, changes)


def _order(change: Row) -> str:
    return str(change["_cdc_moved_to"] or change["_cdc_position"])


def _truncates(ticket: Ticket, changes: list[Row]) -> list[Row]:
    """For each location, those of its origin that came after the ticket's first change."""
    marks = ticket.rows(f"staging.{SOURCE}__{MARKS}", f"kind = '{Kind.TRUNCATE}' and table_name = {literal(_CAPTURED)}")
    found = {
        (change.get(_LOCATION), mark["_cdc_position"]): mark | {_LOCATION: change.get(_LOCATION), "_cdc_op": "t"}
        for mark in marks
        for change in changes
        if change["_cdc_origin"] in Origin.parse(mark["_cdc_origin"]).spellings() and _order(mark) > _order(change)
    }
    return list(found.values())


def _not_loaded(ticket: Ticket, table: CapturedTable, changes: list[Row]) -> Iterator[TraceStep]:
    ledger, lake = ticket.workspace.ledger, ticket.workspace.lake
    loaded = {change["_cdc_arrival"] for change in changes}
    locations = {change["_cdc_position"]: change.get(_LOCATION) for change in changes}
    # JSON may escape any other character, and this only spares the parser most of the messages.
    hint = max(re.findall(r"[A-Za-z0-9]*", ticket.id), key=len)
    for batch_id in ledger.checkpoints.with_input_left_out(SOURCE, ticket.tenant.id):
        raw = ticket.raw_batch(SOURCE, batch_id)
        found = _messages(ticket, raw, pc.match_substring(pc.field("body"), hint))
        own = list(_of_ticket(ticket, table, [message for message in found if message["arrival"] not in loaded]))
        packages = {
            body: package
            for package in (ledger.packages.find(raw_batch_id=batch_id) if own else ())
            if package.resolution != REPLAYED
            for body in messages.read(lake, package.files[0])["body"].to_pylist()
        }
        for message, position, location in own:
            location, evidence = location or locations.get(position), _evidence(ticket, message)
            if package := packages.get(message["body"]):
                summary = f"Set aside in package {package.id}: {package.reason}"
                yield TraceStep("set_aside", summary, location, batch_id, **evidence)
            elif changes:
                yield TraceStep("duplicate", "Duplicate of a loaded change", location, batch_id, **evidence)


def _of_ticket(ticket: Ticket, table: CapturedTable, found: list[Row]) -> Iterator[tuple[Row, str, str | None]]:
    """Those that change the ticket, each with its log position and its location if the row has one."""
    if not found:
        return
    lake, by_name = ticket.workspace.lake, readers(shared_settings(ticket.workspace.settings))
    upstream = {column.name: column.upstream_names for column in table.columns}
    with workbench(lake, values.MACROS) as db, lake.scratch() as scratch:
        messages.write(messages.from_rows(found), path := scratch / "found.parquet")
        for name in sorted({message["format"] for message in found} & by_name.keys()):
            files = [RawFile(path, 0, range(len(found)))]
            parsed = envelopes.changes_sql(files, by_name[name], [table], tenant_settings(ticket.tenant), careful=True)
            select = f"select arrival, position, image from ({parsed}) where lower(table_name) in ? order by arrival"
            for index, position, image in db.execute(select, [list(map(str.lower, table.upstream_names))]).fetchall():
                fields = json.loads(image or "null", parse_int=str)
                row = {key.lower(): value for key, value in fields.items()} if isinstance(fields, dict) else {}
                location = _first_of(row, upstream.get(_LOCATION, []))
                if _first_of(row, upstream[table.keys[-1].name]) == ticket.id and ticket.is_at(location):
                    yield found[index], position, None if location is None else str(location)


def _first_of(row: Row, names: list[str]) -> Any:
    return next((row[name.lower()] for name in names if name.lower() in row), None)


def _messages(ticket: Ticket, raw: RawBatch, condition: pc.Expression) -> list[Row]:
    """Each with its `arrival` and its file's `key`."""
    first, found = raw.number << ARRIVAL_BITS, []
    with ticket.workspace.lake.reading(raw.files) as paths:
        for key, path in zip(raw.files, paths, strict=True):
            file: pa.Table = pq.ParquetFile(path).read()
            numbered = file.append_column("arrival", messages.numbers(len(file), first))
            found += [message | {"key": key} for message in numbered.filter(condition).to_pylist()]
            first += len(file)
    return found


def _evidence(ticket: Ticket, message: Row) -> dict[str, Any]:
    return {
        "origin": f"{place(message)}, received {message['received_at']:%Y-%m-%d %H:%M:%S} UTC",
        "raw_url": ticket.workspace.lake.url(message["key"]),
        "message": message["body"].decode(errors="backslashreplace"),
    }

"""A ticket's messages: those in staging by their arrival, and the rest by reading raw again."""

import json
import re
from collections.abc import Iterator
from typing import Any

import pyarrow.parquet as pq

from kds_etl.ledger.packages import REPLAYED
from kds_etl.ledger.records import RawBatch
from kds_etl.pipeline.trace import Ticket, TraceStep, curated_step
from kds_etl.sources.kds_cdc import messages
from kds_etl.sources.kds_cdc.declarations import CapturedTable
from kds_etl.sources.kds_cdc.formats import readers
from kds_etl.sources.kds_cdc.marks import MARKS, Kind
from kds_etl.sources.kds_cdc.normalize import envelopes, values
from kds_etl.sources.kds_cdc.normalize.raw_files import RawFile, raw_files, raw_messages_sql
from kds_etl.sources.kds_cdc.origins import Origin
from kds_etl.sources.kds_cdc.packages import place
from kds_etl.sources.kds_cdc.settings import SOURCE, shared_settings, tenant_settings
from kds_etl.warehouse.local import workbench
from kds_etl.warehouse.sql import literal, literals, quote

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
    arrivals = {change["_cdc_arrival"] for change in changes}
    raws = (ticket.raw_batch(SOURCE, batch_id) for batch_id in {change["_etl_batch_id"] for change in changes})
    by_arrival = {message["arrival"]: message for raw in raws for message in _messages(ticket, raw, arrivals)}
    for change in sorted(changes, key=lambda change: (_order(change), change["_cdc_arrival"])):
        evidence = _evidence(ticket, by_arrival[change["_cdc_arrival"]])
        when = f", committed {at:%Y-%m-%d %H:%M:%S} UTC" if (at := change["_cdc_committed_at"]) else ""
        summary = f"Loaded: {_OPERATIONS[change['_cdc_op']]}{when}"
        yield TraceStep("loaded", summary, change.get(_LOCATION), change["_etl_batch_id"], **evidence)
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
    for batch_id in ledger.checkpoints.with_input_left_out(SOURCE, ticket.tenant.id):
        raw = ticket.raw_batch(SOURCE, batch_id)
        own = list(_of_ticket(ticket, table, list(_messages(ticket, raw, _mentions(ticket, table, raw) - loaded))))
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
            parsed = envelopes.changes_sql(
                raw_messages_sql(files), by_name[name], [table], tenant_settings(ticket.tenant), careful=True
            )
            select = f"select arrival, position, image from ({parsed}) where lower(table_name) in ? order by arrival"
            for index, position, image in db.execute(select, [list(map(str.lower, table.upstream_names))]).fetchall():
                fields = json.loads(image or "null", parse_int=str)
                row = {key.lower(): value for key, value in fields.items()} if isinstance(fields, dict) else {}
                location = _first_of(row, upstream.get(_LOCATION, []))
                if _first_of(row, upstream[table.keys[-1].name]) == ticket.id and ticket.is_at(location):
                    yield found[index], position, None if location is None else str(location)


def _first_of(row: Row, names: list[str]) -> Any:
    return next((row[name.lower()] for name in names if name.lower() in row), None)


def _mentions(ticket: Ticket, table: CapturedTable, raw: RawBatch) -> set[int]:
    """The arrivals of the messages that may be of the ticket, which spares the parser nearly all."""
    # JSON may escape any other character.
    plain = max(re.findall(r"[A-Za-z0-9]*", ticket.id), key=len)
    pattern = rf'"\s*:\s*"?{plain}"?\s*[,}}]' if plain == ticket.id else plain
    with workbench(ticket.workspace.lake) as db, ticket.workspace.lake.reading(raw.files) as paths:
        files = list(raw_files([raw], paths))
        names = literals(name.lower() for name in table.upstream_names)
        is_of_table = f"lower({messages.TABLE}) in ({names})" if all(f.names_tables for f in files) else "true"
        select = f"from {raw_messages_sql(files)} where {is_of_table} and regexp_matches(decode(body), ?)"
        return {arrival for (arrival,) in db.execute(f"select arrival {select}", [pattern]).fetchall()}


def _messages(ticket: Ticket, raw: RawBatch, arrivals: set[int]) -> Iterator[Row]:
    """Those that the batch has, each with its `arrival` and its file's `key`. Only their row groups are read."""
    with ticket.workspace.lake.reading(raw.files if arrivals else []) as paths:
        for key, file in zip(raw.files, raw_files([raw], paths), strict=False):
            parquet, first = pq.ParquetFile(file.path), file.first_arrival
            for group in range(parquet.num_row_groups):
                count = parquet.metadata.row_group(group).num_rows
                if own := sorted(arrival for arrival in arrivals if first <= arrival < first + count):
                    rows = parquet.read_row_group(group).take([arrival - first for arrival in own]).to_pylist()
                    yield from (row | {"arrival": n, "key": key} for n, row in zip(own, rows, strict=True))
                first += count


def _evidence(ticket: Ticket, message: Row) -> dict[str, Any]:
    return {
        "origin": f"{place(message)}, received {message['received_at']:%Y-%m-%d %H:%M:%S} UTC",
        "raw_url": ticket.workspace.lake.url(message["key"]),
        "message": message["body"].decode(errors="backslashreplace"),
    }

"""The lines of dropped files that held a ticket, those of replaced files included."""

from collections.abc import Iterator

from kds_etl.pipeline.tracing import Ticket, TraceStep, curated_step
from kds_etl.sources.file_drop.settings import SOURCE

_EXPORT = "toast_kitchen_timings"


def trace(ticket: Ticket) -> Iterator[TraceStep]:
    curated, staging = f"curated.{_EXPORT}", f"staging.{SOURCE}__"
    yield from (curated_step(curated, row) for row in ticket.rows(curated, "row_id = ${ticket_id}"))
    for row in sorted(ticket.rows(staging + _EXPORT, "_row_key = ${ticket_id}"), key=lambda row: row["_file_order"]):
        days = ticket.rows(f"{staging}file_days", "file_id = ${file_id}", file_id=row["_file_id"])
        yield TraceStep(
            "loaded",
            f"Loaded from the file with id {row['_file_id']}",
            row["location_id"],
            row["_etl_batch_id"],
            origin=f"{row['_file_name']}, line {row['_file_line']}",
            raw_url=next((ticket.workspace.lake.url(day["raw_key"]) for day in days), None),
        )

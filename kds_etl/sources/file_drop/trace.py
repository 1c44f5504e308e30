"""The lines of dropped files that held a ticket, those of replaced files included."""

from collections.abc import Iterator
from typing import Any

from kds_etl.pipeline.trace import Ticket, TraceStep, curated_step
from kds_etl.sources.file_drop.settings import SOURCE

_EXPORT = "toast_kitchen_timings"


def trace(ticket: Ticket) -> Iterator[TraceStep]:
    curated, staging = f"curated.{_EXPORT}", f"staging.{SOURCE}__"
    current = ticket.rows(curated, "row_id = ${ticket_id}")
    yield from (curated_step(curated, row) for row in current)
    for row in sorted(_versions(ticket, staging + _EXPORT, current), key=lambda row: row["_file_order"]):
        days = ticket.rows(f"{staging}file_days", "file_id = ${file_id}", file_id=row["_file_id"])
        yield TraceStep(
            "loaded",
            f"Loaded from the file with id {row['_file_id']}",
            row["location_id"],
            row["_etl_batch_id"],
            origin=f"{row['_file_name']}, line {row['_file_line']}",
            raw_url=next((ticket.workspace.lake.url(day["raw_key"]) for day in days), None),
        )


def _versions(ticket: Ticket, table: str, current: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """A ticket that was kept beside a later file's may have another occurrence in its own file."""
    lines = {(row["_etl_batch_id"], row["file_name"], row["location_id"]): row["file_line"] for row in current}
    same = ticket.rows(table, "_row_key = ${ticket_id}")
    for row in ticket.rows(table, "left(_row_key, 32) = left(${ticket_id}, 32)"):
        line = lines.get((row["_etl_batch_id"], row["_file_name"], row["location_id"]))
        if row["_file_line"] == line if line else row in same:
            yield row

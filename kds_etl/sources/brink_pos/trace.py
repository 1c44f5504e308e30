"""The replies that a ticket comes from. They are named and not shown, since replies may hold guests' names."""

from collections.abc import Iterator
from typing import Any

from kds_etl.pipeline.pulls.readings import read_reply
from kds_etl.pipeline.pulls.replies import RawReply
from kds_etl.pipeline.trace import Ticket, TraceStep, curated_step
from kds_etl.sources.brink_pos.operations import BUMPS
from kds_etl.sources.brink_pos.settings import SOURCE

_CURATED = "curated.brink_kitchen_bumps"
# As kitchen_tickets makes its ticket_id.
_IS_TICKET = "order_id || '-' || cast(send_number as varchar(16)) || '-' || kitchen_queue_id = ${ticket_id}"


def trace(ticket: Ticket) -> Iterator[TraceStep]:
    yield from (curated_step(_CURATED, row) for row in ticket.rows(_CURATED, _IS_TICKET))
    for row in ticket.rows(f"staging.{SOURCE}__kitchen_bumps", _IS_TICKET):
        yield from reversed(list(_back_to_last_good(ticket, row)))


def _back_to_last_good(ticket: Ticket, row: dict[str, Any]) -> Iterator[TraceStep]:
    """Newest first. A row that was kept from an older pull is staged under the batch of the pull that failed it."""
    lake, day, location = ticket.workspace.lake, row["business_date"], row["location_id"]
    bump, origin = (row["order_id"], row["send_number"], row["kitchen_queue_id"]), f"{BUMPS.name} for {day}"
    pulls = ticket.workspace.ledger.checkpoints.raw_batches(SOURCE, ticket.tenant.id, business_date=day)
    for raw in (raw for raw in reversed(pulls) if raw.number <= row["pull_number"]):
        for key in raw.files:
            if (reply := RawReply.at(key)).location_id == location and reply.operation == BUMPS.name:
                if bump in read_reply(BUMPS, lake.get(key)).kept:
                    summary = f"Loaded: sent {row['sent_at']}, bumped {row['bumped_at']} UTC"
                    yield TraceStep("loaded", summary, location, raw.batch_id, origin=origin, raw_url=lake.url(key))
                    return
                summary = "Set aside: this reply has no readable version, so the last good one stays"
                yield TraceStep("set_aside", summary, location, raw.batch_id, origin=origin, raw_url=lake.url(key))

"""The reply that a ticket comes from. It is named and not shown, since replies may hold guests' names."""

from collections.abc import Iterator

from kds_etl.pipeline.tracing import Ticket, TraceStep, curated_step
from kds_etl.sources.brink_pos.raw import RawReply
from kds_etl.sources.brink_pos.settings import SOURCE
from kds_etl.sources.brink_pos.soap import BUMPS

_CURATED = "curated.brink_kitchen_bumps"
# As kitchen_tickets makes its ticket_id.
_IS_TICKET = "order_id || '-' || cast(send_number as varchar(16)) || '-' || kitchen_queue_id = ${ticket_id}"


def trace(ticket: Ticket) -> Iterator[TraceStep]:
    yield from (curated_step(_CURATED, row) for row in ticket.rows(_CURATED, _IS_TICKET))
    for row in ticket.rows(f"staging.{SOURCE}__kitchen_bumps", _IS_TICKET):
        raw, location = ticket.raw_batch(SOURCE, row["_etl_batch_id"]), row["location_id"]
        for key in raw.files:
            if (reply := RawReply.at(key)).location_id == location and reply.operation == BUMPS:
                summary = f"Loaded: sent {row['sent_at']}, bumped {row['bumped_at']} UTC"
                origin, url = f"{BUMPS.name} for {raw.business_date}", ticket.workspace.lake.url(key)
                yield TraceStep("loaded", summary, location, raw.batch_id, origin=origin, raw_url=url)

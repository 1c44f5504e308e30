"""Messages that the pipeline adds to a tenant's own log, so that raw alone can give the same rows again."""

from datetime import datetime

import orjson

from kds_etl.lake import Lake
from kds_etl.ledger.records import utc_now
from kds_etl.sources.kds_cdc.marks import Kind

# Formats of raw messages. Intake recognises neither on the queue.
CONTROL, SNAPSHOT_MARK = "control", "snapshot_mark"


def send_control(lake: Lake, tenant_id: str, kind: Kind, details: list[str], at: datetime | None = None) -> None:
    """One message for each detail, which becomes a mark."""
    _send(lake, tenant_id, CONTROL, [{"kind": kind, "detail": detail} for detail in details], at or utc_now())


def send_snapshot_marks(lake: Lake, tenant_id: str, sources: list[dict[str, object]], at: datetime) -> None:
    """Each is the `source` block of a snapshot's opening or closing row. The row itself may be another tenant's."""
    _send(lake, tenant_id, SNAPSHOT_MARK, [{"op": "r", "source": source} for source in sources], at)


def _send(lake: Lake, tenant_id: str, format_name: str, bodies: list[dict[str, object]], at: datetime) -> None:
    from kds_etl.sources.kds_cdc import messages

    shared = {"format": format_name, "origin": "kds-etl", "line": 0, "received_at": at}
    table = messages.from_rows([shared | {"body": orjson.dumps(body)} for body in bodies])
    messages.deliver(lake, tenant_id, table, utc_now())

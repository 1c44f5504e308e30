"""Tenants' inboxes in the lake, where intake leaves input until extract_raw takes it."""

import re
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from kds_etl.lake import Lake, layout
from kds_etl.ledger.records import Partition

_STAMP = "%Y%m%dT%H%M%S%f"
_KEY = re.compile(r"inbox/(\w+)/tenant_id=([^/]+)/((\d{8}T\d{6})(\d{6})_(\d+)_[^/]+)")


@dataclass(frozen=True)
class Arrival:
    """An object in an inbox. Its business date is the UTC date on which it was received."""

    key: str
    partition: Partition
    received_at: datetime
    size: int
    raw_key: str


def deliver(lake: Lake, source_type: str, tenant_id: str, path: Path, *, at: datetime, size: int, name: str) -> None:
    """Move a scratch file into an inbox. A second delivery with the same time, size and name is taken once."""
    lake.put_file(f"{layout.inbox(source_type, tenant_id)}/{at:{_STAMP}}_{size}_{name}", path)


def arrivals(lake: Lake, source_type: str, tenant_id: str | None = None) -> list[Arrival]:
    """Each tenant's in the order received."""
    return [arrival for key in lake.keys(layout.inbox(source_type, tenant_id)) if (arrival := arrival_at(key))]


def arrival_at(key: str) -> Arrival | None:
    """None if intake gives no object such a key."""
    if not (match := _KEY.fullmatch(key)):
        return None
    source_type, tenant_id, name, second, fraction, size = match.groups()
    at = datetime.fromisoformat(f"{second}.{fraction}")
    raw_key = f"{layout.raw(source_type, tenant_id, at.date())}/{name}"
    return Arrival(key, Partition(source_type, tenant_id, at.date()), at, int(size), raw_key)

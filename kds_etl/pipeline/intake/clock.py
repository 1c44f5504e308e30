"""Times that order a source's input, and that never run backward though the machine's clock may."""

from datetime import datetime, timedelta

from kds_etl.lake import Lake, layout


def next_moment(lake: Lake, source_type: str, now: datetime) -> datetime:
    """The caller holds the source's intake lock."""
    key = layout.clock(source_type)
    moment = (
        max(now, datetime.fromisoformat(lake.get(key).decode()) + timedelta(microseconds=1)) if lake.has(key) else now
    )
    lake.put(key, moment.isoformat().encode())
    return moment

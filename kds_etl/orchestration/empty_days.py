"""Marks the past days on which a pushed source had no input, so that Dagster does not offer them as gaps to backfill.

Such input is dated when it is taken in, so a day that has ended can get no more. A pulled source is never marked: only
a pull can tell that its day was empty. Dagster needs an event for each asset and day, so a tick does only some, and
the cursor keeps the span of days that each tenant has had.
"""

import json
import time
from collections.abc import Iterator, Mapping, Sequence
from datetime import date, timedelta
from functools import cache
from pathlib import Path
from typing import Any

import dagster as dg

from kds_etl.ledger.records import Partition, utc_now
from kds_etl.orchestration.partitions import partition_key
from kds_etl.orchestration.sensors import EVERY_TURN_SECONDS
from kds_etl.pipeline.intake import inbox
from kds_etl.pipeline.registry import Registry
from kds_etl.pipeline.workspace import Workspace

# Catching up on old days is never urgent, so it leaves most of the machine to the runs while there are any.
_IDLE_TICK_SECONDS, _BUSY_TICK_SECONDS = 4, 0.5
_RUNNING = dg.RunsFilter(statuses=[dg.DagsterRunStatus[name] for name in ("QUEUED", "STARTING", "STARTED")])
# An intake that began before midnight may still be writing after it.
_SETTLING = timedelta(hours=1)
_DAY = timedelta(days=1)
_NO_INPUT: dict[str, Any] = {"note": "No input arrived on this day, so nothing ran.", "rows_written": 0}

# By tenant, the first and last of the days that are dealt with.
Spans = dict[str, list[str]]


def empty_days_sensor(root: Path, registry: Registry, keys: Mapping[str, Sequence[dg.AssetKey]]) -> dg.SensorDefinition:
    """`keys` are each pushed source's assets, upstream first."""

    @dg.sensor(
        name="empty_days_sensor",
        minimum_interval_seconds=EVERY_TURN_SECONDS,
        default_status=dg.DefaultSensorStatus.RUNNING,
        description="Marks past days that had no input as materialized, with no run and no rows.",
    )
    def sensor(context: dg.SensorEvaluationContext) -> dg.SkipReason:
        seconds = _BUSY_TICK_SECONDS if context.instance.get_run_ids(_RUNNING, limit=1) else _IDLE_TICK_SECONDS
        deadline, marked = time.monotonic() + seconds, 0
        progress = json.loads(context.cursor or "{}")
        for partition, assets in _empty_days(registry.open(root), keys, progress):
            for key in assets:
                event = dg.AssetMaterialization(key, metadata=_NO_INPUT, partition=partition_key(partition))
                context.instance.report_runless_asset_event(event)
            marked += 1
            if time.monotonic() > deadline:
                break
        context.update_cursor(json.dumps(progress))
        return dg.SkipReason(f"Days marked as empty: {marked}.")

    return sensor


def _empty_days(
    workspace: Workspace, keys: Mapping[str, Sequence[dg.AssetKey]], progress: dict[str, Any]
) -> Iterator[tuple[Partition, list[dg.AssetKey]]]:
    """Adds each day to `progress` before giving it."""
    settings, newest = workspace.settings, (utc_now() - _SETTLING).date() - _DAY

    @cache
    def with_input(source_type: str, tenant_id: str) -> set[date]:
        # The inbox first: input leaves it only once the ledger has it.
        waiting = {item.partition.business_date for item in inbox.arrivals(workspace.lake, source_type, tenant_id)}
        return waiting | set(workspace.ledger.checkpoints.business_dates(source_type, tenant_id))

    lanes = []
    for source_type, assets in keys.items():
        # Assets that were added together share their spans, so a new model catches up alone.
        groups: list[tuple[list[str], Spans]] = progress.setdefault(source_type, [])
        known = {name for names, _ in groups for name in names}
        if added := [key.to_user_string() for key in assets if key.to_user_string() not in known]:
            groups.append((added, {}))
        for names, spans in groups:
            if present := [key for key in assets if key.to_user_string() in names]:
                lanes += [(source_type, tenant.id, present, spans) for tenant in settings.tenants_using(source_type)]

    while due := [
        (day, lane) for lane in lanes if (day := _next_day(lane[3].get(lane[1]), settings.first_business_date, newest))
    ]:
        # Every tenant's recent days before anyone's old ones.
        latest = max(day for day, _ in due)
        for day, (source_type, tenant_id, present, spans) in due:
            if day == latest:
                ends = [*spans.get(tenant_id, ()), day.isoformat()]
                spans[tenant_id] = [min(ends), max(ends)]
                if day not in with_input(source_type, tenant_id):
                    yield Partition(source_type, tenant_id, day), present


def _next_day(span: Sequence[str] | None, oldest: date, newest: date) -> date | None:
    if not span:
        return newest if oldest <= newest else None
    first, last = map(date.fromisoformat, span)
    if last < newest:
        return last + _DAY
    return first - _DAY if first > oldest else None

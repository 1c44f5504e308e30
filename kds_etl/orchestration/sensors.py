"""A sensor for each source: it runs intake for a bounded time, then asks for the runs that are due."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import dagster as dg

from kds_etl.errors import KdsEtlError
from kds_etl.identity import Stage, Trigger
from kds_etl.operations import heartbeat
from kds_etl.operations.webhook import notify
from kds_etl.orchestration.liveness import busy_lanes, fail_abandoned_runs, is_backing_off
from kds_etl.orchestration.partitions import (
    LANE_TAG,
    OLDER_DAYS_TAG,
    lane,
    oldest_shown_date,
    partition_key,
    run_tags,
    sync_tenants,
)
from kds_etl.orchestration.resources import QueueResource
from kds_etl.pipeline.adapter import Adapter, IntakeRequest
from kds_etl.pipeline.recovery.planning import pending_partitions, tenants_to_inspect
from kds_etl.pipeline.recovery.start import end_all_abandoned
from kds_etl.pipeline.recovery.state import load_state
from kds_etl.pipeline.registry import Registry

# The daemon looks at its sensors every five seconds, so an interval of five would miss every other turn.
_EVERY_TURN_SECONDS = 4
# A tick has 60 seconds in all.
_INTAKE_SECONDS = 20
_MOST_RUNS_PER_TICK = 50


def source_sensor(root: Path, registry: Registry, adapter: Adapter, job: Any) -> dg.SensorDefinition:
    name = f"{adapter.source_type}_sensor"

    @dg.sensor(
        name=name,
        job=job,
        minimum_interval_seconds=_EVERY_TURN_SECONDS if adapter.intake else 30,
        default_status=dg.DefaultSensorStatus.RUNNING,
        description="Takes in what waits, and requests a run for each tenant with unfinished work.",
    )
    def sensor(context: dg.SensorEvaluationContext, queue: QueueResource) -> dg.SensorResult:
        workspace = registry.open(root)
        sync_tenants(context.instance, workspace, [adapter.source_type])
        if not workspace.settings.tenants_using(adapter.source_type):
            return dg.SensorResult(skip_reason=f"No tenant uses {adapter.source_type}.")
        try:
            problems = queue.take_in(adapter.source_type, IntakeRequest(_INTAKE_SECONDS, unattended=True)).errors
        except (KdsEtlError, OSError) as error:
            # What is in the inboxes already need not wait for the queue to come back.
            problems = [str(error)]
        for problem in problems:
            context.log.error(problem)
        inspected = []
        if heartbeat.beat(workspace, adapter.source_type, heartbeat.DAEMON):
            inspected = tenants_to_inspect(workspace, adapter)
            if unsent := notify(workspace, adapter):
                context.log.error(unsent)
        end_all_abandoned(workspace)
        fail_abandoned_runs(context.instance, workspace)
        busy = busy_lanes(context.instance)
        requests: list[dg.RunRequest] = []
        oldest = oldest_shown_date(workspace, adapter.source_type)
        for partition in pending_partitions(workspace, adapter, unattended=True, inspected=inspected):
            if lane(partition) in busy or len(requests) >= _MOST_RUNS_PER_TICK:
                continue
            busy.add(lane(partition))
            failed = {f.step for f in load_state(workspace.ledger, adapter.source_type, partition.tenant_id).failures}
            # Runs that fail only to publish still load.
            if failed == {Stage.CURATED_TO_S3} or not is_backing_off(context.instance, lane(partition)):
                # No run key: one is spent even if its run fails, and the ledger knows what is still to do.
                tags = run_tags(Trigger.SENSOR, name) | {LANE_TAG: lane(partition)}
                if partition.business_date < oldest:
                    partition, tags = replace(partition, business_date=oldest), tags | {OLDER_DAYS_TAG: "true"}
                requests.append(dg.RunRequest(partition_key=partition_key(partition), tags=tags))
        if problems and not requests:
            raise KdsEtlError("\n".join(problems))
        return dg.SensorResult(requests) if requests else dg.SensorResult(skip_reason="Nothing is due.")

    return sensor

"""A source that has stages of its own, as the guide of release 0.1.0 wrote it."""

import json
from datetime import timedelta
from enum import StrEnum

from kds_etl.identity import IngestionMode, Stage
from kds_etl.lake import layout
from kds_etl.pipeline.adapter import Adapter, PullSchedule, SourceDescriptor, StageContext, StageResult
from kds_etl.pipeline.curated import staging_to_curated
from kds_etl.pipeline.normalized import staging_rows, write_rows
from kds_etl.pipeline.publishing import curated_to_s3
from kds_etl.pipeline.staging import load_to_staging
from kds_etl.settings.loading import SourceSections
from kds_etl.settings.models import Section


# A source that ships with the project is a member of kds_etl.identity.SourceType instead.
class Identity(StrEnum):
    DOOR_COUNTER = "door_counter"


SOURCE = Identity.DOOR_COUNTER.value


class DoorSettings(Section):
    folder: str


def extract_raw(context: StageContext) -> StageResult:
    day, folder = context.partition.business_date, context.tenant.source(SOURCE, DoorSettings).folder
    content = (context.workspace.root / folder / f"{day}.json").read_bytes()
    key = f"{layout.raw(SOURCE, context.tenant.id, day)}/{context.batch.batch_id}.json"
    context.lake.put(key, content)
    result = StageResult(raw_files=[key], raw_size=len(json.loads(content)))
    result.counts[context.batch.batch_id].received = result.raw_size
    return result


def normalize_load(context: StageContext) -> StageResult:
    table, pieces = context.project.staging_table(SOURCE, "counts"), []
    for raw in context.raw_batches:
        counts = json.loads(context.lake.get(raw.files[0]))
        rows = [{"location_id": key, "guests": guests, "pull_number": raw.number} for key, guests in counts.items()]
        pieces.append(staging_rows(table, raw.batch_id, rows))
    return StageResult(rows=write_rows(context, {table.name: pieces}))


NIGHTLY = PullSchedule(
    "nightly", "0 6 * * *", "Pulls yesterday.", lambda tenant, now: [tenant.service_date_at(now) - timedelta(days=1)]
)

DOOR_COUNTER = Adapter(
    descriptor=SourceDescriptor(SOURCE, Identity.DOOR_COUNTER, IngestionMode.API_PULL, "Guests through the door."),
    sections=SourceSections(SOURCE, tenant=DoorSettings),
    stages={
        Stage.EXTRACT_RAW: extract_raw,
        Stage.NORMALIZE_LOAD: normalize_load,
        Stage.LOAD_TO_STAGING: load_to_staging,
        Stage.STAGING_TO_CURATED: staging_to_curated,
        Stage.CURATED_TO_S3: curated_to_s3,
    },
    schedules=lambda tenant: [NIGHTLY],
)

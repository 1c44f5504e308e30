"""Makes an adapter of a pulled source."""

from enum import StrEnum
from functools import partial
from typing import Any

from kds_etl.identity import IngestionMode, SourceType, Stage
from kds_etl.pipeline import losses
from kds_etl.pipeline.adapter import Adapter, SourceDescriptor
from kds_etl.pipeline.curated import staging_to_curated
from kds_etl.pipeline.publishing import curated_to_s3
from kds_etl.pipeline.pulls import coverage
from kds_etl.pipeline.pulls.extract import extract_raw
from kds_etl.pipeline.pulls.normalize import normalize_load, preview
from kds_etl.pipeline.pulls.probes import probes
from kds_etl.pipeline.pulls.readings import read_texts
from kds_etl.pipeline.pulls.schedules import default_dates, schedules
from kds_etl.pipeline.pulls.source import PulledSource
from kds_etl.pipeline.pulls.staging import load_to_staging
from kds_etl.settings.loading import SourceSections


def pulled_adapter(source: PulledSource) -> Adapter:
    identities: Any = SourceType if source.name in list(SourceType) else StrEnum("Identity", [source.name])
    return Adapter(
        descriptor=SourceDescriptor(source.name, identities(source.name), IngestionMode.API_PULL, source.description),
        sections=SourceSections(source.name, tenant=source.settings),
        stages={
            Stage.EXTRACT_RAW: partial(extract_raw, source),
            Stage.NORMALIZE_LOAD: partial(normalize_load, source),
            Stage.LOAD_TO_STAGING: partial(load_to_staging, source),
            Stage.STAGING_TO_CURATED: staging_to_curated,
            Stage.CURATED_TO_S3: curated_to_s3,
        },
        decide=losses.decide,
        default_dates=partial(default_dates, source),
        pulled_locations=lambda tenant: source.settings_of(tenant).location_ids,
        schedules=partial(schedules, source),
        parsing_inputs=lambda workspace, tenant: source.version,
        meta_keys=frozenset({"key"}),
        reads_aliases=False,
        probes=partial(probes, source),
        problems=partial(coverage.problems, source),
        preview=preview,
        read_texts=partial(read_texts, source),
    )

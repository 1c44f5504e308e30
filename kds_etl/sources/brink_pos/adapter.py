"""The brink_pos adapter."""

from kds_etl.identity import IngestionMode, SourceType, Stage
from kds_etl.pipeline.adapter import Adapter, SourceDescriptor
from kds_etl.pipeline.curated import staging_to_curated
from kds_etl.pipeline.publishing import curated_to_s3
from kds_etl.settings.loading import SourceSections
from kds_etl.sources.brink_pos.extract import extract_raw
from kds_etl.sources.brink_pos.normalize import normalize_load, preview
from kds_etl.sources.brink_pos.probes import probes
from kds_etl.sources.brink_pos.schedules import default_dates, schedules
from kds_etl.sources.brink_pos.settings import SOURCE, BrinkSettings
from kds_etl.sources.brink_pos.staging import load_to_staging
from kds_etl.sources.brink_pos.trace import trace

# Raise this when a release reads the same replies differently, so that tenants are reprocessed.
_READER_VERSION = 1

BRINK_POS = Adapter(
    descriptor=SourceDescriptor(
        SOURCE, SourceType.BRINK_POS, IngestionMode.API_PULL, "Orders and kitchen bumps from PAR Brink POS."
    ),
    sections=SourceSections(SOURCE, tenant=BrinkSettings),
    stages={
        Stage.EXTRACT_RAW: extract_raw,
        Stage.NORMALIZE_LOAD: normalize_load,
        Stage.LOAD_TO_STAGING: load_to_staging,
        Stage.STAGING_TO_CURATED: staging_to_curated,
        Stage.CURATED_TO_S3: curated_to_s3,
    },
    default_dates=default_dates,
    schedules=schedules,
    parsing_inputs=lambda workspace, tenant: _READER_VERSION,
    meta_keys=frozenset({"key", "counted", "superseded_by"}),
    reads_aliases=False,
    probes=probes,
    preview=preview,
    trace=trace,
)

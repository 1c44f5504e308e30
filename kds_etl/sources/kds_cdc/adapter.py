"""The kds_cdc adapter. What needs Arrow is imported when it is called, so that commands start quickly."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

from kds_etl.identity import IngestionMode, SourceType, Stage
from kds_etl.pipeline.adapter import Adapter, SourceDescriptor, StageContext, StageResult
from kds_etl.pipeline.curated import staging_to_curated
from kds_etl.pipeline.publishing import curated_to_s3
from kds_etl.pipeline.raw import take_arrivals
from kds_etl.pipeline.workspace import Workspace
from kds_etl.settings.loading import SourceSections
from kds_etl.settings.models import Tenant
from kds_etl.sources.kds_cdc.declarations import META_KEYS
from kds_etl.sources.kds_cdc.intake.drain_queue import backlog, intake, replay_intake
from kds_etl.sources.kds_cdc.late_stations import late_stations
from kds_etl.sources.kds_cdc.problems import forget_silent, problems
from kds_etl.sources.kds_cdc.settings import SOURCE, CdcSettings, TenantCdcSettings, shared_settings, tenant_settings
from kds_etl.sources.kds_cdc.verify.audit import audit_of

# Raise this when a release reads the same raw bytes differently, so that tenants are reprocessed.
_READER_VERSION = 2
_ENVELOPE_WORDS = (
    "postgresql mysql mariadb sqlserver public dbo debezium connect struct string bytes decimal date time timestamp",
    "data control insert update delete load truncate begin end first last incremental notification",
)


def _deferred(module: str, function: str) -> Callable[..., Any]:
    return lambda *arguments: getattr(import_module(f"{__package__}.{module}"), function)(*arguments)


def extract_raw(context: StageContext) -> StageResult:
    from kds_etl.sources.kds_cdc import messages

    result = take_arrivals(context)
    result.counts[context.batch.batch_id].received = messages.count(context.lake, result.raw_files)
    return result


def _parsing_inputs(workspace: Workspace, tenant: Tenant) -> object:
    return (
        _READER_VERSION,
        shared_settings(workspace.settings).model_dump(exclude={"queue", "buckets"}, exclude_defaults=True),
        tenant_settings(tenant).model_dump(include={"epochs", "ignore_tables", "snapshots"}, exclude_defaults=True),
    )


KDS_CDC = Adapter(
    descriptor=SourceDescriptor(SOURCE, SourceType.KDS_CDC, IngestionMode.CDC, "Changes to the KDS database."),
    sections=SourceSections(SOURCE, tenant=TenantCdcSettings, shared=CdcSettings),
    stages={
        Stage.EXTRACT_RAW: extract_raw,
        Stage.NORMALIZE_LOAD: _deferred("normalize.stage", "normalize_load"),
        Stage.LOAD_TO_STAGING: _deferred("staging.stage", "load_to_staging"),
        Stage.STAGING_TO_CURATED: staging_to_curated,
        Stage.CURATED_TO_S3: curated_to_s3,
    },
    audit=audit_of,
    intake=intake,
    replay_intake=replay_intake,
    backlog=backlog,
    parsing_inputs=_parsing_inputs,
    meta_keys=META_KEYS,
    reads_aliases=False,
    has_independent_tables=True,
    claims=lambda tenant: tenant_settings(tenant).claims,
    alerts=late_stations,
    problems=problems,
    forget_silent=forget_silent,
    preview=_deferred("packages", "preview"),
    trace=_deferred("trace", "trace"),
    read_texts=_deferred("read_texts", "read_texts"),
    vocabulary=lambda workspace: [*_ENVELOPE_WORDS, str(shared_settings(workspace.settings).model_dump())],
)

"""The names that identify sources and stages in the ledger, the lake and every row."""

from enum import StrEnum

# The dbt source whose tables are filled from kds_etl.toml.
SETTINGS_SOURCE = "settings"


class SourceType(StrEnum):
    KDS_CDC = "kds_cdc"
    BRINK_POS = "brink_pos"
    FILE_DROP = "file_drop"
    SYNTHETIC_KDS = "synthetic_kds"


class IngestionMode(StrEnum):
    CDC = "cdc"
    API_PULL = "api_pull"
    FILE_DROP = "file_drop"
    SYNTHETIC_FEED = "synthetic_feed"


class Stage(StrEnum):
    """The stages of every adapter, in order."""

    EXTRACT_RAW = "extract_raw"
    NORMALIZE_LOAD = "normalize_load"
    LOAD_TO_STAGING = "load_to_staging"
    STAGING_TO_CURATED = "staging_to_curated"
    CURATED_TO_S3 = "curated_to_s3"

    @property
    def earlier(self) -> list["Stage"]:
        return list(Stage)[: list(Stage).index(self)]

    @property
    def later(self) -> list["Stage"]:
        return list(Stage)[list(Stage).index(self) + 1 :]


class Trigger(StrEnum):
    """What started a run."""

    CLI = "cli"
    SENSOR = "sensor"
    SCHEDULE = "schedule"
    MANUAL = "manual"

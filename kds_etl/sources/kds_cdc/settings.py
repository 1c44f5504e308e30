"""`[kds_cdc]` and `[tenants.T.kds_cdc]`."""

from datetime import UTC, datetime
from fnmatch import fnmatchcase
from itertools import product
from typing import Literal, Self
from urllib.parse import urlencode

from pydantic import AwareDatetime, Field, field_validator, model_validator

from kds_etl.identity import SourceType
from kds_etl.settings.models import Section, Settings, Tenant
from kds_etl.sources.kds_cdc.verify.settings import Cron, VariableNames

SOURCE = SourceType.KDS_CDC.value


class DmsSettings(Section):
    sequence_column: str = "AR_H_CHANGE_SEQ"
    timestamp_column: str | None = None
    # The endpoint's BucketFolder, below which come the schema and the table.
    bucket_folder: str | None = None
    before_image: str = "before-image"
    csv_nulls: tuple[str, ...] = ("NULL", "")
    # For CSV files with no header: which of the table's columns, from 1, is the location.
    csv_location_position: int | None = Field(None, ge=1)


class CdcSettings(Section):
    queue: str = Field("data/queue", min_length=1)
    decimals: Literal["base64", "string"] | None = None
    ignore_tables: tuple[str, ...] = ()
    location_column: str = "location_id"
    buckets: tuple[str, ...] = ()
    unavailable_value: str = Field("__debezium_unavailable_value", min_length=1)
    dms: DmsSettings = Field(default_factory=DmsSettings)

    @property
    def is_sqs(self) -> bool:
        return self.queue.startswith(("https://", "http://"))

    @field_validator("queue")
    @classmethod
    def _folder_or_url(cls, queue: str) -> str:
        if queue.startswith("arn:") or ("://" in queue and not queue.startswith(("https://", "http://"))):
            raise ValueError("give a folder or an SQS queue's https URL")
        return queue


class TenantCdcSettings(Section):
    databases: tuple[str, ...] = ()
    schemas: tuple[str, ...] = ()
    locations: tuple[str, ...] = ()
    # Left out of dumps, and so of the fingerprints that decide what is built again.
    verify_url_env: VariableNames = Field((), exclude=True)
    verify_cron: Cron = Field("30 4 * * *", exclude=True)
    verify_wait_seconds: float = Field(5, gt=0, le=3600, exclude=True)
    ignore_tables: tuple[str, ...] = ()
    # The moments at which the source's log positions started again, after a restore or failover.
    epochs: tuple[AwareDatetime, ...] = ()
    # Whether its full snapshots hold every row. Unset, those that are known to be from start-up are taken to.
    snapshots: Literal["complete", "filtered"] | None = None

    @property
    def location_ids(self) -> list[str]:
        return list(self.locations)

    @property
    def claims(self) -> list[str]:
        named = {"database": self.databases, "schema": self.schemas, "location": self.locations}
        choices = ([(name, value) for value in values] for name, values in named.items() if values)
        return [urlencode(pairs) for pairs in product(*choices)]

    @property
    def epochs_utc(self) -> list[datetime]:
        return sorted(epoch.astimezone(UTC).replace(tzinfo=None) for epoch in self.epochs)

    @model_validator(mode="after")
    def _names_its_data(self) -> Self:
        if not (self.databases or self.schemas or self.locations):
            raise ValueError("give at least one of databases, schemas and locations, to say which changes are its own")
        return self


def shared_settings(settings: Settings) -> CdcSettings:
    return settings.source(SOURCE, CdcSettings)


def tenant_settings(tenant: Tenant) -> TenantCdcSettings:
    return tenant.source(SOURCE, TenantCdcSettings)


def is_ignored(table: str, patterns: tuple[str, ...]) -> bool:
    """DMS's own bookkeeping tables always are."""
    return any(fnmatchcase(table.lower(), pattern.lower()) for pattern in (*patterns, "awsdms_*"))

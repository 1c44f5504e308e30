"""`[tenants.T.file_drop]`, and the location that a file's text or folder names."""

import re
import unicodedata
from collections.abc import Sequence

from pydantic import Field, NonNegativeFloat, field_validator

from kds_etl.identity import SourceType
from kds_etl.settings.models import Section, Tenant
from kds_etl.sources.file_drop.validation.options import ReadOptions

SOURCE = SourceType.FILE_DROP.value
CONTRACTS_FOLDER = "contracts"
# Toast's, with its first and last day.
DOWNLOAD_NAME = re.compile(r"SalesSummary_(\d{4}-\d\d-\d\d)_(\d{4}-\d\d-\d\d)")


class FileDropSettings(Section, ReadOptions):
    # A folder or s3://bucket/prefix. The default is data/dropbox/<tenant>.
    folder: str | None = Field(None, min_length=1)
    # How long a file must have been left alone before an unattended run takes it.
    settle_seconds: NonNegativeFloat = 10

    @field_validator("folder")
    @classmethod
    def _folder_or_prefix(cls, folder: str) -> str:
        if "://" in folder and not re.fullmatch(r"s3://[a-z0-9][a-z0-9.-]+(/.*)?", folder):
            raise ValueError("give a folder or s3://bucket/prefix")
        return folder


def tenant_settings(tenant: Tenant) -> FileDropSettings:
    return tenant.source(SOURCE, FileDropSettings)


def listed_location(tenant: Tenant, names: Sequence[str]) -> str | None:
    """The location whose id or alias is the first of the names to be one. Case and spacing may differ."""
    exact = {name: key for key, location in tenant.locations.items() for name in (key, *location.aliases)}
    loose = {_plain(name): key for name, key in exact.items()}
    return next((key for name in names if (key := exact.get(name) or loose.get(_plain(name)))), None)


def default_location(tenant: Tenant, path: str) -> str | None:
    """Where rows that name no location belong, if the file lies at this path in the drop folder."""
    folders = [name for name in path.split("/")[-2::-1] if not DOWNLOAD_NAME.match(name)]
    only = tenant.location_ids[0] if len(tenant.location_ids) == 1 else None
    if tenant.locations:
        return listed_location(tenant, folders) or (
            next(iter(tenant.locations)) if len(tenant.locations) == 1 else None
        )
    # With no list to go by, a folder is taken at its word unless it is a date.
    return next((name for name in folders if not re.match(r"20\d\d(\D|$|\d\d)|(0\d|1[0-2])$", name)), only)


def _plain(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())

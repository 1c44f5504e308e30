"""The lake: raw bytes, normalized rows and published Parquet, as objects under keys."""

from functools import cache
from pathlib import Path
from typing import Any

from kds_etl.errors import KdsEtlError
from kds_etl.lake.base import Lake
from kds_etl.lake.folder import FolderLake
from kds_etl.settings.production import is_s3

__all__ = ["Lake", "open_lake"]


def open_lake(location: str, root: Path) -> Lake:
    """The lake that the `lake` setting names. A relative folder is under the workspace's `root`."""
    lake: Lake
    if is_s3(location):
        from kds_etl.lake.s3 import S3Lake

        lake = S3Lake(location, _s3_client(location))
    else:
        lake = FolderLake(root / location)
    lake.check_format()
    return lake


@cache
def _s3_client(location: str) -> Any:
    """One for each lake and process: making a client takes longer than a sensor's tick."""
    from botocore.exceptions import BotoCoreError
    from dagster_aws.s3 import S3Resource

    try:
        return S3Resource().get_client()
    except (BotoCoreError, ValueError) as error:
        raise KdsEtlError(f"The lake {location} cannot be used with these AWS_* variables: {error}") from error

"""The lake: raw bytes, normalized rows and published Parquet, as objects under keys."""

from pathlib import Path

from kds_etl.lake.base import Lake
from kds_etl.lake.folder import FolderLake

__all__ = ["Lake", "open_lake"]


def open_lake(location: str, root: Path) -> Lake:
    """The lake that the `lake` setting names. A relative folder is under the workspace's `root`."""
    lake = FolderLake(root / location)
    lake.check_format()
    return lake

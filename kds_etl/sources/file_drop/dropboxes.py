"""A tenant's drop folder or S3 prefix, from which files are taken one by one."""

import os
import shutil
import stat
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from kds_etl.errors import KdsEtlError, UsageError
from kds_etl.pipeline.intake.uploads import is_being_written, is_ready_name, natural_order, waiting_files
from kds_etl.pipeline.workspace import Workspace
from kds_etl.settings.models import Tenant
from kds_etl.sources.file_drop.settings import SOURCE, tenant_settings

_TAKING = ".taking"


@dataclass(frozen=True)
class Upload:
    """`path` is relative to the dropbox, and `handle` is whatever the dropbox needs to find this version again."""

    path: str
    changed_at: float
    handle: str


class Dropbox(ABC):
    @abstractmethod
    def waiting(self) -> list[Upload]:
        """Oldest first."""

    @abstractmethod
    def is_finished(self, upload: Upload, settle_seconds: float) -> bool: ...

    @abstractmethod
    def taking(self, upload: Upload, copy: Path) -> AbstractContextManager[None]:
        """Copy the file for a block, and remove the original only if the block succeeds."""


class FolderDropbox(Dropbox):
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def waiting(self) -> list[Upload]:
        self._folder.mkdir(parents=True, exist_ok=True)
        return [
            # A copy may keep the original's mtime, but never its ctime.
            Upload(os.fsencode(path.relative_to(root)).decode(errors="replace"), status.st_ctime, str(path))
            for root in (self._folder / _TAKING, self._folder)
            for path, status in waiting_files(root)
            # Office keeps a lock file beside each open workbook.
            if not path.name.startswith("~$")
        ]

    def is_finished(self, upload: Upload, settle_seconds: float) -> bool:
        path = Path(upload.handle)
        status = path.lstat()
        if not stat.S_ISREG(status.st_mode) or not os.access(path, os.R_OK):
            raise KdsEtlError(f"{path} is not a plain, readable file, so it stays where it is.")
        is_recent = abs(time.time() - status.st_ctime) < settle_seconds
        return not is_recent and not is_being_written(path, unsure=False)

    @contextmanager
    def taking(self, upload: Upload, copy: Path) -> Iterator[None]:
        # Moved first, so that a new file of the same name is never the one removed. A crash leaves it to be found.
        path, claims = Path(upload.handle), self._folder / _TAKING
        if not path.is_relative_to(claims):
            claimed = claims / path.relative_to(self._folder)
            if claimed.exists():
                raise KdsEtlError(f"{path} waits until {claimed}, an earlier file of that name, has been taken.")
            claimed.parent.mkdir(parents=True, exist_ok=True)
            path = path.rename(claimed)
        shutil.copyfile(path, copy)
        yield
        path.unlink()
        with suppress(OSError):
            for folder in path.relative_to(self._folder).parents[:-1]:
                (self._folder / folder).rmdir()


class S3Dropbox(Dropbox):
    def __init__(self, url: str) -> None:
        self._url = url
        self._bucket, _, self._prefix = url.removeprefix("s3://").partition("/")

    @cached_property
    def _s3(self) -> Any:
        import boto3

        return boto3.client("s3")

    def waiting(self) -> list[Upload]:
        with self._errors():
            pages = self._s3.get_paginator("list_objects_v2").paginate(Bucket=self._bucket, Prefix=self._prefix)
            uploads = [
                Upload(path, item["LastModified"].timestamp(), item["ETag"])
                for page in pages
                for item in page.get("Contents", ())
                if not item["Key"].endswith("/")
                and all(map(is_ready_name, (path := item["Key"].removeprefix(self._prefix)).split("/")))
            ]
        return sorted(uploads, key=lambda upload: (upload.changed_at, natural_order(upload.path)))

    def is_finished(self, upload: Upload, settle_seconds: float) -> bool:
        """S3 lists an object only once it is whole."""
        return True

    @contextmanager
    def taking(self, upload: Upload, copy: Path) -> Iterator[None]:
        where = {"Bucket": self._bucket, "Key": self._prefix + upload.path}
        with self._errors():
            reply = self._s3.get_object(**where)
            with closing(reply["Body"]) as body, copy.open("wb") as file:
                shutil.copyfileobj(body, file)
        yield
        # A file uploaded over this one in the meantime stays for the next intake.
        with self._errors(allowed="PreconditionFailed"):
            self._s3.delete_object(**where, IfMatch=reply["ETag"])

    @contextmanager
    def _errors(self, allowed: str | None = None) -> Iterator[None]:
        from botocore.exceptions import BotoCoreError, ClientError

        try:
            yield
        except (BotoCoreError, ClientError) as error:
            if not isinstance(error, ClientError) or error.response["Error"]["Code"] != allowed:
                raise KdsEtlError(f"Could not take files from {self._url}: {error}") from error


def open_dropboxes(workspace: Workspace) -> list[tuple[Tenant, Dropbox]]:
    """Intake empties a dropbox, so one that holds another tenant's files, or our own, is refused."""

    def place(location: str) -> str:
        return (location if "://" in location else str((workspace.root / location).resolve())).rstrip("/") + "/"

    settings = workspace.settings
    tenants = settings.tenants_using(SOURCE)
    places = {t.id: place(tenant_settings(t).folder or f"data/dropbox/{t.id}") for t in tenants}
    ours = {"the lake": settings.lake, "the dbt project": "dbt_project", "the warehouses": "data/warehouse"}
    taken = {label: place(location) for label, location in ours.items()}
    for tenant_id, own in places.items():
        for label, other in taken.items():
            if own.startswith(other) or other.startswith(own):
                raise UsageError(f"tenants.{tenant_id}.{SOURCE}.folder overlaps {label}. Give it a place of its own.")
        taken[f"the folder of {tenant_id}"] = own
    return [
        (tenant, S3Dropbox(own) if own.startswith("s3://") else FolderDropbox(Path(own)))
        for tenant, own in zip(tenants, places.values(), strict=True)
    ]

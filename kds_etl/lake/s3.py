"""A lake under a prefix of an S3 bucket."""

import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import boto3
from boto3.exceptions import Boto3Error
from botocore.exceptions import BotoCoreError, ClientError

from kds_etl.errors import KdsEtlError
from kds_etl.lake.base import Lake
from kds_etl.lake.store import checked_key

T = TypeVar("T")
# The client keeps ten connections.
_CALLS_AT_ONCE = 8
_DELETES_PER_CALL = 1000


@cache
def _credentials() -> Any:
    """They refresh themselves."""
    return boto3.Session().get_credentials()


class S3Lake(Lake):
    def __init__(self, url: str, client: Any) -> None:
        self._bucket, _, prefix = url.removeprefix("s3://").rstrip("/").partition("/")
        self._prefix = prefix and f"{prefix}/"
        self._s3 = client

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(prefix="kds_etl-", ignore_cleanup_errors=True) as folder:
            yield Path(folder)

    def put_file(self, key: str, path: Path) -> None:
        with self._explained(key):
            self._s3.upload_file(str(path), self._bucket, self._name(key))
        path.unlink()

    @contextmanager
    def reading_loose(self, keys: Sequence[str]) -> Iterator[list[Path]]:
        with self.scratch() as folder:
            paths = {key: folder / f"{n}{Path(key).suffix[:16]}" for n, key in enumerate(keys)}
            self._for_each(paths, lambda key: self._download(key, paths[key]))
            yield [paths[key] for key in keys]

    def _download(self, key: str, path: Path) -> None:
        """In one request, where `download_file` makes two. The client checks the length and the checksum."""
        body = self._s3.get_object(Bucket=self._bucket, Key=self._name(key))["Body"]
        with closing(body), path.open("wb") as file:
            shutil.copyfileobj(body, file)

    def has_loose(self, key: str) -> bool:
        try:
            return bool(self.sizes_of([key]))
        except FileNotFoundError:
            return False

    def keys(self, folder: str) -> list[str]:
        return sorted(self.sizes(folder))

    def sizes(self, folder: str) -> dict[str, int]:
        objects = self._list(folder, "Contents")
        # The console makes an empty object for each folder that someone creates there.
        return {o["Key"].removeprefix(self._prefix): o["Size"] for o in objects if not o["Key"].endswith("/")}

    def sizes_of(self, keys: Sequence[str]) -> list[int]:
        replies = self._for_each(keys, lambda key: self._s3.head_object(Bucket=self._bucket, Key=self._name(key)))
        return [reply["ContentLength"] for reply in replies]

    def folders(self, folder: str = "") -> list[str]:
        found = self._list(folder, "CommonPrefixes", Delimiter="/")
        return sorted(entry["Prefix"].removeprefix(self._prefix).removesuffix("/") for entry in found)

    def copy(self, source: str, target: str) -> None:
        with self._explained(source):
            self._s3.copy({"Bucket": self._bucket, "Key": self._name(source)}, self._bucket, self._name(target))

    def storage_options(self) -> dict[str, str]:
        """The same login and endpoint as the client's. A commit fails if its version exists already."""
        options = {"aws_region": self._s3.meta.region_name, "conditional_put": "etag"}
        if "amazonaws.com" not in (endpoint := self._s3.meta.endpoint_url):
            options |= {"aws_endpoint": endpoint, "allow_http": "true"}
        if credentials := _credentials():
            names = ("aws_access_key_id", "aws_secret_access_key", "aws_session_token")
            options |= dict(zip(names, credentials.get_frozen_credentials(), strict=False))
        return {name: value for name, value in options.items() if value and value != "aws-global"}

    def delete(self, keys: Iterable[str]) -> None:
        objects = [{"Key": self._name(key)} for key in keys]
        for start in range(0, len(objects), _DELETES_PER_CALL):
            chosen = {"Objects": objects[start : start + _DELETES_PER_CALL], "Quiet": True}
            with self._explained(""):
                reply = self._s3.delete_objects(Bucket=self._bucket, Delete=chosen)
            # A reply of 200 can hold refusals.
            if refused := reply.get("Errors"):
                raise KdsEtlError(f"S3 answered {refused[0]['Code']} to deleting {refused[0]['Key']} from the lake.")

    def url(self, key: str) -> str:
        return f"s3://{self._bucket}/{self._name(key)}"

    def _name(self, key: str) -> str:
        return self._prefix + checked_key(key)

    def _list(self, folder: str, part: str, **options: str) -> list[dict[str, Any]]:
        prefix = self._name(folder and f"{folder.removesuffix('/')}/")
        with self._explained(folder):
            pages = self._s3.get_paginator("list_objects_v2").paginate(Bucket=self._bucket, Prefix=prefix, **options)
            return [entry for page in pages for entry in page.get(part, ())]

    def _for_each(self, keys: Iterable[str], call: Callable[[str], T]) -> list[T]:
        def explained_call(key: str) -> T:
            with self._explained(key):
                return call(key)

        with ThreadPoolExecutor(_CALLS_AT_ONCE) as pool:
            return list(pool.map(explained_call, keys))

    @contextmanager
    def _explained(self, key: str) -> Iterator[None]:
        try:
            yield
        except (Boto3Error, BotoCoreError, ClientError) as error:
            if isinstance(error, ClientError) and error.response["Error"]["Code"] in ("404", "NoSuchKey"):
                raise FileNotFoundError(f"{self.url(key)} does not exist.") from None
            raise KdsEtlError(f"The lake cannot be used at {self.url(key)}: {error}") from error

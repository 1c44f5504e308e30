"""Fetches the S3 objects that messages point to, from the configured buckets only."""

import shutil
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any

from kds_etl.errors import KdsEtlError
from kds_etl.sources.kds_cdc import limits
from kds_etl.sources.kds_cdc.intake.wrappers import TOO_LARGE, S3Object, UnreadableError


@dataclass(frozen=True)
class Fetched:
    path: Path
    etag: str
    modified_at: datetime


class Objects:
    def __init__(self, buckets: tuple[str, ...]) -> None:
        self._buckets = buckets

    @cached_property
    def _s3(self) -> Any:
        import boto3

        return boto3.client("s3")

    def fetch(self, wanted: S3Object, scratch: Path) -> Fetched:
        """What S3 refuses is set aside. An outage is an error, which leaves the message on the queue."""
        from botocore.exceptions import BotoCoreError, ClientError, ParamValidationError

        if wanted.bucket not in self._buckets:
            raise UnreadableError(
                f"A message points to the bucket {wanted.bucket[:100]!r}, which is not in kds_cdc.buckets. "
                "Add it if it is yours, then replay."
            )
        url, path = f"s3://{wanted.bucket}/{wanted.key}", scratch / "object"
        try:
            version = {"VersionId": wanted.version} if wanted.version else {}
            reply = self._s3.get_object(Bucket=wanted.bucket, Key=wanted.key, **version)
            with closing(reply["Body"]) as body, path.open("wb") as file:
                if wanted.is_payload and reply["ContentLength"] > limits.MESSAGE_BYTES:
                    raise UnreadableError(f"{url}: {TOO_LARGE}")
                if reply["ContentLength"] > limits.OBJECT_BYTES:
                    raise UnreadableError(f"{url} is larger than the limit of {limits.OBJECT_BYTES >> 20:,} MiB.")
                shutil.copyfileobj(body, file, limits.MEBIBYTE)
        except (ParamValidationError, UnicodeError):
            raise UnreadableError("A message points to an S3 key that cannot exist.") from None
        except ClientError as error:
            code, status = error.response["Error"]["Code"], error.response["ResponseMetadata"]["HTTPStatusCode"]
            if status in (404, 405) or code in (
                "AccessDenied",
                "InvalidObjectState",
                "InvalidArgument",
                "KeyTooLongError",
            ):
                raise UnreadableError(
                    f"S3 answered {code} for {url}. Restore it or allow reading, then replay."
                ) from None
            raise KdsEtlError(f"Could not read {url}: {error}") from error
        except BotoCoreError as error:
            raise KdsEtlError(f"Could not read {url}: {error}") from error
        return Fetched(path, reply["ETag"], reply["LastModified"].astimezone(UTC).replace(tzinfo=None))

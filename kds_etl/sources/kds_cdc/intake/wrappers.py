"""Makes sense of a message that no reader recognised: a wrapper, housekeeping, or something to set aside."""

import json
import re
from dataclasses import dataclass
from itertools import accumulate
from typing import Any
from urllib.parse import unquote_plus

import orjson

from kds_etl.sources.kds_cdc import limits
from kds_etl.sources.kds_cdc.formats.unwrapped import ADD_FIELDS

_POINTER_CLASSES = (
    "software.amazon.payloadoffloading.PayloadS3Pointer",
    "com.amazon.sqs.javamessaging.MessageS3Pointer",
)
_STRINGS_AND_OTHER_TEXT = re.compile(rb'"[^"\\]*+(?:\\.[^"\\]*+)*+"?|[^\[\]{}"]++', re.DOTALL)
TOO_LARGE = (
    f"A message is larger than the limit of {limits.MESSAGE_BYTES // limits.MEBIBYTE} MiB. "
    "Leave its large column out at the producer, as with column.exclude.list."
)


class UnreadableError(Exception):
    """Its text is the reason for setting the message aside."""


@dataclass(frozen=True)
class S3Object:
    bucket: str
    key: str
    version: str | None = None
    # The extended client's payload, which is one message, and not a file that was announced.
    is_payload: bool = False


def check_limits(body: bytes) -> None:
    if len(body) > limits.MESSAGE_BYTES:
        raise UnreadableError(TOO_LARGE)
    if body.count(b"[") + body.count(b"{") > limits.JSON_DEPTH:
        depths = accumulate(1 if bracket in b"[{" else -1 for bracket in _STRINGS_AND_OTHER_TEXT.sub(b"", body))
        if any(depth > limits.JSON_DEPTH for depth in depths):
            raise UnreadableError(f"A message is nested more than {limits.JSON_DEPTH} levels deep.")


def contents(body: bytes) -> list[bytes | S3Object]:
    """What the message wraps or points to, which is nothing if it is housekeeping."""
    check_limits(body)
    if body.startswith(b"\xef\xbb\xbf"):
        return [body[3:]]
    try:
        # Fragments keep every digit of a number.
        message = json.loads(body.decode(), parse_float=orjson.Fragment, parse_int=orjson.Fragment)
        return _unwrap(message)
    except UnicodeError:
        raise UnreadableError("A message is not UTF-8 text. Debezium must use its JSON converter.") from None
    except (json.JSONDecodeError, orjson.JSONEncodeError):
        raise UnreadableError("A message is not valid JSON. It may have been cut short.") from None


def _unwrap(message: Any) -> list[bytes | S3Object]:
    match message:
        case None | "" | [] | {"Event": "s3:TestEvent"} | {"Type": "SubscriptionConfirmation"}:
            return []
        case {"Type": "Notification", "Message": str(inner)}:
            return [inner.encode()]
        case {"source": "aws.s3", "detail-type": kind, "detail": detail}:
            return [_announced(detail, "version-id")] if kind == "Object Created" else []
        case {"detail-type": _, "detail": detail}:
            return [orjson.dumps(detail)]
        case {"Records": [{"eventSource": "aws:s3"}, *_] as records}:
            created = [r for r in records if isinstance(r, dict) and "ObjectCreated" in str(r.get("eventName"))]
            return [_announced(record.get("s3"), "versionId") for record in created]
        case [str(kind), {"s3BucketName": str(bucket), "s3Key": str(key)}] if kind in _POINTER_CLASSES:
            return [S3Object(bucket, key, is_payload=True)]
        case [dict(), *_]:
            return [orjson.dumps(item) for item in message]
        case {"payload": payload} if message.keys() <= {"schema", "payload"} and _is_housekeeping(payload):
            return []
    if _is_housekeeping(message):
        return []
    raise UnreadableError(
        "A message is JSON, but not a Debezium or DMS change, nor a wrapper of one. "
        f"For Debezium's unwrapped form, set {ADD_FIELDS}."
    )


def _is_housekeeping(message: Any) -> bool:
    """A tombstone, a heartbeat, a transaction marker or a schema change."""
    match message:
        case None | {"status": "BEGIN" | "END", "id": _, "event_count": _}:
            return True
        case {"source": dict()} if "op" not in message:
            return bool(message.keys() & {"ddl", "tableChanges", "databaseName"})
        case {"ts_ms": _} | {"__ts_ms": _}:
            return bool(message.keys() <= {"ts_ms", "ts_us", "ts_ns", "__ts_ms"})
        case {"status": "BEGIN" | "END", "id": _}:
            return bool(message.keys() <= {"status", "id", "ts_ms", "data_collections"})
    return False


def _announced(event: Any, version_field: str) -> S3Object:
    match event:
        case {"bucket": {"name": str(bucket)}, "object": {"key": str(key)} as details}:
            version = details.get(version_field)
            return S3Object(bucket, unquote_plus(key), version if isinstance(version, str) else None)
    raise UnreadableError("An S3 event does not name a bucket and a key.")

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
_NOT_STRUCTURE = bytes(set(range(256)) - set(b"[]{},"))
# Half of a surrogate pair, as an escape or as bytes, or the start of an emoji's bytes at the end of a text.
_CUT_CHARACTER = re.compile(
    rb"(?P<whole>\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|\\[^u])|\\u[dD][89a-fA-F][0-9a-fA-F]{2}"
    rb'|(?:\xed[\xa0-\xaf][\x80-\xbf]|\xf0(?:[\x90-\xbf][\x80-\xbf]?)?)(?=")'
)
# No change is as short as this, and each item of an array takes kilobytes of memory.
_SHORT_ITEM_BYTES, _FEW_ITEMS = 100, 1000
_HEARTBEAT_FIELDS = {"ts_ms", "ts_us", "ts_ns", "__ts_ms"}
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


@dataclass(frozen=True)
class Heartbeat:
    ts_ms: object


Item = bytes | S3Object | Heartbeat


def check_limits(body: bytes) -> None:
    if len(body) > limits.MESSAGE_BYTES:
        raise UnreadableError(TOO_LARGE)
    if sum(map(body.count, b"[{")) <= limits.JSON_DEPTH and len(body) <= limits.JSON_VALUES:
        return
    outside_strings = b"".join(body.replace(b"\\\\", b"").replace(b'\\"', b"").split(b'"')[::2])
    structure = outside_strings.translate(None, _NOT_STRUCTURE)
    if structure.count(b",") > limits.JSON_VALUES:
        raise UnreadableError(f"A message holds more than {limits.JSON_VALUES:,} values.")
    depths = accumulate(1 if bracket in b"[{" else -1 for bracket in structure.replace(b",", b""))
    if any(depth > limits.JSON_DEPTH for depth in depths):
        raise UnreadableError(f"A message is nested more than {limits.JSON_DEPTH} levels deep.")


def contents(body: bytes) -> list[Item]:
    """What the message wraps or points to, which is nothing if it is housekeeping other than a heartbeat."""
    check_limits(body)
    if body.startswith(b"\xef\xbb\xbf"):
        return [body[3:]]
    # A column's length limit can cut a character in two, and the rest of the row must not be lost to that.
    if (mended := _CUT_CHARACTER.sub(lambda found: found["whole"] or rb"\ufffd", body)) != body:
        return [mended]
    try:
        # Fragments keep every digit of a number.
        message = json.loads(body.decode(), parse_float=orjson.Fragment, parse_int=orjson.Fragment)
        return _unwrap(message, len(body))
    except UnicodeError:
        raise UnreadableError("A message is not UTF-8 text. Debezium must use its JSON converter.") from None
    except (json.JSONDecodeError, orjson.JSONEncodeError):
        raise UnreadableError("A message is not valid JSON. It may have been cut short.") from None


def _unwrap(message: Any, size: int) -> list[Item]:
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
        case str(inner) | {"schema": _, "payload": str(inner)} if inner.lstrip().startswith(("{", "[", '"')):
            return [inner.encode()]
        case [dict(), *_] if len(message) <= max(_FEW_ITEMS, size // _SHORT_ITEM_BYTES):
            return [orjson.dumps(item) for item in message]
        case {"payload": payload} if message.keys() <= {"schema", "payload"} and _is_housekeeping(payload):
            return _heartbeats(payload)
    if _is_housekeeping(message):
        return _heartbeats(message)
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
            return bool(message.keys() <= _HEARTBEAT_FIELDS)
        case {"status": "BEGIN" | "END", "id": _}:
            return bool(message.keys() <= {"status", "id", "ts_ms", "data_collections"})
    return False


def _heartbeats(housekeeping: Any) -> list[Item]:
    match housekeeping:
        case {"ts_ms": sent} | {"__ts_ms": sent} if housekeeping.keys() <= _HEARTBEAT_FIELDS:
            return [Heartbeat(orjson.loads(orjson.dumps(sent)))]
    return []


def _announced(event: Any, version_field: str) -> S3Object:
    match event:
        case {"bucket": {"name": str(bucket)}, "object": {"key": str(key)} as details}:
            version = details.get(version_field)
            return S3Object(bucket, unquote_plus(key), version if isinstance(version, str) else None)
    raise UnreadableError("An S3 event does not name a bucket and a key.")

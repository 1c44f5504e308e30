"""What a message's own schema says about its values."""

import re
from dataclasses import replace
from typing import Any

from kds_etl.sources.kds_cdc.declarations import Encoding

_LOGICAL_TYPES = {
    "Date": Encoding("days", kind="date"),
    "Time": Encoding("milliseconds", kind="time"),
    "MicroTime": Encoding("microseconds", kind="time"),
    "NanoTime": Encoding("nanoseconds", kind="time"),
    "Timestamp": Encoding("milliseconds", kind="timestamp"),
    "MicroTimestamp": Encoding("microseconds", kind="timestamp"),
    "NanoTimestamp": Encoding("nanoseconds", kind="timestamp"),
    "ZonedTimestamp": Encoding("zoned"),
    "IsoDate": Encoding("string", kind="date"),
    "IsoTime": Encoding("string", kind="time"),
    "IsoTimestamp": Encoding("string", kind="timestamp"),
    "StructuredDate": Encoding("string", kind="date"),
    "StructuredTime": Encoding("string", kind="time"),
    "StructuredTimestamp": Encoding("string", kind="timestamp"),
    "StructuredZonedTimestamp": Encoding("zoned", kind="timestamp"),
    "VariableScaleDecimal": Encoding("base64", kind="decimal"),
}


def row_fields(schema: Any) -> dict[str, dict[str, Any]]:
    """The schema of each column, from an envelope's schema or an unwrapped row's."""
    fields = schema.get("fields") if isinstance(schema, dict) else None
    named = {str(f.get("field")): f for f in fields if isinstance(f, dict)} if isinstance(fields, list) else {}
    for image in ("after", "before"):
        if "op" in named and "fields" in named.get(image, {}):
            return row_fields(named[image])
    return named


def encoding_of(field: dict[str, Any]) -> Encoding | None:
    """For an array, that of its members, if they need decoding."""
    if isinstance(items := field.get("items"), dict):
        member = _encoding(items)
        if member and member.name == "zoned":
            return replace(member, kind="timestamp")
        return member if member and member.kind else None
    encoding = _encoding(field)
    return encoding and replace(encoding, is_optional=field.get("optional") is True)


def _encoding(field: dict[str, Any]) -> Encoding | None:
    logical = str(field.get("name", "")).rpartition(".")[2]
    if logical == "Decimal":
        parameters = field.get("parameters")
        scale = str(parameters.get("scale", "")) if isinstance(parameters, dict) else ""
        if re.fullmatch(r"-?[0-9]{1,5}", scale):
            return Encoding("base64", int(scale), "decimal")
        # With no usable scale, only a value that carries its own can be read.
        return _LOGICAL_TYPES["VariableScaleDecimal"]
    return _LOGICAL_TYPES.get(logical) or (Encoding("string") if field.get("type") == "string" else None)

"""A reader is DuckDB SQL, so that no Python runs for each change.

Its expressions see the parsed message as `m`, its text as `text`, and the other columns of raw.
"""

import json
from dataclasses import dataclass, replace
from typing import Any

from kds_etl.warehouse.sql import literal

# Fields to parse out of a message: nested dicts whose leaves are VARCHAR or JSON.
Structure = dict[str, Any]


@dataclass(frozen=True)
class Reader:
    name: str

    # What intake needs to find the tenant.
    routing_fields: Structure
    is_recognised: str
    # One of c, u, d, r and t; `ignore` for housekeeping; or the unknown operation as it was sent.
    op: str
    database: str
    schema: str
    table: str
    # The location after and before the change, parsed only if a tenant is mapped by location.
    location_fields: Structure
    locations: tuple[str, str]

    # The rest of the change record.
    fields: Structure
    # JSON objects: the row, which for a delete is the old one, and the old row of an update.
    image: str
    old_image: str
    # A letter for the kind of log, then digits of a fixed width. Null if the message has none.
    position: str
    committed_at: str
    seen_at: str
    # What to change at the producer when there is no position.
    position_advice: str
    # Whether the order in a file or on a FIFO queue may stand in for a missing position.
    takes_carrier_order: bool

    # The prefixes of keys in an image that are not columns of the table.
    own_keys: tuple[str, ...] = ()
    old_prefix: str | None = None
    absent_is_null: bool = False
    decimals: str | None = None
    # Whether an image's keys are "1", "2" and so on.
    is_positional: bool = False
    # Whether a time that ends in Z may still be a wall-clock reading.
    marks_every_time_utc: bool = False
    # Whether the message is `{"schema": ..., "payload": ...}`.
    has_schema: bool = False

    def with_schema(self) -> "Reader":
        return replace(self, name=f"{self.name}_with_schema", has_schema=True)

    def parsed(self, messages: str, *structures: Structure, with_schema_id: bool = False) -> str:
        """A query that adds `text`, `m` and `schema_id` to messages. `m` is null for those that are not JSON."""
        merged: Structure = {}
        for structure in structures:
            merged = _merge(merged, structure)
        message, schema_id = "parsed", "0::ubigint"
        if self.has_schema:
            merged, message = {"payload": merged}, "parsed.payload"
            if with_schema_id:
                merged["schema"], schema_id = "JSON", "hash(parsed.schema)"
        parse = f"try(from_json(decode(body), {literal(json.dumps(merged))}))"
        return (
            f"select * exclude (parsed), decode(body) as text, {self.has_schema} as has_schema, {message} as m, "
            f"{schema_id} as schema_id from (select *, {parse} as parsed from {messages})"
        )


def texts(*names: str) -> Structure:
    return dict.fromkeys(names, "VARCHAR")


def _merge(base: Structure, extra: Structure) -> Structure:
    both = {name: _merge(base[name], extra[name]) for name in base if isinstance(extra.get(name), dict)}
    return base | extra | both

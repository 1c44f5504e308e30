"""A reader is DuckDB SQL, so that no Python runs for each change.

Its expressions name a message's values with `field`, and may use raw's columns.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import TypeVar

from kds_etl.sources.kds_cdc.formats.positions import LogFields
from kds_etl.warehouse.sql import literals

T = TypeVar("T")
_FIELD = re.compile("\0(.*?)\0")


def pointer(*path: str) -> str:
    return "".join("/" + key.replace("~", "~0").replace("/", "~1") for key in path)


def field(*path: str) -> str:
    """The value at a path in the message, as text. With no path, the whole message."""
    return f"\0{pointer(*path)}\0"


def column_field(*path: str) -> str:
    """As `field`, for a column whose name may come in capitals or in lower case."""
    *image, name = path
    spellings = dict.fromkeys((name, name.lower(), name.upper()))
    return f"coalesce({', '.join(field(*image, spelling) for spelling in spellings)})"


def trying_quickly(query: Callable[[bool], T]) -> T:
    """Calls `query(careful)`. Checking for bad JSON doubles the parsing, so it is done only once some is met."""
    import duckdb

    try:
        return query(False)
    # DuckDB's message quotes the input, and cannot itself be decoded if that is cut inside a character.
    except (duckdb.InvalidInputException, duckdb.ConversionException, UnicodeDecodeError):
        return query(True)


@dataclass(frozen=True)
class Reader:
    name: str

    # What intake needs to find the tenant.
    is_recognised: str
    # One of c, u, d, r and t; `ignore` for housekeeping; or the unknown operation as it was sent.
    op: str
    database: str
    schema: str
    table: str
    # After and before the change.
    locations: tuple[str, str]

    # The rest of the change record. The images are JSON: the row, which for a delete is the old one, and the old row.
    image: str
    old_image: str
    log_fields: LogFields
    committed_at: str
    seen_at: str
    # What to change at the producer when there is no position.
    position_advice: str
    # Whether the order in a file or on a FIFO queue may stand in for a missing position.
    takes_carrier_order: bool

    # Such as `first` or `incremental`.
    snapshot_flag: str = "null::varchar"
    # The connector's own name, and the kind of database that it reads.
    connector: str = "null::varchar"
    connector_type: str = "null::varchar"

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

    @property
    def connect_schema(self) -> str:
        return "\0^/schema\0" if self.has_schema else "null::varchar"

    def select(self, expressions: Mapping[str, str], messages: str, *, careful: bool) -> str:
        """A query for some expressions that parses each message once, for just the fields that they name.

        If it is `careful`, every field of a message that is not JSON is null. Otherwise that is an error.
        """
        listed = ", ".join(f"{expression} as {name}" for name, expression in expressions.items())
        names = {path: f"field_{n}" for n, path in enumerate(dict.fromkeys(_FIELD.findall(listed)), 1)}
        root = "/payload" if self.has_schema else ""
        paths = [path[1:] if path.startswith("^") else root + path or "$" for path in names]
        text = "case when json_valid(try(decode(body))) then decode(body) end" if careful else "decode(body)"
        fields = ", ".join(f"fields[{n}] as {name}" for n, name in enumerate(names.values(), 1))
        return f"""
            select {_FIELD.sub(lambda match: names[match[1]], listed)}
            from (select *, {fields}
            from (select *, json_extract_string({text}, [{literals(paths)}]) as fields from {messages}))"""

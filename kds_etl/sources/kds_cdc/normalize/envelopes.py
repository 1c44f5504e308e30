"""Reads raw messages of one format into the table `changes`: the one record that every format becomes."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict

from kds_etl.sources.kds_cdc.declarations import CapturedColumn, CapturedTable
from kds_etl.sources.kds_cdc.formats import positions
from kds_etl.sources.kds_cdc.formats.reader import Reader
from kds_etl.sources.kds_cdc.origins import origin_sql
from kds_etl.sources.kds_cdc.settings import TenantCdcSettings
from kds_etl.warehouse.sql import literal

# A double holds this many digits exactly, and DuckDB parses JSON numbers as doubles.
_DOUBLE_DIGITS = 15

ORIGIN_PARTS = ("database_name", "schema_name", "table_name", "connector")
ORIGIN = origin_sql(*ORIGIN_PARTS)


def log_columns(origin: str = ORIGIN) -> str:
    """What a row of the log takes from `changes`, whatever its table."""
    return f"""position as _cdc_position, arrival as _cdc_arrival, carrier as _cdc_carrier, {origin} as _cdc_origin,
        committed_at as _cdc_committed_at, seen_at as _cdc_seen_at"""


def usual_origin_sql(usual: Mapping[str, str | None]) -> str:
    """As `ORIGIN`, which is worked out only once for the changes that have these parts."""
    if any("\0" in part for part in usual.values() if part):
        return ORIGIN
    parts = {name: "null::varchar" if part is None else literal(part) for name, part in usual.items()}
    is_usual = " and ".join(f"{name} is not distinct from {part}" for name, part in parts.items())
    return f"case when {is_usual} then {origin_sql(*parts.values())} else {ORIGIN} end"


def changes_sql(
    raw_messages: str,
    reader: Reader,
    tables: Sequence[CapturedTable],
    rule: TenantCdcSettings,
    where: str = "true",
    *,
    careful: bool,
) -> str:
    columns = (column for table in tables for column in table.columns if _is_wide(column))
    wide = {re.escape(name) for column in columns for name in column.upstream_names}
    body = keeping_digits(f"(?i:{'|'.join(sorted(wide))})", '"\\2"') if wide else "body"
    messages = (
        f"(select * replace ({body} as body) from {raw_messages} where format = {literal(reader.name)} and {where})"
    )
    epoch = " + ".join(f"(coalesce(committed_at, seen_at) >= timestamp '{at}')::integer" for at in rule.epochs_utc)
    epoch = positions.digits(epoch, positions.EPOCH_DIGITS) if epoch else literal("0" * positions.EPOCH_DIGITS)
    record = {name: name for name in ("arrival", "carrier", "sequence", "line", "received_at")} | {
        "sent_op": reader.op,
        "snapshot_flag": reader.snapshot_flag,
        "table_name": reader.table,
        "database_name": f"cast({reader.database} as varchar)",
        "schema_name": reader.schema,
        "connector": reader.connector,
        "connector_type": reader.connector_type,
        "schema_id": f"hash({reader.connect_schema})",
        "image": reader.image,
        "old_image": f"case when ({reader.op}) = 'u' then cast({reader.old_image} as varchar) end",
        "committed_at": reader.committed_at,
        "sent_at": reader.seen_at,
    }
    # Old MySQL connectors sent snapshot rows as creates, with only the flag to tell.
    is_snapshot = (
        f"case when snapshot_flag <> 'false' then list_contains({[*positions.SNAPSHOT_FLAGS]}, snapshot_flag) end"
    )
    parsed = f"""
        select *, if(sent_op = 'c' and {is_snapshot}, 'r', sent_op) as op,
            {positions.PREVIOUS_COMMIT} as previous_commit,
            coalesce(sent_at, case when committed_at is null then received_at end) as seen_at
        from ({reader.select(record | asdict(reader.log_fields), messages, careful=False)})"""
    # An image that is a JSON string comes out as that string, which need not be JSON.
    image = "case when json_valid(image) then image end" if careful else "image"
    return f"""
        select
            arrival, carrier, op, table_name, database_name, schema_name, connector, connector_type, schema_id,
            snapshot_flag, committed_at, seen_at, received_at, sent_ns, binlog is not null as is_mysql,
            hash(json_keys({image})) as shape,
            {image} as image, case when json_valid(old_image) then old_image end as old_image,
            {positions.position_sql(epoch, takes_carrier_order=reader.takes_carrier_order)} as position
        from ({parsed})"""


def _is_wide(column: CapturedColumn) -> bool:
    """A text column with an encoding holds a number that is too wide for any decimal."""
    if column.kind == "text":
        return column.meta.encoding in ("string", "base64")
    return column.kind == "decimal" and column.precision_and_scale[0] > _DOUBLE_DIGITS


def keeping_digits(keys: str, replacement: str) -> str:
    """`body`, with the fractions under keys that match replaced. Inside a JSON string, the keys' quotes are escaped."""
    pattern = rf'([{{,]\s*"(?:{keys})"\s*:\s*)(-?\d+\.\d+(?:[eE][+-]?\d+)?)'
    return rf"encode(regexp_replace(try(decode(body)), {literal(pattern)}, '\1{replacement}', 'g'))"

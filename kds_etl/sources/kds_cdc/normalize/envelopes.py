"""Reads raw messages of one format into the table `changes`: the one record that every format becomes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from kds_etl.sources.kds_cdc.declarations import CapturedColumn, CapturedTable
from kds_etl.sources.kds_cdc.formats.positions import digits
from kds_etl.sources.kds_cdc.formats.reader import Reader
from kds_etl.sources.kds_cdc.settings import TenantCdcSettings
from kds_etl.warehouse.sql import literal, literals

# A double holds this many digits exactly, and DuckDB parses JSON numbers as doubles.
_DOUBLE_DIGITS = 15
# The kinds of position for changes that have none of their own. Both sort before every log's.
UNPOSITIONED_SNAPSHOT, CARRIER_ORDER = "0", "1"
EPOCH_DIGITS = 3


@dataclass(frozen=True)
class RawFile:
    path: Path
    # The `_cdc_arrival` of its first message.
    first_arrival: int
    messages: int


def raw_messages_sql(files: Sequence[RawFile]) -> str:
    arrival = f"({[file.first_arrival for file in files]}::bigint[])[file_index::bigint + 1] + file_row_number"
    paths = literals(str(file.path) for file in files)
    return f"(select *, {arrival} as arrival from read_parquet([{paths}], hive_partitioning = false))"


def changes_sql(
    files: Sequence[RawFile], reader: Reader, tables: Sequence[CapturedTable], rule: TenantCdcSettings, *, careful: bool
) -> str:
    wide = {re.escape(name) for t in tables for column in t.columns if _is_wide(column) for name in column.upstream_names}
    body = keeping_digits("|".join(sorted(wide)), '"\\2"') if wide else "body"
    messages = (
        f"(select * replace ({body} as body) from {raw_messages_sql(files)} where format = {literal(reader.name)})"
    )
    epoch = " + ".join(f"(coalesce(committed_at, seen_at) >= timestamp '{at}')::integer" for at in rule.epochs_utc)
    epoch = digits(epoch, EPOCH_DIGITS) if epoch else literal("0" * EPOCH_DIGITS)
    in_carrier = (
        f"'{CARRIER_ORDER}' || sequence || lpad(line::varchar, 10, '0')" if reader.takes_carrier_order else "null"
    )
    by_time = f"'{UNPOSITIONED_SNAPSHOT}' || {digits('epoch_us(coalesce(committed_at, seen_at))', 16)}"
    record = {name: name for name in ("arrival", "carrier", "sequence", "line")} | {
        "op": f"if(({reader.op}) = 'c' and {reader.is_snapshot}, 'r', {reader.op})",
        "table_name": reader.table,
        "database_name": f"cast({reader.database} as varchar)",
        "schema_name": reader.schema,
        "schema_id": f"hash({reader.connect_schema})",
        "image": reader.image,
        "old_image": f"case when ({reader.op}) = 'u' then cast({reader.old_image} as varchar) end",
        "position": reader.position,
        "committed_at": reader.committed_at,
        "seen_at": f"coalesce({reader.seen_at}, received_at)",
    }
    # An image that is a JSON string comes out as that string, which need not be JSON.
    image = "case when json_valid(image) then image end" if careful else "image"
    return f"""
        select
            arrival, carrier, op, table_name, database_name, schema_name, schema_id, committed_at, seen_at,
            coalesce(position[1] = 'M', false) as is_mysql, hash(json_keys({image})) as shape,
            {image} as image, case when json_valid(old_image) then old_image end as old_image,
            -- At one position, a snapshot row comes before a streamed change.
            {epoch} || coalesce(position, if(op = 'r', {by_time}, {in_carrier}))
                || if(op = 'r', '0', '1') as position
        from ({reader.select(record, messages, careful=False)})"""


# A default schema is left out, since the unwrapped form often does not name it.
_ORIGIN = "concat_ws('.', database_name, nullif(nullif(schema_name, 'public'), 'dbo'))"
# It is only compared, so a digest can stand in for one that Redshift could not store.
ORIGIN = f"if(strlen({_ORIGIN}) > 256 or contains({_ORIGIN}, chr(0)), md5({_ORIGIN}), {_ORIGIN})"
# What a row of the log takes from `changes`, whatever its table.
LOG_COLUMNS = f"""
    position as _cdc_position, arrival as _cdc_arrival, carrier as _cdc_carrier, {ORIGIN} as _cdc_origin,
    committed_at as _cdc_committed_at, seen_at as _cdc_seen_at"""


def _is_wide(column: CapturedColumn) -> bool:
    """A text column with an encoding holds a number that is too wide for any decimal."""
    if column.kind == "text":
        return column.meta.encoding in ("string", "base64")
    return column.kind == "decimal" and column.precision_and_scale[0] > _DOUBLE_DIGITS


def keeping_digits(keys: str, replacement: str) -> str:
    """`body`, with the fractions under keys that match replaced. Inside a JSON string, the keys' quotes are escaped."""
    pattern = rf'([{{,]\s*"(?:{keys})"\s*:\s*)(-?\d+\.\d+(?:[eE][+-]?\d+)?)'
    return rf"encode(regexp_replace(try(decode(body)), {literal(pattern)}, '\1{replacement}', 'g'))"

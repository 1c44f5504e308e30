"""Works out a table's columns from the messages seen so far, for `add-table`."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from kds_etl.lake import layout, packs
from kds_etl.pipeline.workspace import Workspace
from kds_etl.sources.kds_cdc.formats import connect_schema, readers
from kds_etl.sources.kds_cdc.normalize.envelopes import keeping_digits
from kds_etl.sources.kds_cdc.settings import SOURCE, shared_settings
from kds_etl.warehouse.local import workbench
from kds_etl.warehouse.sql import parquet_sql

TEXT = "varchar(65535)"
# Not a type: it stands for text that holds a number too wide for any decimal, or one whose scale varies.
DIGITS = "digits"
# A TIME can be 24:00:00, and in MySQL negative or 838 hours long, which a warehouse's `time` cannot.
_CLOCK = "varchar(32)"
_FRACTION = "_cdc_fraction"
# Enough of each set of columns and schema to tell an integer from a decimal.
_EXAMPLES = 2000
_SCHEMA_TYPES = {
    **dict.fromkeys(("int8", "int16", "int32", "int64"), "bigint"),
    **dict.fromkeys(("float", "float32", "float64", "double"), "double precision"),
    "boolean": "boolean",
}


def seen_columns(workspace: Workspace, table: str) -> dict[str, str]:
    """Each upstream column's data type, in the order sent. Empty if no change to the table has been seen."""
    values: defaultdict[str, list[Any]] = defaultdict(list)
    from_schema: dict[str, str] = {}
    for image, schema in _examples(workspace, table):
        for name, value in image.items():
            values[name] += [value] * (value is not None)
        from_schema |= {name: _schema_type(field) for name, field in connect_schema.row_fields(schema).items()}
    return {name: from_schema.get(name) or _value_type(seen) for name, seen in values.items()}


def _examples(workspace: Workspace, table: str) -> Iterator[tuple[dict[str, Any], Any]]:
    lake, settings = workspace.lake, shared_settings(workspace.settings)
    aside = [key for package in workspace.ledger.packages.unresolved(source_type=SOURCE) for key in package.files]
    waiting = lake.keys(layout.inbox(SOURCE))
    # Raw is large, and is searched only if the table is nowhere else.
    for search_raw in (False, True):
        rows, keys = [], packs.all_keys(lake, f"raw/{SOURCE}") if search_raw else aside + waiting
        with lake.reading([key for key in keys if key.endswith(".parquet")]) as paths, workbench(lake) as db:
            body = keeping_digits(r'[^"\\]*', rf'{{"{_FRACTION}":"\2"}}')
            files = parquet_sql(paths)
            messages = f"(select * replace ({body} as body) from {files})"
            for reader in readers(settings).values() if paths else ():
                columns = {"is_known": reader.is_recognised, "name": reader.table, "image": reader.image}
                parsed = reader.select(columns | {"schema": reader.connect_schema}, messages, careful=True)
                select = f"""
                    select case when json_valid(image) then image end as image, schema from ({parsed})
                    where is_known and lower(name) = lower($table)"""
                sample = f"""
                    select unnest(max_by(image, hash(image), {_EXAMPLES})), schema from ({select})
                    where json_type(image) = 'OBJECT' group by json_keys(image), schema
                    order by len(json_keys(image)) desc"""
                rows += [(reader, *row) for row in db.execute(sample, {"table": table}).fetchall()]
        schemas = {
            text: json.loads(text) if text and text.startswith('{"') else None for text in {row[2] for row in rows}
        }
        for reader, image, schema in rows:
            row = json.loads(image, parse_float=Decimal, object_hook=_with_fractions)
            yield {k: v for k, v in row.items() if not k.startswith(reader.own_keys)}, schemas[schema]
        if rows:
            return


def _with_fractions(found: dict[str, Any]) -> Any:
    text = found.get(_FRACTION)
    return Decimal(text) if isinstance(text, str) and re.fullmatch(r"-?\d+\.\d+([eE][+-]?\d{1,3})?", text) else found


def _schema_type(field: dict[str, Any]) -> str:
    encoding = connect_schema.encoding_of(field)
    if "items" in field or not encoding:
        return _SCHEMA_TYPES.get(str(field.get("type")), TEXT)
    if encoding.kind == "decimal":
        if encoding.scale is None:
            return DIGITS
        # PostgreSQL's driver reports a negative scale modulo 2048. No database has a real one above 1000.
        scale = encoding.scale - 2048 if 1000 < encoding.scale < 2048 else encoding.scale
        precision = str(field["parameters"].get("connect.decimal.precision", ""))
        digits = max(int(precision) - min(scale, 0) if precision.isdecimal() else 38, scale, 1)
        return f"decimal({digits},{max(scale, 0)})" if digits <= 38 else DIGITS
    return _CLOCK if encoding.kind == "time" else encoding.kind or ("timestamp" if encoding.name == "zoned" else TEXT)


def _is_double(value: int | Decimal) -> bool:
    """Producers write a double with the fewest digits that identify it, or with 17."""
    double = float(Decimal(value))
    return value in (Decimal(repr(double)), Decimal(f"{double:.17g}"))


def _value_type(values: list[Any]) -> str:
    """Without a schema, an epoch time or a base64 decimal cannot be told from a number or text, and stays that."""
    kinds = {type(value) for value in values}
    if kinds == {bool}:
        return "boolean"
    if kinds == {int}:
        return "bigint" if all(abs(value) < 2**63 for value in values) else "decimal(38,0)"
    numbers = [value for value in values if value not in ("NaN", "Infinity", "-Infinity")]
    if numbers and {type(value) for value in numbers} <= {int, Decimal}:
        values = numbers
        if all(map(_is_double, values)):
            return "double precision"
        scale = max(0, *(-int(Decimal(value).as_tuple().exponent) for value in values))
        return f"decimal(38,{scale})" if scale <= 38 and max(map(abs, values)) < 10 ** (38 - scale) else DIGITS
    if kinds == {dict} and all(value.keys() == {"scale", "value"} for value in values):
        return DIGITS
    finite = [value for value in values if value not in ("infinity", "-infinity")]
    for data_type, pattern in (
        ("date", r"([+-]\d*)?\d{4}-\d\d-\d\dZ?"),
        ("timestamp", r"([+-]\d*)?\d{4}-\d\d-\d\d[T ]\d\d:\d\d[\d:.]*(Z|[+-][\d:]+)?"),
    ):
        if kinds == {str} and finite and all(re.fullmatch(pattern, value) for value in finite):
            return data_type
    return TEXT

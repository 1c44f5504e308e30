"""Brings a table's Delta version into line with its published Parquet files, in one commit."""

import re
from collections.abc import Collection, Mapping, Sequence

from kds_etl.lake import Lake, day_parts, delta
from kds_etl.lake.delta import DataFile, Delta
from kds_etl.warehouse.local import workbench
from kds_etl.warehouse.sql import Column, declared_type, literal, parquet_sql, quote

# Delta's name for each type whose Parquet it reads as it is. Timestamps are declared as UTC: those with no zone need
# a protocol that many readers lack.
_AS_THEY_ARE = {
    r"(varchar|text|character|char)(\(\d+\))?": "string",
    "boolean": "boolean",
    "tinyint": "byte",
    "smallint": "short",
    "integer": "integer",
    "bigint": "long",
    "real": "float",
    "double precision": "double",
    "date": "date",
    r"timestamp(tz| with time zone)?": "timestamp",
    "blob": "binary",
}
# What the others are cast to. Any that is not here becomes text, such as a time, an interval or a list.
_CASTS = {
    "float": "double precision",
    r"u(tiny|small|big)int|uinteger": "decimal(20,0)",
    r"hugeint|uhugeint": "decimal(38,0)",
    r"timestamp_(s|ms|ns)": "timestamp",
}


def mirror(
    lake: Lake,
    published: str,
    table: Delta,
    columns: Sequence[Column],
    files: Mapping[str, int | None],
    folders: Collection[str] | None,
    last_version: int,
) -> None:
    """`files` are all that these folders have, or the whole table, each with its rows if it has just been written.

    A table that has lost `last_version` may lack other changes too, and gets every file anew.
    """
    casts = {c.name: cast for c in columns if (cast := _cast(declared_type(c.data_type.lower())))}
    types = {c.name: str(_delta_type(casts.get(c.name) or declared_type(c.data_type.lower()))) for c in columns}
    partitions = ["service_date"] if types.get("service_date") == "date" and len(types) > 1 else []
    present = table.paths() if (is_kept := table.has_shape(types, partitions)) else []
    is_behind = table.version < last_version
    if folders is not None and (is_behind or not is_kept):
        files, folders = {**dict.fromkeys(day_parts.own_files(lake.keys(published))), **files}, None
    sources = {path: f"{published}/{delta.published_path(path)}" for path in present}
    own = {path: key for path, key in sources.items() if folders is None or key.rpartition("/")[0] in folders}
    kept = {path: key for path, key in own.items() if files.get(key, 0) is None and not is_behind}
    added = []
    new = sorted(files.keys() - kept.values())
    for key, size in zip(new, lake.sizes_of(new), strict=True):
        path = delta.new_path(key.removeprefix(f"{published}/"), size)
        if casts:
            size = _convert(lake, key, f"{table.folder}/{path}", casts)
        else:
            lake.link(key, f"{table.folder}/{path}")
        added.append(DataFile(path, size, files[key]))
    if added or own.keys() - kept.keys() or not is_kept:
        table.commit(types, partitions, added, own.keys() - kept.keys())


def _delta_type(data_type: str) -> str | None:
    if re.fullmatch(r"decimal\(\d+,\d+\)", data_type):
        return data_type
    return next((kind for pattern, kind in _AS_THEY_ARE.items() if re.fullmatch(pattern, data_type)), None)


def _cast(data_type: str) -> str | None:
    if _delta_type(data_type):
        return None
    return next((cast for pattern, cast in _CASTS.items() if re.fullmatch(pattern, data_type)), "varchar")


def _convert(lake: Lake, source: str, target: str, casts: Mapping[str, str]) -> int:
    """Returns the new file's size."""
    replaced = ", ".join(f"cast({quote(name)} as {cast}) as {quote(name)}" for name, cast in casts.items())
    with workbench(lake) as db, lake.reading([source]) as [path], lake.writing(target) as written:
        rows = f"select * replace ({replaced}) from {parquet_sql([path])}"
        db.execute(f"copy ({rows}) to {literal(str(written))} (format parquet, compression zstd)")
        return written.stat().st_size

"""COPY and UNLOAD of Parquet as Redshift documents them, over any S3 client. Whatever else is asked is refused."""

import io
import json
import re
from collections import defaultdict

import pyarrow as pa
import pyarrow.parquet as pq
from botocore.exceptions import ClientError

_STRING = r"'((?:[^'\\]|\\.|'')*)'"
_ROLE = r"iam_role (?:default|'arn:aws:iam::\d{12}:role/[^']+')"
_COPY = re.compile(rf"copy (\S+) from {_STRING} {_ROLE} format as parquet manifest")
_UNLOAD = re.compile(
    rf"unload \({_STRING}\) to {_STRING} {_ROLE} format as parquet"
    r"(?: partition by \((\w+)\)( include)?)? manifest verbose parallel off"
)
_TYPES = {
    "smallint": pa.int16(),
    "integer": pa.int32(),
    "bigint": pa.int64(),
    "double precision": pa.float64(),
    "real": pa.float32(),
    "boolean": pa.bool_(),
    "date": pa.date32(),
    "timestamp": pa.timestamp("us"),
}
_BY_OID = dict(zip((21, 23, 20, 701, 700, 16, 1082, 1114), _TYPES.values(), strict=True))
_BY_OID |= dict.fromkeys((25, 1042, 1043), pa.string())


class RefusedError(Exception):
    pass


def copy(sql, tables, s3):
    """The table and the rows to insert. `tables` has each table's column types, in order."""
    if not (match := _COPY.fullmatch(sql)):
        raise RefusedError("COPY has options that Parquet does not allow, or that this double does not know")
    if not (entries := json.loads(_get(s3, match[2]))["entries"]):
        raise RefusedError("the manifest lists no files")
    types, rows = tables[match[1]], []
    for entry in entries:
        if entry.get("mandatory") is not True:
            raise RefusedError("an entry is not mandatory, so a missing file would be skipped")
        content = _get(s3, entry["url"])
        if entry.get("meta", {}).get("content_length") != len(content):
            raise RefusedError("content_length is not the file's size")
        file = pq.read_table(io.BytesIO(content))
        if file.num_columns != len(types):
            raise RefusedError(
                f"unmatched number of columns: {len(types)} in the table, {file.num_columns} in the file"
            )
        columns = [_checked(column, data_type) for column, data_type in zip(file.columns, types, strict=True)]
        rows += zip(*columns, strict=True)
    return match[1], rows


def unload(sql, cursor, s3, rows_per_file=None):
    """Returns the number of rows. With none it writes nothing, not even a manifest."""
    if not (match := _UNLOAD.fullmatch(sql)):
        raise RefusedError("UNLOAD has options that this double does not know")
    select, prefix, partition_by, is_included = unloaded_query(sql), *match.groups()[1:]
    bucket, _, key = prefix.removeprefix("s3://").partition("/")
    if not prefix.endswith("/"):
        raise RefusedError("the path is a prefix of names, and must end with /")
    if s3.list_objects_v2(Bucket=bucket, Prefix=key)["KeyCount"]:
        raise RefusedError("the destination is not empty")
    if re.search(r"\blimit \d+\s*$", select):
        raise RefusedError("the query has an outer LIMIT")
    cursor.execute(select)
    schema = pa.schema([(column.name.lower(), _arrow_type(column)) for column in cursor.description])
    folders, entries = defaultdict(list), []
    for values in cursor.fetchall():
        row = dict(zip(schema.names, values, strict=True))
        folders[f"{partition_by}={row[partition_by] or '__HIVE_DEFAULT_PARTITION__'}/" if partition_by else ""] += [row]
    if partition_by and not is_included:
        schema = schema.remove(schema.get_field_index(partition_by))
    for folder, rows in folders.items():
        size = rows_per_file or len(rows)
        for n, start in enumerate(range(0, len(rows), size)):
            table, file, name = (
                pa.Table.from_pylist(rows[start : start + size], schema),
                io.BytesIO(),
                f"{n:03}.parquet",
            )
            pq.write_table(table, file)
            s3.put_object(Bucket=bucket, Key=key + folder + name, Body=file.getvalue())
            meta = {"content_length": len(file.getvalue()), "record_count": len(table)}
            entries.append({"url": prefix + folder + name, "meta": meta})
    if entries:
        s3.put_object(Bucket=bucket, Key=f"{key}manifest", Body=json.dumps({"entries": entries}))
    return sum(entry["meta"]["record_count"] for entry in entries)


def unloaded_query(sql):
    return re.sub(r"\\(.)|'(')", lambda match: match[1] or match[2], re.search(_STRING, sql)[1])


def _checked(column, data_type):
    """Columns are matched by position, and nothing is converted."""
    values, sizes = column.to_pylist(), [int(size) for size in re.findall(r"\d+", data_type)]
    if data_type.startswith("varchar"):
        fits = pa.types.is_string(column.type) or pa.types.is_large_string(column.type)
        if fits and any(value and (len(value.encode()) > sizes[0] or "\0" in value) for value in values):
            raise RefusedError(f"a value is longer than the {sizes[0]} bytes of its column, or holds a NUL")
    else:
        fits = column.type == (pa.decimal128(*sizes) if data_type.startswith("decimal") else _TYPES.get(data_type))
    if not fits:
        raise RefusedError(f"incompatible Parquet schema: {column.type} for a column of {data_type}")
    return values


def _arrow_type(column):
    if column.type_code == 1083:
        raise RefusedError("TIME in Parquet (dlt-hub/dlt#606)")
    if column.type_code != 1700:
        return _BY_OID[column.type_code]
    # PostgreSQL gives a sum or a quotient no precision, where Redshift works one out.
    return pa.decimal128(column.precision, column.scale) if column.precision <= 38 else pa.decimal128(38, 20)


def _get(s3, url):
    bucket, _, key = url.removeprefix("s3://").partition("/")
    try:
        return s3.get_object(Bucket=bucket, Key=key)["Body"].read()
    except ClientError:
        raise RefusedError(f"{url} does not exist") from None

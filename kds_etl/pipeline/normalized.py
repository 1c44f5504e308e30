"""The normalized layer: for each raw batch, one Parquet file per staging table, with exactly its columns."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from functools import cache
from typing import TYPE_CHECKING

from kds_etl.lake import layout
from kds_etl.pipeline.adapter import StageContext
from kds_etl.pipeline.dbt.project import StagingTable
from kds_etl.warehouse.local import connect, workbench
from kds_etl.warehouse.sql import Column, casts, literal, no_rows

if TYPE_CHECKING:
    import pyarrow as pa
    from duckdb import DuckDBPyConnection

# These files are written once and read once, so nothing is spent on helping later searches.
_PARQUET = "compression zstd, compression_level 1, write_bloom_filter false, dictionary_size_limit 500"


def write_normalized(context: StageContext, db: "DuckDBPyConnection", selects: Mapping[str, str]) -> dict[str, int]:
    """Replace the normalized files of the context's raw batches, and return the rows written to each table.

    `selects` has a query for each staging table with rows. It gives the declared and shared columns and
    `_etl_batch_id`, and runs once per raw batch, so it should read from a table.
    """
    partition, rows = context.partition, dict.fromkeys(selects, 0)
    tables = {table.name: table for table in context.staging_tables}
    lineage = (
        f"{literal(partition.tenant_id)} as tenant_id, date '{partition.business_date}' as business_date, "
        f"{literal(partition.source_type)} as _etl_source_type"
    )
    for raw_batch_id in context.raw_batch_ids:
        folder = _folder(context, raw_batch_id)
        stale = set(context.lake.keys(folder))
        for name, select in selects.items():
            own = f"select *, {lineage} from ({select}) where _etl_batch_id = {literal(raw_batch_id)}"
            with context.lake.scratch() as scratch:
                path, key = scratch / "rows.parquet", f"{folder}/{name}.parquet"
                copy = f"copy (select {casts(tables[name].columns)} from ({own})) to {literal(str(path))}"
                [(count,)] = db.execute(f"{copy} ({_PARQUET})").fetchall()
                if count:
                    context.lake.put_file(key, path)
                    stale.discard(key)
                    rows[name] += count
        context.lake.delete(stale)
    return rows


def write_rows(context: StageContext, rows: Mapping[str, Sequence["pa.Table"]]) -> dict[str, int]:
    """`write_normalized` for rows that were read in Python. Each piece comes from `staging_rows`."""
    import pyarrow as pa

    with workbench(context.lake) as db:
        for name, pieces in rows.items():
            db.register(f"rows_{name}", pa.concat_tables(pieces))
        return write_normalized(context, db, {name: f"select * from rows_{name}" for name in rows})


def staging_rows(table: StagingTable, raw_batch_id: str, rows: Sequence[Mapping[str, object]]) -> "pa.Table":
    """Rows of one raw batch, whose values have their columns' types. A column that a row lacks is null."""
    import pyarrow as pa

    typed = arrow_table((*table.declared, *table.shared), rows)
    return typed.append_column("_etl_batch_id", pa.repeat(raw_batch_id, len(rows)))


def arrow_table(columns: tuple[Column, ...], rows: Sequence[Mapping[str, object]]) -> "pa.Table":
    import pyarrow as pa

    return pa.Table.from_pylist(rows, _arrow_schema(tuple(Column(c.name, c.data_type) for c in columns)))


@cache
def _arrow_schema(columns: tuple[Column, ...]) -> "pa.Schema":
    with closing(connect(":memory:")) as db:
        return db.sql(no_rows(columns)).to_arrow_table().schema


def normalized_files(context: StageContext) -> dict[str, list[str]]:
    """The keys of the context's raw batches' files, by table name."""
    files: dict[str, list[str]] = {}
    for raw_batch_id in context.raw_batch_ids:
        for key in context.lake.keys(_folder(context, raw_batch_id)):
            files.setdefault(key.rsplit("/", 1)[1].removesuffix(".parquet"), []).append(key)
    return files


def text_limits(context: StageContext, table: StagingTable) -> dict[str, int]:
    """The byte lengths that the tenant's warehouse enforces, by column. A longer value must be set aside."""
    if context.tenant.engine == "duckdb":
        return {}
    return {column.name: column.max_bytes for column in table.declared if column.max_bytes}


def _folder(context: StageContext, raw_batch_id: str) -> str:
    partition = context.partition
    return layout.normalized(partition.source_type, partition.tenant_id, partition.business_date, raw_batch_id)

"""The normalized layer: for each raw batch, Parquet files with exactly the columns of a staging table."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote

from kds_etl.dbt.project import StagingTable
from kds_etl.lake import layout
from kds_etl.pipeline.adapter import StageContext
from kds_etl.warehouse.local import connect, workbench
from kds_etl.warehouse.sql import Column, casts, literal, names, no_rows

if TYPE_CHECKING:
    import pyarrow as pa
    from duckdb import DuckDBPyConnection

# These files are written once and read once, so nothing is spent on helping later searches.
_PARQUET = (
    "format parquet, compression snappy, write_bloom_filter false, dictionary_size_limit 500, row_group_size 32768"
)


@dataclass(frozen=True)
class BatchOf:
    """The raw batches that some rows may be from and, if they are several, an expression for a row's own."""

    ids: Sequence[str]
    sql: str = "_etl_batch_id"


@dataclass(frozen=True)
class Encoded:
    """A normalized file that is not yet in the lake."""

    path: Path
    raw_batch_id: str
    rows: int


def encode(
    context: StageContext, db: "DuckDBPyConnection", table: StagingTable, select: str, batch: BatchOf, scratch: Path
) -> list[Encoded]:
    import pyarrow.parquet as pq

    partition, is_one = context.partition, len(batch.ids) == 1
    lineage = (
        f"{literal(partition.tenant_id)} as tenant_id, date '{partition.business_date}' as business_date, "
        f"{literal(partition.source_type)} as _etl_source_type, "
        f"{literal(batch.ids[0]) if is_one else batch.sql} as _etl_batch_id"
    )
    own = names(column.name for column in (*table.declared, *table.shared))
    rows = f"select {casts(table.columns)} from (select {own}, {lineage} from ({select}))"
    options = f"{_PARQUET}, return_files" + (
        "" if is_one else ", partition_by (_etl_batch_id), write_partition_columns"
    )
    [(_, written)] = db.execute(f"copy ({rows}) to {literal(str(scratch / table.name))} ({options})").fetchall()
    return [
        Encoded(path, batch.ids[0] if is_one else unquote(path.parent.name.partition("=")[2]), count)
        for path in sorted(map(Path, written or ()))
        if (count := pq.read_metadata(path).num_rows)
    ]


class NormalizedWriter:
    """Replaces the normalized files of the context's raw batches, a part at a time."""

    def __init__(self, context: StageContext, db: "DuckDBPyConnection") -> None:
        self._context, self._db = context, db
        files, only = normalized_files(context), context.only_tables
        others = [
            t.name for t in context.staging_tables if not (only is None or t.name in only or "rows_about" in t.meta)
        ]
        self._unchanged = {key.rsplit(".", 2)[0] for name in others for key in files.pop(name, ())}
        self._stale = {key for keys in files.values() for key in keys}
        self._parts: Counter[str] = Counter()
        self._rows: Counter[str] = Counter()
        self._written: list[str] = []

    @contextmanager
    def all_or_none(self) -> Iterator[None]:
        """If the block fails, what it wrote is taken back, so that the same rows can be written again."""
        rows, count = self._rows.copy(), len(self._written)
        try:
            yield
        except Exception:
            self._rows = rows
            self._stale.update(self._written[count:])
            raise

    def write(self, table: StagingTable, select: str, batch: BatchOf) -> None:
        """`select` gives the declared and shared columns."""
        if not self._unchanged.issuperset(self._stem(table, batch_id) for batch_id in batch.ids):
            with self._context.lake.scratch() as scratch:
                self.store(table, encode(self._context, self._db, table, select, batch, scratch))

    def store(self, table: StagingTable, files: Sequence[Encoded]) -> None:
        self._rows[table.name] += 0
        for file in files:
            if (stem := self._stem(table, file.raw_batch_id)) not in self._unchanged:
                self._rows[table.name] += file.rows
                self._parts[stem] += 1
                self._context.lake.put_file(key := f"{stem}.{self._parts[stem]}.parquet", file.path)
                self._stale.discard(key)
                self._written.append(key)

    def _stem(self, table: StagingTable, raw_batch_id: str) -> str:
        return f"{_folder(self._context, raw_batch_id)}/{table.name}"

    def finish(self) -> dict[str, int]:
        """Returns the rows written to each table."""
        self._context.lake.delete(self._stale)
        return dict(self._rows)


def write_normalized(context: StageContext, db: "DuckDBPyConnection", selects: Mapping[str, str]) -> dict[str, int]:
    """Replace the normalized files of the context's raw batches, and return the rows written to each table.

    `selects` has a query for each staging table with rows. It gives the declared and shared columns and
    `_etl_batch_id`.
    """
    writer = NormalizedWriter(context, db)
    for name, select in selects.items():
        table = context.project.staging_table(context.partition.source_type, name)
        writer.write(table, select, BatchOf(context.raw_batch_ids))
    return writer.finish()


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
            files.setdefault(key.rsplit("/", 1)[1].partition(".")[0], []).append(key)
    return files


def text_limits(context: StageContext, table: StagingTable) -> dict[str, int]:
    """The byte lengths that the tenant's warehouse enforces, by column. A longer value must be set aside."""
    if context.tenant.engine == "duckdb":
        return {}
    return {column.name: column.max_bytes for column in table.declared if column.max_bytes}


def _folder(context: StageContext, raw_batch_id: str) -> str:
    partition = context.partition
    return layout.normalized(partition.source_type, partition.tenant_id, partition.business_date, raw_batch_id)

"""Copies rows of the source and of the warehouse, a range at a time, into a local database where they can be joined."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from kds_etl.errors import KdsEtlError
from kds_etl.pipeline.readers import reading
from kds_etl.pipeline.workspace import Workspace
from kds_etl.settings.models import Tenant
from kds_etl.sources.kds_cdc import limits
from kds_etl.sources.kds_cdc.verify import ranges
from kds_etl.sources.kds_cdc.verify.database import SourceTable
from kds_etl.warehouse import duckdb_file
from kds_etl.warehouse.sql import fill, literal, quote

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


class Bench:
    """Each `into` is an INSERT that reads the relation `fetched`, whose columns are v0, v1 and so on."""

    def __init__(self, workspace: Workspace, tenant: Tenant, db: "DuckDBPyConnection", folder: Path) -> None:
        self.db = db
        self._workspace, self._tenant, self._file = workspace, tenant, folder / "range.csv"

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        return self.db.execute(sql).fetchall()

    def warehouse_rows(self, sql: str, parameters: Mapping[str, object] | None = None) -> list[tuple[Any, ...]]:
        with reading(self._workspace, self._tenant) as warehouse:
            return warehouse.query(sql, parameters)

    def from_source(self, table: SourceTable, expressions: Sequence[str], condition: str, into: str) -> None:
        table.server.write_csv(table, expressions, condition, self._file)
        if not (size := self._file.stat().st_size):
            return
        columns = {f"v{n}": "varchar" for n in range(len(expressions))}
        # Bytes are twice as long in hexadecimal.
        longest = min(size + 1024, 2 * limits.MESSAGE_BYTES)
        self.db.execute(
            f"""with fetched as (
                    select * from read_csv({literal(str(self._file))}, columns = {columns}, auto_detect = false,
                    header = false, delim = ',', quote = '"', escape = '"', new_line = '\\n', parallel = false,
                    max_line_size = {longest}, buffer_size = {longest + 1024}, allow_quoted_nulls = false)
                ) {into}"""
        )

    def warehouse_ranges(self, relation: str, key: Sequence[str]) -> Iterator[tuple[str, dict[str, object]]]:
        """Conditions that split it by key, in the warehouse's own order, and their parameters."""
        key = [quote(name) for name in key]
        columns, size = ", ".join(key), ranges.WAREHOUSE_ROWS[self._tenant.engine]
        bounds = self.warehouse_rows(
            f"""select {columns} from (
                    select {columns}, row_number() over (order by {columns}) as _cdc_place from {relation}
                ) as numbered where mod(_cdc_place, {size}) = 0 order by _cdc_place"""
        )
        low, high = ([f"${{{side}_{n}}}" for n in range(len(key))] for side in ("low", "high"))
        for first, last in zip([(), *bounds], [*bounds, ()], strict=True):
            conditions = [ranges.after(key, low) if first else "true", ranges.up_to(key, high) if last else "true"]
            parameters = {f"low_{n}": value for n, value in enumerate(first)}
            yield " and ".join(conditions), parameters | {f"high_{n}": value for n, value in enumerate(last)}

    def from_warehouse(self, select: str, parameters: Mapping[str, object], into: str) -> None:
        if self._tenant.engine == "duckdb":
            self._from_file(select, parameters, into)
        elif rows := self.warehouse_rows(select, parameters):
            columns = {f"v{n}": pa.array(values) for n, values in enumerate(zip(*rows, strict=True))}
            self.db.register("fetched", pa.table(columns))
            self.db.execute(into)
            self.db.unregister("fetched")

    def _from_file(self, select: str, parameters: Mapping[str, object], into: str) -> None:
        """Straight from the file: as Python's values, the rows would hold its lock ten times as long."""
        path = duckdb_file(self._workspace.root, self._tenant.id)
        if not path.exists():
            raise KdsEtlError(f"The warehouse of {self._tenant.id} is gone.")
        names = {layer: f"warehouse.{layer}" for layer in ("staging", "curated")}
        select = fill(select, names | {name: f"${name}" for name in parameters})
        with self._workspace.warehouse_lock(self._tenant.id):
            self.db.execute(f"attach {literal(str(path))} as warehouse (read_only)")
            try:
                self.db.execute(f"with fetched as ({select}) {into}", parameters or None)
            finally:
                self.db.execute("detach warehouse")

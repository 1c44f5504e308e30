"""Writes a table's Parquet files in the lake, all or those that hold some rows, and then its Delta version."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date

from kds_etl.lake import Lake, day_parts, layout
from kds_etl.lake.day_parts import WHOLE_DAY, Part
from kds_etl.lake.delta import Delta
from kds_etl.pipeline.delta_mirror import mirror
from kds_etl.pipeline.recovery import published_days
from kds_etl.pipeline.workspace import Workspace
from kds_etl.warehouse import Warehouse
from kds_etl.warehouse.sql import Column

Day = date | None
# For each day, the batch ids of the rows that were written or deleted. None stands for all.
Touched = dict[Day, set[str | None]]


@dataclass(frozen=True)
class PublishedTable:
    workspace: Workspace
    warehouse: Warehouse
    tenant_id: str
    name: str
    # Its name in SQL.
    table: str
    columns: Sequence[Column]
    has_parts: bool = False
    # By table, the Delta version that was last committed. It is kept up to date.
    versions: dict[str, int] = field(default_factory=dict)

    @property
    def lake(self) -> Lake:
        return self.workspace.lake

    @property
    def sql(self) -> str:
        return self.warehouse.storable(self.table, self.columns)

    def write_all(self, *, by_day: bool) -> dict[int, int]:
        """Returns the rows by `published_days.number`."""
        earlier = self.lake.keys(layout.published(self.name, self.tenant_id))
        if by_day:
            rows = dict(self.warehouse.query(f"select service_date, count(*) from {self.sql} group by 1"))
            large = {day for day, count in rows.items() if self.has_parts and count > day_parts.LARGE_DAY_ROWS}
            files = {self._key(day): count for day, count in self._write_small(rows.keys() - large).items()}
            for day in large:
                files |= self._write_parts(day, [WHOLE_DAY])
            written = {published_days.number(day): count for day, count in rows.items()}
        else:
            key = layout.published_file(self.name, self.tenant_id)
            files = {key: self.warehouse.export(self.sql, key)}
            written = {published_days.WHOLE_TABLE: files[key]}
        self.lake.delete({*earlier} - files.keys())
        self._mirror(files, None)
        return written

    def write_days(self, days: Touched) -> dict[Day, int]:
        """Returns the rows written. A day that has lost its last row is not listed, and loses its folder."""
        rows, small, replaced = dict[Day, int](), set[Day](), set[str]()
        folders = {day: layout.published_day(self.name, self.tenant_id, day) for day in days}
        standing: dict[str, int | None] = {}
        for day, batch_ids in days.items():
            sizes = self.lake.sizes(folders[day])
            files = day_parts.own_files(sizes)
            if not self.has_parts or (len(files) < 2 and sum(sizes.values()) < day_parts.LEAST_BYTES):
                small.add(day)
                replaced |= files
                continue
            parts = [p for p in day_parts.parts_of(files) if any(i is None or p.holds(i) for i in batch_ids)]
            if parts and (written := self._write_parts(day, parts)):
                rewritten = {self._key(day, part) for part in parts}
                standing |= dict.fromkeys(files - rewritten)
                files = rewritten
            else:
                written = self._write_parts(day, [WHOLE_DAY])
            self.lake.delete(files - written.keys())
            rows |= {day: sum(written.values())} if written else {}
            standing |= written
        rows |= (of_small := self._write_small(small))
        standing |= {self._key(day): count for day, count in of_small.items()}
        self.lake.delete(replaced - standing.keys())
        self._mirror(standing, set(folders.values()))
        return rows

    def _mirror(self, files: Mapping[str, int | None], folders: Collection[str] | None) -> None:
        settings, folder = self.workspace.settings, layout.delta(self.name, self.tenant_id)
        if not settings.delta:
            # It would fall behind without a sign of that.
            self.lake.delete(self.lake.keys(folder))
            return
        columns = [Column(self.warehouse.stored_name(column.name), column.data_type) for column in self.columns]
        table = Delta(self.lake, folder, settings.retention.keep_delta_hours)
        published = layout.published(self.name, self.tenant_id)
        mirror(self.lake, published, table, columns, files, folders, self.versions.get(self.name, 0))
        self.versions[self.name] = table.version

    def _key(self, day: Day, part: Part = WHOLE_DAY) -> str:
        return f"{layout.published_day(self.name, self.tenant_id, day)}/{part.name}"

    def _write_small(self, days: Collection[Day]) -> dict[Day, int]:
        return self.warehouse.export_days(self.sql, {day: self._key(day) for day in days})

    def _write_parts(self, day: Day, parts: list[Part]) -> dict[str, int]:
        """Splits those that have grown, and returns the rows by key. Nothing is written if a part has no rows left."""
        on_day = f"service_date = date '{day}'" if day else "service_date is null"
        in_parts = " or ".join(f"({part.sql})" for part in parts)
        counted = f"select coalesce(_etl_batch_id, ''), count(*) from {self.sql} where {on_day} and ({in_parts})"
        counts = dict(self.warehouse.query(f"{counted} group by 1"))
        if not all(pieces := [list(part.split(counts)) for part in parts]):
            return {}
        keys = {self._key(day, piece): piece for own in pieces for piece in own}
        return {key: self.warehouse.export(self.sql, key, f"{on_day} and {piece.sql}") for key, piece in keys.items()}


def unpublish(lake: Lake, name: str, tenant_id: str) -> None:
    """For a table that has become a view, whose files would fall behind without a sign of that."""
    lake.delete([*lake.keys(layout.delta(name, tenant_id)), *lake.keys(layout.published(name, tenant_id))])

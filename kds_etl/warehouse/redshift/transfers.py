"""Moves rows between Redshift and the lake, by COPY and UNLOAD."""

import json
import secrets
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

from kds_etl.errors import KdsEtlError
from kds_etl.lake import layout
from kds_etl.lake.s3 import S3Lake
from kds_etl.warehouse.base import Warehouse, WarehouseUnavailableError
from kds_etl.warehouse.local import workbench
from kds_etl.warehouse.redshift.names import string
from kds_etl.warehouse.sql import Column, casts, literal, no_rows, parquet_sql


@dataclass
class Unloaded:
    """The files of one partition, or of a whole query."""

    keys: list[str] = field(default_factory=list)
    rows: int = 0


class Transfers:
    def __init__(self, warehouse: Warehouse, lake: S3Lake, tenant_id: str, iam_role: str) -> None:
        self._warehouse, self._lake, self._tenant_id = warehouse, lake, tenant_id
        self._role = f"iam_role {iam_role if iam_role == 'default' else string(iam_role)}"

    def copy(self, table: str, keys: Sequence[str]) -> None:
        """A manifest names the files exactly, where a prefix could match others or miss one silently."""
        entries = [
            {"url": self._lake.url(key), "mandatory": True, "meta": {"content_length": size}}
            for key, size in zip(keys, self._lake.sizes_of(keys), strict=True)
        ]
        with self._folder() as folder:
            self._lake.put(f"{folder}/manifest", json.dumps({"entries": entries}).encode())
            manifest = string(self._lake.url(f"{folder}/manifest"))
            self._warehouse.execute(f"copy {table} from {manifest} {self._role} format as parquet manifest")

    def copy_as(self, table: str, keys: Sequence[str], columns: Sequence[Column]) -> None:
        """As `copy`, from a file whose columns have been cast."""
        with self._folder() as folder, self._lake.reading(keys) as paths:
            files = parquet_sql(paths)
            self._write(f"select {casts(columns)} from {files}", key := f"{folder}/rows.parquet")
            self.copy(table, [key])

    @contextmanager
    def unload(self, select: str, partition_by: str | None = None) -> Iterator[dict[str, Unloaded]]:
        """By the value of the partition column, as text. S3 cannot roll back, so nothing goes straight to readers."""
        with self._folder() as folder:
            partitions = f" partition by ({partition_by}) include" if partition_by else ""
            self._warehouse.execute(
                f"unload ({string(select)}) to {string(self._lake.url(f'{folder}/'))} {self._role} "
                f"format as parquet{partitions} manifest verbose parallel off"
            )
            found: defaultdict[str, Unloaded] = defaultdict(Unloaded)
            for entry in self._manifest_entries(folder):
                name = entry["url"].removeprefix(self._lake.url(f"{folder}/"))
                if rows := entry["meta"]["record_count"]:
                    part = found[name.rpartition("/")[0].partition("=")[2]]
                    part.keys.append(f"{folder}/{name}")
                    part.rows += rows
            yield found

    def publish(self, part: Unloaded, key: str) -> None:
        """Always one object, so that replacing it is atomic."""
        if len(part.keys) == 1:
            self._lake.copy(part.keys[0], key)
            return
        with self._lake.reading(part.keys) as paths:
            self._write(f"from {parquet_sql(paths)}", key)

    def publish_empty(self, columns: Sequence[Column], key: str) -> None:
        self._write(no_rows(columns), key)

    def _write(self, select: str, key: str) -> None:
        with workbench(self._lake) as db, self._lake.writing(key) as path:
            db.execute(f"copy ({select}) to {literal(str(path))} (format parquet)")

    def _manifest_entries(self, folder: str) -> list[dict[str, Any]]:
        try:
            return list(json.loads(self._lake.get(f"{folder}/manifest"))["entries"])
        except FileNotFoundError:
            # No rows give no files. Taking that on trust would delete published days.
            [(rows,)] = self._warehouse.query("select pg_last_unload_count()")
            if rows:
                raise WarehouseUnavailableError(
                    f"UNLOAD wrote {rows:,} rows, but not to {self._lake.url(folder)}."
                ) from None
            return []

    @contextmanager
    def _folder(self) -> Iterator[str]:
        folder = f"{layout.transfers(self._tenant_id)}/{secrets.token_hex(8)}"
        try:
            yield folder
        finally:
            # What stays is harmless, and must not hide the error that came first.
            with suppress(KdsEtlError):
                self._lake.delete(self._lake.keys(folder))

"""A Delta Lake table whose files are those of a published table, under names that are never used again."""

import json
import re
import secrets
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

from kds_etl.errors import KdsEtlError
from kds_etl.lake import layout
from kds_etl.lake.base import Lake

LOG = "_delta_log"
# A reader, and each commit, reads the log since the last checkpoint.
_CHECKPOINT_EVERY, _CLEAR_EVERY = 25, 250
# Each version keeps a file, so a table that has more than this many keeps them for an hour only.
_MOST_VERSIONS = 2000
_RETENTION = ("delta.logRetentionDuration", "delta.deletedFileRetentionDuration")


@dataclass(frozen=True)
class DataFile:
    """One that is in the table's folder already, at `path` below it."""

    path: str
    size: int
    rows: int | None


def new_path(published_path: str, size: int) -> str:
    """It holds the published file's name and size, so that a listing tells whether the table has that file."""
    return re.sub(r"(?=[^/]+$)", f"{secrets.token_hex(8)}-{size}-", published_path, count=1)


def published_path(path: str) -> str:
    return re.sub(r"[0-9a-f]{16}-\d+-(?=[^/]+$)", "", path, count=1)


def is_whole(lake: Lake, folder: str, version: int, published: Mapping[str, int]) -> bool:
    """Whether its log reaches that version, and it has each of these files, given by path with their sizes.

    Reading the log would be exact, and too slow for `status` with many tenants.
    """
    paths = [key.removeprefix(f"{folder}/") for key in lake.keys(folder)]
    versions = (int(match[1]) for path in paths if (match := re.fullmatch(rf"{LOG}/(\d+)\.json", path)))
    held = {(published_path(path), int(size[1])) for path in paths if (size := re.search(r"-(\d+)-data[^/]*$", path))}
    return max(versions, default=-1) >= version and published.items() <= held


def warm_up() -> None:
    import deltalake  # noqa: F401


class Delta:
    """Whoever changes it holds the tenant's warehouse lock."""

    def __init__(self, lake: Lake, folder: str, keep_hours: int) -> None:
        from deltalake import DeltaTable
        from deltalake.exceptions import TableNotFoundError

        self._lake, self.folder, self._keep_hours = lake, folder, keep_hours
        self._table: DeltaTable | None = None
        with self._explained():
            try:
                if lake.folders(folder):
                    self._table = DeltaTable(lake.url(folder), storage_options=lake.storage_options())
            except TableNotFoundError:
                pass
        # The newest one. -1 if there is no table.
        self.version = self._table.version() if self._table else -1

    def has_shape(self, types: Mapping[str, str], partitions: list[str]) -> bool:
        if not self._table:
            return False
        fields = [(field.name, field.type.type) for field in self._table.schema().fields]
        return fields == list(types.items()) and self._table.metadata().partition_columns == partitions

    def paths(self) -> list[str]:
        with self._explained():
            uris = self._table.file_uris() if self._table else []
        return [re.sub(r".*?/((service_date=[^/]+/)?[^/]+)$", r"\1", uri) for uri in uris]

    def commit(
        self, types: Mapping[str, str], partitions: list[str], added: Collection[DataFile], removed: Collection[str]
    ) -> None:
        """One version. If the shape is new, it holds only `added`."""
        from deltalake import Field, Schema
        from deltalake.schema import PrimitiveType
        from deltalake.transaction import AddAction, RemoveAction, create_table_with_add_actions

        def day(path: str) -> dict[str, str | None]:
            value = path.partition("/")[0].partition("=")[2]
            return dict.fromkeys(partitions, None if value == layout.NO_SERVICE_DATE else value)

        now, schema = (
            int(time.time() * 1000),
            Schema([Field(name, PrimitiveType(kind)) for name, kind in types.items()]),
        )
        adds = [AddAction(file.path, file.size, day(file.path), now, True, _stats(file)) for file in added]
        self.version += 1
        with self._explained():
            if self._table and self.has_shape(types, partitions):
                removes = [RemoveAction(path, True, now, partition_values=day(path)) for path in removed]
                self._table.create_write_transaction([*adds, *removes], "append", schema, partitions)
                if self.version % _CLEAR_EVERY == 0:
                    self.clear_old_versions()
            else:
                create_table_with_add_actions(
                    self._lake.url(self.folder),
                    schema,
                    adds,
                    mode="overwrite",
                    partition_by=partitions,
                    configuration=_properties(self._keep_hours),
                    storage_options=self._lake.storage_options(),
                )

    def clear_old_versions(self) -> int:
        """Returns the number of data files that it deleted, also those that a kill left in no version."""
        if not (table := self._table):
            return 0
        is_busy = len(self._lake.keys(f"{self.folder}/{LOG}")) > _MOST_VERSIONS
        hours = min(self._keep_hours, 1) if is_busy else self._keep_hours
        with self._explained():
            table.update_incremental()
            if not _properties(hours).items() <= table.metadata().configuration.items():
                table.alter.set_table_properties(_properties(hours))
            # Deleted through the lake, which also removes emptied folders, and adds no version to the log.
            unused = table.vacuum(hours, dry_run=True, full=True)
            self._lake.delete(f"{self.folder}/{path}" for path in unused)
            table.create_checkpoint()
            table.cleanup_metadata()
        return len(unused)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (KdsEtlError, OSError):
            raise
        # The library's errors have no common class.
        except Exception as error:
            advice = "If it is damaged, delete that folder: the next run writes it again."
            raise KdsEtlError(f"The Delta table {self._lake.url(self.folder)} failed: {error}. {advice}") from error


def _properties(hours: int) -> dict[str, str]:
    return dict.fromkeys(_RETENTION, f"interval {hours} hours") | {"delta.checkpointInterval": str(_CHECKPOINT_EVERY)}


def _stats(file: DataFile) -> str:
    return json.dumps({} if file.rows is None else {"numRecords": file.rows})

"""Packs the small files of closed days, which loses no byte and changes no key, and clears old Delta versions."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime, timedelta

from kds_etl.errors import KdsEtlError
from kds_etl.lake import layout, packs
from kds_etl.lake.delta import Delta
from kds_etl.ledger.records import FailedPackage, utc_now
from kds_etl.pipeline.workspace import Workspace

_SMALL_BYTES = 4 << 20
_LAST_RETENTION = ("workspace", "last_retention", "")


@dataclass(frozen=True)
class Packed:
    folder: str
    files: int


def compact(workspace: Workspace, source_type: str, tenant_id: str, after_days: int) -> Iterator[Packed]:
    """A day is closed once it is `after_days` old in UTC and no stage has work on it."""
    newest = utc_now().date() - timedelta(days=after_days)
    for folder, day in _folders_with_small_files(workspace, source_type, tenant_id):
        if day > newest:
            continue
        # For one folder at a time, so that live runs get their turn.
        with workspace.source_lock(source_type, tenant_id):
            ledger = workspace.ledger
            if any(item.partition.business_date == day for item in ledger.checkpoints.waiting(source_type, tenant_id)):
                continue
            shown = _shown_to_people(ledger.packages.unresolved(source_type=source_type, tenant_id=tenant_id))
            sizes = workspace.lake.sizes(folder)
            keys = [key for key in sorted(sizes) if _is_small(key, sizes[key]) and not key.startswith(shown)]
            if len(keys) + (f"{folder}/{packs.PACK}" in sizes) < 2:
                continue
            packs.pack(workspace.lake, folder, keys, ledger.locks.confirm)
        yield Packed(folder, len(keys))


def clear_delta_versions(workspace: Workspace, tenant_id: str, keep_hours: int) -> int:
    """Returns the number of data files that it deleted."""
    deleted, errors = 0, []
    for folder in workspace.lake.folders(layout.delta_tables(tenant_id)):
        with workspace.warehouse_lock(tenant_id):
            try:
                deleted += Delta(workspace.lake, folder, keep_hours).clear_old_versions()
            except KdsEtlError as error:
                errors.append(error)
    if errors:
        raise errors[0]
    return deleted


def note_retention(workspace: Workspace) -> None:
    workspace.ledger.notes.put(*_LAST_RETENTION, utc_now().isoformat())


def is_daily_retention_due(workspace: Workspace) -> bool:
    """For a worker, which has no schedules. The first is due a day after it first asks."""
    if not (last := workspace.ledger.notes.get(*_LAST_RETENTION)):
        note_retention(workspace)
        return False
    return workspace.settings.retention.daily and utc_now() - datetime.fromisoformat(last) > timedelta(days=1)


def _folders_with_small_files(workspace: Workspace, source_type: str, tenant_id: str) -> list[tuple[str, date]]:
    small = set()
    for layer in layout.raw_days, layout.normalized_days:
        for key, size in workspace.lake.sizes(layer(source_type, tenant_id)).items():
            if _is_small(key, size) and (folder := packs.folder_of(key)):
                small.add(folder)
    # A journal's entries never change, so they are packed whatever their age.
    days = (folder.partition("business_date=")[2] for folder in sorted(small))
    return [
        (folder, date.fromisoformat(day) if day else date.min) for folder, day in zip(sorted(small), days, strict=True)
    ]


def _is_small(key: str, size: int) -> bool:
    return size < _SMALL_BYTES and not key.endswith(f"/{packs.PACK}")


def _shown_to_people(packages: list[FailedPackage]) -> tuple[str, ...]:
    """`failed show` tells a person where these keys and folders are, so they stay where they can be opened."""
    named = (value for package in packages for value in (*package.files, *package.details.values()))
    return tuple(value for value in named if isinstance(value, str) and packs.folder_of(value))

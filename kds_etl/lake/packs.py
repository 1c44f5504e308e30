"""Packs: the small objects of one business date's folder, in one ZIP file under their own names.

Keys do not change, so nothing that points to an object, or to a row within one, has to. A loose object wins over a
packed one. Whoever packs or unpacks holds the lock of the folder's source and tenant.
"""

import re
import shutil
import zlib
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

from kds_etl.errors import KdsEtlError
from kds_etl.lake.store import ObjectStore

PACK = "_packed.zip"
_FILES_AT_ONCE = 200


def folder_of(key: str) -> str | None:
    """The folder whose pack could hold the object: a business date's, or a stretch of a journal."""
    match = re.match(r"(?:raw|normalized)/[^/]+/tenant_id=[^/]+/(?:business_date=[\d-]{10}|journal/\d+)(?=/)", key)
    return match[0] if match else None


def pack(lake: ObjectStore, folder: str, keys: Sequence[str], confirm_lock: Callable[[], None] = lambda: None) -> None:
    """Add objects to the folder's pack. They are deleted only once the stored pack has been read back."""
    names = [key.removeprefix(f"{folder}/") for key in keys]
    with ExitStack() as stack:
        path = stack.enter_context(lake.writing(f"{folder}/{PACK}"))
        archive = stack.enter_context(ZipFile(path, "w", ZIP_DEFLATED, compresslevel=1, strict_timestamps=False))
        if earlier := _open(lake, folder, stack):
            for name in sorted(set(earlier.namelist()) - set(names)):
                archive.writestr(name, earlier.read(name))
        for start in range(0, len(keys), _FILES_AT_ONCE):
            with lake.reading_loose(keys[start : start + _FILES_AT_ONCE]) as paths:
                for name, member in zip(names[start:], paths, strict=False):
                    archive.write(member, name)
        # The lock's next holder may have packed and deleted objects that this pack lacks.
        confirm_lock()
    with ExitStack() as stack:
        stored = _open(lake, folder, stack)
        if not stored or stored.testzip() or not set(names) <= set(stored.namelist()):
            raise OSError(f"{lake.url(f'{folder}/{PACK}')} is not as it was written. Its objects were left in place.")
    confirm_lock()
    lake.delete(keys)


def unpack(lake: ObjectStore, folder: str) -> None:
    """Make every object of the folder loose again, so that it can be listed, replaced, deleted or read by others."""
    with ExitStack() as stack:
        if not (archive := _open(lake, folder, stack)):
            return
        loose = set(lake.keys(folder))
        for name in archive.namelist():
            if f"{folder}/{name}" not in loose:
                lake.put(f"{folder}/{name}", archive.read(name))
    lake.delete([f"{folder}/{PACK}"])


def all_keys(lake: ObjectStore, folder: str) -> list[str]:
    """As `ObjectStore.keys`, with the objects of each pack in its place. It reads every pack."""
    found = set()
    for key in lake.keys(folder):
        day = key.removesuffix(f"/{PACK}")
        with ExitStack() as stack:
            archive = _open(lake, day, stack) if day == folder_of(key) else None
            found.update([f"{day}/{name}" for name in archive.namelist()] if archive else [key])
    return sorted(found)


def is_packed(lake: ObjectStore, key: str) -> bool:
    with ExitStack() as stack:
        archive = _open(lake, folder, stack) if (folder := folder_of(key)) else None
        return archive is not None and key.removeprefix(f"{folder}/") in archive.namelist()


def extract(lake: ObjectStore, keys: Collection[str], scratch: Path) -> dict[str, Path]:
    """Local copies of those of the objects that exist only in a pack."""
    by_folder, found = defaultdict(set), dict[str, Path]()
    for key in keys:
        if folder := folder_of(key):
            by_folder[folder].add(key)
    for folder, wanted in by_folder.items():
        with ExitStack() as stack:
            if archive := _open(lake, folder, stack):
                packed = {f"{folder}/{name}": name for name in archive.namelist()}
                for key in wanted.intersection(packed).difference(lake.keys(folder)):
                    found[key] = scratch / f"{len(found)}{Path(key).suffix[:16]}"
                    with archive.open(packed[key]) as member, found[key].open("wb") as file:
                        shutil.copyfileobj(member, file)
    return found


def _open(lake: ObjectStore, folder: str, stack: ExitStack) -> ZipFile | None:
    with suppress(FileNotFoundError):
        [path] = stack.enter_context(lake.reading_loose([f"{folder}/{PACK}"]))
        stack.enter_context(_explained(lake.url(f"{folder}/{PACK}")))
        return stack.enter_context(ZipFile(path))
    return None


@contextmanager
def _explained(url: str) -> Iterator[None]:
    try:
        yield
    except (BadZipFile, zlib.error) as error:
        raise KdsEtlError(f"{url} is damaged ({error}). Restore it from a backup or an earlier version.") from error

"""A lake in a local folder."""

import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from kds_etl.lake.base import Lake
from kds_etl.lake.scratch import clear_abandoned, scratch_folder
from kds_etl.lake.store import checked_key
from kds_etl.private_files import make_private, private_folder

# These hold input as it came.
_PRIVATE_LAYERS = ("inbox", "raw", "failed")


class FolderLake(Lake):
    def __init__(self, root: Path) -> None:
        self.root = root
        # Inside the lake, so that a finished file is renamed into place and never copied.
        self._scratch = root / ".scratch"
        self._scratch.mkdir(parents=True, exist_ok=True)
        for layer in _PRIVATE_LAYERS:
            make_private(root / layer)
        clear_abandoned(self._scratch)

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        with scratch_folder(self._scratch) as folder:
            yield folder

    def put_file(self, key: str, path: Path) -> None:
        target = self._path(key)
        _sync(path)
        while True:
            new_folders = [folder for folder in target.parents if not folder.is_dir()]
            try:
                if new_folders and (layer := key.partition("/")[0]) in _PRIVATE_LAYERS:
                    private_folder(self.root / layer)
                target.parent.mkdir(parents=True, exist_ok=True)
                path.replace(target)
                break
            except FileNotFoundError:
                # Another process removed the folder, on emptying it, between the two calls.
                if not path.exists():
                    raise
        for entry in (target, *new_folders):
            with suppress(FileNotFoundError):
                _sync(entry.parent)

    @contextmanager
    def reading_loose(self, keys: Sequence[str]) -> Iterator[list[Path]]:
        yield [self._path(key).resolve(strict=True) for key in keys]

    def has_loose(self, key: str) -> bool:
        return self._path(key).is_file()

    def keys(self, folder: str) -> list[str]:
        skip = len(str(self.root)) + 1
        return sorted(f"{parent[skip:]}/{name}" for parent, _, names in os.walk(self._path(folder)) for name in names)

    def sizes(self, folder: str) -> dict[str, int]:
        found = {}
        for key in self.keys(folder):
            with suppress(FileNotFoundError):
                found[key] = self._path(key).stat().st_size
        return found

    def sizes_of(self, keys: Sequence[str]) -> list[int]:
        return [self._path(key).stat().st_size for key in keys]

    def folders(self, folder: str = "") -> list[str]:
        below = next(os.walk(self._path(folder)), ("", list[str](), None))[1]
        return sorted(f"{folder}/{name}".lstrip("/") for name in below if folder or name != self._scratch.name)

    def copy(self, source: str, target: str) -> None:
        with self.writing(target) as path:
            shutil.copyfile(self._path(source), path)

    def link(self, source: str, target: str) -> None:
        with self.writing(target) as path:
            try:
                path.hardlink_to(self._path(source))
            except OSError:
                # Some shared and foreign file systems have no hard links.
                shutil.copyfile(self._path(source), path)

    def delete(self, keys: Iterable[str]) -> None:
        for key in keys:
            self._path(key).unlink(missing_ok=True)
            with suppress(OSError):
                # A layer's own folder stays, with whatever rights it was given.
                for folder in Path(key).parents[:-2]:
                    (self.root / folder).rmdir()

    def url(self, key: str) -> str:
        return str(self._path(key))

    def _path(self, key: str) -> Path:
        return self.root / checked_key(key)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)

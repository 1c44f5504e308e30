"""What every lake offers. Keys are relative and separated by `/`."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path

from kds_etl.errors import PermanentError
from kds_etl.lake import packs

FORMAT_VERSION = 2
_FORMAT_KEY = "_format_version"


def checked_key(key: str) -> str:
    if key.startswith("/") or ".." in key.split("/"):
        raise ValueError(f"{key!r} is outside the lake")
    return key


class Lake(ABC):
    @abstractmethod
    def scratch(self) -> AbstractContextManager[Path]:
        """A local folder for work in progress, which is removed afterwards."""

    @abstractmethod
    def put_file(self, key: str, path: Path) -> None:
        """Move a file from `scratch` to `key`. The object is whole and durable on return, or unchanged."""

    @abstractmethod
    def reading_loose(self, keys: Sequence[str]) -> AbstractContextManager[list[Path]]:
        """As `reading`, without looking in packs."""

    @abstractmethod
    def has_loose(self, key: str) -> bool: ...

    @abstractmethod
    def keys(self, folder: str) -> list[str]:
        """Every key below the folder, sorted. A pack is one key."""

    @abstractmethod
    def sizes(self, folder: str) -> dict[str, int]:
        """The bytes of every object below the folder."""

    @abstractmethod
    def folders(self, folder: str = "") -> list[str]:
        """The folders directly below one, sorted."""

    @abstractmethod
    def copy(self, source: str, target: str) -> None: ...

    @abstractmethod
    def delete(self, keys: Iterable[str]) -> None:
        """Remove objects, whether or not they exist."""

    @abstractmethod
    def url(self, key: str) -> str:
        """Where a person finds the object."""

    @contextmanager
    def reading(self, keys: Sequence[str]) -> Iterator[list[Path]]:
        """Local files with the objects' contents, to be read only. A missing object is a FileNotFoundError."""
        with ExitStack() as stack:
            try:
                paths = stack.enter_context(self.reading_loose(keys))
            except FileNotFoundError:
                if not (found := packs.extract(self, keys, stack.enter_context(self.scratch()))):
                    raise
                loose = [key for key in keys if key not in found]
                found |= zip(loose, stack.enter_context(self.reading_loose(loose)), strict=True)
                paths = [found[key] for key in keys]
            yield paths

    @contextmanager
    def writing(self, key: str) -> Iterator[Path]:
        """A local path to write, which becomes the object unless the block fails."""
        with self.scratch() as folder:
            yield folder / "object"
            self.put_file(key, folder / "object")

    def put(self, key: str, content: bytes) -> None:
        with self.writing(key) as path:
            path.write_bytes(content)

    def get(self, key: str) -> bytes:
        with self.reading([key]) as [path]:
            return path.read_bytes()

    def has(self, key: str) -> bool:
        return self.has_loose(key) or packs.is_packed(self, key)

    def raise_format(self) -> None:
        self.put(_FORMAT_KEY, f"{FORMAT_VERSION}\n".encode())

    def check_format(self) -> None:
        try:
            version = int(self.get(_FORMAT_KEY))
        except FileNotFoundError:
            self.raise_format()
            return
        if version > FORMAT_VERSION:
            raise PermanentError(f"The lake has format {version}, from a newer release. Upgrade kds-etl.")

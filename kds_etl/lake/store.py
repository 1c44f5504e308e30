"""Objects as a folder or a bucket holds them, with no knowledge of packs. Keys are relative and separated by `/`."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path


def checked_key(key: str) -> str:
    if key.startswith("/") or ".." in key.split("/"):
        raise ValueError(f"{key!r} is outside the lake")
    return key


class ObjectStore(ABC):
    @abstractmethod
    def scratch(self) -> AbstractContextManager[Path]:
        """A local folder for work in progress, which is removed afterwards."""

    @abstractmethod
    def put_file(self, key: str, path: Path) -> None:
        """Move a file from `scratch` to `key`. The object is whole and durable on return, or unchanged."""

    @abstractmethod
    def reading_loose(self, keys: Sequence[str]) -> AbstractContextManager[list[Path]]:
        """Local files with the objects' contents, to be read only. A missing object is a FileNotFoundError."""

    @abstractmethod
    def has_loose(self, key: str) -> bool: ...

    @abstractmethod
    def keys(self, folder: str) -> list[str]:
        """Every key below the folder, sorted. A pack is one key."""

    @abstractmethod
    def sizes(self, folder: str) -> dict[str, int]:
        """The bytes of every object below the folder."""

    @abstractmethod
    def sizes_of(self, keys: Sequence[str]) -> list[int]: ...

    @abstractmethod
    def folders(self, folder: str = "") -> list[str]:
        """The folders directly below one, sorted."""

    @abstractmethod
    def copy(self, source: str, target: str) -> None: ...

    def link(self, source: str, target: str) -> None:
        """As `copy`, without storing the bytes twice where that can be done."""
        self.copy(source, target)

    def storage_options(self) -> dict[str, str]:
        """What `deltalake` needs to reach the objects."""
        return {}

    @abstractmethod
    def delete(self, keys: Iterable[str]) -> None:
        """Remove objects, whether or not they exist."""

    @abstractmethod
    def url(self, key: str) -> str:
        """Where a person finds the object."""

    @contextmanager
    def writing(self, key: str) -> Iterator[Path]:
        """A local path to write, which becomes the object unless the block fails."""
        with self.scratch() as folder:
            yield folder / "object"
            self.put_file(key, folder / "object")

    def put(self, key: str, content: bytes) -> None:
        with self.writing(key) as path:
            path.write_bytes(content)

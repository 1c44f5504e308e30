"""What every lake offers. Keys are relative and separated by `/`."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from kds_etl.errors import PermanentError

FORMAT_VERSION = 1
_FORMAT_KEY = "_format_version"


class Lake(ABC):
    @abstractmethod
    def scratch(self) -> AbstractContextManager[Path]:
        """A local folder for work in progress, which is removed afterwards."""

    @abstractmethod
    def put_file(self, key: str, path: Path) -> None:
        """Move a file from `scratch` to `key`. The object is whole and durable on return, or unchanged."""

    @abstractmethod
    def reading(self, keys: Sequence[str]) -> AbstractContextManager[list[Path]]:
        """Local files with the objects' contents, to be read only. A missing object is a FileNotFoundError."""

    @abstractmethod
    def keys(self, folder: str) -> list[str]:
        """Every key below the folder, sorted."""

    @abstractmethod
    def copy(self, source: str, target: str) -> None: ...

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

    def get(self, key: str) -> bytes:
        with self.reading([key]) as [path]:
            return path.read_bytes()

    def check_format(self) -> None:
        try:
            version = int(self.get(_FORMAT_KEY))
        except FileNotFoundError:
            self.put(_FORMAT_KEY, f"{FORMAT_VERSION}\n".encode())
            return
        if version > FORMAT_VERSION:
            raise PermanentError(f"The lake has format {version}, from a newer release. Upgrade kds-etl.")

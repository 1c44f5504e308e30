"""What every lake offers. An object is found whether it is loose or in a pack."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from kds_etl.errors import PermanentError
from kds_etl.lake import packs
from kds_etl.lake.store import ObjectStore

FORMAT_VERSION = 2
_FORMAT_KEY = "_format_version"


class Lake(ObjectStore):
    @contextmanager
    def reading(self, keys: Sequence[str]) -> Iterator[list[Path]]:
        """As `reading_loose`, for packed objects too."""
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

"""Named locks that a dead process cannot keep."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout


class LockTakenError(Exception):
    """Raised to a caller that chose not to wait."""


class Locks(ABC):
    @abstractmethod
    def hold(self, name: str, *, wait: bool = True) -> AbstractContextManager[None]:
        """Hold the lock for a block. It is not re-entrant."""

    def confirm(self) -> None:  # noqa: B027
        """Raise if a lock that this thread holds has been lost, so that another process may have it."""

    def forget(self, name: str) -> None:  # noqa: B027
        """Free whatever remains of a lock that nobody will take again."""


class FileLocks(Locks):
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        folder.mkdir(parents=True, exist_ok=True)

    @contextmanager
    def hold(self, name: str, *, wait: bool = True) -> Iterator[None]:
        lock = FileLock(self._folder / f"{name}.lock", thread_local=False)
        try:
            lock.acquire(blocking=wait, poll_interval=0.005)
        except Timeout:
            raise LockTakenError(name) from None
        try:
            yield
        finally:
            lock.release()

    def forget(self, name: str) -> None:
        (self._folder / f"{name}.lock").unlink(missing_ok=True)

"""Scratch folders in a local lake, and the clearing of those that a killed process left.

They may hold input as it came, which `forget` does not reach there, so they must not linger.
"""

import fcntl
import os
import shutil
import socket
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

# A folder is locked a moment after it is made. Another machine's lock may not show here.
_LOCKED_WITHIN_SECONDS, _ABANDONED_AFTER_SECONDS = 10, 24 * 3600


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    with (
        tempfile.TemporaryDirectory(prefix=_machine(), dir=parent, ignore_cleanup_errors=True) as folder,
        _locking(Path(folder)),
    ):
        yield Path(folder)


def clear_abandoned(parent: Path) -> None:
    for folder in filter(_is_abandoned, parent.iterdir()):
        shutil.rmtree(folder, ignore_errors=True)


def _is_abandoned(folder: Path) -> bool:
    try:
        age = time.time() - folder.stat().st_mtime
        if age > _LOCKED_WITHIN_SECONDS and folder.name.startswith(_machine()):
            with _locking(folder) as is_locked:
                if is_locked:
                    return True
    except (FileNotFoundError, PermissionError):
        return False
    return age > _ABANDONED_AFTER_SECONDS


def _machine() -> str:
    return f"{socket.gethostname()}+"


@contextmanager
def _locking(folder: Path) -> Iterator[bool]:
    """Gives False if another has the lock, or the file system has none."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        is_locked = True
    except OSError:
        is_locked = False
    try:
        yield is_locked
    finally:
        os.close(descriptor)

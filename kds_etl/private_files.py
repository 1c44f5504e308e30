"""Keeps guests' and staff's names from the machine's other users."""

import stat
from contextlib import suppress
from pathlib import Path


def make_private(path: Path) -> None:
    """Only if everyone can use it, so that an owner can still share it with a group."""
    with suppress(OSError):
        if (mode := stat.S_IMODE(path.stat().st_mode)) & stat.S_IRWXO:
            path.chmod(mode & ~(stat.S_IRWXG | stat.S_IRWXO))


def private_folder(folder: Path) -> Path:
    folder.parent.mkdir(parents=True, exist_ok=True)
    folder.mkdir(mode=stat.S_IRWXU, exist_ok=True)
    make_private(folder)
    return folder

"""Which files in a folder are ready to be taken in."""

import fcntl
import os
import re
import signal
import sys
from pathlib import Path


def is_ready_name(name: str) -> bool:
    return not name.startswith(".") and not name.lower().endswith((".tmp", ".part"))


def natural_order(name: str) -> str:
    """Sorts the numbers in a name by their value."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), name)


def waiting_files(folder: Path) -> list[tuple[Path, os.stat_result]]:
    """Oldest first, and by name among files of one age."""
    found = []
    for parent, folders, names in os.walk(folder):
        folders[:] = filter(is_ready_name, folders)
        for name in filter(is_ready_name, names):
            try:
                found.append((path := Path(parent, name), path.lstat()))
            except FileNotFoundError:
                continue
    return sorted(found, key=lambda item: (item[1].st_mtime_ns, natural_order(str(item[0]))))


def is_being_written(path: Path, *, unsure: bool) -> bool:
    """Taking a file that is still open would lose what is written next. `unsure` is the answer where none is known."""
    if sys.platform == "linux":
        try:
            with path.open("rb", buffering=0) as file:
                # Linux refuses a read lease on a file that is open for writing. SIGURG is harmless if one breaks.
                fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)
                fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
            return False
        except (BlockingIOError, FileNotFoundError):
            return True
        except OSError:
            pass
    return unsure

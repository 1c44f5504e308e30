"""A queue that is a folder. Files are claimed by moving them, and removed once their messages are in the lake."""

import os
import shutil
import stat
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from pathlib import Path

from kds_etl.lake import Lake
from kds_etl.ledger.records import utc_now
from kds_etl.pipeline.intake.clock import next_moment
from kds_etl.pipeline.intake.uploads import is_being_written, is_ready_name, waiting_files
from kds_etl.sources.kds_cdc.settings import SOURCE

_STAMP = "%Y%m%dT%H%M%S.%f"
_CLAIM_FILES, _CLAIM_BYTES = 5000, 512 << 20
_FEW_FILES, _FEW_BYTES = 500, 64 << 20
_DONE = ".done-"
_SETTLE_SECONDS = 2
# A partial file that has not been written to for this long has been given up.
_UPLOAD_SECONDS = 600


@dataclass(frozen=True)
class Claim:
    """Files being taken in. A claim that a crash left behind is taken in again under the same identity."""

    folder: Path
    is_large: bool = False

    @property
    def at(self) -> datetime:
        return datetime.fromisoformat(self.folder.name.rpartition("-")[2])

    @property
    def order(self) -> datetime:
        """As `at`, but never earlier than the last claim's."""
        return datetime.fromisoformat(self.folder.name.split("-")[1])

    def files(self) -> Iterator[tuple[Path, str, str]]:
        """Each file's path, its own name, and digits that order it among all files."""
        order = f"{self.order:%Y%m%d%H%M%S%f}"
        for claimed in sorted(path.name for path in self.folder.iterdir()):
            index, name = claimed.split("-", 1)
            yield self.folder / claimed, os.fsencode(name).decode(errors="replace"), order + index

    def release(self) -> None:
        # Renamed first: half a claim, taken in again, would not look like the whole.
        done = self.folder.rename(self.folder.with_name(self.folder.name.replace(".claim-", _DONE)))
        if self.is_large:
            # The load goes on while the disk frees their blocks. The next intake finds whatever this leaves.
            threading.Thread(target=partial(shutil.rmtree, done, ignore_errors=True), daemon=False).start()
        else:
            shutil.rmtree(done)


class FolderQueue:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.errors: list[str] = []
        folder.mkdir(parents=True, exist_ok=True)

    def waiting(self) -> list[tuple[Path, os.stat_result]]:
        return waiting_files(self._folder)

    def abandoned(self) -> list[Claim]:
        return [Claim(folder) for folder in sorted(self._folder.glob(".claim-*"))]

    def is_drained(self, since: float) -> bool:
        """Whether all that was there at that time is in the lake. A file that is being written is on its way."""
        for parent, folders, names in os.walk(self._folder):
            folders[:] = [name for name in folders if not name.startswith(_DONE)]
            for path in (Path(parent, name) for name in (*folders, *names)):
                with suppress(FileNotFoundError):
                    status, is_ready = path.lstat(), all(map(is_ready_name, path.relative_to(self._folder).parts))
                    is_recent = status.st_ctime > since - _UPLOAD_SECONDS
                    if not stat.S_ISDIR(status.st_mode) and (status.st_ctime <= since if is_ready else is_recent):
                        return False
        # Asked last, since a file goes from the queue to a claim.
        return not self.abandoned()

    def claims(self, lake: Lake, *, unattended: bool) -> Iterator[Claim]:
        """Of the files that wait now. The caller holds the intake lock, and releases each claim."""
        for finished in self._folder.glob(f"{_DONE}*"):
            # A thread may still be deleting it.
            with suppress(FileNotFoundError):
                shutil.rmtree(finished)
        yield from self.abandoned()
        claim, count, size = None, 0, 0
        for path, status in self.waiting():
            if not stat.S_ISREG(status.st_mode) or not os.access(path, os.R_OK):
                self.errors.append(f"{path} is not a plain, readable file, so it stays in the queue.")
                continue
            if is_being_written(path, unsure=unattended and status.st_mtime > time.time() - _SETTLE_SECONDS):
                continue
            if not claim:
                order = next_moment(lake, SOURCE, now := utc_now())
                claim, count, size = Claim(self._folder / f".claim-{order:{_STAMP}}-{now:{_STAMP}}"), 0, 0
                claim.folder.mkdir()
            path.rename(claim.folder / os.fsdecode(b"%05d-%s" % (count, os.fsencode(path.name)[-240:])))
            count, size = count + 1, size + status.st_size
            if count == _CLAIM_FILES or size > _CLAIM_BYTES:
                yield replace(claim, is_large=True)
                claim = None
        if claim:
            yield replace(claim, is_large=count > _FEW_FILES or size > _FEW_BYTES)

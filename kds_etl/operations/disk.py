"""Whether the workspace's disk can still be written."""

import errno
import tempfile

from sqlalchemy.exc import OperationalError

from kds_etl.ledger import open_ledger
from kds_etl.pipeline.adapter import Problem
from kds_etl.pipeline.workspace import Workspace
from kds_etl.settings.production import is_postgresql, is_s3

# About what the smallest run writes.
_PROBE_BYTES = 256 << 10


def disk_problems(workspace: Workspace) -> list[Problem]:
    """If the disk is full, it also opens the workspace's ledger in a way that needs no room."""
    settings = workspace.settings
    folders = [workspace.data] + ([] if is_s3(settings.lake) else [workspace.root / settings.lake])
    for folder in (folder for folder in folders if folder.is_dir()):
        try:
            with tempfile.TemporaryFile(dir=folder) as file:
                file.write(bytes(_PROBE_BYTES))
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                _open_ledger_anyhow(workspace)
                message = f"The disk of {folder} is full: {error.strerror}. Make room, and the next run goes on."
                return [Problem("disk", message)]
    return []


def _open_ledger_anyhow(workspace: Workspace) -> None:
    try:
        workspace.ledger  # noqa: B018
    except OperationalError:
        if is_postgresql(workspace.settings.ledger):
            raise
        workspace.ledger = open_ledger(workspace.settings.ledger, workspace.root, is_frozen=True)

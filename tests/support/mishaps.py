"""What can happen to a process and to its stores."""

import contextlib
import sqlite3
from itertools import count

import pytest

from kds_etl.lake.folder import FolderLake
from kds_etl.ledger import Ledger
from kds_etl.ledger.checkpoints import Checkpoints
from kds_etl.ledger.database import sqlite_engine
from kds_etl.ledger.packages import Packages
from kds_etl.ledger.states import States
from kds_etl.pipeline import runner
from kds_etl.sources.kds_cdc.intake.folder_queue import Claim
from kds_etl.warehouse.duckdb import DuckDbWarehouse

WRITES = [
    (FolderLake, "put_file"),
    (FolderLake, "delete"),
    (Packages, "add"),
    (Claim, "release"),
    (Ledger, "start"),
    (Ledger, "succeed"),
    (DuckDbWarehouse, "transact"),
]
RECOVERY_WRITES = [(Ledger, "adopt"), (Ledger, "hand_over"), (Checkpoints, "rewind"), (States, "put")]


class Killed(BaseException):
    pass


@contextlib.contextmanager
def dying_after(writes, kinds=(*WRITES, *RECOVERY_WRITES)):
    """The process dies once it has made that many writes. Like a killed one, it cannot record its failure."""
    made = count(1)

    def counted(write):
        def wrapper(*arguments, **options):
            result = write(*arguments, **options)
            if next(made) == writes:
                raise Killed
            return result

        return wrapper

    with pytest.MonkeyPatch.context() as patch, contextlib.suppress(Killed):
        for owner, name in kinds:
            patch.setattr(owner, name, counted(getattr(owner, name)))
        patch.setattr(runner, "record_failure", lambda *_: None)
        yield


def lose_ledger(site):
    sqlite_engine(site.root / "data/ledger.sqlite").dispose()
    for path in site.root.glob("data/ledger.sqlite*"):
        path.unlink()


def copy_ledger(source, target):
    with contextlib.closing(sqlite3.connect(source)) as old, contextlib.closing(sqlite3.connect(target)) as new:
        old.backup(new)

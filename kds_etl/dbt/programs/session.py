"""Parses the project once, so that a program can choose and adjust nodes before dbt runs them."""

import gc
import os
import sys
import threading
import time
from collections.abc import Callable, Collection, Sequence
from typing import Any, NoReturn

from kds_etl.errors import KdsEtlError

_CHOSEN = "kds_etl_chosen"


class Session:
    def __init__(self, options: Sequence[str]) -> None:
        """`options` go to every command."""
        from dbt.cli.main import dbtRunner
        from dbt.exceptions import UninstalledPackagesFoundError

        self._options = list(options)
        parse = ["parse", *options, "--no-write-json"]
        parsed = dbtRunner().invoke(parse)
        if isinstance(parsed.exception, UninstalledPackagesFoundError):
            _checked(dbtRunner().invoke(["deps", *options]))
            parsed = dbtRunner().invoke(parse)
        self.manifest: Any = _checked(parsed).result

    def run(self, arguments: Sequence[str], unique_ids: Collection[str]) -> Any:
        """The command's result for exactly these nodes. It raises only if the command as a whole fails."""
        from dbt.cli.main import dbtRunner

        nodes = self.manifest.nodes | self.manifest.functions
        # A selector by name would also take every node in a folder of that name.
        for unique_id in unique_ids:
            nodes[unique_id].tags = [*nodes[unique_id].tags, _CHOSEN]
        selection = ["--select", f"tag:{_CHOSEN}", "--indirect-selection", "empty"]
        return _checked(dbtRunner(self.manifest).invoke([*arguments, *self._options, *selection]))


def _checked(outcome: Any) -> Any:
    if outcome.exception:
        raise KdsEtlError(str(outcome.exception))
    return outcome


def run_program(main: Callable[[], None]) -> NoReturn:
    """An expected error is the last thing on standard error, and the exit status is then 1."""
    # dbt's imports and its manifest make many objects and little garbage.
    gc.set_threshold(500_000)
    threading.Thread(target=_exit_with_parent, args=(os.getppid(),), daemon=True).start()
    try:
        main()
    except KdsEtlError as error:
        sys.exit(str(error))
    finally:
        gc.freeze()
    sys.exit()


def _exit_with_parent(parent: int) -> None:
    """The parent holds the locks, and they end with it."""
    while os.getppid() == parent:
        time.sleep(0.1)
    os._exit(1)

"""What every child process of a command does."""

import multiprocessing
import os
import threading


def exit_with_parent() -> None:
    """From now on, however the parent ends."""
    threading.Thread(target=_wait_for_parent, daemon=True).start()


def _wait_for_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)

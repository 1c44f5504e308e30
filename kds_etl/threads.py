"""Overlaps DuckDB statements, each of which leaves a core idle while it is planned and as it ends."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


def two_at_a_time(work: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """All the work has ended when it returns or raises. After an error or Ctrl-C, no more of it begins."""
    if len(items) < 2:
        return [work(item) for item in items]
    with ThreadPoolExecutor(2) as threads:
        futures: list[Future[R]] = []
        try:
            for item in items:
                futures.append(threads.submit(work, item))
            return [future.result() for future in futures]
        finally:
            _wait_whatever_happens([future for future in futures if not future.cancel()])


def _wait_whatever_happens(futures: list[Future[R]]) -> None:
    """The caller goes on to close DuckDB, which fails or aborts the process while a statement runs."""
    try:
        wait(futures)
    except KeyboardInterrupt:
        _wait_whatever_happens(futures)
        raise

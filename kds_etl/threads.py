"""Overlaps DuckDB statements, each of which leaves a core idle while it is planned and as it ends."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


def two_at_a_time(work: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """All the work has ended when it returns or raises. After an error or Ctrl-C, no more of it begins."""
    if len(items) < 2:
        return [work(item) for item in items]
    with ThreadPoolExecutor(2) as threads:
        return list(threads.map(work, items))

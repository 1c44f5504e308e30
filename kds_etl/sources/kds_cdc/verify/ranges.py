"""Conditions on a key of several columns, in SQL that every database can use an index for."""

from collections.abc import Sequence

# The rows that one statement reads. The warehouse has no index, so each of its ranges costs a scan of the key.
SOURCE_ROWS = 100_000
WAREHOUSE_ROWS = {"duckdb": 500_000, "redshift": 100_000}


def after(key: Sequence[str], bound: Sequence[str]) -> str:
    return _compared(key, bound, ">", ">")


def up_to(key: Sequence[str], bound: Sequence[str]) -> str:
    return _compared(key, bound, "<", "<=")


def _compared(key: Sequence[str], bound: Sequence[str], strictly: str, last: str) -> str:
    if len(key) == 1:
        return f"{key[0]} {last} {bound[0]}"
    rest = _compared(key[1:], bound[1:], strictly, last)
    return f"({key[0]} {strictly} {bound[0]} or ({key[0]} = {bound[0]} and {rest}))"

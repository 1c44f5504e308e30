"""Queries that DuckDB plans once. On a few rows, planning a long query takes ten times as long as running it.

DuckDB plans again whatever reads a table or a file, so the rows are given as a parameter.
"""

import json
import secrets
from collections.abc import Mapping
from typing import TYPE_CHECKING

import orjson

from kds_etl.warehouse.sql import literal

if TYPE_CHECKING:
    import pyarrow as pa
    from duckdb import DuckDBPyConnection

_MOST_PLANS = 100


def given_rows_sql(columns: Mapping[str, str]) -> str:
    """The rows that `Plans.run` is given, with these names and types."""
    return f"(select unnest(from_json($1::varchar, {literal(json.dumps([columns]))}), recursive := true))"


class Plans:
    """They last as long as the connection, which only one thread may use."""

    def __init__(self, connection: "DuckDBPyConnection") -> None:
        self._connection = connection
        # The name of each query, the last used last.
        self._names: dict[str, str] = {}

    def run(self, select: str, rows: list[dict[str, object]]) -> "pa.Table":
        db, names = self._connection, self._names
        if not (name := names.pop(select, None)):
            if len(names) >= _MOST_PLANS:
                db.execute(f"deallocate {names.pop(next(iter(names)))}")
            name = f"plan_{secrets.token_hex(8)}"
            db.execute(f"prepare {name} as {select}")
        names[select] = name
        # EXECUTE takes no bound values.
        db.execute("set variable given_rows = ?", [orjson.dumps(rows).decode()])
        return db.sql(f"execute {name}(getvariable('given_rows'))").to_arrow_table()

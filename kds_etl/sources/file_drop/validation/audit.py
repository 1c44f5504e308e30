"""A session's DuckDB database, and the admin tables that record everything it does."""

import json
import time
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any

import duckdb
import pyarrow as pa

from kds_etl.sources.file_drop.validation.issues import Issue

FORMAT_VERSION = 1
ADMIN_TABLES = {
    "sessions": """session_id varchar, format_version integer, options varchar, status varchar, error varchar,
        started_at timestamp, finished_at timestamp""",
    "entries": """entry_id integer, file varchar, sha256 varchar, contract varchar, content_table varchar,
        status varchar, rows_read bigint, rows_passed bigint, rows_set_aside bigint""",
    "states": "entry_id integer, from_state varchar, to_state varchar, reason varchar, changed_at timestamp",
    "executions": "entry_id integer, purpose varchar, sql varchar, parameters varchar, seconds double, error varchar",
    "issues": """entry_id integer, line bigint, "column" varchar, value varchar, rule varchar, severity varchar,
        message varchar, remediation varchar""",
}


def now() -> datetime:
    return datetime.now(UTC).replace(tzinfo=None)


class Audit:
    """States and executions wait in lists until `flush`, so they outlive a failure to create their tables."""

    def __init__(self) -> None:
        # A contract's SQL can reach neither files nor the network.
        self.db = duckdb.connect(config={"enable_external_access": False, "autoinstall_known_extensions": False})
        self.states: list[dict[str, Any]] = []
        self.executions: list[dict[str, Any]] = []
        self._current: dict[int | None, str] = {}

    def create_tables(self) -> None:
        for table, columns in ADMIN_TABLES.items():
            self.execute("init", f"create table {table} ({columns})")

    def move(self, entry_id: int | None, state: str, reason: str | None = None) -> None:
        """Record that an entry, or with no id the session, has reached a state."""
        change = {"from_state": self._current.get(entry_id), "to_state": state, "reason": reason, "changed_at": now()}
        self.states.append({"entry_id": entry_id, **change})
        self._current[entry_id] = state

    def execute(
        self, purpose: str, sql: str, parameters: Mapping[str, object] | None = None, entry_id: int | None = None
    ) -> None:
        started, failure = time.perf_counter(), None
        try:
            if len(self.db.extract_statements(sql)) != 1:
                raise duckdb.ParserException("a rule must be one expression")
            self.db.execute(sql, parameters)
        except duckdb.Error as error:
            failure = str(error)
            raise
        finally:
            outcome = {"seconds": round(time.perf_counter() - started, 6), "error": failure}
            bound = json.dumps(parameters, default=str) if parameters else None
            self.executions.append(
                {"entry_id": entry_id, "purpose": purpose, "sql": sql, "parameters": bound, **outcome}
            )

    def report(self, entry_id: int, issues: Iterable[Issue] | pa.Table) -> None:
        rows = issues if isinstance(issues, pa.Table) else pa.Table.from_pylist([asdict(issue) for issue in issues])
        if rows.num_rows:
            self._append("issues", rows.append_column("entry_id", pa.repeat(entry_id, rows.num_rows)))

    def flush(self, session: dict[str, Any], entries: list[dict[str, Any]]) -> None:
        tables = {"sessions": [session], "entries": entries, "states": self.states, "executions": self.executions}
        for table, rows in tables.items():
            self.db.execute(f"delete from {table}")
            if rows:
                self._append(table, pa.Table.from_pylist(rows))

    def _append(self, table: str, rows: pa.Table) -> None:
        self.db.register("appended", rows)
        self.db.execute(f"insert into {table} by name select * from appended")
        self.db.unregister("appended")

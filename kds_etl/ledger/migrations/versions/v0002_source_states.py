"""One state for each source and tenant, and a table of decisions, in place of several kinds of note."""

from collections import defaultdict
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

_REPLACED_NOTES = ("versions", "built", "stamp", "failure", "remarks", "choices", "withdrawn")


def upgrade() -> None:
    op.add_column("raw_batches", sa.Column("taken_as", sa.String))
    op.add_column("raw_batches", sa.Column("is_partial", sa.Boolean))
    no_run = sa.text("run_id is null")
    op.create_index(
        "batches_without_run", "batches", ["source_type", "tenant_id"], sqlite_where=no_run, postgresql_where=no_run
    )
    states = op.create_table(
        "source_states",
        sa.Column("source_type", sa.String, primary_key=True),
        sa.Column("tenant_id", sa.String, primary_key=True),
        sa.Column("journal", sa.Integer),
        sa.Column("state", sa.JSON, nullable=False),
    )
    decisions = op.create_table(
        "decisions",
        sa.Column("source_type", sa.String, primary_key=True),
        sa.Column("tenant_id", sa.String, primary_key=True),
        sa.Column("kind", sa.String, primary_key=True),
        sa.Column("key", sa.String, primary_key=True),
        sa.Column("value", sa.JSON),
    )
    connection = op.get_bind()
    notes = sa.table(
        "notes", sa.column("source_type"), sa.column("tenant_id"), sa.column("name"), sa.column("value", sa.JSON)
    )
    is_replaced = notes.c.name.in_(_REPLACED_NOTES)
    found: defaultdict[tuple[Any, Any], dict[Any, Any]] = defaultdict(dict)
    for source_type, tenant_id, name, value in connection.execute(sa.select(notes).where(is_replaced)):
        found[source_type, tenant_id][name] = value
    for source_type, tenant_id, number in connection.exec_driver_sql(
        "select source_type, tenant_id, max(number) from raw_batches group by 1, 2"
    ):
        found[source_type, tenant_id]["last_raw_number"] = number
    for (source_type,) in connection.exec_driver_sql(
        "select distinct source_type from failed_packages where tenant_id is null"
    ):
        found.setdefault((source_type, ""), {})
    for (source_type, tenant_id), own in found.items():
        scope = {"source_type": source_type, "tenant_id": tenant_id}
        # With no `journal`, the next run writes the lake's journal from this ledger.
        connection.execute(states.insert(), scope | {"journal": None, "state": _state(own)})
        made = [("choice", key, choice) for key, choice in own.get("choices", {}).items()]
        for kind, key, value in made + [("withdrawn", file_id, None) for file_id in own.get("withdrawn", ())]:
            connection.execute(decisions.insert(), scope | {"kind": kind, "key": key, "value": value})
    connection.execute(notes.delete().where(is_replaced))


def _state(notes: dict[str, Any]) -> dict[str, Any]:
    """Its versions match no release's, so each tenant is reprocessed once. A failed stage then fails again, or not."""
    failures = {
        (remark["step"], remark["business_date"]): remark for remark in notes.get("remarks", ()) if remark["is_error"]
    }
    return {
        "last_raw_number": notes.get("last_raw_number", 0),
        "versions": {"inputs": "0001", "tables": {}, "models": ""} if "versions" in notes else None,
        "is_refilling": notes.get("versions", {}).get("inputs") == "lost",
        "stamp": {"commits": notes.get("stamp", 0)},
        "built": notes.get("built", {}),
        "failures": [
            {"step": step, "day": day, "error": remark["text"], "at": remark["at"], "is_incomplete": True}
            for (step, day), remark in failures.items()
        ],
    }

"""The first format of the ledger."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "batches",
        sa.Column("number", sa.Integer, primary_key=True),
        sa.Column("batch_id", sa.String, nullable=False, unique=True),
        sa.Column("upstream_batch_id", sa.String),
        sa.Column("source_type", sa.String, nullable=False),
        sa.Column("ingestion_mode", sa.String, nullable=False),
        sa.Column("tenant_id", sa.String, nullable=False),
        sa.Column("company_id", sa.String, nullable=False),
        sa.Column("business_date", sa.Date, nullable=False),
        sa.Column("stage", sa.String, nullable=False),
        sa.Column("trigger", sa.String, nullable=False),
        sa.Column("requested_by", sa.String, nullable=False),
        sa.Column("run_id", sa.String),
        sa.Column("status", sa.String, nullable=False),
        sa.Column("started_at", sa.DateTime, nullable=False),
        sa.Column("finished_at", sa.DateTime),
        sa.Column("counts", sa.JSON, nullable=False),
        sa.Column("details", sa.JSON, nullable=False),
        sa.Column("error", sa.Text),
        sa.Index("batches_by_tenant", "tenant_id", "source_type", "stage", "number"),
        sa.Index("batches_by_status", "status", "tenant_id", "source_type"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "raw_batches",
        sa.Column("batch_id", sa.String, primary_key=True),
        sa.Column("number", sa.Integer, nullable=False),
        sa.Column("source_type", sa.String, nullable=False),
        sa.Column("tenant_id", sa.String, nullable=False),
        sa.Column("business_date", sa.Date, nullable=False),
        sa.Column("size", sa.BigInteger, nullable=False),
        sa.Column("next_stage", sa.String),
        sa.Column("waiting_since", sa.DateTime),
        sa.Index("raw_batches_by_partition", "tenant_id", "source_type", "business_date", "number"),
        sa.Index("raw_batches_by_next_stage", "next_stage", "source_type", "tenant_id"),
    )
    op.create_table(
        "raw_files",
        sa.Column("key", sa.String, primary_key=True),
        sa.Column("raw_batch_id", sa.String, nullable=False, index=True),
        sa.Column("position", sa.Integer, nullable=False),
    )
    op.create_table(
        "checkpoints",
        sa.Column("raw_batch_id", sa.String, primary_key=True),
        sa.Column("stage", sa.String, primary_key=True),
        sa.Column("batch_id", sa.String, nullable=False),
        sa.Column("received", sa.BigInteger, nullable=False),
        sa.Column("loaded", sa.BigInteger, nullable=False),
        sa.Column("duplicate", sa.BigInteger, nullable=False),
        sa.Column("ignored", sa.BigInteger, nullable=False),
        sa.Column("set_aside", sa.BigInteger, nullable=False),
    )
    op.create_table(
        "failed_packages",
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("source_type", sa.String, nullable=False),
        sa.Column("ingestion_mode", sa.String, nullable=False),
        sa.Column("tenant_id", sa.String),
        sa.Column("raw_batch_id", sa.String, index=True),
        sa.Column("stage", sa.String),
        sa.Column("reason", sa.Text, nullable=False),
        sa.Column("count", sa.BigInteger, nullable=False),
        sa.Column("files", sa.JSON, nullable=False),
        sa.Column("details", sa.JSON, nullable=False),
        sa.Column("created_at", sa.DateTime, nullable=False),
        sa.Column("resolution", sa.String, index=True),
    )
    op.create_table(
        "notes",
        sa.Column("source_type", sa.String, primary_key=True),
        sa.Column("name", sa.String, primary_key=True),
        sa.Column("tenant_id", sa.String, primary_key=True),
        sa.Column("value", sa.JSON, nullable=False),
    )

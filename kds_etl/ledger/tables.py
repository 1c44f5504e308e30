"""The ledger's tables as this release has them. A change here needs a migration, which a test enforces."""

import sqlalchemy as sa

metadata = sa.MetaData()


class Message(sa.TypeDecorator[str]):
    """Text that may quote input. PostgreSQL refuses a NUL, and no database takes half a surrogate pair."""

    impl, cache_ok = sa.Text, True

    def process_bind_param(self, value: str | None, dialect: sa.Dialect) -> str | None:
        return value and value.encode(errors="backslashreplace").decode().replace("\0", "\\x00")


batches = sa.Table(
    "batches",
    metadata,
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
    sa.Column("error", Message),
    sa.Index("batches_by_tenant", "tenant_id", "source_type", "stage", "number"),
    sa.Index("batches_by_status", "status", "tenant_id", "source_type"),
    sqlite_autoincrement=True,
)
# Of the rows with no `run_id`. That is said when it is created, since naming a dialect here would import it.
without_run = sa.Index("batches_without_run", batches.c.source_type, batches.c.tenant_id)

# The unit of work: what one extract_raw batch took in, and the stage that must take it next, if any.
raw_batches = sa.Table(
    "raw_batches",
    metadata,
    sa.Column("batch_id", sa.String, primary_key=True),
    sa.Column("number", sa.Integer, nullable=False),
    sa.Column("source_type", sa.String, nullable=False),
    sa.Column("tenant_id", sa.String, nullable=False),
    sa.Column("business_date", sa.Date, nullable=False),
    sa.Column("size", sa.BigInteger, nullable=False),
    sa.Column("next_stage", sa.String),
    sa.Column("waiting_since", sa.DateTime),
    # The tenant's id when it was taken in. Null for the present one.
    sa.Column("taken_as", sa.String),
    # True while it is being read again for some tables only.
    sa.Column("is_partial", sa.Boolean),
    sa.Index("raw_batches_by_partition", "tenant_id", "source_type", "business_date", "number"),
    sa.Index("raw_batches_by_next_stage", "next_stage", "source_type", "tenant_id"),
)

raw_files = sa.Table(
    "raw_files",
    metadata,
    sa.Column("key", sa.String, primary_key=True),
    sa.Column("raw_batch_id", sa.String, nullable=False, index=True),
    sa.Column("position", sa.Integer, nullable=False),
)

# The latest pass of each stage over each raw batch. Counts that a stage keeps by table are under `<stage>:<table>`.
checkpoints = sa.Table(
    "checkpoints",
    metadata,
    sa.Column("raw_batch_id", sa.String, primary_key=True),
    sa.Column("stage", sa.String, primary_key=True),
    sa.Column("batch_id", sa.String, nullable=False),
    sa.Column("received", sa.BigInteger, nullable=False),
    sa.Column("loaded", sa.BigInteger, nullable=False),
    sa.Column("duplicate", sa.BigInteger, nullable=False),
    sa.Column("ignored", sa.BigInteger, nullable=False),
    sa.Column("set_aside", sa.BigInteger, nullable=False),
)

failed_packages = sa.Table(
    "failed_packages",
    metadata,
    sa.Column("id", sa.String, primary_key=True),
    sa.Column("source_type", sa.String, nullable=False),
    sa.Column("ingestion_mode", sa.String, nullable=False),
    sa.Column("tenant_id", sa.String),
    sa.Column("raw_batch_id", sa.String, index=True),
    sa.Column("stage", sa.String),
    sa.Column("reason", Message, nullable=False),
    sa.Column("count", sa.BigInteger, nullable=False),
    sa.Column("files", sa.JSON, nullable=False),
    sa.Column("details", sa.JSON, nullable=False),
    sa.Column("created_at", sa.DateTime, nullable=False),
    sa.Column("resolution", sa.String, index=True),
)

source_states = sa.Table(
    "source_states",
    metadata,
    sa.Column("source_type", sa.String, primary_key=True),
    sa.Column("tenant_id", sa.String, primary_key=True),
    sa.Column("journal", sa.Integer),
    sa.Column("state", sa.JSON, nullable=False),
)

decisions = sa.Table(
    "decisions",
    metadata,
    sa.Column("source_type", sa.String, primary_key=True),
    sa.Column("tenant_id", sa.String, primary_key=True),
    sa.Column("kind", sa.String, primary_key=True),
    sa.Column("key", sa.String, primary_key=True),
    sa.Column("value", sa.JSON),
)

# Small facts that no row depends on, such as when a connector was last heard from.
# `tenant_id` is empty for those about a whole source.
notes = sa.Table(
    "notes",
    metadata,
    sa.Column("source_type", sa.String, primary_key=True),
    sa.Column("name", sa.String, primary_key=True),
    sa.Column("tenant_id", sa.String, primary_key=True),
    sa.Column("value", sa.JSON, nullable=False),
)

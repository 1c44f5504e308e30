"""Alembic's entry point. `kds_etl.ledger.database` gives it a connection."""

from alembic import context

from kds_etl.ledger.database import VERSION_TABLE

context.configure(connection=context.config.attributes["connection"], version_table=VERSION_TABLE)
with context.begin_transaction():
    context.run_migrations()

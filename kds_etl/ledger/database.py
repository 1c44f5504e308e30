"""Connects to the ledger's database and brings its format up to date."""

from functools import cache
from pathlib import Path

import sqlalchemy as sa

from kds_etl.errors import PermanentError
from kds_etl.ledger.locks import Locks

FORMAT_VERSION = "0001"
VERSION_TABLE = "kds_etl_ledger_version"


def open_database(path: Path, locks: Locks) -> sa.Engine:
    engine = _engine(sa.URL.create("sqlite", database=str(path)))
    if _version(engine) != FORMAT_VERSION:
        with locks.hold("ledger-migration"):
            _migrate(engine)
    return engine


@cache
def _engine(url: sa.URL) -> sa.Engine:
    """One for each process, so that a long-lived worker keeps its connections and compiled statements."""
    return sa.create_engine(url, connect_args={"timeout": 60}, hide_parameters=True)


def _version(engine: sa.Engine) -> str | None:
    with engine.connect() as connection:
        if not sa.inspect(connection).has_table(VERSION_TABLE):
            return None
        version: str | None = connection.scalar(sa.text(f"select version_num from {VERSION_TABLE}"))
    if version and version > FORMAT_VERSION:
        raise PermanentError(f"The ledger has format {version}, from a newer release. Upgrade kds-etl.")
    return version


def _migrate(engine: sa.Engine) -> None:
    from alembic import command
    from alembic.config import Config

    with engine.connect() as connection:
        if engine.dialect.name == "sqlite":
            connection.exec_driver_sql("pragma journal_mode = wal")
            # The driver begins no transaction for DDL, and a killed migration must leave nothing behind.
            connection.exec_driver_sql("begin immediate")
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", "kds_etl.ledger:migrations")
        command.upgrade(config, "head")
        connection.commit()

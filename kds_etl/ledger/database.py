"""Connects to the ledger's database and brings its format up to date."""

from collections.abc import Mapping
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, cast

import sqlalchemy as sa

from kds_etl.errors import PermanentError
from kds_etl.ledger import tables
from kds_etl.ledger.locks import Locks

FORMAT_VERSION = "0002"
VERSION_TABLE = "kds_etl_ledger_version"
# The server notices a machine that has vanished within a minute, and frees its locks. An idle lock is never cut off.
_SERVER_OPTIONS = (
    "-c tcp_keepalives_idle=30 -c tcp_keepalives_interval=10 -c tcp_keepalives_count=3 -c idle_session_timeout=0"
)


@cache
def sqlite_engine(path: Path) -> sa.Engine:
    """One for each process, so that a long-lived worker keeps its connections and compiled statements."""
    url = sa.URL.create("sqlite", database=str(path))
    return sa.create_engine(url, connect_args={"timeout": 60}, hide_parameters=True)


def frozen_sqlite_engine(path: Path) -> sa.Engine:
    """Reads without the index that SQLite keeps beside the file, for which a full disk has no room."""
    url = sa.URL.create("sqlite", database=path.as_uri(), query={"immutable": "1", "uri": "true"})
    return sa.create_engine(url, hide_parameters=True)


@cache
def postgresql_engine(location: str) -> sa.Engine:
    """libpq reads the password from PGPASSWORD. Each held lock keeps a connection, so the pool has no ceiling."""
    url = sa.make_url(location).set(drivername="postgresql+psycopg2")
    options = f"{_SERVER_OPTIONS} {url.query.get('options', '')}"
    defaults = {"connect_timeout": 10, "keepalives_idle": 30, "application_name": "kds_etl"}
    arguments = {name: value for name, value in defaults.items() if name not in url.query} | {"options": options}
    return sa.create_engine(url, connect_args=arguments, hide_parameters=True, pool_pre_ping=True, max_overflow=-1)


def has_connected() -> bool:
    """Whether this process may hold a connection to a ledger."""
    return bool(sqlite_engine.cache_info().currsize or postgresql_engine.cache_info().currsize)


def ensure_format(engine: sa.Engine, locks: Locks) -> None:
    if _version(engine) != FORMAT_VERSION:
        with locks.hold("ledger-migration"):
            _migrate(engine)


def upsert(engine: sa.Engine, table: sa.Table, values: Mapping[str, Any], changes: Mapping[str, Any]) -> sa.Insert:
    """Inserts `values` or, if their key is taken, applies `changes`. Two processes may do so at once."""
    insert = import_module(f"sqlalchemy.dialects.{engine.dialect.name}").insert(table).values(values)
    return cast(sa.Insert, insert.on_conflict_do_update(index_elements=table.primary_key, set_=changes))


def _version(engine: sa.Engine) -> str | None:
    with engine.connect() as connection:
        if not sa.inspect(connection).has_table(VERSION_TABLE):
            return None
        version: str | None = connection.scalar(sa.text(f"select version_num from {VERSION_TABLE}"))
    if version and version > FORMAT_VERSION:
        raise PermanentError(f"The ledger has format {version}, from a newer release. Upgrade kds-etl.")
    return version


def _migrate(engine: sa.Engine) -> None:
    with engine.connect() as connection:
        if engine.dialect.name == "sqlite":
            connection.exec_driver_sql("pragma journal_mode = wal")
            # The driver begins no transaction for DDL, and a killed migration must leave nothing behind.
            connection.exec_driver_sql("begin immediate")
        if sa.inspect(connection).has_table(VERSION_TABLE):
            run_migrations(connection)
        else:
            _create(connection)
        connection.commit()


def run_migrations(connection: sa.Connection) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "kds_etl.ledger:migrations")
    command.upgrade(config, "head")


def _create(connection: sa.Connection) -> None:
    """A new ledger is spared Alembic, which takes a tenth of a second to import."""
    tables.without_run.dialect_options[connection.dialect.name]["where"] = sa.text("run_id is null")
    tables.metadata.create_all(connection, checkfirst=False)
    connection.exec_driver_sql(f"create table {VERSION_TABLE} (version_num varchar(32) not null primary key)")
    connection.exec_driver_sql(f"insert into {VERSION_TABLE} values ('{FORMAT_VERSION}')")

"""Each store has a version, and one from a newer release is refused rather than damaged."""

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from kds_etl.errors import PermanentError
from kds_etl.lake import open_lake
from kds_etl.ledger import open_ledger
from kds_etl.ledger.database import FORMAT_VERSION, VERSION_TABLE, run_migrations
from kds_etl.ledger.tables import metadata
from kds_etl.warehouse.duckdb import DuckDbWarehouse
from kds_etl.warehouse.state import WarehouseState, run_all


def test_the_migrations_give_the_ledger_that_a_new_workspace_gets(tmp_path):
    created = open_ledger("ledger.sqlite", tmp_path).engine
    with sa.create_engine("sqlite://").begin() as migrated, created.connect() as new:
        run_migrations(migrated)
        for connection in migrated, new:
            context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
            assert (compare_metadata(context, metadata), context.get_current_revision()) == ([], FORMAT_VERSION)
        indexes = "select sql from sqlite_master where type = 'index' and sql notnull order by name"
        assert migrated.exec_driver_sql(indexes).all() == new.exec_driver_sql(indexes).all()


def test_a_newer_ledger_is_refused(tmp_path):
    with open_ledger("ledger.sqlite", tmp_path).engine.begin() as connection:
        connection.execute(sa.text(f"update {VERSION_TABLE} set version_num = '9999'"))
    with pytest.raises(PermanentError, match="newer release"):
        open_ledger("ledger.sqlite", tmp_path)


def test_a_newer_lake_is_refused(tmp_path):
    open_lake("lake", tmp_path).put("_format_version", b"99")
    with pytest.raises(PermanentError, match="newer release"):
        open_lake("lake", tmp_path)


def test_a_newer_warehouse_is_refused(tmp_path):
    warehouse = DuckDbWarehouse(tmp_path / "warehouse.duckdb", open_lake("lake", tmp_path))
    state = WarehouseState(warehouse)
    state["format"] = 99
    run_all(warehouse, state.save())
    with pytest.raises(PermanentError, match="newer release"):
        WarehouseState(warehouse)

"""Plain dbt on a tenant's staging data. It builds into a development schema, and `curated` is never touched."""

import shutil
import subprocess
from collections.abc import Sequence
from contextlib import closing, suppress

from kds_etl.dbt.process import dbt_command, dbt_environment
from kds_etl.dbt.project import Project
from kds_etl.pipeline.executor.schema import ensure_schema
from kds_etl.pipeline.workspace import Workspace
from kds_etl.settings.models import Tenant
from kds_etl.warehouse import Warehouse, duckdb_file
from kds_etl.warehouse.base import SqlError
from kds_etl.warehouse.duckdb import DuckDbWarehouse
from kds_etl.warehouse.sql import literal, no_rows, quote
from kds_etl.warehouse.state import WarehouseState

DEVELOPMENT_SCHEMA = "dev"


def run_dbt(workspace: Workspace, tenant: Tenant, arguments: Sequence[str]) -> int:
    """Returns dbt's exit status."""
    return (_run_on_a_copy if tenant.engine == "duckdb" else _run_on_redshift)(workspace, tenant, arguments)


def _run_on_redshift(workspace: Workspace, tenant: Tenant, arguments: Sequence[str]) -> int:
    from kds_etl.warehouse.redshift.connection import password
    from kds_etl.warehouse.redshift.names import development_schema

    settings, schema = workspace.settings.redshift[tenant.warehouse], development_schema(tenant.id)
    values = settings.model_dump(exclude_none=True) | {
        "schema": schema,
        "method": "database" if settings.password_env else "iam" if settings.cluster else "iam_role",
    }
    environment = dbt_environment(workspace.dbt_dir, workspace.data / "dbt" / tenant.id, tenant.engine)
    environment |= {f"KDS_ETL_DBT_{name.upper()}": str(value) for name, value in values.items()}
    # dbt scrubs variables with this prefix from its logs.
    environment["DBT_ENV_SECRET_REDSHIFT_PASSWORD"] = password(settings) if settings.password_env else ""
    project = workspace.project(tenant.engine)
    with workspace.ledger.locks.hold(f"dbt.{tenant.id}"):
        with workspace.warehouse(tenant) as warehouse:
            if not project.error:
                ensure_schema(workspace, tenant, warehouse)
            expose_sources(warehouse, project, schema)
        return subprocess.run(dbt_command(arguments), env=environment).returncode


def _run_on_a_copy(workspace: Workspace, tenant: Tenant, arguments: Sequence[str]) -> int:
    """DuckDB admits one process, and runs must go on."""
    folder = workspace.data / "dbt" / tenant.id
    copy = folder / "warehouse.duckdb"
    project = workspace.project(tenant.engine)
    with workspace.ledger.locks.hold(f"dbt.{tenant.id}"):
        # dbt's views name their catalog, so the new copy has the same file name.
        fresh = folder / "fresh" / copy.name
        shutil.rmtree(fresh.parent, ignore_errors=True)
        fresh.parent.mkdir(parents=True)
        with workspace.warehouse(tenant) as warehouse:
            if not project.error:
                ensure_schema(workspace, tenant, warehouse)
            warehouse.execute("checkpoint")
            shutil.copyfile(duckdb_file(workspace.root, tenant.id), fresh)
        with closing(DuckDbWarehouse(fresh, workspace.lake)) as warehouse:
            expose_sources(warehouse, project, DEVELOPMENT_SCHEMA)
            if copy.exists():
                _keep_earlier_builds(warehouse, str(copy))
        copy.with_suffix(".duckdb.wal").unlink(missing_ok=True)
        fresh.replace(copy)
        environment = dbt_environment(workspace.dbt_dir, folder, tenant.engine) | {"KDS_ETL_DBT_DUCKDB": str(copy)}
        return subprocess.run(dbt_command(arguments), env=environment).returncode


def expose_sources(warehouse: Warehouse, project: Project, schema: str) -> None:
    """A view for each dbt source table, in `<schema>_<source>`. What the tenant lacks is empty or null."""
    state = WarehouseState(warehouse)
    for table in project.staging_tables:
        source_schema = quote(f"{schema}_{table.source}")
        select = no_rows(table.columns)
        if stored := {column.name for column in state.columns(table.relation)}:
            values = (f"cast({quote(c.name) if c.name in stored else 'null'} as {c.data_type})" for c in table.columns)
            named = ", ".join(f"{value} as {quote(c.name)}" for value, c in zip(values, table.columns, strict=True))
            select = f"select {named} from {table.sql_name}"
        warehouse.execute(f"create schema if not exists {source_schema}")
        warehouse.execute(warehouse.drop_sql("view", f"{source_schema}.{quote(table.name)}"))
        warehouse.execute(warehouse.create_view_sql(f"{source_schema}.{quote(table.name)}", select))


def _keep_earlier_builds(warehouse: Warehouse, earlier_copy: str) -> None:
    """So that `dbt test` finds what `dbt build` made a moment ago."""
    built = f"database_name = 'earlier' and schema_name = '{DEVELOPMENT_SCHEMA}'"
    warehouse.execute(f"attach {literal(earlier_copy)} as earlier")
    warehouse.execute(f"create schema {DEVELOPMENT_SCHEMA}")
    for (name,) in warehouse.query(f"select table_name from duckdb_tables() where {built}"):
        table = f"{DEVELOPMENT_SCHEMA}.{quote(name)}"
        warehouse.execute(f"create table {table} as from earlier.{table}")
    views = [sql for (sql,) in warehouse.query(f"select sql from duckdb_views() where {built}")]
    warehouse.execute("detach earlier")
    # Views may read each other in any order. One that no longer binds is left for dbt to build again.
    for _ in views:
        for sql in views:
            with suppress(SqlError):
                warehouse.execute(sql)

"""Plain dbt on a tenant's staging data. It builds into a development schema, and `curated` is never touched."""

import re
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from kds_etl.dbt.process import connection_variables, dbt_command, dbt_environment, program_command
from kds_etl.dbt.project import Project
from kds_etl.errors import KdsEtlError
from kds_etl.pipeline.executor.schema import ensure_schema
from kds_etl.pipeline.workspace import Workspace
from kds_etl.settings.models import Tenant
from kds_etl.warehouse import Warehouse, duckdb_file
from kds_etl.warehouse.base import SqlError
from kds_etl.warehouse.duckdb import DuckDbWarehouse
from kds_etl.warehouse.redshift.names import development_schema
from kds_etl.warehouse.sql import fill, literal, quote
from kds_etl.warehouse.state import WarehouseState

DEVELOPMENT_SCHEMA = "dev"
_READING_COMMANDS = frozenset({"show", "test", "compile", "docs"})


def run_dbt(workspace: Workspace, tenant: Tenant, arguments: Sequence[str]) -> int:
    """Returns dbt's exit status."""
    project, folder = workspace.project(tenant.engine), workspace.data / "dbt" / tenant.id
    environment = dbt_environment(workspace.dbt_dir, folder, tenant.engine)
    with workspace.ledger.locks.hold(f"dbt.{tenant.id}"):
        if redshift := workspace.settings.redshift.get(tenant.warehouse):
            from kds_etl.warehouse.redshift.connection import password

            environment |= connection_variables(redshift, schema := development_schema(tenant.id))
            # dbt scrubs variables with this prefix from its logs.
            environment["DBT_ENV_SECRET_REDSHIFT_PASSWORD"] = password(redshift) if redshift.password_env else ""
            opened = workspace.warehouse(tenant)
        else:
            environment |= connection_variables(copy := folder / "warehouse.duckdb", schema := DEVELOPMENT_SCHEMA)
            opened = _fresh_copy(workspace, tenant, copy)
        with opened as warehouse:
            if not project.error:
                ensure_schema(workspace, tenant, warehouse)
            expose_sources(warehouse, project, schema)
            unbuilt = _stand_in_for_models(warehouse, project, schema)
        if unbuilt and not _READING_COMMANDS.isdisjoint(arguments):
            # What fails here fails again below, where dbt says why.
            subprocess.run(program_command("build_first", *unbuilt), env=environment, cwd=workspace.dbt_dir)
        return subprocess.run(dbt_command(arguments), env=environment).returncode


@contextmanager
def _fresh_copy(workspace: Workspace, tenant: Tenant, copy: Path) -> Iterator[Warehouse]:
    """DuckDB admits one process, and runs must go on."""
    # dbt's views name their catalog, so the new copy has the same file name.
    fresh = copy.parent / "fresh" / copy.name
    shutil.rmtree(fresh.parent, ignore_errors=True)
    fresh.parent.mkdir(parents=True)
    if (original := duckdb_file(workspace.root, tenant.id)).exists():
        with workspace.warehouse(tenant) as warehouse:
            if original.with_suffix(".duckdb.wal").exists():
                warehouse.execute("checkpoint")
            shutil.copyfile(original, fresh)
    with closing(DuckDbWarehouse(fresh, workspace.lake)) as warehouse:
        if copy.exists():
            _keep_earlier_builds(warehouse, str(copy))
        yield warehouse
    copy.with_suffix(".duckdb.wal").unlink(missing_ok=True)
    fresh.replace(copy)


def expose_sources(warehouse: Warehouse, project: Project, schema: str) -> None:
    """A view for each dbt source table, in `<schema>_<source>`. What the tenant lacks is empty or null."""
    state = WarehouseState(warehouse)
    for table in project.staging_tables:
        source_schema = quote(f"{schema}_{table.source}")
        select = warehouse.no_rows(table.columns)
        if stored := {column.name for column in state.columns(table.relation)}:
            values = (f"cast({quote(c.name) if c.name in stored else 'null'} as {c.data_type})" for c in table.columns)
            named = ", ".join(f"{value} as {quote(c.name)}" for value, c in zip(values, table.columns, strict=True))
            select = f"select {named} from {table.sql_name}"
        warehouse.execute(f"create schema if not exists {source_schema}")
        warehouse.execute(warehouse.drop_sql("view", f"{source_schema}.{quote(table.name)}"))
        warehouse.execute(warehouse.create_view_sql(f"{source_schema}.{quote(table.name)}", select))


def _stand_in_for_models(warehouse: Warehouse, project: Project, schema: str) -> list[str]:
    """A view for each source-owned model that dbt has not built as a table. Returns the ordinary ones that it lacks."""
    found = warehouse.query("select table_schema, table_name, table_type from information_schema.tables")
    kinds = {(in_schema, name): kind for in_schema, name, kind in found}
    warehouse.execute(f"create schema if not exists {quote(schema)}")
    for model in (model for model in project.models if kinds.get((schema, model.name)) in (None, "VIEW")):
        sql, view = model.sql, f"{quote(schema)}.{quote(model.name)}"
        for table in project.staging_tables:
            sql = sql.replace(table.sql_name, f"{quote(f'{schema}_{table.source}')}.{quote(table.name)}")
        warehouse.execute(warehouse.drop_sql("view", view))
        # It cannot be made over a table that was built from an earlier state of the project.
        with suppress(SqlError):
            warehouse.execute(warehouse.create_view_sql(view, fill(sql, {"curated": quote(schema)})))
    places = {node.unique_id: str(node.relation).split(".", 1) for node in project.ordinary.built}
    return [i for i, (own, name) in places.items() if (re.sub("^curated(?=_|$)", schema, own), name) not in kinds]


def _keep_earlier_builds(warehouse: Warehouse, earlier_copy: str) -> None:
    """So that `dbt test` finds what `dbt build` made a moment ago."""
    built = f"database_name = 'earlier' and regexp_matches(schema_name, '^{DEVELOPMENT_SCHEMA}(_|$)')"
    warehouse.execute(f"attach {literal(earlier_copy)} as earlier")
    for (schema,) in warehouse.query(f"select schema_name from duckdb_schemas() where {built}"):
        warehouse.execute(f"create schema if not exists {quote(schema)}")
    for schema, name in warehouse.query(f"select schema_name, table_name from duckdb_tables() where {built}"):
        table = f"{quote(schema)}.{quote(name)}"
        warehouse.execute(f"create or replace table {table} as from earlier.{table}")
    views = [sql for (sql,) in warehouse.query(f"select sql from duckdb_views() where {built} order by view_oid")]
    warehouse.execute("detach earlier")
    # Views may read each other in any order. One that no longer binds is left for dbt to build again.
    while views and len(unbound := [sql for sql in views if not _binds(warehouse, sql)]) < len(views):
        views = unbound


def _binds(warehouse: Warehouse, create_view: str) -> bool:
    try:
        warehouse.execute(create_view)
    except KdsEtlError:
        return False
    return True

"""Checks each model against its contract on empty tables, and finds the columns of models that have none."""

from contextlib import closing
from dataclasses import replace

import duckdb

from kds_etl.dbt.project import Model, Project
from kds_etl.errors import PermanentError
from kds_etl.warehouse.local import connect
from kds_etl.warehouse.sql import Column, fill, no_rows, portable

_SCHEMAS = {"staging": "staging", "curated": "curated"}


def describe(project: Project) -> Project:
    """The project, compiled for DuckDB, with columns on every model."""
    with closing(connect(":memory:")) as connection:
        connection.execute("create schema staging; create schema curated")
        models = []
        try:
            for item in project.relations.values():
                if isinstance(item, Model):
                    item = replace(item, columns=_columns(connection, item))
                    models.append(item)
                connection.execute(fill(f"create table {item.sql_name} as {no_rows(item.columns)}", _SCHEMAS))
        except duckdb.Error as error:
            raise PermanentError(f"Database Error in {item.name}\n  {error}") from None
    return replace(project, models=tuple(models))


def _columns(connection: duckdb.DuckDBPyConnection, model: Model) -> tuple[Column, ...]:
    rows = connection.execute(fill(f"describe select * from (\n{model.sql}\n)", _SCHEMAS)).fetchall()
    found = tuple(portable(Column(name, kind)) for name, kind, *_ in rows)
    selected, promised = ({column.name.lower() for column in columns} for columns in (found, model.columns))
    if promised and selected != promised:
        faults = [f"{name} is missing from the contract" for name in sorted(selected - promised)]
        faults += [f"{name} is missing from the SQL" for name in sorted(promised - selected)]
        raise PermanentError(f"The model {model.name} does not match its enforced contract: {'; '.join(faults)}.")
    needed = {"key": model.key, "partition": ("tenant_id", "business_date"), "table": ()}[model.replace_by]
    if missing := [name for name in needed if name.lower() not in selected]:
        raise PermanentError(f"The model {model.name} lacks {', '.join(missing)}, which its `replace_by` needs.")
    return model.columns or found

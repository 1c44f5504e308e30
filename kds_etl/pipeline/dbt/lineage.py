"""Which upstream columns each column of a model is computed from."""

from contextlib import suppress
from typing import Any

from sqlglot import exp, parse_one
from sqlglot.errors import SqlglotError
from sqlglot.lineage import lineage

from kds_etl.pipeline.dbt.project import SETTINGS_SOURCE, Project
from kds_etl.warehouse.sql import fill


def column_lineage(project: Project) -> dict[str, dict[str, list[tuple[str, str]]]]:
    """For each model's relation and column, pairs of relation and column. SQL that sqlglot cannot read has none."""
    schema: dict[str, Any] = {"staging": {}, "curated": {}}
    for relation, item in project.relations.items():
        layer, name = relation.split(".", 1)
        schema[layer][name] = {column.name: "unknown" for column in item.columns}
    found = {}
    for model in project.models:
        sql = fill(model.sql, {"staging": "staging", "curated": "curated"})
        with suppress(SqlglotError):
            found[model.relation] = {
                column: sorted(
                    {
                        (f"{table.db}.{table.name}", exp.to_column(node.name).name)
                        for node in root.walk()
                        if isinstance(table := node.expression, exp.Table)
                        and not table.name.startswith(f"{SETTINGS_SOURCE}__")
                    }
                )
                for column, root in lineage(None, _values(sql), schema, dialect="duckdb", trim_selects=False).items()
            }
    return found


def _values(sql: str) -> exp.Expr:
    """Without what only chooses a window's rows, or every captured column would stem from the log's bookkeeping too."""
    tree = parse_one(sql, dialect="duckdb")
    for window in list(tree.find_all(exp.Window)):
        if window.this.find(exp.Column):
            window.set("partition_by", None)
            window.set("order", None)
    return tree

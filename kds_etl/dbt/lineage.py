"""Which upstream columns each column of a model is computed from."""

import json
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sqlglot import exp, parse_one
from sqlglot.errors import SqlglotError
from sqlglot.lineage import lineage
from sqlglot.optimizer.scope import Scope, build_scope

from kds_etl.dbt.project import Project
from kds_etl.identity import SETTINGS_SOURCE
from kds_etl.ledger.records import fingerprint
from kds_etl.warehouse.sql import fill

# For each column, pairs of relation and column.
Origins = dict[str, list[tuple[str, str]]]

_CHOOSING_ROWS = ("where", "group", "having", "qualify", "distinct", "limit", "offset", "sample", "laterals", "pivots")


@dataclass(frozen=True)
class Passage:
    """What a query passes on unchanged from one of its subqueries."""

    # The subquery's name for each of the query's columns that is a plain copy. Both are in lower case.
    columns: dict[str, str]
    keeps_every_row: bool


def column_lineage(project: Project, kept: Path) -> dict[str, Origins]:
    """By each model's relation. It is slow, so `kept` holds the answers for models that have not changed."""
    earlier, found, answers = json.loads(kept.read_bytes()) if kept.exists() else {}, {}, {}
    for model in project.models:
        schema: dict[str, Any] = {}
        for relation in model.parents:
            layer, name = relation.split(".", 1)
            schema.setdefault(layer, {})[name] = {c.name: "unknown" for c in project.relations[relation].columns}
        key = fingerprint(model.sql, schema)
        found[model.relation] = answers[key] = earlier[key] if key in earlier else _origins(model.sql, schema)
    partial = kept.with_suffix(f".{os.getpid()}")
    partial.write_text(json.dumps(answers))
    partial.replace(kept)
    return found


def _origins(sql: str, schema: dict[str, Any]) -> Origins:
    """SQL that sqlglot cannot read has none."""
    try:
        tree = _values(fill(sql, {"staging": "staging", "curated": "curated"}))
        roots = lineage(None, tree, schema, dialect="duckdb", trim_selects=False)
    except SqlglotError:
        return {}
    return {
        column: sorted(
            {
                (f"{table.db}.{table.name}", exp.to_column(node.name).name)
                for node in root.walk()
                if isinstance(table := node.expression, exp.Table) and not table.name.startswith(f"{SETTINGS_SOURCE}__")
            }
        )
        for column, root in roots.items()
    }


def _values(sql: str) -> exp.Expr:
    """Without what only chooses a window's rows, or every captured column would stem from the log's bookkeeping too."""
    tree = parse_one(sql, dialect="duckdb")
    for window in list(tree.find_all(exp.Window)):
        if window.this.find(exp.Column):
            window.set("partition_by", None)
            window.set("order", None)
    return tree


def passage(query: exp.Expr, inner: exp.Expr, columns: Iterable[str]) -> Passage | None:
    """None unless each row of the query stems from one row of `inner`, through the first table of every FROM."""
    scope = build_scope(query)
    return _passage(scope, inner, Passage({name.lower(): name.lower() for name in columns}, True)) if scope else None


def _passage(scope: Scope, inner: exp.Expr, start: Passage) -> Passage | None:
    select = scope.expression.unnest()
    if select is inner:
        return start
    if not isinstance(select, exp.Select) or not (origin := select.args.get("from_")) or select.args.get("group"):
        return None
    alias = origin.this.alias_or_name
    source = scope.sources.get(alias)
    if not isinstance(source, Scope) or scope.outer_columns or not (below := _passage(source, inner, start)):
        return None
    joins = select.args.get("joins") or []
    if any(join.side in ("RIGHT", "FULL") for join in joins):
        return None
    columns: dict[str, str] = {}
    for item in select.expressions:
        value = item.unalias()
        if isinstance(value, exp.Column) and value.table.lower() not in ("", alias.lower()):
            continue
        if value.is_star:
            columns |= _through_star(value if isinstance(value, exp.Star) else value.this, below.columns)
        elif isinstance(value, exp.Column) and value.name.lower() in below.columns:
            columns[item.alias_or_name.lower()] = below.columns[value.name.lower()]
    may_drop_rows = any(select.args.get(clause) for clause in _CHOOSING_ROWS) or not all(map(_keeps_rows, joins))
    return Passage(columns, below.keeps_every_row and not may_drop_rows)


def _through_star(star: exp.Expr, columns: dict[str, str]) -> dict[str, str]:
    """Without those that an EXCLUDE, REPLACE or RENAME names. A pattern could leave out any."""
    named = {identifier.name.lower() for identifier in star.find_all(exp.Identifier)}
    return {} if star.args.get("ilike") else {name: inner for name, inner in columns.items() if name not in named}


def _keeps_rows(join: exp.Join) -> bool:
    """The settings' table of the tenant always has one row."""
    is_tenant = join.kind == "CROSS" and join.this.name == f"{SETTINGS_SOURCE}__tenant"
    return is_tenant or (join.side == "LEFT" and join.kind in ("", "OUTER"))

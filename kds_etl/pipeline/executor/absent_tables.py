"""Lets a model read the tables of sources that its tenant does not use."""

import re
from collections.abc import Collection

from kds_etl.dbt.project import Project
from kds_etl.warehouse import Warehouse
from kds_etl.warehouse.sql import quote

_SPACE = r"(?>\s+|--[^\n]*|/\*.*?\*/)*+"
_LEADING_WITH = re.compile(rf"{_SPACE}with(\s+recursive)?\b", re.IGNORECASE | re.DOTALL)
_AFTER_A_TABLE = (
    "select|where|group|having|qualify|window|order|limit|offset|fetch|union|except|intersect|on|using|join|inner|left|"
    "right|full|cross|natural|asof|semi|anti|positional|pivot|unpivot|tablesample"
)
_ALIAS = rf'{_SPACE}(?!(?:{_AFTER_A_TABLE})\b)[\w"]'


def bind_absent(warehouse: Warehouse, sql: str, project: Project, present: Collection[str]) -> str:
    """Give the query an empty relation, of the right types, for each table that the tenant lacks."""
    stand_ins = []
    for relation, item in project.relations.items():
        if relation not in present and item.sql_name in sql:
            name = quote("absent_" + relation.replace(".", "_"))
            stand_ins.append(f"{name} as ({warehouse.no_rows(item.columns)})")
            sql = _renamed(sql, item.sql_name, name, relation.partition(".")[2])
    if not stand_ins:
        return sql
    # They join the query's own WITH, since Redshift restricts one inside another.
    own = _LEADING_WITH.match(sql)
    return f"{own[0]} {', '.join(stand_ins)},{sql[own.end() :]}" if own else f"with {', '.join(stand_ins)}\n{sql}"


def _renamed(sql: str, old: str, new: str, table_name: str) -> str:
    """A table that has no alias may be called by its own name, as in `toast_orders.amount`."""
    own, table = quote(table_name), re.escape(old)
    if re.search(rf'(?i)\b{re.escape(table_name)}"?\.', sql):
        sql = re.sub(rf"{table}(?=\.)", lambda _: own, sql)
        sql = re.sub(rf"{table}(?!{_ALIAS})", lambda _: f"{new} as {own}", sql, flags=re.IGNORECASE | re.DOTALL)
    return sql.replace(old, new)

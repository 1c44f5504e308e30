"""Points a person's query at one tenant's schemas, and refuses one that reaches further."""

from collections.abc import Iterator, Mapping

import sqlglot
from sqlglot import exp
from sqlglot.errors import ParseError, SqlglotError
from sqlglot.optimizer.normalize_identifiers import normalize_identifiers
from sqlglot.optimizer.scope import traverse_scope

from kds_etl.warehouse.base import SqlError
from kds_etl.warehouse.sql import quote

_SYSTEM_FUNCTIONS = ("pg_", "set_config", "change_", "reboot_")


def confined(sql: str, schemas: Mapping[str, str]) -> str:
    """The query as written, but for its schemas. A table with none is in `curated`."""
    for start, end, text in sorted(_edits(_parse(sql), schemas), reverse=True):
        sql = sql[:start] + text + sql[end:]
    return sql


def _parse(sql: str) -> exp.Query:
    try:
        statements = [s for s in sqlglot.parse(sql, "redshift") if s and not isinstance(s, exp.Semicolon)]
    except SqlglotError as error:
        faults = error.errors[:1] if isinstance(error, ParseError) else []
        where = "".join(f" at line {fault['line']}, near {fault['highlight']}" for fault in faults)
        raise SqlError(f"The query has a syntax error{where}.") from None
    if not statements:
        raise SqlError("The query is empty.")
    query = statements[0]
    if len(statements) > 1 or not isinstance(query, exp.Query) or query.find(exp.Into, exp.DML, exp.Command):
        raise SqlError("The warehouse is read-only here: give one SELECT.")
    for call in query.find_all(exp.Anonymous):
        if call.name.lower().startswith(_SYSTEM_FUNCTIONS) or isinstance(call.parent, exp.Dot):
            raise SqlError(f"A query may not call {call.name}.")
    return normalize_identifiers(query, dialect="redshift")


def _edits(query: exp.Query, schemas: Mapping[str, str]) -> Iterator[tuple[int, int, str]]:
    # sqlglot takes `from t as s, s.u` for an array within `t`, where the server may find the table `u` of schema `s`.
    for clause in query.find_all(exp.From, exp.Join):
        if not isinstance(clause.this, exp.Table | exp.Subquery | exp.Values):
            raise _out_of_bounds(clause.this)
    own = {**schemas, **{name: name for name in schemas.values()}}
    of_ctes = {id(t) for scope in traverse_scope(query) for t in scope.tables if t.name in scope.cte_sources}
    for node in query.find_all(exp.Table, exp.Column):
        schema = node.args.get("db")
        if schema and schema.name.startswith(f"{schemas['curated']}$"):
            own[schema.name] = schema.name
        is_function = isinstance(node, exp.Table) and not isinstance(node.this, exp.Identifier)
        if is_function or node.args.get("catalog") or (schema and schema.name not in own):
            raise _out_of_bounds(node)
        if schema:
            yield schema.meta["start"], schema.meta["end"] + 1, quote(own[schema.name])
        elif isinstance(node, exp.Table) and id(node) not in of_ctes:
            yield node.this.meta["start"], node.this.meta["start"], f"{quote(schemas['curated'])}."


def _out_of_bounds(node: exp.Expr) -> SqlError:
    return SqlError(f"A query may read only the tenant's `curated` and `staging`, not {node.sql('redshift')}.")

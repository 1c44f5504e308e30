"""What Redshift rejects, or gets wrong in silence, and PostgreSQL accepts. The list is not known to be complete."""

import re
from functools import lru_cache

import sqlglot
from sqlglot import exp
from sqlglot.dialects.redshift import Redshift
from sqlglot.optimizer.scope import traverse_scope

Type = exp.DataType.Type
_ABSENT_TYPES = {Type.JSON, Type.JSONB, Type.UUID, Type.ARRAY, Type.SERIAL, Type.BIGSERIAL, Type.VARBINARY}
_ABSENT_FUNCTIONS = r"string_agg|array_agg|generate_series|width_bucket|substr|unnest|concat_ws|make_date|make_interval"
_LEADER_ONLY = r"\b(now|age|clock_timestamp)\s*\(|\b(current_timestamp|localtimestamp)\b"
_NEEDS_NO_FRAME = (exp.RowNumber, exp.Rank, exp.DenseRank, exp.Lag, exp.Lead, exp.Ntile, exp.CumeDist, exp.PercentRank)
_RESERVED = Redshift.Generator.RESERVED_KEYWORDS
_NOT_CODE = re.compile(r"""--[^\n]*|/\*.*?\*/|'(?:[^'\\]|\\.|'')*'|"[^"]*\"""", re.DOTALL)


def _own(select, *kinds):
    return [node for node in select.find_all(*kinds) if node.parent_select is select]


def _orderings(select):
    return {group.expression.sql() for group in _own(select, exp.WithinGroup)}


def _lacks_frame(window):
    function = window.this.this if isinstance(window.this, exp.IgnoreNulls) else window.this
    return window.args.get("order") and not window.args.get("spec") and not isinstance(function, _NEEDS_NO_FRAME)


def _defines_with_in_with(node):
    return bool(node.find_ancestor(exp.CTE))


def _correlations(tree):
    """Each subquery that reads an outer table by its alias, and how many levels out that table is."""
    for scope in traverse_scope(tree) if isinstance(tree, exp.Query) else ():
        for column in _own(scope.expression, exp.Column):
            owner, levels = scope, 0
            while column.table and owner and column.table not in owner.selected_sources:
                owner, levels = owner.parent, levels + isinstance(owner.expression, exp.Select)
            if owner and levels:
                yield scope.expression, levels


def _correlated(test):
    return lambda node: (
        not node.find_ancestor(exp.Query) and any(test(query, levels) for query, levels in _correlations(node))
    )


def _is_limited_operand(select):
    parent = select.parent
    return select.args.get("limit") and isinstance(parent, exp.Subquery) and isinstance(parent.parent, exp.SetOperation)


def _is_reserved(name):
    follows_dot = name.arg_key == "this" and isinstance(name.parent, exp.Column) and name.parent.table
    return not name.quoted and not follows_dot and name.name.lower() in _RESERVED


def _has_constant_relation(query):
    """Such as a stand-in for an empty table. Its columns are constants, through any number of subqueries."""
    return any(
        isinstance(cte.this, exp.Select) and cte.this.args.get("where") and not cte.this.find(exp.Column)
        for cte in query.find_all(exp.CTE)
    )


def _reads_a_table(query):
    own = {cte.alias for cte in query.root().find_all(exp.CTE)}
    return any(table.db or table.name not in own for table in query.root().find_all(exp.Table))


def _is_bare(*types):
    return lambda node: node.this in types and not node.expressions


# Rules about the statement's words, once strings, quoted names and comments are taken out.
BY_TEXT = {
    "TRUNCATE commits the transaction": r"^\s*truncate\b",
    "savepoint": r"^\s*(savepoint|release|rollback\s+to)\b",
    "index, sequence or trigger": r"^\s*create\s+(unique\s+)?(index|sequence|trigger)\b",
    "change of a column's type": r"^\s*alter\s+table\b.*\balter\s+column\b.*\btype\s+(?!varchar)",
    "two columns added at once": r"^\s*alter\s+table\b.*\badd\s+column\b.*,\s*add\b",
    "ADD COLUMN IF NOT EXISTS": r"\badd\s+column\s+if\b",
    "MERGE with a condition": r"\bwhen\s+(not\s+)?matched\s+and\b",
    "absent function": rf"\b({_ABSENT_FUNCTIONS})\s*\(",
    "function of the leader node only": _LEADER_ONLY,
    "IS DISTINCT FROM": r"\bis\s+(not\s+)?distinct\s+from\b",
    "CTE marked as materialized": r"\bas\s+(not\s+)?materialized\b",
    # trinodb/trino#793, awslabs/mcp#3273
    "READ ONLY can refuse a view": r"^\s*begin\b.*\bread\s+only\b",
    "lock with a mode": r"^\s*lock\b.*\bmode\b",
}
# Rules about a node of its tree.
BY_NODE = {
    "FILTER": (exp.Filter, bool),
    "DISTINCT ON": (exp.Distinct, lambda node: node.args.get("on")),
    "ordered window with no frame": (exp.Window, _lacks_frame),
    "RANGE frame": (exp.WindowSpec, lambda node: node.args["kind"].lower() != "rows"),
    # fivetran/dbt_shopify_source#90, metabase/metabase#70088
    "constant in PARTITION BY": (
        exp.Window,
        lambda node: any(not part.find(exp.Column) for part in node.args.get("partition_by") or ()),
    ),
    "relation of constants, which a window above it may be partitioned by": (exp.With, _has_constant_relation),
    # The developer guide's page on PERCENTILE_CONT
    "percentile with no real table": (exp.PercentileCont, lambda node: not _reads_a_table(node)),
    "named window": (exp.Select, lambda node: node.args.get("windows")),
    "DISTINCT in a window": (exp.Window, lambda node: node.this.find(exp.Distinct)),
    "two percentile orderings": (exp.Select, lambda node: len(_orderings(node)) > 1),
    "percentile beside a DISTINCT aggregate": (
        exp.Select,
        lambda node: _orderings(node) and any(d.parent is not node for d in _own(node, exp.Distinct)),
    ),
    "PERCENTILE_DISC as an aggregate": (exp.PercentileDisc, lambda node: not node.find_ancestor(exp.Window)),
    "alias in DELETE": (exp.Delete, lambda node: node.this.alias),
    "VALUES as a table": (exp.Values, lambda node: not isinstance(node.parent, exp.Insert)),
    "CONCAT of three": (exp.Concat, lambda node: len(node.expressions) > 2),
    "ON CONFLICT": (exp.OnConflict, bool),
    "RETURNING": (exp.Returning, bool),
    "LATERAL": (exp.Lateral, bool),
    "absent type": (exp.DataType, lambda node: node.this in _ABSENT_TYPES),
    "text with no size is 256 bytes": (exp.DataType, _is_bare(Type.TEXT, Type.VARCHAR)),
    "decimal with no scale is whole": (exp.DataType, _is_bare(Type.DECIMAL)),
    "varchar above 65535": (
        exp.DataType,
        lambda node: node.this == Type.VARCHAR and any(int(size.name) > 65535 for size in node.expressions),
    ),
    "AVG of an uncast value may be whole": (exp.Avg, lambda node: not isinstance(node.this, exp.Cast)),
    "boolean cast to text": (
        exp.Cast,
        lambda node: node.to.is_type(*exp.DataType.TEXT_TYPES) and isinstance(node.this.unnest(), exp.Predicate),
    ),
    "key constraint is trusted but not enforced": (
        (exp.PrimaryKey, exp.PrimaryKeyColumnConstraint, exp.UniqueColumnConstraint, exp.CheckColumnConstraint),
        bool,
    ),
    "LIMIT on a part of a union": (exp.Select, _is_limited_operand),
    "WITH inside a WITH": (exp.With, _defines_with_in_with),
    "correlation that skips a level": (exp.Query, _correlated(lambda query, levels: levels > 1)),
    "correlation beside a window": (exp.Query, _correlated(lambda query, levels: _own(query, exp.Window))),
    "reserved word as a name": (exp.Identifier, _is_reserved),
    # Redshift keeps 127 bytes. PostgreSQL would cut at 63 without a word, and so hide a clash.
    "name above 63 bytes": (exp.Identifier, lambda node: len(node.name.encode()) > 63),
}
UTILITY_PARAMETERS = "parameter outside SELECT, INSERT, UPDATE and DELETE"
UNREADABLE = "SQL that the rules cannot read"


@lru_cache(maxsize=2000)
def violations(sql, has_parameters=False):
    """The names of the rules that a statement breaks, once it is rid of what only Redshift understands."""
    code = _NOT_CODE.sub(" x ", re.sub(r"(?s)^(\s*(--[^\n]*|/\*.*?\*/))*", "", sql))
    found = [name for name, pattern in BY_TEXT.items() if re.search(pattern, code, re.IGNORECASE | re.DOTALL)]
    verb = code.lower().replace("(", " ").split()[0]
    if has_parameters and verb not in ("select", "with", "insert", "update", "delete"):
        found.append(UTILITY_PARAMETERS)
    if found or verb not in ("select", "with", "insert", "update", "delete", "create"):
        return found
    try:
        tree = sqlglot.parse_one(sql.replace("\\'", "''"), read="postgres")
    except sqlglot.errors.SqlglotError:
        return [UNREADABLE]
    if isinstance(tree, exp.Command):
        return [UNREADABLE]
    nodes = list(tree.walk())
    return [name for name, (kind, test) in BY_NODE.items() if any(isinstance(n, kind) and test(n) for n in nodes)]

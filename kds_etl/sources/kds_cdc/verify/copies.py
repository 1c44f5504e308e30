"""Where a captured table's rows can be read in the warehouse: its curated table, and the log's current rows."""

from collections.abc import Iterator
from dataclasses import dataclass

from sqlglot import exp, parse_one
from sqlglot.errors import SqlglotError

from kds_etl.dbt.lineage import passage
from kds_etl.dbt.project import Model, Project
from kds_etl.sources.kds_cdc.declarations import CapturedColumn, CapturedTable
from kds_etl.sources.kds_cdc.settings import SOURCE
from kds_etl.warehouse.sql import Column, fill

BATCH = "_etl_batch_id"


@dataclass(frozen=True)
class Copy:
    name: str
    # What follows FROM.
    sql: str
    # Its own name for each captured column that it holds unchanged, and for BATCH.
    columns: dict[str, str]
    has_every_row: bool = True


def copies_of(table: CapturedTable, project: Project, engine: str) -> tuple[Copy | None, Copy | None]:
    """The curated table, if one keeps the key, and the log's current rows, if any model reads them."""
    found = list(_readers(table, project, engine))
    logs = [_log_copy(table, rows, engine) for _, _, rows in found]
    curated = [
        (not model.is_view, model.name == f"kds_{table.name}", copy.has_every_row, len(copy.columns), copy)
        for (model, query, rows), log in zip(found, logs, strict=True)
        if (copy := _curated_copy(table, model, query, rows, log))
    ]
    best = max(curated, key=lambda ranked: ranked[:-1])[-1] if curated else None
    return best, max(logs, key=lambda log: len(log.columns), default=None)


def _readers(table: CapturedTable, project: Project, engine: str) -> Iterator[tuple[Model, exp.Expr, exp.Select]]:
    """Each model that calls `cdc_current_rows` for the table, with its query and the macro's part of it."""
    for model in project.models:
        if table.staging.relation not in model.parents:
            continue
        try:
            query = parse_one(fill(model.sql, {"staging": "staging", "curated": "curated"}), dialect=engine)
        except SqlglotError:
            continue
        for select in query.find_all(exp.Select):
            is_the_macro = any(join.alias_or_name == "set_aside" for join in select.args.get("joins") or [])
            if is_the_macro and any(read.name == f"{SOURCE}__{table.name}" for read in select.find_all(exp.Table)):
                yield model, query, select


def _log_copy(table: CapturedTable, rows: exp.Select, engine: str) -> Copy:
    named = {column.name.lower() for column in rows.find_all(exp.Column) if column.this.args.get("quoted")}
    select = rows.copy()
    for read in select.find_all(exp.Table):
        if read.db == "staging":
            read.set("db", exp.var("${staging}"))
    columns = [column.name for column in table.columns if column.name.lower() in named]
    sql = f"({select.sql(dialect=engine, comments=False)}) as current_rows"
    return Copy("the log", sql, {name: name for name in (*columns, BATCH)})


def _curated_copy(table: CapturedTable, model: Model, query: exp.Expr, rows: exp.Select, log: Copy) -> Copy | None:
    if not (passed := passage(query, rows, log.columns)):
        return None
    captured, contract = {c.name.lower(): c for c in table.columns}, {c.name.lower(): c for c in model.columns}
    columns: dict[str, str] = {}
    for own, inner in passed.columns.items():
        if contract and own not in contract:
            continue
        if inner == BATCH:
            columns[BATCH] = own
        elif not contract or _has_same_type(captured[inner], contract[own]):
            columns.setdefault(captured[inner].name, own)
    if any(key.name not in columns for key in table.keys):
        return None
    return Copy(model.name, model.sql_name, columns, passed.keeps_every_row)


def _has_same_type(captured: CapturedColumn, curated: Column) -> bool:
    """A run casts to the contract's type, which may round."""
    return captured.data_type == curated.data_type or (captured.kind == "text" and curated.max_bytes is not None)

"""Turns compiled models and tests into the executor's targets and checks."""

from collections.abc import Callable, Collection, Mapping, Sequence

from kds_etl.dbt.project import DataTest, Model
from kds_etl.pipeline.executor.transaction import Check, Target
from kds_etl.warehouse.sql import casts, fill, literal, names, quote
from kds_etl.warehouse.state import UNPUBLISHED, mark_unpublished_sql

# Fills in what depends on the tenant and the batch: absent tables and `${new_batches}`.
Bind = Callable[[str], str]

_PARTITION = "tenant_id = cast(${tenant_id} as varchar(64)) and business_date = cast(${business_date} as date)"


def whole_target(model: Model, bind: Bind) -> Target:
    # With each day's rows together, publishing or querying a day skips the rest of history.
    by_day = " order by service_date" if model.has_service_date else ""
    return Target(
        name=model.name,
        template_id=model.template_id,
        delete_sql=f"delete from {model.sql_name}",
        write_sql=_insert(model, _rows(model, bind(model.sql)) + by_day),
        before=(mark_unpublished_sql(model.name),),
    )


def scoped_target(model: Model, bind: Bind) -> Target:
    """The new rows go through a temporary table, which the tests and the record of days to publish also read."""
    keys, written = quote(f"etl_keys_{model.name}"), written_table(model.name)
    temp_tables = []
    if model.key:
        numbered = [f"key_{n}" for n in range(1, len(model.key) + 1)]
        temp_tables.append((keys, f"select distinct * from (\n{bind(model.keys_sql)}\n) as k ({names(numbered)})"))

    def in_scope(table: str) -> str:
        if not model.key:
            return _PARTITION
        matches = " and ".join(f"k.{n} = {table}.{quote(name)}" for n, name in zip(numbered, model.key, strict=True))
        return f"exists (select 1 from {keys} as k where {matches})"

    # The filter is applied again, so that a model that omits it is slow and never wrong.
    temp_tables.append((written, f"{_rows(model, bind(model.scoped_sql))} where {in_scope('model')}"))
    replaced = f"from {model.sql_name} where {in_scope(quote(model.name))}"
    batch = "case when length(_etl_batch_id) <= 32 then _etl_batch_id end" if model.has_batch_id else "null"
    touched = f"select {literal(model.name)}, service_date, false, cast({batch} as varchar(128))"
    record_days = f"insert into {UNPUBLISHED} {touched} {replaced} union {touched} from {written}"
    return Target(
        name=model.name,
        template_id=model.template_id,
        delete_sql=f"delete {replaced}",
        write_sql=_insert(model, f"select * from {written}"),
        temp_tables=tuple(temp_tables),
        before=(record_days if model.has_service_date else mark_unpublished_sql(model.name),),
    )


def written_table(model_name: str) -> str:
    return quote(f"etl_written_{model_name}")


def checks_for(
    tests: Sequence[DataTest], written: Mapping[str, str], changed: Collection[str], bind: Bind
) -> list[Check]:
    """The tests that read something `changed`. `written` names, for each model, the relation with its new rows."""
    due = [t for t in tests if (t.scoped_to in written if t.scoped_to else any(r in changed for r in t.reads))]
    # Generic tests share a statement, which costs money on Redshift. A singular one runs alone so an error names it.
    groups = [[test for test in due if test.is_generic], *([test] for test in due if not test.is_generic)]
    return [
        Check(
            tuple(test.name for test in group),
            "\nunion all\n".join(_verdict(n, test, written, bind) for n, test in enumerate(group)),
        )
        for group in groups
        if group
    ]


def _verdict(index: int, test: DataTest, written: Mapping[str, str], bind: Bind) -> str:
    sql = bind(fill(test.sql, {"written": written[test.scoped_to]} if test.scoped_to else {}))
    errs = f"failures {test.error_if}" if test.error_if else "false"
    counted = f"select {test.fail_calc} as failures from (\n{sql}\n) as failing"
    return f"select {index}, failures, failures {test.warn_if}, {errs} from ({counted}) as counted"


def _rows(model: Model, sql: str) -> str:
    return f"select {casts(model.columns)} from (\n{sql}\n) as model"


def _insert(model: Model, select: str) -> str:
    return f"insert into {model.sql_name} ({names(column.name for column in model.columns)})\n{select}"

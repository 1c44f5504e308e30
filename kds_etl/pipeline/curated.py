"""staging_to_curated: decides what each of a source's models must replace, and hands that to the executor."""

from collections.abc import Iterator
from dataclasses import replace

from kds_etl.dbt.project import DataTest, Model, relation_sql
from kds_etl.identity import SETTINGS_SOURCE, Stage
from kds_etl.pipeline.adapter import StageContext, StageResult
from kds_etl.pipeline.executor.absent_tables import bind_absent
from kds_etl.pipeline.executor.schema import SchemaPlan
from kds_etl.pipeline.executor.targets import checks_for, scoped_target, whole_target, written_table
from kds_etl.pipeline.executor.transaction import CheckReport, Target, TargetReport
from kds_etl.pipeline.other_changes import note_other_change
from kds_etl.pipeline.recovery import restore_detection
from kds_etl.pipeline.recovery.state import FailingTest, Phase
from kds_etl.pipeline.staging import tables_with_rows
from kds_etl.pipeline.table_facts import record_table_facts
from kds_etl.plurals import counted
from kds_etl.warehouse import Warehouse
from kds_etl.warehouse.sql import fill, literals, quote
from kds_etl.warehouse.state import WarehouseState

# A key in the details of a batch that left its work to a later one.
DEFERRED = "deferred"
# In place of a version once two have written rows, so that undoing an edit does not hide the rows that it wrote.
_MIXED = "mixed"
_MOST_FINDINGS = 20


def staging_to_curated(context: StageContext) -> StageResult:
    context.project.require_compiled()
    source_type = context.partition.source_type
    models = context.project.tables_of(source_type)
    with context.warehouse() as warehouse:
        state = WarehouseState(warehouse)
        restore_detection.require_current(context.state, state)
        if not all(state.columns(table.relation) for table in context.staging_tables):
            raise restore_detection.StaleWarehouseError({})
        waiting = {item.stage for item in context.workspace.ledger.checkpoints.waiting(*context.state.scope)}
        if state[f"rebuild:{source_type}"] and waiting & set(Stage.STAGING_TO_CURATED.earlier):
            return StageResult(details={DEFERRED: "Other days are being staged again. The last rebuilds the tables."})
        result = _execute(context, warehouse, state, models)
    context.state.built = {model.name: state[f"built:{model.relation}"] for model in models}
    return result


def _execute(context: StageContext, warehouse: Warehouse, state: WarehouseState, models: list[Model]) -> StageResult:
    project, source_type = context.project, context.partition.source_type
    existing = [model for model in models if state.columns(model.relation)]
    settings = {table.relation: state[f"built:{table.relation}"] for table in project.staging_of(SETTINGS_SOURCE)}
    setup = SchemaPlan(warehouse, state, project, context.tenant, refilling=source_type).statements()
    if setup:
        note_other_change(context.workspace.ledger, context.tenant.id)
    changed = {relation for relation, version in settings.items() if state[f"built:{relation}"] != version}
    # The rows of other tables that a batch has are the same as before, if it was read again for some tables only.
    if is_new := context.only_tables is None:
        changed |= {table.relation for table in tables_with_rows(warehouse, context)}
    whole = _needing_whole_build(context, state, models)

    def bind(sql: str) -> str:
        filled = fill(sql, {"new_batches": literals(context.raw_batch_ids)})
        return bind_absent(warehouse, filled, project, state.relations)

    targets: list[Target] = []
    written: dict[str, str] = {}
    for model in models:
        if not (model.name in whole or context.recompute or (setup and is_new) or _is_touched(model, state, changed)):
            continue
        if model.name in whole or model.replace_by == "table":
            targets.append(whole_target(model, bind))
            written[model.name] = model.sql_name
            state[f"built:{model.relation}"] = model.version
        else:
            targets.append(scoped_target(model, bind))
            written[model.name] = written_table(model.name)
            is_uniform = state[f"built:{model.relation}"] in (None, model.version)
            state[f"built:{model.relation}"] = model.version if is_uniform else _MIXED
        changed.add(model.relation)
    state[f"rebuild:{source_type}"] = None
    restore_detection.stamp(context.state, state)
    report = context.executor.execute(
        warehouse,
        context.tenant.id,
        context.partition.business_date,
        targets,
        checks_for(list(_tests(context)), written, changed, bind),
        setup=setup + state.save(),
        locking=[model.sql_name for model in existing if model.name in written],
    )
    report.targets += [TargetReport(m.name, m.template_id, "skipped") for m in models if m.name not in written]
    record_table_facts(context, warehouse, models, [t.name for t in report.targets if t.rows_written or t.rows_deleted])
    warnings = list(_record_tests(context, report.tests))
    for test in project.tests:
        failing = context.state.failing_tests.get(test.name)
        if failing and test.shown_column and not test.scoped_to and test.name in (each.name for each in report.tests):
            found = f"select {quote(test.shown_column)} from (\n{bind(test.sql)}\n) as failing order by 1 desc"
            failing.findings = [str(text) for (text,) in warehouse.query(f"{found} limit {_MOST_FINDINGS}")]
    return StageResult(
        rows={target.name: target.rows_written for target in report.targets},
        warnings=warnings,
        details=report.as_details(),
    )


def _tests(context: StageContext) -> Iterator[DataTest]:
    """A test that has warned reads the whole table until it passes, so that good new rows cannot hide odd old ones."""
    for test in context.project.tests:
        failing = context.state.failing_tests.get(test.name)
        has_warned = test.scoped_to and failing and not failing.is_error
        if not has_warned or test.error_if:
            yield test
        if has_warned:
            sql = fill(test.sql, {"written": relation_sql(f"curated.{test.scoped_to}")})
            yield replace(test, sql=sql, scoped_to=None, error_if=None)


def _record_tests(context: StageContext, reports: list[CheckReport]) -> Iterator[str]:
    """Gives a warning for each test that finds more rows than before."""
    names, before = {test.name for test in context.project.tests}, context.state.failing_tests
    failing = {name: test for name, test in before.items() if name in names and not test.is_error}
    for name, report in {report.name: report for report in reports}.items():
        earlier = failing.pop(name, None)
        if report.status == "warn":
            failing[name] = FailingTest(rows=report.failures)
            if not earlier or report.failures > earlier.rows:
                yield f"The dbt test {name} found {counted(report.failures, 'row')}."
    context.state.failing_tests = failing


def _needing_whole_build(context: StageContext, state: WarehouseState, models: list[Model]) -> set[str]:
    source_type, tenant_id = context.partition.source_type, context.tenant.id
    checkpoints = context.workspace.ledger.checkpoints
    is_reprocessed = context.state.phase == Phase.REPROCESSING
    if state[f"rebuild:{source_type}"] or (is_reprocessed and context.state.tables is None):
        return {model.name for model in models}
    new = {model.name for model in models if not state[f"built:{model.relation}"]}
    if is_reprocessed:
        reloaded = {table.relation for table in context.staging_tables if table.name in (context.state.tables or ())}
        return new | {model.name for model in models if not reloaded.isdisjoint(model.reads)}
    # When these batches are all there is, finding their keys would be work for nothing.
    if not checkpoints.has_others(source_type, tenant_id, context.raw_batch_ids):
        return {model.name for model in models}
    # If every batch is still to come, as in a first backlog, a new table fills piece by piece.
    has_past = new and any(
        checkpoints.raw_batches(source_type, tenant_id, 1, next_stage=stage) for stage in (None, Stage.CURATED_TO_S3)
    )
    return new if has_past else set()


def _is_touched(model: Model, state: WarehouseState, changed: set[str]) -> bool:
    own = (f"staging.{model.source}__", f"staging.{SETTINGS_SOURCE}__", "curated.")
    reads_other_source = not all(relation.startswith(own) for relation in model.reads)
    is_edited = state[f"built:{model.relation}"] != model.version
    return reads_other_source or is_edited or not changed.isdisjoint(model.reads)

"""The `attention` asset, which shows what `kds-etl status` knows, and the sensor that keeps all checks current."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import dagster as dg

from kds_etl.identity import Stage
from kds_etl.ledger.records import fingerprint
from kds_etl.operations.status import Status, all_status
from kds_etl.orchestration.checks import as_description, as_evaluation, check_results, ordinary_check_results
from kds_etl.orchestration.liveness import UNFINISHED
from kds_etl.orchestration.ordinary_models import ordinary_keys
from kds_etl.orchestration.schedules import tenant_labels
from kds_etl.orchestration.specs import stage_keys
from kds_etl.pipeline.recovery.observe import Depth
from kds_etl.pipeline.registry import Registry
from kds_etl.pipeline.workspace import Workspace
from kds_etl.settings.production import is_s3

# The catalog is in alphabetical order, so this name puts it first.
STATUS = dg.AssetKey("attention")
_SHARED = "shared"
_EVERY_SECONDS = 14
# Ages change all the time, and are no reason for another event.
_AGES = re.compile(r"\b\d+ (?:s|min|h|days)\b")


def status_definitions(workspace: Workspace, registry: Registry) -> dg.Definitions:
    root = workspace.root
    asset = dg.AssetSpec(
        STATUS,
        group_name="attention",
        kinds={"python"},
        description="Which tenant needs attention, and why. It has a check for each tenant, as in `kds-etl status`.",
    )
    specs = [
        dg.AssetCheckSpec(
            name, asset=STATUS, description=f"Fails while {subject} has a problem, or input that is set aside."
        )
        for tenant_id, name in _check_names(workspace).items()
        for subject in [tenant_id or "a queue or anything else that tenants share"]
    ]

    @dg.multi_asset_check(name="status_checks", specs=specs, can_subset=True)
    def checks(context: dg.AssetCheckExecutionContext) -> Iterator[dg.AssetCheckResult]:
        current, selected = registry.open(root), {key.name for key in context.selected_asset_check_keys}
        yield from (r for r in _tenant_checks(current, _rows(current, registry)) if r.check_name in selected)

    return dg.Definitions(assets=[asset], asset_checks=[checks], sensors=[_sensor(root, registry)])


def _sensor(root: Path, registry: Registry) -> dg.SensorDefinition:
    @dg.sensor(
        name="status_sensor",
        minimum_interval_seconds=_EVERY_SECONDS,
        default_status=dg.DefaultSensorStatus.RUNNING,
        description="Reports each check whose result has changed, since a problem can begin or end without a run.",
    )
    def sensor(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        workspace = registry.open(root)
        rows = _rows(workspace, registry)
        results = [*_tenant_checks(workspace, rows), *_source_checks(workspace, registry)]
        changed = list(_changed(context.instance, results))
        # A tenant that has left the settings has no check that could change.
        tenants = fingerprint(sorted(workspace.settings.tenants))
        is_overview_due = context.cursor != tenants or any(event.asset_key == STATUS for event in changed)
        return dg.SensorResult(
            asset_events=[*changed, _overview(rows)] if is_overview_due else changed,
            cursor=tenants,
            skip_reason=f"Checks that have changed: {len(changed)}.",
        )

    return sensor


def _changed(instance: dg.DagsterInstance, results: Sequence[dg.AssetCheckResult]) -> Iterator[dg.AssetCheckEvaluation]:
    """Compared with what the UI shows, since runs report checks too, and a failed run leaves its own as skipped."""
    evaluations = list(map(as_evaluation, results))
    shown = instance.event_log_storage.get_latest_asset_check_execution_by_key([e.asset_check_key for e in evaluations])
    newest = instance.get_latest_materialization_events({evaluation.asset_key for evaluation in evaluations})
    going = set(instance.get_run_ids(dg.RunsFilter(statuses=UNFINISHED)))
    for evaluation in evaluations:
        record, made = shown.get(evaluation.asset_check_key), newest.get(evaluation.asset_key)
        if record and record.run_id in going:
            # The run will fill in its own record, which a newer one would hide.
            continue
        # It is only a plan if its run failed first.
        if not record or not isinstance(last := record.evaluation, dg.AssetCheckEvaluation):
            yield evaluation
            continue
        # An asset's page shows a result only if it belongs to the newest materialization, or came after it with no run.
        is_hidden = (
            made and record.run_id != made.run_id and (record.run_id or record.create_timestamp < made.timestamp)
        )
        if is_hidden or _gist(last) != _gist(evaluation):
            yield evaluation


def _gist(evaluation: dg.AssetCheckEvaluation) -> object:
    return evaluation.passed, evaluation.severity, _AGES.sub("", evaluation.description or "")


def _rows(workspace: Workspace, registry: Registry) -> list[Status]:
    # Listing S3 costs money. There the sources' sensors inspect a few tenants at a time, and record what is lost.
    depth = Depth.GLANCE if is_s3(workspace.settings.lake) else Depth.FILES
    return all_status(workspace, registry, depth)


def _check_names(workspace: Workspace) -> dict[str | None, str]:
    labels = tenant_labels(list(workspace.settings.tenants.values()))
    return {None: _SHARED, **{tenant.id: f"tenant_{label}" for tenant, label in labels}}


def _findings(row: Status) -> Iterator[str]:
    """What a person must act on."""
    for problem in row.problems:
        yield f"{row.source_type}, {problem.kind.upper()}: {problem.message}"
    if row.set_aside:
        yield f"{row.source_type}: {row.set_aside:,} set aside. `kds-etl failed list` says why."


def _tenant_checks(workspace: Workspace, rows: Sequence[Status]) -> Iterator[dg.AssetCheckResult]:
    for tenant_id, name in _check_names(workspace).items():
        own = [row for row in rows if row.tenant_id == tenant_id]
        findings = [finding for row in own for finding in _findings(row)]
        notices = [f"{row.source_type}: {notice}" for row in own for notice in row.notices]
        yield dg.AssetCheckResult(
            asset_key=STATUS,
            check_name=name,
            passed=not findings,
            severity=dg.AssetCheckSeverity.ERROR if any(row.problems for row in own) else dg.AssetCheckSeverity.WARN,
            description=as_description(findings + notices),
        )


def _source_checks(workspace: Workspace, registry: Registry) -> Iterator[dg.AssetCheckResult]:
    # A tick must not wait for dbt.
    project = workspace.compiler.known("duckdb") or workspace.compiler.last_good("duckdb")
    for adapter in registry:
        if workspace.settings.tenants_using(adapter.source_type):
            for stage in Stage:
                keys = stage_keys(adapter.source_type, stage, project)
                yield from check_results(workspace, project, adapter.source_type, stage, keys)
    if project.ordinary.nodes:
        yield from ordinary_check_results(workspace, project, ordinary_keys(project))


def _overview(rows: Sequence[Status]) -> dg.AssetObservation:
    """The asset's first page lists each tenant that needs attention, and no other."""
    found: defaultdict[str, list[str]] = defaultdict(list)
    for row in sorted(rows, key=lambda row: (not row.problems, row.tenant_id or "")):
        for finding in _findings(row):
            found[row.tenant_id or "all tenants"].append(finding)
    metadata = {"needs attention": ", ".join(found) or "Nothing"}
    return dg.AssetObservation(STATUS, metadata=metadata | {name: "\n".join(own) for name, own in found.items()})

"""The checks on a source's assets.

Each is read from the ledger, over all tenants and dates. So it describes the data as it is now, and neither another
day's run nor another tenant's can turn it green.
"""

import re
from collections.abc import Iterable, Iterator, Sequence

import dagster as dg

from kds_etl.dbt.project import Project
from kds_etl.identity import Stage
from kds_etl.ledger.records import utc_now
from kds_etl.pipeline.ordinary.last_build import Build, Finding, load_builds
from kds_etl.pipeline.recovery import backoff
from kds_etl.pipeline.recovery.state import SourceState, load_states
from kds_etl.pipeline.workspace import Workspace
from kds_etl.plurals import counted

_DBT_TESTS = "dbt_tests"
_CHECKS = {
    Stage.NORMALIZE_LOAD: ("input_quality", "No input is set aside, and none has drifted in the last three days."),
    Stage.STAGING_TO_CURATED: (_DBT_TESTS, "The model's dbt tests pass, for every tenant."),
    Stage.CURATED_TO_S3: ("reconciliation", "On every day, received = loaded + duplicate + ignored + set aside."),
}
_MOST_FINDINGS = 50


def check_specs(stage: Stage, keys: Sequence[dg.AssetKey]) -> list[dg.AssetCheckSpec]:
    """Each check costs a run about 40 ms, so they are few."""
    if stage not in _CHECKS:
        return []
    name, description = _CHECKS[stage]
    return [dg.AssetCheckSpec(name, asset=key, description=description) for key in keys]


def ordinary_check_spec(key: dg.AssetKey) -> dg.AssetCheckSpec:
    return dg.AssetCheckSpec(_DBT_TESTS, asset=key, description="dbt builds it and its tests pass, for every tenant.")


def check_results(
    workspace: Workspace, project: Project, source_type: str, stage: Stage, keys: Sequence[dg.AssetKey]
) -> Iterator[dg.AssetCheckResult]:
    if stage not in _CHECKS:
        return
    states = load_states(workspace.ledger, source_type=source_type)
    builds = _builds(workspace, project) if stage == Stage.STAGING_TO_CURATED else {}
    for key in keys:
        if stage == Stage.NORMALIZE_LOAD:
            findings = list(_input_quality(workspace, source_type, states))
        elif stage == Stage.STAGING_TO_CURATED:
            relation = ".".join(key.path)
            findings = [*_dbt_tests(project, relation, states), *_of_builds(project, relation, builds)]
        else:
            findings = list(_reconciliation(states))
        yield _result(key, _CHECKS[stage][0], findings)


def ordinary_check_results(
    workspace: Workspace, project: Project, keys: Sequence[dg.AssetKey]
) -> Iterator[dg.AssetCheckResult]:
    """The check of a key that is no model shows every finding."""
    builds, models = _builds(workspace, project), {node.relation for node in project.ordinary.built}
    for key in keys:
        relation = ".".join(key.path)
        yield _result(key, _DBT_TESTS, list(_of_builds(project, relation if relation in models else None, builds)))


def _result(key: dg.AssetKey, name: str, findings: Sequence[Finding]) -> dg.AssetCheckResult:
    is_error = any(finding.is_error for finding in findings)
    return dg.AssetCheckResult(
        asset_key=key,
        check_name=name,
        passed=not findings,
        severity=dg.AssetCheckSeverity.ERROR if is_error else dg.AssetCheckSeverity.WARN,
        description=as_description(finding.text for finding in findings),
    )


def as_evaluation(result: dg.AssetCheckResult) -> dg.AssetCheckEvaluation:
    """For a result that no step of an asset yields."""
    assert result.asset_key is not None
    return dg.AssetCheckEvaluation(
        result.asset_key,
        str(result.check_name),
        result.passed,
        severity=result.severity,
        description=result.description,
    )


def as_description(findings: Iterable[str]) -> str | None:
    """The UI reads it as Markdown, in which quoted input must not become a link, an image or a tag."""
    distinct = list(dict.fromkeys(findings))
    if len(distinct) > _MOST_FINDINGS:
        distinct[_MOST_FINDINGS:] = [f"And {len(distinct) - _MOST_FINDINGS:,} more."]
    return re.sub(r"[\\\[<]", r"\\\g<0>", "\n\n".join(distinct)) or None


def _input_quality(workspace: Workspace, source_type: str, states: Sequence[SourceState]) -> Iterator[Finding]:
    packages = workspace.ledger.packages.unresolved(source_type=source_type)
    texts = ["`kds-etl failed replay` or `kds-etl failed dismiss` clears input that is set aside."] if packages else []
    texts += [f"{p.tenant_id or 'No tenant'}: {p.count:,} set aside as {p.id}. {p.reason}" for p in packages]
    for state in states:
        warnings = backoff.recent_warnings(state, utc_now())
        texts += [f"{state.tenant_id}: {w.text}" for w in warnings if w.stage in Stage.STAGING_TO_CURATED.earlier]
    return (Finding(text=text, is_error=False) for text in texts)


def _dbt_tests(project: Project, relation: str, states: Sequence[SourceState]) -> Iterator[Finding]:
    # A test of a view is shown on the tables below it.
    own = {t.name for t in project.tests if relation in ([f"curated.{t.scoped_to}"] if t.scoped_to else t.reads)}
    for state in states:
        for name, test in state.failing_tests.items():
            if name in own:
                text = f"{state.tenant_id}: {name} found {counted(test.rows, 'row')}."
                yield Finding(text=" ".join([text, *test.findings]), is_error=test.is_error)


def _builds(workspace: Workspace, project: Project) -> dict[str, Build]:
    builds = load_builds(workspace.ledger) if project.ordinary.nodes else {}
    return {tenant_id: build for tenant_id, build in builds.items() if tenant_id in workspace.settings.tenants}


def _of_builds(project: Project, relation: str | None, builds: dict[str, Build]) -> Iterator[Finding]:
    for tenant_id, build in builds.items():
        for finding in build.current_findings(project, relation):
            yield Finding(text=f"{tenant_id}: {finding.text}", is_error=finding.is_error)


def _reconciliation(states: Sequence[SourceState]) -> Iterator[Finding]:
    for state in states:
        for failure in state.failures:
            if failure.step == backoff.RECONCILIATION:
                yield Finding(text=f"{state.tenant_id}: {failure.error}")

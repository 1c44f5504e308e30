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
from kds_etl.pipeline.recovery import backoff
from kds_etl.pipeline.recovery.state import SourceState, load_states
from kds_etl.pipeline.workspace import Workspace
from kds_etl.plurals import counted

_CHECKS = {
    Stage.NORMALIZE_LOAD: ("input_quality", "No input is set aside, and none has drifted in the last three days."),
    Stage.STAGING_TO_CURATED: ("dbt_tests", "The model's dbt tests pass, for every tenant."),
    Stage.CURATED_TO_S3: ("reconciliation", "On every day, received = loaded + duplicate + ignored + set aside."),
}
_MOST_FINDINGS = 50


def check_specs(stage: Stage, keys: Sequence[dg.AssetKey]) -> list[dg.AssetCheckSpec]:
    """Each check costs a run about 40 ms, so they are few."""
    if stage not in _CHECKS:
        return []
    name, description = _CHECKS[stage]
    return [dg.AssetCheckSpec(name, asset=key, description=description) for key in keys]


def check_results(
    workspace: Workspace, project: Project, source_type: str, stage: Stage, keys: Sequence[dg.AssetKey]
) -> Iterator[dg.AssetCheckResult]:
    if stage not in _CHECKS:
        return
    states = load_states(workspace.ledger, source_type=source_type)
    for key in keys:
        if stage == Stage.NORMALIZE_LOAD:
            findings, is_error = list(_input_quality(workspace, source_type, states)), False
        elif stage == Stage.STAGING_TO_CURATED:
            findings, is_error = _dbt_tests(project, ".".join(key.path), states)
        else:
            findings, is_error = list(_reconciliation(states)), True
        yield dg.AssetCheckResult(
            asset_key=key,
            check_name=_CHECKS[stage][0],
            passed=not findings,
            severity=dg.AssetCheckSeverity.ERROR if is_error else dg.AssetCheckSeverity.WARN,
            description=as_description(findings),
        )


def as_description(findings: Iterable[str]) -> str | None:
    """The UI reads it as Markdown, in which quoted input must not become a link, an image or a tag."""
    distinct = list(dict.fromkeys(findings))
    if len(distinct) > _MOST_FINDINGS:
        distinct[_MOST_FINDINGS:] = [f"And {len(distinct) - _MOST_FINDINGS:,} more."]
    return re.sub(r"[\\\[<]", r"\\\g<0>", "\n\n".join(distinct)) or None


def _input_quality(workspace: Workspace, source_type: str, states: Sequence[SourceState]) -> Iterator[str]:
    packages = workspace.ledger.packages.unresolved(source_type=source_type)
    if packages:
        yield "`kds-etl failed replay` or `kds-etl failed dismiss` clears input that is set aside."
    for package in packages:
        yield f"{package.tenant_id or 'No tenant'}: {package.count:,} set aside as {package.id}. {package.reason}"
    for state in states:
        for warning in backoff.recent_warnings(state, utc_now()):
            if warning.stage in Stage.STAGING_TO_CURATED.earlier:
                yield f"{state.tenant_id}: {warning.text}"


def _dbt_tests(project: Project, relation: str, states: Sequence[SourceState]) -> tuple[list[str], bool]:
    # A test of a view is shown on the tables below it.
    own = {t.name for t in project.tests if relation in ([f"curated.{t.scoped_to}"] if t.scoped_to else t.reads)}
    failing = [(state, name, test) for state in states for name, test in state.failing_tests.items() if name in own]
    findings = [f"{state.tenant_id}: {name} found {counted(test.rows, 'row')}." for state, name, test in failing]
    return findings, any(test.is_error for *_, test in failing)


def _reconciliation(states: Sequence[SourceState]) -> Iterator[str]:
    for state in states:
        for failure in state.failures:
            if failure.step == backoff.RECONCILIATION:
                yield f"{state.tenant_id}: {failure.error}"

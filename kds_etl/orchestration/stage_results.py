"""Turns a stage's batches into Dagster's materializations and checks."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

import dagster as dg

from kds_etl.dbt.project import Project
from kds_etl.identity import Stage
from kds_etl.ledger.records import Batch, Counts
from kds_etl.pipeline.adapter import StageResult

Outcome = Sequence[tuple[Batch, StageResult]]

_CHECKS = {
    "input_quality": "Warns of drift upstream, and of input that was set aside.",
    "reconciliation": "received = loaded + duplicate + ignored + set aside, over the whole partition.",
    "dbt_tests": "The model's dbt tests, run inside the transaction. Each is listed in the metadata.",
}


def check_specs(stage: Stage, keys: Sequence[dg.AssetKey]) -> list[tuple[str, dg.AssetKey, str]]:
    """Names, assets and descriptions. Each check costs a run about 40 ms, so they are few."""
    name = {
        Stage.NORMALIZE_LOAD: "input_quality",
        Stage.STAGING_TO_CURATED: "dbt_tests",
        Stage.CURATED_TO_S3: "reconciliation",
    }.get(stage)
    return [(name, key, _CHECKS[name]) for key in keys] if name else []


def materialization(stage: Stage, key: dg.AssetKey, outcome: Outcome, seconds: float) -> dg.MaterializeResult[Any]:
    rows: Counter[str] = Counter()
    for _, result in outcome:
        rows.update(result.rows)
    metadata: dict[str, Any] = {"seconds": round(seconds, 3), "batch_ids": ", ".join(b.batch_id for b, _ in outcome)}
    if stage == Stage.LOAD_TO_STAGING:
        metadata["rows_written"] = rows[key.path[-1].partition("__")[2]]
    elif stage == Stage.STAGING_TO_CURATED:
        targets = [t for _, result in outcome for t in result.details.get("targets", ()) if t["name"] == key.path[-1]]
        metadata |= {name: sum(target[name] for target in targets) for name in ("rows_written", "rows_deleted")}
        metadata["executor"] = targets
    elif stage == Stage.EXTRACT_RAW:
        metadata["files_written"] = sum(len(result.raw_files) for _, result in outcome)
        if (raw_rows := sum(result.raw_rows for _, result in outcome)) or not metadata["files_written"]:
            metadata["rows_written"] = raw_rows
    else:
        metadata["rows_written"] = rows.total()
        metadata |= {"rows_by_table": dict(rows)} if rows else {}
    if warnings := [warning for _, result in outcome for warning in result.warnings]:
        metadata["warnings"] = "\n".join(dict.fromkeys(warnings))
    return dg.MaterializeResult(asset_key=key, metadata=metadata)


def input_quality(key: dg.AssetKey, outcome: Outcome) -> dg.AssetCheckResult:
    findings = [warning for _, result in outcome for warning in result.warnings]
    findings += [f"{item.count:,} set aside: {item.reason}" for _, result in outcome for item in result.set_aside]
    return dg.AssetCheckResult(
        asset_key=key,
        check_name="input_quality",
        passed=not findings,
        severity=dg.AssetCheckSeverity.WARN,
        description="\n\n".join(dict.fromkeys(findings)) or None,
    )


def reconciliation(key: dg.AssetKey, counts: Counts) -> dg.AssetCheckResult:
    return dg.AssetCheckResult(
        asset_key=key, check_name="reconciliation", passed=counts.reconciles, metadata=asdict(counts)
    )


def dbt_tests(
    keys: Sequence[dg.AssetKey], project: Project, tests: Sequence[dict[str, Any]]
) -> Iterator[dg.AssetCheckResult]:
    # A test of a view is shown on the tables below it.
    subjects = {test.name: (test.scoped_to and [f"curated.{test.scoped_to}"]) or test.reads for test in project.tests}
    for key in keys:
        own = [test for test in tests if ".".join(key.path) in subjects.get(test["name"], ())]
        statuses = {test["status"] for test in own}
        yield dg.AssetCheckResult(
            asset_key=key,
            check_name="dbt_tests",
            passed=statuses <= {"pass"},
            severity=dg.AssetCheckSeverity.ERROR if "error" in statuses else dg.AssetCheckSeverity.WARN,
            description=", ".join(dict.fromkeys(t["name"] for t in own if t["status"] != "pass")) or None,
            metadata={"tests": own},
        )

"""What dbt is told for one tenant's build, and what it answers."""

import json
import shlex
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from pathlib import Path

from kds_etl.dbt.process import connection_variables, dbt_variables, program_command
from kds_etl.dbt.project import OrdinaryNode, Project
from kds_etl.ledger.records import fingerprint
from kds_etl.pipeline.ordinary.last_build import DBT, Finding
from kds_etl.pipeline.workspace import Workspace
from kds_etl.plurals import counted
from kds_etl.settings.models import Tenant
from kds_etl.warehouse import duckdb_file, schema_name

# Runs `dbt build` with an executable, a project, a target and a folder for its output. Returns the error, if any.
RunDbt = Callable[[Path, Path, str, Path], str | None]


@dataclass
class Answer:
    succeeded: set[str] = field(default_factory=set)
    findings: dict[str, Finding] = field(default_factory=dict)
    seconds: dict[str, float] = field(default_factory=dict)


def invoke(
    workspace: Workspace, tenant: Tenant, run_dbt: RunDbt, chosen: list[OrdinaryNode], refreshed: Collection[str]
) -> Answer:
    """The caller holds the warehouse's lock, and has closed it."""
    # dbt's partial parse holds the seeds' absolute paths, so a workspace that has moved starts afresh.
    folder = workspace.data / "dbt" / tenant.id / f"build-{fingerprint(workspace.root)[:6]}"
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "plan.json").write_text(json.dumps(_plan(workspace, tenant, folder, chosen, refreshed)))
    executable = folder / "dbt"
    executable.write_text(f'#!/bin/sh\nexec {shlex.join(program_command("build", folder / "plan.json"))} "$@"\n')
    executable.chmod(0o755)
    results = folder / "target" / "run_results.json"
    results.unlink(missing_ok=True)
    error = run_dbt(executable, workspace.dbt_dir, tenant.engine, results.parent)
    answer = _read(results, chosen) if results.exists() else Answer()
    if error and not any(finding.is_error for finding in answer.findings.values()):
        answer.findings[DBT] = Finding(text=error)
    return answer


def _plan(
    workspace: Workspace, tenant: Tenant, folder: Path, chosen: list[OrdinaryNode], refreshed: Collection[str]
) -> dict[str, object]:
    """Read by `dbt/programs/build.py`. It names the password's variable, and never holds its value."""
    project: Project = workspace.project(tenant.engine)
    redshift = workspace.settings.redshift.get(tenant.warehouse)
    connection = connection_variables(
        redshift or duckdb_file(workspace.root, tenant.id), schema_name(tenant, "curated")
    )
    places = {unique_id: relation.split(".", 1) for unique_id, relation in project.ordinary.places.items()}
    return {
        "variables": dbt_variables(workspace.dbt_dir, folder, tenant.engine) | connection,
        "password_variable": redshift and redshift.password_env,
        "places": {unique_id: (schema_name(tenant, schema), name) for unique_id, (schema, name) in places.items()},
        "chosen": [node.unique_id for node in chosen],
        "source_owned": [node.unique_id for node in chosen if node.relation and not node.reason],
        # Otherwise dbt refuses a seed whose columns have changed.
        "refreshed": [node.unique_id for node in chosen if node.kind == "seed" or node.name in refreshed],
    }


def _read(path: Path, chosen: list[OrdinaryNode]) -> Answer:
    answer, nodes = Answer(), {node.unique_id: node for node in chosen}
    for result in json.loads(path.read_bytes())["results"]:
        node, status = nodes.get(unique_id := result["unique_id"]), result["status"]
        answer.seconds[unique_id] = result["execution_time"]
        if status in ("success", "pass", "no-op"):
            answer.succeeded.add(unique_id)
        elif not node:
            # One of on-run-start and on-run-end, or an ephemeral model.
            answer.findings.setdefault(DBT, Finding(text=f"{unique_id} failed: {result['message']}"))
        elif status in ("warn", "fail"):
            text = f"The dbt test {node.name} found {counted(result['failures'], 'row')}."
            answer.findings[unique_id] = Finding(text=text, is_error=status == "fail")
        elif status != "skipped":
            answer.findings[unique_id] = Finding(text=f"{node.name} failed: {result['message']}")
        elif node.relation:
            answer.findings[unique_id] = Finding(text=f"{node.name} was not run, since something before it failed.")
    return answer

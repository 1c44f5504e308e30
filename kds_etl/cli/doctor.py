"""The `doctor` command."""

import sys
from collections.abc import Iterator
from dataclasses import asdict
from textwrap import indent
from typing import TYPE_CHECKING

import click

from kds_etl.cli.options import json_option
from kds_etl.cli.output import print_json, printable
from kds_etl.plurals import counted

if TYPE_CHECKING:
    from kds_etl.operations.doctor import Finding
    from kds_etl.pipeline.workspace import Workspace


@click.command()
@click.option("--prove", is_flag=True, help="Also run a sample through each Redshift, and try taking from the queue.")
@json_option
def doctor(prove: bool, as_json: bool) -> None:
    """Check the settings and every service that they name, and say how to fix what fails."""
    findings = []
    for finding in _findings(prove=prove):
        findings.append(finding)
        if not as_json:
            text = f"{finding.check}: {finding.message}" + (f"\nFix: {finding.fix}" if finding.fix else "")
            click.echo(f"{finding.status:<8}{indent(printable(text), ' ' * 8).lstrip()}")
    if as_json:
        print_json(map(asdict, findings))
    if failed := [finding.check for finding in findings if finding.status == "failed"]:
        sys.exit(2 if "settings" in failed else 1)


def _findings(*, prove: bool) -> Iterator["Finding"]:
    from kds_etl.operations.doctor import Finding, examine
    from kds_etl.pipeline.workspace import current_root
    from kds_etl.sources.registry import REGISTRY

    passed = set[str]()
    for finding in examine(REGISTRY, current_root(), _dagster):
        passed.update([finding.check] if finding.status == "ok" else ())
        yield finding
    if prove and "settings" in passed:
        from kds_etl.proof import queue_rights, trial

        workspace = REGISTRY.open(current_root())
        yield from queue_rights.prove(workspace)
        if not workspace.settings.redshift:
            fix = "Run it in the workspace whose settings have [redshift.NAME]."
            yield Finding("proof", "warning", "No sample was run, since the settings name no Redshift.", fix)
        for name in workspace.settings.redshift:
            # Otherwise it has failed already, with a plainer cause.
            if f"redshift.{name} UNLOAD and COPY" in passed:
                yield from trial.prove(workspace, name)


def _dagster(workspace: "Workspace") -> str:
    from kds_etl.orchestration.instance import dagster_home, open_instance

    with open_instance(workspace) as instance:
        return f"the instance in {dagster_home(workspace)} has {counted(instance.get_runs_count(), 'run')}"

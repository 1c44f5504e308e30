"""The command that compares curated with the source database."""

from collections.abc import Iterator
from itertools import groupby
from textwrap import indent
from typing import TYPE_CHECKING

import click

from kds_etl.cli.options import json_option, open_workspace, tenant_option
from kds_etl.cli.output import print_json, print_table, printable

if TYPE_CHECKING:
    from kds_etl.sources.kds_cdc.verify.report import Report

_KEYS_SHOWN = 20


@click.command()
@tenant_option
@json_option
def verify(tenant_id: str, as_json: bool) -> None:
    """Compare a tenant's captured tables with the source database. Exits with 1 on a difference."""
    from kds_etl.sources.kds_cdc.settings import SOURCE
    from kds_etl.sources.kds_cdc.verify.verification import verification
    from kds_etl.sources.registry import REGISTRY
    from kds_etl.workers.catch_up import catch_up

    workspace = open_workspace()
    tenant = workspace.settings.tenant(tenant_id)
    with (
        catch_up(REGISTRY, workspace, REGISTRY[SOURCE], tenant) as catching_up,
        verification(workspace, tenant, catching_up) as report,
    ):
        if as_json:
            print_json(_objects(report))
        else:
            _show(report)
        for decision in report.decisions:
            click.echo(printable(decision), err=as_json)
        summary = report.summary()
        if summary and workspace.ledger.packages.unresolved(source_type=SOURCE):
            click.echo("Some input is set aside, which may be the cause. See `kds-etl failed list` first.", err=as_json)
        click.echo(f"Curated differs from the source. {summary}." if summary else report.agreement(), err=as_json)
    if summary:
        raise SystemExit(1)


def _objects(report: "Report") -> Iterator[dict[str, object]]:
    for found in report.differences():
        fix = report.advice_for(found)
        yield {"table": found.table, "kind": found.kind, "key": found.key, "columns": found.columns, "message": fix}
    for gap in report.gaps:
        yield {"table": gap.table, "kind": "not_compared", "key": None, "columns": gap.columns, "message": gap.reason}


def _show(report: "Report") -> None:
    from kds_etl.sources.kds_cdc.verify.report import KINDS

    counts = report.counts()
    print_table(
        ["table", "compared with", "source rows", *KINDS],
        (
            (c.name, " and ".join(copy.name for copy in c.plan.copies), c.rows, *counts[c.name].values())
            for c in report.comparisons
        ),
    )
    lines = []
    for comparison in report.comparisons:
        for kind, differences in groupby(comparison.differences(_KEYS_SHOWN), lambda found: found.kind):
            lines += ["", f"{kind.capitalize()} in {comparison.name}:"]
            for found in differences:
                key = ", ".join(f"{name}={value}" for name, value in found.key.items())
                lines.append(f"  {key}: {', '.join(found.columns)}" if found.columns else f"  {key}")
            if (more := counts[comparison.name][kind] - _KEYS_SHOWN) > 0:
                lines.append(f"  and {more:,} more, which --json lists")
    for fix in report.fixes:
        which = "rows that only curated has wrong" if fix.is_right_in_log else f"{' and '.join(fix.kinds)} rows"
        lines += ["", f"To mend the {which} in {fix.table}:", indent(fix.advice, "  ")]
    if report.gaps:
        lines += ["", "Not compared:", *(f"  {gap}" for gap in report.gaps)]
    click.echo(printable("\n".join([*lines, ""])))

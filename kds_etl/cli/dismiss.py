"""The `dismiss` command."""

from itertools import chain
from typing import TYPE_CHECKING

import click

from kds_etl.cli.options import Dates, checked_tenant_id, open_workspace
from kds_etl.cli.output import printable
from kds_etl.errors import UsageError

if TYPE_CHECKING:
    from datetime import date

_KINDS = ("incomplete", "missing", "raw_lost", "moved", "unowned", "shared_keys", "twins")


@click.command()
@click.argument("kind", type=click.Choice(_KINDS, case_sensitive=False))
@click.option("--tenant", "tenant_id", required=True, callback=checked_tenant_id, help="The tenant that it is about.")
@click.option("--date", "dates", type=Dates(), help="Only the problems of these business dates.")
def dismiss(kind: str, tenant_id: str, dates: "list[date] | None") -> None:
    """Accept problems that `status` shows and that will not be mended. A new one of the same kind is shown again."""
    from kds_etl.operations.status import source_status
    from kds_etl.pipeline.recovery.decisions import dismiss_problems
    from kds_etl.sources.registry import REGISTRY

    workspace, days, count = open_workspace(), tuple(map(str, dates)) if dates else "", 0
    for adapter in REGISTRY:
        chosen = {
            problem: subjects
            for row in source_status(workspace, adapter)
            for problem in row.problems
            if problem.kind == kind and tenant_id == (row.tenant_id or problem.subject)
            if (subjects := [subject for subject in problem.parts or [problem.subject] if subject.startswith(days)])
        }
        if chosen:
            dismiss_problems(workspace, adapter.source_type, tenant_id, kind, chain.from_iterable(chosen.values()))
        for problem, subjects in chosen.items():
            part = f"{len(subjects):,} of these. " if len(subjects) < len(problem.parts) else ""
            click.echo(printable(f"Dismissed for {adapter.source_type}: {part}{problem.message.splitlines()[0]}"))
        count += len(chosen)
    if not count:
        raise UsageError(f"`kds-etl status` shows no such problem of {tenant_id}.")

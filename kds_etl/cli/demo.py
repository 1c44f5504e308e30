"""The `demo` command."""

import os
import shlex
from pathlib import Path
from typing import TYPE_CHECKING

import click

from kds_etl.cli.output import print_table

if TYPE_CHECKING:
    from kds_etl.demo.scenario import Week
    from kds_etl.pipeline.workspace import Workspace


@click.command()
@click.option(
    "--dir",
    "folder",
    type=click.Path(file_okay=False, path_type=Path),
    help="Where to make its workspace.  [default: data/demo in a workspace, or else kds-etl-demo]",
)
def demo(folder: Path | None) -> None:
    """Simulate a week of two restaurant groups in a workspace of its own, run the pipeline and show the result."""
    from kds_etl.demo import brink, results
    from kds_etl.demo.scenario import BRINK_TENANT, simulate_week
    from kds_etl.demo.workspace import default_folder, make_workspace
    from kds_etl.report.page import write_report
    from kds_etl.sources.registry import REGISTRY

    folder, week = (folder or default_folder()).resolve(), simulate_week()
    # The demo's runs and tenants must stay out of a real Dagster instance.
    os.environ.pop("DAGSTER_HOME", None)
    with brink.serving(week.kitchens_of(BRINK_TENANT)) as brink_url:
        make_workspace(folder, week, brink_url)
        _load_week(workspace := REGISTRY.open(folder), week)
    for title, columns, rows in results.tables(workspace):
        click.echo(f"\n{title}\n")
        print_table(columns, rows)
    page, notice = folder / "report.html", "These kitchens are simulated, so all the data is synthetic."
    write_report(workspace, workspace.settings.tenant(BRINK_TENANT), None, page, notice)
    click.echo(f"\nOpen the kitchen report of {BRINK_TENANT} in a browser: {page.as_uri()}")
    click.echo(f"\nTry next:\n\n  export KDS_ETL_HOME={shlex.quote(str(folder))}")
    click.echo("\n".join(f"  {line}" for line in results.next_steps()))


def _load_week(workspace: "Workspace", week: "Week") -> None:
    from kds_etl.cli.progress import Progress
    from kds_etl.demo.changes import queue_changes
    from kds_etl.demo.scenario import BRINK_TENANT
    from kds_etl.ledger.records import Partition
    from kds_etl.sources.brink_pos.adapter import BRINK_POS
    from kds_etl.sources.file_drop.adapter import FILE_DROP
    from kds_etl.sources.kds_cdc.adapter import KDS_CDC

    progress = Progress(workspace, show_batches=False)
    progress.say(f"Simulating {len(week.kitchens)} kitchens, {week.days[0]} to {week.days[-1]}, in {workspace.root}")
    progress.say(f"Queued {queue_changes(workspace, week):,} Debezium changes, some repeated and out of order.")
    progress.announce_compile({"duckdb"})
    progress.intake(KDS_CDC)
    progress.intake(FILE_DROP)
    with progress.launching() as launcher:
        progress.say("Running kds_cdc for each tenant: raw, normalized, staging, curated, published.")
        launcher.finish_pending(KDS_CDC)
        progress.say(f"Running file_drop for {BRINK_TENANT}: its time entries.")
        launcher.finish_pending(FILE_DROP)
        for day in week.days:
            progress.say(f"Running brink_pos for {BRINK_TENANT}, {day}, from a simulator on loopback.")
            launcher.run_all(BRINK_POS, [Partition(BRINK_POS.source_type, BRINK_TENANT, day)], pull=True)
    progress.finish()

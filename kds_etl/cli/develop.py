"""Commands for people who change the models or watch the pipeline."""

import os
import runpy
import signal
import sys
import warnings

import click

from kds_etl.cli.options import open_workspace, tenant_option


@click.command()
@click.option("--port", type=click.IntRange(1, 65535), default=3000, show_default=True)
def dev(port: int) -> None:
    """Start the Dagster UI and daemon on 127.0.0.1, with the sensors on."""
    from kds_etl.operations import heartbeat
    from kds_etl.orchestration.documentation import Documentation
    from kds_etl.orchestration.instance import dagster_home, open_instance
    from kds_etl.orchestration.partitions import sync_tenants
    from kds_etl.orchestration.reload_watcher import reload_on_changes
    from kds_etl.sources.registry import REGISTRY

    workspace = open_workspace()
    url = f"http://127.0.0.1:{port}"
    click.echo(f"Starting Dagster at {url}", err=True)
    Documentation(workspace.project())
    with open_instance(workspace) as instance:
        sync_tenants(instance, workspace, [adapter.source_type for adapter in REGISTRY])
    home = dagster_home(workspace)
    os.environ.update(DAGSTER_HOME=str(home), KDS_ETL_HOME=str(workspace.root))
    arguments = ["dev", "--host", "127.0.0.1", "--port", str(port), "-w", str(workspace.root / "workspace.yaml")]
    # From its home, or Dagster would warn that it ignores the dagster.yaml beside it.
    os.chdir(home)
    # Dagster gives SIGTERM the handler of SIGINT, which a script's `&` sets to ignore.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    sys.argv = ["dagster", *arguments]
    reload_on_changes(workspace, REGISTRY, url)
    warnings.filterwarnings("ignore", "Function `dev_command` is superseded")
    try:
        # In this process, so that Dagster gets the signals and `status` can be told that the stop was meant.
        runpy.run_module("dagster", run_name="__main__")
    finally:
        for adapter in REGISTRY:
            heartbeat.sign_off(workspace, adapter.source_type, heartbeat.DAEMON)


@click.command(context_settings={"ignore_unknown_options": True})
@tenant_option
@click.argument("arguments", metavar="-- ARGS", nargs=-1, required=True, type=click.UNPROCESSED)
def dbt(tenant_id: str, arguments: tuple[str, ...]) -> None:
    """Run plain dbt on a tenant's staging data, into a development schema."""
    from kds_etl.operations.dbt_development import run_dbt

    workspace = open_workspace()
    sys.exit(min(abs(run_dbt(workspace, workspace.settings.tenant(tenant_id), arguments)), 1))


@click.command("compile")
def compile_models() -> None:
    """Compile the dbt project now, and show its errors. Runs do this themselves when it has changed."""
    from kds_etl.orchestration.documentation import Documentation

    workspace = open_workspace()
    for engine in sorted({"duckdb", *(tenant.engine for tenant in workspace.settings.tenants.values())}):
        project = workspace.project(engine)
        project.require_compiled()
        click.echo(f"Compiled {len(project.models)} models and {len(project.tests)} tests for {engine}.")
    # An image then has all that its processes would otherwise write on starting.
    Documentation(workspace.project())


@click.command("add-table")
@click.argument("name")
@click.option("--key", required=True, metavar="COL[,COL]", help="The table's primary key upstream.")
def add_table(name: str, key: str) -> None:
    """Declare a captured table from the changes seen so far, and write its model."""
    from kds_etl.sources.kds_cdc.scaffold import add_table as scaffold

    for path in scaffold(open_workspace(), name, [column.strip() for column in key.split(",")]):
        click.echo(f"Wrote {path}")
    click.echo("Check the column types, then load what was set aside: kds-etl failed replay")

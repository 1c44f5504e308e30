"""The `dev` command."""

import os
import runpy
import signal
import sys
import warnings

import click

from kds_etl.cli.options import open_workspace


@click.command()
@click.option("--port", type=click.IntRange(1, 65535), default=3000, show_default=True)
def dev(port: int) -> None:
    """Start the Dagster UI and daemon on 127.0.0.1, with the sensors on."""
    from kds_etl.operations import heartbeat
    from kds_etl.orchestration.instance import dagster_home, open_instance
    from kds_etl.orchestration.partitions import sync_tenants
    from kds_etl.orchestration.reload_watcher import reload_on_changes
    from kds_etl.orchestration.table_assets import TableAssets
    from kds_etl.pipeline.ordinary.last_build import DBT
    from kds_etl.sources.registry import REGISTRY

    workspace = open_workspace()
    url = f"http://127.0.0.1:{port}"
    click.echo(f"Starting Dagster at {url}", err=True)
    TableAssets(workspace.project())
    with open_instance(workspace) as instance:
        sync_tenants(instance, workspace, [*(adapter.source_type for adapter in REGISTRY), DBT])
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

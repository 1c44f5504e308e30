"""The `recover` command."""

import click

from kds_etl.cli.options import open_workspace
from kds_etl.plurals import counted


@click.command()
def recover() -> None:
    """Rebuild a lost ledger from the lake, or fill a new one. Then finish whatever that makes pending."""
    from kds_etl.cli.progress import Progress
    from kds_etl.pipeline.recovery.start import resync_all
    from kds_etl.sources.registry import REGISTRY

    workspace = open_workspace()
    for adapter in REGISTRY:
        for tenant_id, batches in resync_all(workspace, adapter.source_type):
            click.echo(f"{adapter.source_type}, {tenant_id}: {counted(batches, 'raw batch', 'raw batches')}")
    progress = Progress(workspace)
    with progress.launcher() as launcher:
        for adapter in REGISTRY:
            launcher.finish_pending(workspace, adapter)
    progress.finish()

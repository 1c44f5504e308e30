"""The `recover` command."""

import click

from kds_etl.cli.options import open_workspace
from kds_etl.plurals import counted


@click.command()
@click.option(
    "--accept-gaps",
    is_flag=True,
    help="Go on without lost journal entries. Their raw files are taken in again, and their decisions are forgotten.",
)
def recover(accept_gaps: bool) -> None:
    """Rebuild a lost ledger from the lake, or fill a new one. Then finish whatever that makes pending."""
    from kds_etl.cli.progress import Progress
    from kds_etl.pipeline.recovery.start import resync_all
    from kds_etl.sources.registry import REGISTRY

    workspace = open_workspace()
    for adapter in REGISTRY:
        for tenant_id, batches in resync_all(workspace, adapter.source_type, accept_gaps=accept_gaps):
            click.echo(f"{adapter.source_type}, {tenant_id}: {counted(batches, 'raw batch', 'raw batches')}")
    progress = Progress(workspace)
    with progress.launching() as launcher:
        for adapter in REGISTRY:
            launcher.finish_pending(adapter)
    progress.finish()

"""The `run` command."""

import gc
import sys
from datetime import date

import click

from kds_etl.cli.options import Dates, any_tenant_option, open_workspace, tenants_using
from kds_etl.errors import KdsEtlError, UsageError


@click.command()
@click.argument("source")
@any_tenant_option
@click.option(
    "--date", "dates", type=Dates(), help="Only these business dates. A source that is pulled is pulled again."
)
@click.option("--location", "locations", multiple=True, help="Pull only this location. It may be given again.")
@click.option("--reset", is_flag=True, help="Rebuild the partitions from raw, without calling the source.")
@click.option("--follow", is_flag=True, help="Keep running, and load input as it arrives, until SIGTERM or Ctrl-C.")
def run(
    source: str, tenant_id: str | None, dates: list[date] | None, locations: tuple[str, ...], reset: bool, follow: bool
) -> None:
    """Take in what waits, and finish every pending partition."""
    if not follow:
        # More objects than the imports and a run make, so that a short run never stops to collect.
        gc.set_threshold(500_000)
        # While Dagster is imported beside them, the stages wait this long for Python after each statement.
        sys.setswitchinterval(0.0005)
    from kds_etl.sources.registry import REGISTRY

    adapter, workspace = REGISTRY[source], open_workspace()
    tenants = tenants_using(workspace, source, tenant_id)
    if follow and (dates or reset or not adapter.intake):
        raise UsageError("--follow is for sources whose input arrives by itself, and takes no --date or --reset.")
    if locations:
        known = {key for tenant in tenants for key in adapter.pulled_locations(tenant)}
        if reset or not known:
            raise UsageError("--location is for sources that are pulled by location, and takes no --reset.")
        if unknown := sorted(set(locations) - known):
            raise UsageError(f"{source} has no location {unknown[0]!r}. Its locations are: {', '.join(sorted(known))}")
        tenants = [tenant for tenant in tenants if set(locations) & set(adapter.pulled_locations(tenant))]

    from kds_etl.cli.progress import Progress
    from kds_etl.ledger.records import Partition
    from kds_etl.pipeline.recovery.decisions import request_reprocessing
    from kds_etl.pipeline.recovery.observe import Depth
    from kds_etl.pipeline.recovery.planning import check_business_date

    for day in dates or ():
        check_business_date(workspace, day)
    progress = Progress(workspace)
    if follow:
        from kds_etl.workers.follow import Worker

        Worker(workspace, adapter, tenant_id, progress.say).follow()
        return
    tenant_ids = {tenant.id for tenant in tenants}
    with progress.launching(tenant_ids) as launcher:
        try:
            progress.intake(adapter)
        except (KdsEtlError, OSError) as error:
            if isinstance(error, UsageError):
                raise
            progress.error(str(error))
        progress.announce_compile({tenant.engine for tenant in tenants})
        chosen: list[Partition] = []
        for tenant in tenants:
            if reset and not dates:
                request_reprocessing(workspace, adapter, tenant, "--reset was given")
            elif reset:
                stored = workspace.ledger.checkpoints.business_dates(source, tenant.id)
                chosen += [Partition(source, tenant.id, day) for day in stored if day in (dates or ())]
            elif not adapter.intake:
                chosen += [
                    Partition(source, tenant.id, day) for day in dates or adapter.default_dates(workspace, tenant)
                ]
        failed = launcher.run_all(adapter, chosen, pull=not reset, reset=reset, locations=locations)
        # Asking Redshift wakes it, which an idle run from cron must not do.
        launcher.finish_pending(adapter, tenant_ids, dates, failed, Depth.REDSHIFT if tenant_id else Depth.FILES)
    if not launcher.failures and (error_text := workspace.project(tenants[0].engine).error):
        progress.error(f"The dbt project does not compile:\n{error_text}")
    progress.finish()

"""Brings one tenant up to date on request, for an audit that must not take waiting input for a difference."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from kds_etl.errors import KdsEtlError
from kds_etl.identity import Trigger
from kds_etl.pipeline.adapter import Adapter, CatchUp, IntakeRequest
from kds_etl.pipeline.intake.attempts import run_intake
from kds_etl.pipeline.recovery.planning import pending_partitions
from kds_etl.pipeline.registry import Registry
from kds_etl.pipeline.workspace import Workspace
from kds_etl.settings.models import Tenant
from kds_etl.workers.launcher import Launcher

# A busy queue is never empty.
_INTAKE_SECONDS = 20


@contextmanager
def catch_up(
    registry: Registry, workspace: Workspace, adapter: Adapter, tenant: Tenant, trigger: Trigger = Trigger.CLI
) -> Iterator[CatchUp]:
    """It takes turns with a daemon or worker, as `kds-etl run` does."""
    failures: list[str] = []
    with Launcher(registry, workspace, on_failure=failures.append, trigger=trigger) as launcher:

        def run() -> bool:
            started = time.monotonic()
            run_intake(workspace, adapter, IntakeRequest(_INTAKE_SECONDS))
            is_drained = time.monotonic() - started < _INTAKE_SECONDS
            if any(partition.tenant_id == tenant.id for partition in pending_partitions(workspace, adapter)):
                launcher.finish_pending(adapter, {tenant.id})
            if failures:
                raise KdsEtlError(f"Nothing was compared, since the input that waits cannot be loaded. {failures[0]}")
            return is_drained

        yield run

"""When unattended runs may try again after a failure. A run that a person starts always tries."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from datetime import datetime, timedelta

from kds_etl.errors import KdsEtlError, PermanentError
from kds_etl.ledger.records import Batch, utc_now
from kds_etl.pipeline.workspace import Workspace

_NOTE = "failure"
_FIRST_DELAY, _LONGEST_DELAY = timedelta(seconds=15), timedelta(minutes=30)


@dataclass(frozen=True)
class Failure:
    """The latest of a source's failures in a row for a tenant."""

    stage: str
    error: str
    attempts: int
    at: str
    is_permanent: bool
    # A fingerprint of the settings and models that failed.
    versions: str

    def blocks(self, versions: str) -> bool:
        if versions != self.versions:
            return False
        delay = min(_FIRST_DELAY * 2 ** min(self.attempts - 1, 10), _LONGEST_DELAY)
        return self.is_permanent or utc_now() < datetime.fromisoformat(self.at) + delay


def failures(workspace: Workspace, source_type: str) -> dict[str, Failure]:
    """By tenant."""
    return {tenant: Failure(**note) for tenant, note in workspace.ledger.notes.by_tenant(source_type, _NOTE).items()}


def record_failure(workspace: Workspace, batch: Batch, error: BaseException, versions: str) -> None:
    _failed(workspace, batch.source_type, batch.tenant_id, batch.stage, error, versions)


def record_success(workspace: Workspace, batch: Batch) -> None:
    clear_failure(workspace, batch.source_type, batch.tenant_id, batch.stage)


@contextmanager
def recorded(workspace: Workspace, source_type: str, tenant_id: str, step: str, versions: str) -> Iterator[None]:
    """For a step of a run that is no batch."""
    try:
        yield
    except KdsEtlError as error:
        _failed(workspace, source_type, tenant_id, step, error, versions)
        raise
    clear_failure(workspace, source_type, tenant_id, step)


def _failed(
    workspace: Workspace, source_type: str, tenant_id: str, stage: str, error: BaseException, versions: str
) -> None:
    notes = workspace.ledger.notes
    earlier = notes.get(source_type, _NOTE, tenant_id)
    failure = Failure(
        stage=stage,
        error=str(error) or type(error).__name__,
        attempts=earlier["attempts"] + 1 if earlier else 1,
        at=utc_now().isoformat(),
        is_permanent=isinstance(error, PermanentError) or isinstance(error.__cause__, PermanentError),
        versions=versions,
    )
    notes.put(source_type, _NOTE, tenant_id, asdict(failure))


def clear_failure(workspace: Workspace, source_type: str, tenant_id: str, stage: str) -> None:
    earlier = workspace.ledger.notes.get(source_type, _NOTE, tenant_id)
    if earlier and earlier["stage"] == stage:
        workspace.ledger.notes.delete(source_type, _NOTE, tenant_id)

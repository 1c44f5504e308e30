"""When the daemon's sensor, or a follow worker, last looked after a source."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from kds_etl.ledger.records import utc_now
from kds_etl.pipeline.workspace import Workspace

DAEMON, WORKER = "Dagster daemon", "follow worker"
_NOTE = "heartbeat"
_EVERY, _SILENT_AFTER = timedelta(seconds=30), timedelta(minutes=5)


@dataclass(frozen=True)
class Heartbeat:
    by: str
    at: datetime
    # The start of this unbroken series of beats.
    since: datetime

    @property
    def is_silent(self) -> bool:
        return utc_now() - self.at > _SILENT_AFTER


def last_beat(workspace: Workspace, source_type: str) -> Heartbeat | None:
    """None if nothing ever ran unattended, or it was stopped on purpose."""
    note = workspace.ledger.notes.get(source_type, _NOTE)
    return Heartbeat(note["by"], *map(datetime.fromisoformat, (note["at"], note["since"]))) if note else None


def beat(workspace: Workspace, source_type: str, by: str) -> bool:
    """Whether a beat was due. Callers may ask on every tick, and do their other rare work when it was."""
    last, now = last_beat(workspace, source_type), utc_now()
    if last and timedelta() <= now - last.at < _EVERY:
        return False
    since = last.since if last and not last.is_silent else now
    workspace.ledger.notes.put(source_type, _NOTE, "", {"by": by, "at": now.isoformat(), "since": since.isoformat()})
    return True


def sign_off(workspace: Workspace, source_type: str, by: str) -> None:
    """The silence that follows is meant."""
    if (last := last_beat(workspace, source_type)) and last.by == by:
        workspace.ledger.notes.delete(source_type, _NOTE)

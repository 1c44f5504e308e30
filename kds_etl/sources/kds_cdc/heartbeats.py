"""When each connector last sent a heartbeat. Without them, a dead connector looks like a closed kitchen."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from datetime import UTC, datetime, timedelta

from kds_etl.ledger.records import utc_now
from kds_etl.pipeline.intake.attempts import last_attempt
from kds_etl.pipeline.workspace import Workspace
from kds_etl.sources.kds_cdc.settings import SOURCE

_NOTE = "connector_heartbeats"
# A plain heartbeat does not say who sent it.
UNNAMED = ""
_MISSED_BEATS = 3


@dataclass(frozen=True)
class _Pulse:
    """Times are in seconds since 1970. `interval` is null until two heartbeats have come."""

    sent: float
    taken: float
    interval: float | None


class Heartbeats:
    """Those that intake has just seen."""

    def __init__(self) -> None:
        self._sent: defaultdict[str, set[float]] = defaultdict(set)
        # The connectors that are taking a snapshot, during which they send no heartbeat.
        self.snapshotting: set[str] = set()

    def add(self, connector: str, ts_ms: object) -> None:
        now = _now()
        self._sent[connector[:100]].add(min(ts_ms / 1000, now) if isinstance(ts_ms, int) and 0 < ts_ms < 2**63 else now)

    def record(self, workspace: Workspace) -> None:
        if not (self._sent or self.snapshotting):
            return
        with workspace.ledger.locks.hold(f"heartbeats.{SOURCE}"):
            pulses, now = _pulses(workspace), _now()
            for connector, sent in self._sent.items():
                earlier = pulses.get(connector)
                *before, last = sorted(sent | {earlier.sent} if earlier else sent)
                gaps = [last - before[-1]] if before else []
                # An outage is a long gap too, so the interval grows only slowly.
                gaps += [2 * earlier.interval] if earlier and earlier.interval else []
                interval = min(gaps) if before else earlier and earlier.interval
                pulses[connector] = _Pulse(last, now, interval or None)
            for connector, pulse in pulses.items():
                if self.snapshotting and (UNNAMED in (connector, *self.snapshotting) or connector in self.snapshotting):
                    pulses[connector] = _Pulse(now, now, pulse.interval)
            _save(workspace, pulses)
        self._sent.clear()
        self.snapshotting.clear()


def silent_connectors(workspace: Workspace, is_queue_empty: Callable[[], bool]) -> Iterator[tuple[str, datetime]]:
    """Each with its last heartbeat. While nothing takes them in, heartbeats may be waiting on the queue."""
    late_after = timedelta(minutes=workspace.settings.late_after_minutes).total_seconds()
    for connector, pulse in _pulses(workspace).items():
        limit = max(late_after, _MISSED_BEATS * (pulse.interval or 0))
        last = pulse.sent if pulse.interval else pulse.taken
        if _now() - last > limit:
            looked_at = last_attempt(workspace, SOURCE).succeeded_at
            if (looked_at and _seconds(looked_at) - pulse.taken > limit) or is_queue_empty():
                yield connector, datetime.fromtimestamp(last, UTC).replace(tzinfo=None)


def forget(workspace: Workspace, connectors: set[str]) -> None:
    with workspace.ledger.locks.hold(f"heartbeats.{SOURCE}"):
        _save(workspace, {name: pulse for name, pulse in _pulses(workspace).items() if name not in connectors})


def _pulses(workspace: Workspace) -> dict[str, _Pulse]:
    return {name: _Pulse(**pulse) for name, pulse in (workspace.ledger.notes.get(SOURCE, _NOTE) or {}).items()}


def _save(workspace: Workspace, pulses: dict[str, _Pulse]) -> None:
    if pulses or _pulses(workspace):
        workspace.ledger.notes.put(SOURCE, _NOTE, "", {name: asdict(pulse) for name, pulse in pulses.items()})


def _now() -> float:
    return _seconds(utc_now())


def _seconds(moment: datetime) -> float:
    return moment.replace(tzinfo=UTC).timestamp()

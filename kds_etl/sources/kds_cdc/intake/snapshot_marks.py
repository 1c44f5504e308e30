"""Passes a snapshot's opening and closing marks to the tenants that they concern, and says when the queue has drained.

A mark is a flag on a row, and that row goes to one tenant or to none.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from kds_etl.ledger.records import fingerprint, utc_now
from kds_etl.pipeline.recovery.state import load_states
from kds_etl.pipeline.workspace import Workspace
from kds_etl.sources.kds_cdc.control import send_control, send_snapshot_marks
from kds_etl.sources.kds_cdc.doubts import FINDINGS_NOTE
from kds_etl.sources.kds_cdc.formats.positions import SIGNALLED_FLAG
from kds_etl.sources.kds_cdc.marks import Kind
from kds_etl.sources.kds_cdc.settings import SOURCE

_NOTE = "snapshot_marks"
_REMEMBERED_SNAPSHOTS = 200
_WHICH_SNAPSHOT = ("name", "lsn", "sequence", "txId", "file", "pos", "commit_lsn", "change_lsn", "event_serial_no")
_WHICH_TABLE = ("db", "schema", "table")
_KEPT = (*_WHICH_SNAPSHOT, *_WHICH_TABLE, "snapshot", "ts_ms", "server_id", "version")


@dataclass(frozen=True)
class MarkedRow:
    source: dict[str, Any]
    received_at: datetime
    # The tenants that get the row, and all that have rows in its table.
    owners: Sequence[str]
    sharers: Sequence[str]


def pass_on_marks(workspace: Workspace, rows: Sequence[MarkedRow]) -> None:
    """The first and last marks of a whole snapshot reach every tenant that has any table in it."""
    if not rows:
        return
    due: defaultdict[str, dict[str, dict[str, Any]]] = defaultdict(dict)
    received_at = max(row.received_at for row in rows)
    with _editing(workspace) as note:
        for row in rows:
            mark = {name: _plain(row.source.get(name)) for name in _KEPT}
            identity = fingerprint([mark[name] for name in _WHICH_SNAPSHOT])
            snapshot = note["snapshots"].setdefault(identity, {"ends": {}, "told": {}})
            for tenant_id in row.sharers:
                told = snapshot["told"].setdefault(tenant_id, [])
                told += [mark["snapshot"]] if mark["snapshot"] not in told else []
                note["marked"][tenant_id] = max(note["marked"].get(tenant_id, ""), received_at.isoformat())
                if tenant_id not in row.owners:
                    due[tenant_id][fingerprint(mark)] = mark
            if mark["snapshot"] in ("first", "last", SIGNALLED_FLAG):
                snapshot["ends"][mark["snapshot"]] = mark | dict.fromkeys(_WHICH_TABLE)
        for snapshot in note["snapshots"].values():
            for tenant_id, told in snapshot["told"].items():
                for flag in snapshot["ends"].keys() - told:
                    due[tenant_id][fingerprint(snapshot["ends"][flag])] = snapshot["ends"][flag]
                    told.append(flag)
                    note["marked"][tenant_id] = max(note["marked"][tenant_id], received_at.isoformat())
        for tenant_id in due.keys() & workspace.settings.tenants.keys():
            send_snapshot_marks(workspace.lake, tenant_id, list(due[tenant_id].values()), received_at)
        note["snapshots"] = dict(list(note["snapshots"].items())[-_REMEMBERED_SNAPSHOTS:])


def report_drain(workspace: Workspace, is_drained: Callable[[], bool]) -> None:
    """Tells the tenants whose snapshots wait for it. The queue is asked only if there are any."""
    notes = workspace.ledger.notes
    note = notes.get(SOURCE, _NOTE) or {"marked": {}, "drained": {}}
    findings = notes.by_tenant(SOURCE, FINDINGS_NOTE)
    tenants = workspace.settings.tenants_using(SOURCE)
    is_known = all(tenant.id in findings for tenant in tenants)
    built = set() if is_known else {s.tenant_id for s in load_states(workspace.ledger, source_type=SOURCE) if s.built}
    needed = {}
    for tenant in tenants:
        times = [note["marked"].get(tenant.id), findings.get(tenant.id, {}).get("awaits_drain")]
        if tenant.id not in findings and tenant.id in built:
            # It has history whose marks have not been read yet.
            times.append(datetime.min.isoformat())  # noqa: DTZ901
        if (newest := max(filter(None, times), default="")) > note["drained"].get(tenant.id, ""):
            needed[tenant.id] = datetime.fromisoformat(newest)
    # Taken before asking, and never before the marks, whose times may be from the queue's clock.
    now = utc_now()
    if needed and is_drained():
        with _editing(workspace) as note:
            for tenant_id, marked_at in needed.items():
                send_control(workspace.lake, tenant_id, Kind.DRAINED, [""], at := max(now, marked_at))
                note["drained"][tenant_id] = at.isoformat()


def _plain(value: object) -> Any:
    """Null for what no connector sends in these fields, and what could not be stored or sent on."""
    return value if isinstance(value, str) or (isinstance(value, int) and -(2**63) <= value < 2**64) else None


@contextmanager
def _editing(workspace: Workspace) -> Iterator[dict[str, Any]]:
    ledger = workspace.ledger
    with ledger.locks.hold(f"snapshot-marks.{SOURCE}"):
        note = ledger.notes.get(SOURCE, _NOTE) or {"snapshots": {}, "marked": {}, "drained": {}}
        yield note
        ledger.notes.put(SOURCE, _NOTE, "", note)

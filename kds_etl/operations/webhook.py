"""Tells a webhook of each problem and each late station, once when it begins, and once when it ends."""

import html
import os
from contextlib import suppress
from typing import Any

from kds_etl.errors import KdsEtlError
from kds_etl.ledger.locks import LockTakenError
from kds_etl.operations.status import source_status
from kds_etl.pipeline.adapter import Adapter
from kds_etl.pipeline.recovery.observe import Depth
from kds_etl.pipeline.workspace import Workspace

# Whoever knows the URL can post to it, so it is a secret.
URL_VARIABLE = "KDS_ETL_WEBHOOK_URL"
_NOTE = "notified"
_TIMEOUT_SECONDS, _MOST_CHARACTERS, _MOST_LINES = 5, 600, 20

_ALERT = "kitchen_late"
# While there is such a problem the tables are behind, and say nothing of now.
_STALE = ("late", "intake", "failing", "stopped", "lost", "lake", "held_open", "models", "history")

Event = dict[str, str | None]
# The tenant, the kind and, for an alert, its subject.
Key = tuple[str | None, str, str]


def notify(workspace: Workspace, adapter: Adapter) -> str | None:
    """Does nothing unless the URL is set. Returns why it failed, if it did; the next call then sends it again."""
    if not (url := os.environ.get(URL_VARIABLE, "").strip()):
        return None
    source_type, ledger = adapter.source_type, workspace.ledger
    with suppress(LockTakenError), ledger.locks.hold(f"webhook.{source_type}", wait=False):
        told: list[Key] = [(t, kind, "".join(about)) for t, kind, *about in ledger.notes.get(source_type, _NOTE) or ()]
        current: dict[Key, str] = {}
        for status in source_status(workspace, adapter, Depth.GLANCE):
            for problem in status.problems:
                current.setdefault((status.tenant_id, problem.kind, ""), problem.message)
        current |= _alerts(workspace, adapter, told, {tenant_id for tenant_id, kind, _ in current if kind in _STALE})
        changes = [("problem", key, message[:_MOST_CHARACTERS]) for key, message in current.items() if key not in told]
        changes += [("resolved", key, _ending(key)) for key in told if key not in current]
        events: list[Event] = [
            {"event": event, "source_type": source_type, "tenant_id": tenant_id, "kind": kind, "message": message}
            | ({"subject": subject} if subject else {})
            for event, (tenant_id, kind, subject), message in changes
        ]
        if events:
            try:
                _post(url, events)
            except KdsEtlError as error:
                return f"The webhook in {URL_VARIABLE} was not notified: {error}."
            ledger.notes.put(source_type, _NOTE, "", list(current))
    return None


def _alerts(workspace: Workspace, adapter: Adapter, told: list[Key], stale: set[str | None]) -> dict[Key, str]:
    found: dict[Key, str] = {}
    for tenant in workspace.settings.tenants_using(adapter.source_type):
        subjects = [subject for tenant_id, kind, subject in told if (tenant_id, kind) == (tenant.id, _ALERT)]
        alerts = None
        with suppress(KdsEtlError):
            alerts = None if stale & {None, tenant.id} else adapter.alerts(workspace, tenant, subjects)
        standing = dict.fromkeys(subjects, "") if alerts is None else alerts
        found |= {(tenant.id, _ALERT, subject): message for subject, message in standing.items()}
    return found


def _ending(key: Key) -> str:
    return f"{key[2]} is no longer running late." if key[2] else "This has ended."


def _post(url: str, events: list[Event]) -> None:
    import requests

    lines = [
        f"kds-etl {e['event']}: {e['tenant_id'] or 'all tenants'}, {e['source_type']}, {e['kind']}. {e['message']}"
        for e in events[:_MOST_LINES]
    ]
    lines += [f"... and {len(events) - _MOST_LINES} more."] * (len(events) > _MOST_LINES)
    # A chat would read <...> in an error's text as a link or a mention.
    body: dict[str, Any] = {"text": html.escape("\n".join(lines), quote=False), "events": events}
    try:
        status = requests.post(url, json=body, timeout=_TIMEOUT_SECONDS, allow_redirects=False).status_code
    except (requests.RequestException, ValueError) as error:
        # The error's own text has the URL in it.
        raise KdsEtlError(type(error).__name__) from None
    if not 200 <= status < 300:
        raise KdsEtlError(f"it answered HTTP {status}")

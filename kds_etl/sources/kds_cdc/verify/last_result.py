"""What the last verification of a tenant found, kept for `status`."""

from kds_etl.ledger.records import utc_now
from kds_etl.pipeline.workspace import Workspace
from kds_etl.sources.kds_cdc.settings import SOURCE, tenant_settings

_NOTE = "verified"


def record(workspace: Workspace, tenant_id: str, summary: str) -> None:
    workspace.ledger.notes.put(SOURCE, _NOTE, tenant_id, {"at": f"{utc_now():%Y-%m-%d %H:%M}", "summary": summary})


def standing_differences(workspace: Workspace, tenant_id: str) -> str | None:
    """Without a URL no later verification could clear them, so they lapse."""
    note = workspace.ledger.notes.get(SOURCE, _NOTE, tenant_id)
    if not (note and note["summary"] and tenant_settings(workspace.settings.tenant(tenant_id)).verify_url_env):
        return None
    return (
        f"Curated differed from the source database at {note['at']} UTC ({note['summary']}). "
        f"`kds-etl verify --tenant {tenant_id}` lists the keys and their fix, and clears this once it passes."
    )

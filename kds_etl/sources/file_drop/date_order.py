"""Files that release 0.1.0 loaded with 05.06.2025 as May. They keep those dates until the settings decide."""

from collections.abc import Sequence

from kds_etl.ledger import Ledger
from kds_etl.pipeline.adapter import Problem
from kds_etl.pipeline.workspace import Workspace
from kds_etl.plurals import counted
from kds_etl.sources.file_drop.settings import SOURCE, tenant_settings

_NOTE = "doubtful_dates"


def note_doubtful_dates(ledger: Ledger, tenant_id: str, raw_batch_id: str, files: Sequence[str]) -> None:
    noted: dict[str, list[str]] = ledger.notes.get(SOURCE, _NOTE, tenant_id) or {}
    if noted.get(raw_batch_id, []) != list(files):
        ledger.notes.put(SOURCE, _NOTE, tenant_id, noted | {raw_batch_id: list(files)})


def problems(workspace: Workspace, tenant_id: str) -> list[Problem]:
    if tenant_settings(workspace.settings.tenant(tenant_id)).date_order:
        return []
    noted = workspace.ledger.notes.get(SOURCE, _NOTE, tenant_id) or {}
    if not (files := [name for names in noted.values() for name in names]):
        return []
    message = (
        f"{counted(len(files), 'file')}, such as {files[0]}, loaded with 05.06.2025 read as 6 May. In new files it is "
        f'5 June. Set date_order = "by_separator" in [tenants.{tenant_id}.{SOURCE}] to move their rows to the right '
        'days, or "month_first" if May is right.'
    )
    return [Problem("date_order", message)]

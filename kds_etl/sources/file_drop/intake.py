"""Moves dropped files, unread, into their tenants' inboxes."""

import json
import re
import time
from dataclasses import asdict, dataclass, field
from pathlib import Path

from kds_etl.errors import KdsEtlError
from kds_etl.lake import Lake, layout
from kds_etl.ledger.records import fingerprint, utc_now
from kds_etl.pipeline.adapter import Backlog, IntakeReport, IntakeRequest
from kds_etl.pipeline.intake import inbox
from kds_etl.pipeline.intake.clock import next_moment
from kds_etl.pipeline.workspace import Workspace
from kds_etl.settings.models import Tenant
from kds_etl.sources.file_drop.dropboxes import Dropbox, FolderDropbox, Upload, open_dropboxes
from kds_etl.sources.file_drop.settings import SOURCE, default_location, tenant_settings
from kds_etl.sources.file_drop.validation.options import DateOrder


@dataclass(frozen=True)
class Receipt:
    """What a raw file's key cannot hold. It lies beside the file, in `receipts/`."""

    path: str
    size: int
    received_at: str
    # Settled at intake: a tenant's only location stays this file's after a second one opens.
    location_id: str | None
    format_version: int = 2
    # As `received_at`, but never earlier than the last file's.
    order: str | None = None
    had_listed_locations: bool | None = None
    # What each file in it hashed to before names were taken out, by which a copy of it is still known.
    digests: dict[str, str] = field(default_factory=dict)

    @property
    def earlier_date_order(self) -> DateOrder | None:
        return "month_first" if self.format_version == 1 else None


def receipt_key(raw_key: str) -> str:
    folder, name = raw_key.rsplit("/", 1)
    return f"{folder}/receipts/{name.split('_')[2]}.json"


def read_receipt(lake: Lake, raw_key: str) -> Receipt:
    return Receipt(**json.loads(lake.get(receipt_key(raw_key))))


def write_receipt(lake: Lake, key: str, receipt: Receipt) -> None:
    lake.put(key, json.dumps(asdict(receipt)).encode())


def intake(workspace: Workspace, request: IntakeRequest) -> IntakeReport:
    report, started = IntakeReport(), time.monotonic()
    with workspace.ledger.locks.hold(f"intake.{SOURCE}"):
        for tenant, dropbox in open_dropboxes(workspace):
            settle_seconds = tenant_settings(tenant).settle_seconds if request.unattended else 0
            try:
                uploads = dropbox.waiting()
            except (KdsEtlError, OSError) as error:
                report.errors.append(str(error))
                continue
            for upload in uploads:
                if request.max_seconds is not None and time.monotonic() - started > request.max_seconds:
                    return report
                try:
                    if dropbox.is_finished(upload, settle_seconds):
                        _take(workspace.lake, tenant, dropbox, upload)
                        report.received = report.routed = report.received + 1
                        request.progress(report)
                except (KdsEtlError, OSError) as error:
                    report.errors.append(str(error))
    if not report.received:
        time.sleep(min(request.wait_seconds, 1))
    return report


def backlog(workspace: Workspace) -> Backlog:
    dropboxes = [dropbox for _, dropbox in open_dropboxes(workspace)]
    changes = [upload.changed_at for dropbox in dropboxes for upload in dropbox.waiting()]
    is_local = any(isinstance(dropbox, FolderDropbox) for dropbox in dropboxes)
    return Backlog(len(changes), max(time.time() - min(changes), 0) if changes else None, is_local)


def _take(lake: Lake, tenant: Tenant, dropbox: Dropbox, upload: Upload) -> None:
    """A crash before the original is removed brings it in twice, and the second counts as a duplicate."""
    with lake.scratch() as scratch, dropbox.taking(upload, copy := scratch / "file"):
        at = utc_now()
        received_at, order = (f"{moment:%Y%m%dT%H%M%S%f}" for moment in (at, next_moment(lake, SOURCE, at)))
        location_id = default_location(tenant, upload.path)
        size, is_listed = copy.stat().st_size, bool(tenant.location_ids)
        receipt = Receipt(upload.path, size, received_at, location_id, order=order, had_listed_locations=is_listed)
        token = fingerprint(receipt.received_at, upload.path)
        write_receipt(lake, f"{layout.raw(SOURCE, tenant.id, at.date())}/receipts/{token}.json", receipt)
        name = re.sub(r"[^\w.-]", "_", upload.path, flags=re.ASCII)[-100:]
        inbox.deliver(lake, SOURCE, tenant.id, copy, at=at, size=_rough_rows(copy), name=f"{token}_{name}")


def _rough_rows(path: Path) -> int:
    with path.open("rb") as file:
        is_compressed = file.read(4).startswith((b"PK", b"PAR1"))
    return path.stat().st_size // (15 if is_compressed else 100) + 1

"""Recent warnings, and the parts of runs that failed, kept where `status` need not search the batches for them."""

import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import datetime, timedelta

from kds_etl.ledger.records import Partition, fingerprint, utc_now
from kds_etl.pipeline.workspace import Workspace

# The step that compares a partition's counts. Only reading raw again can mend them.
RECONCILIATION = "reconciliation"
_NOTE = "remarks"
# Long enough to outlast a weekend.
_KEPT_FOR = timedelta(days=3)
_MOST_WARNINGS = 20


@dataclass(frozen=True)
class Remark:
    text: str
    is_error: bool
    step: str
    business_date: str
    at: str


def recent(workspace: Workspace, source_type: str, tenant_id: str) -> list[Remark]:
    """Oldest first."""
    remarks = (Remark(**item) for item in workspace.ledger.notes.get(source_type, _NOTE, tenant_id) or ())
    return [remark for remark in remarks if utc_now() - datetime.fromisoformat(remark.at) < _KEPT_FOR]


def forget_warnings(workspace: Workspace, source_type: str, tenant_id: str) -> None:
    """The caller holds the source's lock."""
    errors = [asdict(remark) for remark in recent(workspace, source_type, tenant_id) if remark.is_error]
    workspace.ledger.notes.put(source_type, _NOTE, tenant_id, errors)


def record(
    workspace: Workspace, partition: Partition, step: str, errors: Sequence[str], warnings: Sequence[str] = ()
) -> None:
    """A step's errors replace those of its last pass over the partition. The caller holds the source's lock."""
    scope, place = (partition.source_type, partition.tenant_id), (step, str(partition.business_date))
    earlier, now = recent(workspace, *scope), utc_now().isoformat()
    failed = [r for r in earlier if r.is_error and (r.step, r.business_date) != place]
    failed += [Remark(text, True, *place, now) for text in errors]
    warned = [r for r in earlier if not r.is_error] + [Remark(text, False, *place, now) for text in warnings]
    # A warning that differs only in its counts is the same one again.
    latest = {fingerprint(re.sub(r"\b\d[\d,]*\b", "", remark.text)): remark for remark in warned}
    remarks = failed + sorted(latest.values(), key=lambda remark: remark.at)[-_MOST_WARNINGS:]
    if remarks != earlier:
        workspace.ledger.notes.put(partition.source_type, _NOTE, partition.tenant_id, list(map(asdict, remarks)))

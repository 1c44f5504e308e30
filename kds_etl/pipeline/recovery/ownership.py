"""Data whose owner has changed in the settings, which would split a history between two tenants in silence.

A claim is text such as `database=kds&location=101`. A name that it leaves out matches every value.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from urllib.parse import parse_qsl

from kds_etl.lake import Lake
from kds_etl.pipeline.adapter import Adapter, Problem
from kds_etl.pipeline.recovery.state import SourceState
from kds_etl.pipeline.workspace import Workspace
from kds_etl.settings.models import Tenant


def tenants_in_lake(lake: Lake, source_type: str) -> set[str]:
    folders = (folder for layer in ("raw", "inbox") for folder in lake.folders(f"{layer}/{source_type}"))
    return {folder.rpartition("=")[2] for folder in folders if "/tenant_id=" in folder}


def unowned(tenant_id: str) -> Problem:
    return Problem(
        "unowned",
        f"Data is stored for {tenant_id}, which kds_etl.toml does not have. If it has a new id, run "
        f"`kds-etl rename-tenant {tenant_id} NEW`. Otherwise `kds-etl remove-tenant {tenant_id}` deletes the data, "
        f"and `kds-etl dismiss unowned --tenant {tenant_id}` keeps it.",
        subject=tenant_id,
    )


def shared_claims(workspace: Workspace, adapter: Adapter, tenant: Tenant) -> list[str]:
    others = (other for other in workspace.settings.tenants_using(adapter.source_type) if other.id != tenant.id)
    return sorted(set(adapter.claims(tenant)) & {claim for other in others for claim in adapter.claims(other)})


def moves(workspace: Workspace, adapter: Adapter, states: Sequence[SourceState]) -> defaultdict[str, list[Problem]]:
    """By the tenant that now owns what used to feed another."""
    owned = {tenant.id: adapter.claims(tenant) for tenant in workspace.settings.tenants_using(adapter.source_type)}
    given_up = ((s.tenant_id, old) for s in states for old in s.claims if old not in owned.get(s.tenant_id, ()))
    found: defaultdict[str, list[Problem]] = defaultdict(list)
    for former, old in given_up:
        for tenant_id, new in ((t, new) for t, own in owned.items() if t != former for new in own):
            if (moved := _overlap(old, new)) is None:
                continue
            is_kept = any(_pairs(claim).items() <= moved.items() for claim in owned.get(former, ()))
            problem = _moved(moved, former, tenant_id, is_gone=former not in workspace.settings.tenants)
            if not is_kept and problem not in found[tenant_id]:
                found[tenant_id].append(problem)
    return found


@cache
def _pairs(claim: str) -> dict[str, str]:
    return dict(parse_qsl(claim, keep_blank_values=True))


def _overlap(one: str, other: str) -> dict[str, str] | None:
    """None also where they share no name, since nothing then ties them together."""
    ours, theirs = _pairs(one), _pairs(other)
    shared = ours.keys() & theirs.keys()
    return ours | theirs if shared and all(ours[name] == theirs[name] for name in shared) else None


def _moved(moved: dict[str, str], former: str, tenant_id: str, *, is_gone: bool) -> Problem:
    what = " of ".join(f"the {name} {value}" for name, value in reversed(moved.items()))
    way_out = (
        f"If the two are one tenant, run `kds-etl rename-tenant {former} {tenant_id}`."
        if is_gone
        else "If that is a mistake, change kds_etl.toml back."
    )
    return Problem(
        "moved",
        f"{what[0].upper()}{what[1:]} used to feed {former}, which keeps its earlier rows, and now feeds {tenant_id}. "
        f"{way_out} If it did change hands, have the source send its rows again, and run "
        f"`kds-etl dismiss moved --tenant {tenant_id}`.",
        subject=f"{what} from {former}",
    )

"""What people have decided about files. The lake keeps it, so it holds when everything is read again from raw."""

from collections.abc import Collection

from kds_etl.ledger import Ledger
from kds_etl.ledger.packages import REPLAYED
from kds_etl.ledger.records import Decision
from kds_etl.pipeline import losses
from kds_etl.pipeline.recovery import decisions
from kds_etl.pipeline.workspace import Workspace
from kds_etl.settings.models import Tenant
from kds_etl.sources.file_drop.settings import SOURCE, listed_location

_WITHDRAWN = "withdrawn"


def choice_key(file_id: str, location_id: str, service_date: object) -> str:
    return f"{file_id} {service_date} {location_id}"


def choices(ledger: Ledger, tenant: Tenant) -> dict[str, str]:
    """`replace`, `add` or `dismissed`, by `choice_key`. A choice follows its location when that becomes an alias."""

    def current(key: str) -> str:
        file_id, service_date, location = key.split(" ", 2)
        return choice_key(file_id, listed_location(tenant, [location]) or location, service_date)

    return {current(key): choice for key, choice in losses.choices(ledger, SOURCE, tenant.id).items()}


def withdrawn(ledger: Ledger, tenant_id: str) -> set[str]:
    """File ids."""
    return {decision.key for decision in ledger.decisions.find(SOURCE, tenant_id, kind=_WITHDRAWN)}


def withdraw(workspace: Workspace, tenant_id: str, file_ids: Collection[str], raw_batch_ids: Collection[str]) -> None:
    """The next run takes the files' rows out, and decides their days again."""
    # An earlier file that these had corrected or placed has its rows that were set aside to answer for again.
    cleared = workspace.ledger.packages.find(source_type=SOURCE, tenant_id=tenant_id, resolution=REPLAYED)
    corrected = {str(p.raw_batch_id) for p in cleared if {"rows_read", "rows_passed"} & p.details.keys()}
    made = [Decision(_WITHDRAWN, file_id) for file_id in file_ids]
    decisions.decide(workspace, SOURCE, tenant_id, made, {*raw_batch_ids, *corrected})

"""What people have decided about files. The ledger keeps it, so it holds when everything is read again from raw."""

from collections.abc import Collection

from kds_etl.errors import UsageError
from kds_etl.identity import Stage
from kds_etl.ledger import Ledger
from kds_etl.ledger.packages import DISMISSED, REPLAYED
from kds_etl.ledger.records import FailedPackage
from kds_etl.pipeline.workspace import Workspace
from kds_etl.settings.models import Tenant
from kds_etl.sources.file_drop.settings import SOURCE, listed_location

_CHOICES, _WITHDRAWN = "choices", "withdrawn"


def choice_key(file_id: str, location_id: str, service_date: object) -> str:
    return f"{file_id} {service_date} {location_id}"


def choices(ledger: Ledger, tenant: Tenant) -> dict[str, str]:
    """`replace`, `add` or `dismissed`, by `choice_key`. A choice follows its location when that becomes an alias."""
    dismissed = ledger.packages.find(source_type=SOURCE, tenant_id=tenant.id, resolution=DISMISSED)
    made: dict[str, str] = ledger.notes.get(SOURCE, _CHOICES, tenant.id) or {}
    made = {key: DISMISSED for package in dismissed for key in package.details.get("held", ())} | made

    def current(key: str) -> str:
        file_id, service_date, location = key.split(" ", 2)
        return choice_key(file_id, listed_location(tenant, [location]) or location, service_date)

    return {current(key): choice for key, choice in made.items()}


def decide(workspace: Workspace, package: FailedPackage, choice: str) -> None:
    if not package.tenant_id or not (held := package.details.get("held")):
        raise UsageError(f"The package {package.id} waits for no decision. Replay it without --replace or --add.")
    notes = workspace.ledger.notes
    with workspace.source_lock(SOURCE, package.tenant_id):
        made = notes.get(SOURCE, _CHOICES, package.tenant_id) or {}
        notes.put(SOURCE, _CHOICES, package.tenant_id, made | dict.fromkeys(held, choice))


def withdrawn(ledger: Ledger, tenant_id: str) -> set[str]:
    """File ids."""
    return set(ledger.notes.get(SOURCE, _WITHDRAWN, tenant_id) or ())


def withdraw(workspace: Workspace, tenant_id: str, file_ids: Collection[str], raw_batch_ids: Collection[str]) -> None:
    """The next run takes the files' rows out, and decides their days again."""
    ledger = workspace.ledger
    with workspace.source_lock(SOURCE, tenant_id):
        # An earlier file that these had corrected or placed has its rows that were set aside to answer for again.
        cleared = ledger.packages.find(source_type=SOURCE, tenant_id=tenant_id, resolution=REPLAYED)
        corrected = {
            package.raw_batch_id for package in cleared if {"rows_read", "rows_passed"} & package.details.keys()
        }
        for batch_id in {*raw_batch_ids, *corrected}:
            ledger.checkpoints.rewind(SOURCE, tenant_id, Stage.NORMALIZE_LOAD, batch_id=batch_id)
        ledger.notes.put(SOURCE, _WITHDRAWN, tenant_id, sorted({*withdrawn(ledger, tenant_id), *file_ids}))

"""Finds a store whose day was loaded under two names, as happens when it is renamed in the POS and exported again."""

from collections import defaultdict
from collections.abc import Iterable

from kds_etl.pipeline.adapter import Problem
from kds_etl.pipeline.staging import StagingLoad
from kds_etl.pipeline.workspace import Workspace
from kds_etl.plurals import counted
from kds_etl.sources.file_drop.settings import SOURCE

_NOTE = "twin_locations"
# Two real stores share a few keys by chance: each has an order 1 as it opens.
_FEWEST_SHARED = 10


def note_twins(load: StagingLoad, tables: Iterable[str]) -> None:
    """Looks again at each service date that the load touched. `tables` hold rows that have an order's number."""
    notes, tenant_id = load.context.workspace.ledger.notes, load.context.tenant.id
    dates = f"select distinct service_date from {load.incoming['file_days']}"
    touched = {str(day) for (day,) in load.warehouse.query(dates)}
    before = notes.get(SOURCE, _NOTE, tenant_id) or []
    twins = {tuple(twin) for twin in before if twin[0] not in touched}
    for table in tables:
        shared = f"""
            with held as (
                select distinct service_date, location_id, _row_key from {table} where service_date in ({dates})
            ),
            sizes as (select service_date, location_id, count(*) as size from held group by 1, 2),
            pairs as (
                select service_date, one, other, count(*) as shared
                from (
                    select service_date, min(location_id) as one, max(location_id) as other
                    from held group by service_date, _row_key having count(*) > 1
                ) as repeated
                group by 1, 2, 3
            )
            select distinct pairs.service_date, one, other
            from pairs join sizes on sizes.service_date = pairs.service_date and sizes.location_id in (one, other)
            where shared >= {_FEWEST_SHARED} and 2 * shared >= size"""
        twins |= {(str(day), one, other) for day, one, other in load.warehouse.query(shared)}
    if (after := sorted(map(list, twins))) != before:
        notes.put(SOURCE, _NOTE, tenant_id, after)


def problems(workspace: Workspace, tenant_id: str) -> list[Problem]:
    days = defaultdict[tuple[str, str], list[str]](list)
    for day, one, other in workspace.ledger.notes.get(SOURCE, _NOTE, tenant_id) or []:
        days[one, other].append(day)
    return [
        Problem(
            "twins",
            f"{one} and {other} have the same orders on {counted(len(dates), 'day')}, such as {dates[-1]}, which count "
            "twice. If they are one store, add one name to the other's aliases. If a file was put in the wrong store's "
            f"folder, withdraw it. If both are right, run `kds-etl dismiss twins --tenant {tenant_id}`.",
            subject=f"{one} and {other}",
        )
        for (one, other), dates in days.items()
    ]

"""The files that a tenant has loaded, as a person names them."""

from dataclasses import dataclass
from datetime import date

from kds_etl.errors import UsageError
from kds_etl.pipeline.workspace import Workspace
from kds_etl.plurals import counted
from kds_etl.settings.models import Tenant
from kds_etl.sources.file_drop.settings import SOURCE
from kds_etl.warehouse.sql import quote

_DAYS = f"{SOURCE}__file_days"


@dataclass(frozen=True)
class LoadedFile:
    id: str
    name: str
    export: str
    received: date
    first_day: date
    last_day: date
    rows: int
    raw_batch_id: str
    # The raw key of what was dropped, which the members of a ZIP share.
    drop: str
    # The same for copies of a file that cover the same locations.
    content: str


def loaded_files(workspace: Workspace, tenant: Tenant) -> list[LoadedFile]:
    """In the order received, without those withdrawn."""
    select = f"""
        select
            file_id, file_name, export, business_date, min(service_date), max(service_date), sum(row_count),
            _etl_batch_id, raw_key, content_id || min(location_id)
        from ${{staging}}.{quote(_DAYS)} where not is_withdrawn
        group by file_id, file_name, export, business_date, _etl_batch_id, raw_key, content_id
        order by min(file_order)"""
    with workspace.warehouse(tenant) as warehouse:
        return (
            [LoadedFile(*row) for row in warehouse.query(select)] if f"staging.{_DAYS}" in warehouse.relations() else []
        )


def named(files: list[LoadedFile], name: str) -> list[LoadedFile]:
    """The file with this id, path or last part of a path, or all that a ZIP or workbook of that name holds.

    Its copies come with it, since one of them would otherwise take its place.
    """
    for is_named in (
        lambda file: name in (file.id, file.name) or file.name.startswith((f"{name}/", f"{name} [")),
        lambda file: f"/{name}/" in f"/{file.name}/" or f"/{name} [" in file.name,
    ):
        if found := [file for file in files if is_named(file)]:
            break
    else:
        raise UsageError(f"No file called {name!r} is loaded. `kds-etl withdraw` with no FILE lists those that are.")
    if len({frozenset(file.content for file in found if file.drop == drop) for drop in {f.drop for f in found}}) > 1:
        listed = "".join(
            f"\n  {file.id}  {file.name}, received {file.received}, {counted(file.rows, 'row')}" for file in found
        )
        raise UsageError(f"{name!r} names several files. Give the id of the one to withdraw:{listed}")
    contents = {file.content for file in found}
    return [file for file in files if file.content in contents]

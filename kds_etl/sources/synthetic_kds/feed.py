"""Writes and removes a tenant's synthetic tickets."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta

import pyarrow.parquet as pq

from kds_etl.dbt.project import StagingTable
from kds_etl.identity import IngestionMode, SourceType, Stage, Trigger
from kds_etl.lake import layout
from kds_etl.ledger.records import Batch, Partition, Pass
from kds_etl.pipeline.executor.schema import ensure_schema
from kds_etl.pipeline.normalized import arrow_table
from kds_etl.pipeline.ordinary.last_build import request_build
from kds_etl.pipeline.other_changes import note_other_change
from kds_etl.pipeline.recovery.backoff import describe_error
from kds_etl.pipeline.workspace import Workspace
from kds_etl.settings.models import Tenant
from kds_etl.sources.synthetic_kds.simulation import Restaurant, simulate_day
from kds_etl.warehouse.sql import literal, names, quote

SOURCE = SourceType.SYNTHETIC_KDS.value
# Stands in when the settings name no location. No real data can come for it, so any real ticket hides it.
PLACEHOLDER_LOCATION = "synthetic"


def write_history(workspace: Workspace, tenant: Tenant, days: int, requested_by: str) -> int:
    """Replace the tenant's synthetic tickets with the days before today, a batch for each. Returns their number."""
    table, ledger, today = _table(workspace, tenant), workspace.ledger, tenant.service_date_at(datetime.now(UTC))
    with workspace.source_lock(SOURCE, tenant.id):
        ledger.fail_abandoned(SOURCE, tenant.id)
        batches = [
            ledger.start(
                Partition(SOURCE, tenant.id, today - timedelta(days=days_ago)),
                Stage.LOAD_TO_STAGING,
                ingestion_mode=IngestionMode.SYNTHETIC_FEED,
                company_id=tenant.company_id,
                trigger=Trigger.CLI,
                requested_by=requested_by,
            )
            for days_ago in range(days, 0, -1)
        ]
        try:
            written = _replace(workspace, tenant, table, batches)
        except BaseException as error:
            for batch in batches:
                ledger.fail(batch, describe_error(error), {})
            raise
        for batch in batches:
            ledger.succeed(batch, {"rows": {table.name: written[batch.batch_id]}}, Pass({}))
    return written.total()


def remove_history(workspace: Workspace, tenant: Tenant) -> int:
    """Returns the number of tickets removed."""
    table = _table(workspace, tenant)
    with workspace.source_lock(SOURCE, tenant.id), workspace.warehouse(tenant) as warehouse:
        if table.relation not in warehouse.relations():
            return 0
        _announce_change(workspace, tenant)
        return warehouse.transact(lambda: warehouse.execute(f"delete from {table.sql_name}"), [table.sql_name])


def move_history(workspace: Workspace, old_id: str, new: Tenant) -> None:
    """Synthetic tickets are only in the warehouse, so a renamed tenant's are copied from its old one."""
    old, table = new.model_copy(update={"id": old_id}), _table(workspace, new)
    if not workspace.ledger.batches(old_id, last=1, source_type=SOURCE):
        return
    key = f"{layout.normalized_days(SOURCE, new.id)}/{table.name}.parquet"
    columns = (
        f"cast({literal(new.id)} as varchar(64)) as tenant_id" if c.name == "tenant_id" else quote(c.name)
        for c in table.columns
    )
    with workspace.warehouse(old) as warehouse:
        select = f"(select {', '.join(columns)} from {table.sql_name}) as moved"
        rows = warehouse.export(select, key) if table.relation in warehouse.relations() else None
    if rows is not None:
        _load(workspace, new, table, key)
    workspace.ledger.hand_over(SOURCE, old_id, new.id)


def locations_of(tenant: Tenant) -> list[str]:
    return tenant.location_ids or [PLACEHOLDER_LOCATION]


def _announce_change(workspace: Workspace, tenant: Tenant) -> None:
    request_build(workspace.ledger, tenant.id)
    note_other_change(workspace.ledger, tenant.id)


def _table(workspace: Workspace, tenant: Tenant) -> StagingTable:
    project = workspace.project(tenant.engine)
    project.require_compiled()
    return project.staging_table(SOURCE, "tickets")


def _replace(workspace: Workspace, tenant: Tenant, table: StagingTable, batches: Sequence[Batch]) -> Counter[str]:
    # Redshift loads in bulk only from the lake, so the rows pass through it.
    first, lake, written = batches[0], workspace.lake, Counter[str]()
    key = f"{layout.normalized(SOURCE, tenant.id, first.business_date, first.batch_id)}/{table.name}.parquet"
    with lake.writing(key) as path, pq.ParquetWriter(path, arrow_table(table.columns, []).schema) as writer:
        for batch in batches:
            writer.write_table(rows := arrow_table(table.columns, list(_tickets(tenant, batch))))
            written[batch.batch_id] = rows.num_rows
    _load(workspace, tenant, table, key)
    return written


def _load(workspace: Workspace, tenant: Tenant, table: StagingTable, key: str) -> None:
    """In place of the tenant's earlier synthetic tickets."""
    try:
        with workspace.warehouse(tenant) as warehouse:
            ensure_schema(workspace, tenant, warehouse, also=[SOURCE])
            columns = names(column.name for column in table.columns)

            def work() -> None:
                warehouse.attach_parquet("etl_synthetic", table.columns, [key])
                warehouse.execute(f"delete from {table.sql_name}")
                warehouse.execute(f"insert into {table.sql_name} ({columns}) select {columns} from etl_synthetic")

            _announce_change(workspace, tenant)
            warehouse.transact(work, [table.sql_name])
    finally:
        workspace.lake.delete([key])


def _tickets(tenant: Tenant, batch: Batch) -> Iterator[dict[str, object]]:
    for location_id in locations_of(tenant):
        for order in simulate_day(Restaurant(location_id, tenant.timezone_of(location_id)), batch.business_date):
            for ticket in order.tickets if not order.is_voided else ():
                yield {
                    "location_id": location_id,
                    "is_placeholder_location": not tenant.location_ids,
                    "ticket_id": f"synthetic-{ticket.id}",
                    "order_id": f"synthetic-{order.id}",
                    "station": ticket.station.name,
                    "is_expo": ticket.station.is_expo,
                    "target_seconds": ticket.station.target_seconds,
                    "channel": order.channel,
                    "fired_at": ticket.fired_at,
                    "bumped_at": ticket.bumps[-1],
                    "tenant_id": tenant.id,
                    "business_date": batch.business_date,
                    "_etl_source_type": SOURCE,
                    "_etl_batch_id": batch.batch_id,
                }

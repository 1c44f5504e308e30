"""Partitions by tenant and business date, and the tags that say why a run was started."""

from collections.abc import Iterable
from datetime import date, timedelta

import dagster as dg

from kds_etl.identity import Trigger
from kds_etl.ledger.records import Partition, utc_now
from kds_etl.pipeline.ordinary.last_build import DBT
from kds_etl.pipeline.workspace import Workspace

TRIGGER_TAG = "kds_etl/trigger"
REQUESTER_TAG = "kds_etl/requested_by"
PULL_TAG = "kds_etl/pull"
TENANT_TAG = "dagster/partition/tenant"
# What Dagster sets on the run of a partition: its key, and each of its dimensions.
PARTITION_TAGS = ("dagster/partition", TENANT_TAG, "dagster/partition/business_date")
# One tenant and source. dagster.yaml lets one queued run of each go at a time.
LANE_TAG = "kds_etl/lane"
# On a report of only some stages.
STAGES_TAG = "kds_etl/stages"
# On a run of the oldest partition that the UI has: it also takes the work of older days.
OLDER_DAYS_TAG = "kds_etl/older_days"
# Dagster advises at most 100,000 for an asset. The rest is room for the days that pass until the next reload.
_MOST_PARTITIONS = 75_000
_FEWEST_DAYS, _MOST_DAYS = 40, 3 * 366


def oldest_shown_date(workspace: Workspace, source_type: str) -> date:
    """The first date of the UI's window. It moves once a month, since each move empties Dagster's caches."""
    tenants = max(len(workspace.settings.tenants_using(source_type)), 1)
    days = max(_FEWEST_DAYS, min(_MOST_PARTITIONS // tenants, _MOST_DAYS))
    first_of_next_month = ((utc_now().date() - timedelta(days=days)).replace(day=1) + timedelta(days=31)).replace(day=1)
    return max(first_of_next_month, workspace.settings.first_business_date)


def partitions_definition(source_type: str, first_date: date) -> dg.MultiPartitionsDefinition:
    # One day reaches today in UTC, and the second reaches it in zones to the east.
    days = dg.DailyPartitionsDefinition(start_date=first_date.isoformat(), end_offset=2)
    return dg.MultiPartitionsDefinition({"tenant": tenant_partitions(source_type), "business_date": days})


def tenant_partitions(source_type: str) -> dg.DynamicPartitionsDefinition:
    return dg.DynamicPartitionsDefinition(name=_tenants_name(source_type))


def partition_key(partition: Partition) -> dg.MultiPartitionKey:
    return dg.MultiPartitionKey({"tenant": partition.tenant_id, "business_date": partition.business_date.isoformat()})


def partition_of(source_type: str, key: str) -> Partition:
    day, tenant_id = key.split("|")
    return Partition(source_type, tenant_id, date.fromisoformat(day))


def lane(partition: Partition) -> str:
    return f"{partition.tenant_id}.{partition.source_type}"


def run_tags(trigger: Trigger, requested_by: str, *, pull: bool = False) -> dict[str, str]:
    return {TRIGGER_TAG: trigger.value, REQUESTER_TAG: requested_by} | ({PULL_TAG: "true"} if pull else {})


def sync_tenants(instance: dg.DagsterInstance, workspace: Workspace, source_types: Iterable[str]) -> None:
    """Each source has its own list, so a tenant shows no gaps for a source that it does not use."""
    for source_type in source_types:
        name, tenants = _tenants_name(source_type), workspace.settings.tenants.values()
        wanted = {tenant.id for tenant in tenants if source_type == DBT or tenant.uses(source_type)}
        if wanted != set(instance.get_dynamic_partitions(name)):
            with workspace.ledger.locks.hold("dagster-partitions"):
                instance.add_dynamic_partitions(name, sorted(wanted))
                for tenant_id in set(instance.get_dynamic_partitions(name)) - wanted:
                    instance.delete_dynamic_partition(name, tenant_id)


def _tenants_name(source_type: str) -> str:
    return f"{source_type}_tenants"

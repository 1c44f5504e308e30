"""Which databases and schemas have changed a table in each epoch. That tells a table that moved from a copy of it."""

from kds_etl.dbt.project import StagingTable
from kds_etl.pipeline.staging import StagingLoad
from kds_etl.sources.kds_cdc.formats.positions import EPOCH_DIGITS
from kds_etl.sources.kds_cdc.origins import Origin, place_sql
from kds_etl.sources.kds_cdc.settings import tenant_settings
from kds_etl.sources.kds_cdc.staging.deduplicate import aliased_key
from kds_etl.warehouse.sql import names


def active_places(load: StagingLoad, table: StagingTable) -> set[tuple[str, str]]:
    """Pairs of epoch and place. They are kept in the warehouse's state, so that no load scans the log for them."""
    generation, pairs = load.state[_name(table)] or (None, ())
    return {(epoch, place) for epoch, place in pairs} if generation == load.context.state.generation else set()


def note_places(load: StagingLoad, table: StagingTable) -> bool:
    """Returns whether a place is new to an epoch, so that keys which had passed from it may be its own again."""
    if not tenant_settings(load.context.tenant).epochs:
        return False
    known = active_places(load, table)
    select = f"select distinct left(_cdc_position, {EPOCH_DIGITS}), _cdc_origin from {table.sql_name}"
    # With nothing noted, the log may still hold the rows of a reprocessing that was of other tables.
    rows = load.warehouse.query(f"{select} where {load.in_batches}" if known else select)
    active = known | {(epoch, Origin.parse(origin).place) for epoch, origin in rows}
    load.state[_name(table)] = [load.context.state.generation, sorted(map(list, active))]
    return active != known and len({place for _, place in active}) > 1


def contested_keys_sql(table: StagingTable) -> str:
    return f"""select {aliased_key(table, "change")} from {table.sql_name} as change
        group by {names(table.key)} having count(distinct {place_sql("_cdc_origin")}) > 1"""


def _name(table: StagingTable) -> str:
    return f"places:{table.relation}"

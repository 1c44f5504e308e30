"""Carries unchanged large values across a change of key.

The new key's create then has gaps, and the values are in the history of the key deleted at the same position. Keys can
change in a chain of any length, which portable SQL cannot follow, so these few rows are completed here.
"""

from collections import defaultdict
from typing import Any

from kds_etl.dbt.project import StagingTable
from kds_etl.pipeline.staging import StagingLoad
from kds_etl.sources.kds_cdc.formats.positions import record_sql
from kds_etl.sources.kds_cdc.settings import SOURCE
from kds_etl.sources.kds_cdc.staging.ordering import ORDER
from kds_etl.warehouse.sql import names, quote

Change = dict[str, Any]
_HAS_GAPS = "_cdc_op = 'c' and _cdc_unsent is not null"
_RECORD = record_sql("_cdc_position")


def inherit_values(load: StagingLoad, table: StagingTable) -> None:
    warehouse, key = load.warehouse, names(table.key)
    creates = f"select {key}, _cdc_origin, {_RECORD} as _cdc_record from {table.sql_name} where {_HAS_GAPS}"
    if not warehouse.query(f"select 1 from {table.sql_name} where {_HAS_GAPS} limit 1"):
        return
    warehouse.create_temp_table("etl_moves", creates)
    same_key = " and ".join(f"k.{quote(name)} = change.{quote(name)}" for name in table.key)
    columns = [column.name for column in table.columns]
    rows = warehouse.query(
        f"""select {names(columns)}, {_RECORD}, {ORDER} from {table.sql_name} as change
            where _cdc_left_out is null and exists (
                select 1 from (
                    select {key} from etl_moves
                    union all
                    select {key} from {table.sql_name}
                    where _cdc_op = 'd' and {_RECORD} in (select _cdc_record from etl_moves)
                ) as k where {same_key}
            )"""
    )
    changes = [dict(zip([*columns, "_cdc_record", "_cdc_order"], row, strict=True)) for row in rows]
    for change, values in _completed(table, changes):
        types = {column.name: column.data_type for column in table.declared}
        sets = ", ".join(f"{quote(name)} = cast(${{value_{n}}} as {types[name]})" for n, name in enumerate(values))
        warehouse.execute(
            f"update {table.sql_name} set {sets} where _cdc_arrival = {change['_cdc_arrival']} and _cdc_op = 'c'",
            {f"value_{n}": value for n, value in enumerate(values.values())},
        )
        if change["_etl_batch_id"] not in load.context.raw_batch_ids:
            # The value came after the key change was curated, and no model's query would find that key.
            load.state.request_rebuild(SOURCE)


def _completed(table: StagingTable, changes: list[Change]) -> list[tuple[Change, dict[str, Any]]]:
    """Replays the changes, and gives each create whose gaps should hold other values than they do."""
    rows: dict[tuple[Any, ...], Change] = {}
    deleted: defaultdict[tuple[str, str], list[Change]] = defaultdict(list)
    completed = []
    for change in sorted(changes, key=lambda c: (c["_cdc_order"], c["_cdc_op"] != "d", c["_cdc_arrival"])):
        key, record = tuple(change[name] for name in table.key), (change["_cdc_origin"], change["_cdc_record"])
        if change["_cdc_op"] == "d":
            deleted[record].append(rows.pop(key, {}))
            continue
        gaps = [column.name for column in table.declared if f",{column.name}," in (change["_cdc_unsent"] or "")]
        is_create = change["_cdc_op"] == "c"
        earlier = rows.get(key, {})
        if is_create:
            # Two deletes at one position would make it a guess.
            old_key = deleted[record][0] if len(deleted[record]) == 1 else {}
            # A snapshot can hold the result of a change that is streamed after it, and then it alone knows the values.
            snapshot_row = earlier if earlier.get("_cdc_op") == "r" else {}
            # It wins a tie: if one snapshot has both keys, the old one has been used again.
            earlier = max(snapshot_row, old_key, key=lambda row: row.get("_cdc_whole_at", ""))
        carried = {name: earlier.get(name) for name in gaps}
        change["_cdc_whole_at"] = earlier.get("_cdc_whole_at", "") if gaps else change["_cdc_order"]
        rows[key] = change | carried
        if is_create and rows[key] != change:
            completed.append((change, carried))
    return completed

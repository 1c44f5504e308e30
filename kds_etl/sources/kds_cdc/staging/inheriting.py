"""Carries unchanged large values across a change of key.

The new key's create then has gaps, and the values are in the history of the key deleted at the same position. Keys can
change in a chain of any length, which portable SQL cannot follow, so these few rows are completed here.
"""

from collections import defaultdict
from typing import Any

from kds_etl.pipeline.dbt.project import StagingTable
from kds_etl.pipeline.staging import StagingLoad
from kds_etl.sources.kds_cdc.formats.positions import SERIAL_DIGITS, SQL_SERVER
from kds_etl.sources.kds_cdc.normalize.envelopes import EPOCH_DIGITS
from kds_etl.sources.kds_cdc.settings import SOURCE
from kds_etl.sources.kds_cdc.staging.screening import join_snapshot_start
from kds_etl.warehouse.sql import names, quote

Change = dict[str, Any]
_HAS_GAPS = "_cdc_op = 'c' and _cdc_unsent is not null"


def inherit_values(load: StagingLoad, table: StagingTable, marks: StagingTable) -> None:
    warehouse, key = load.warehouse, names(table.key)
    creates = f"select {key}, _cdc_origin, {_event()} as _cdc_event from {table.sql_name} where {_HAS_GAPS}"
    if not warehouse.temp_table("etl_moves", creates):
        return
    same_key = " and ".join(f"k.{quote(name)} = change.{quote(name)}" for name in table.key)
    columns = [column.name for column in table.columns]
    rows = warehouse.query(
        f"""select {names(columns)}, {_event()}, _cdc_began_at from {table.sql_name} as change
            {join_snapshot_start(marks)}
            where exists (
                select 1 from (
                    select {key} from etl_moves
                    union all
                    select {key} from {table.sql_name}
                    where _cdc_op = 'd' and {_event()} in (select _cdc_event from etl_moves)
                ) as k where {same_key}
            )"""
    )
    changes = [dict(zip([*columns, "_cdc_event", "_cdc_began_at"], row, strict=True)) for row in rows]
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


def _event() -> str:
    """The part of a position that the delete and the create of one key change share."""
    without_serial = f"left(_cdc_position, length(_cdc_position) - {SERIAL_DIGITS + 1})"
    is_sql_server = f"substring(_cdc_position, {EPOCH_DIGITS + 1}, 1) = '{SQL_SERVER}'"
    return f"case when {is_sql_server} then {without_serial} else _cdc_position end"


def _in_order(table: StagingTable, changes: list[Change]) -> list[Change]:
    """As in the macro `cdc_ordered`, a snapshot row moves ahead of the changes that committed after it began."""
    streamed: defaultdict[tuple[Any, ...], list[Change]] = defaultdict(list)
    for change in changes:
        if change["_cdc_op"] != "r" and change["_cdc_committed_at"]:
            streamed[tuple(change[name] for name in table.key)].append(change)

    def place(change: Change) -> tuple[str, bool, int]:
        position = change["_cdc_position"]
        if began_at := change["_cdc_began_at"]:
            others = streamed[tuple(change[name] for name in table.key)]
            first = min((c["_cdc_position"] for c in others if c["_cdc_committed_at"] > began_at), default=position)
            position = f"{first[:-1]}0{position}" if first < position else position
        return position, change["_cdc_op"] != "d", change["_cdc_arrival"]

    return sorted(changes, key=place)


def _completed(table: StagingTable, changes: list[Change]) -> list[tuple[Change, dict[str, Any]]]:
    """Replays the changes, and gives each create whose gaps should hold other values than they do."""
    rows: dict[tuple[Any, ...], Change] = {}
    deleted: defaultdict[tuple[str, str], list[Change]] = defaultdict(list)
    completed = []
    for change in _in_order(table, changes):
        key, event = tuple(change[name] for name in table.key), (change["_cdc_origin"], change["_cdc_event"])
        if change["_cdc_op"] == "d":
            deleted[event].append(rows.pop(key, {}))
            continue
        gaps = [column.name for column in table.declared if f",{column.name}," in (change["_cdc_unsent"] or "")]
        is_create = change["_cdc_op"] == "c"
        # Two deletes at one position would make it a guess.
        earlier = (deleted[event][0] if len(deleted[event]) == 1 else {}) if is_create else rows.get(key, {})
        carried = {name: earlier.get(name) for name in gaps}
        rows[key] = change | carried
        if is_create and rows[key] != change:
            completed.append((change, carried))
    return completed

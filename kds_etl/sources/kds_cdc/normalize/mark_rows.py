"""SQL that adds to the table `marks`, from the parsed messages in `changes` and from control messages."""

from collections.abc import Mapping

from kds_etl.sources.kds_cdc.declarations import CapturedTable
from kds_etl.sources.kds_cdc.formats.positions import (
    SIGNALLED_FLAG,
    SNAPSHOT_FLAGS,
    UNPOSITIONED_SNAPSHOT,
    Nature,
    log_sql,
)
from kds_etl.sources.kds_cdc.marks import MARK_COLUMNS, Kind
from kds_etl.sources.kds_cdc.normalize.envelopes import ORIGIN
from kds_etl.sources.kds_cdc.normalize.loadable import has_key_sql
from kds_etl.sources.kds_cdc.packages import ARRIVAL_BITS
from kds_etl.warehouse.sql import literal, literals

CREATE = """create table marks (
    kind varchar, table_name varchar, detail varchar, received_at timestamp, _cdc_origin varchar,
    _cdc_position varchar, _cdc_arrival bigint, _cdc_committed_at timestamp, _cdc_seen_at timestamp,
    _cdc_op varchar, _cdc_moved_to varchar, _cdc_left_out varchar, _cdc_carrier varchar, _cdc_unsent varchar
)"""
_FLAGS = literals([*SNAPSHOT_FLAGS, SIGNALLED_FLAG])
_INSERT = f"insert into marks ({MARK_COLUMNS})"
_IN_A_WHOLE_SNAPSHOT = f"{log_sql('position')} <> '{UNPOSITIONED_SNAPSHOT}' and position[-1] <> '{Nature.INCREMENTAL}'"


def from_changes_sql(captured: Mapping[str, CapturedTable]) -> str:
    """A mark for each truncate of a captured table, and for each flag that a snapshot has in a table and raw batch."""
    known = " ".join(f"when {literal(name)} then {literal(table.name)}" for name, table in captured.items())
    return f"""{_INSERT}
        select if(op = 't', '{Kind.TRUNCATE}', '{Kind.SNAPSHOT}'), name, flag, min(received_at), origin, position,
            min(arrival), min(committed_at), min(seen_at)
        from (
            select *, {f"case lower(table_name) {known} end" if known else "null"} as name, {ORIGIN} as origin,
                case when op = 'r' and snapshot_flag in ({_FLAGS}) then snapshot_flag end as flag
            from changes where op in ('t', 'r') and position is not null
        )
        where if(op = 't', name is not null, {_IN_A_WHOLE_SNAPSHOT})
        group by op, name, flag, origin, position, if(op = 't', arrival, arrival >> {ARRIVAL_BITS})"""


def unknown_rows_sql(table: CapturedTable, typed: str) -> str:
    """A mark for the snapshot rows that are set aside and leave no key."""
    return f"""{_INSERT}
        select '{Kind.UNKNOWN_ROW}', {literal(table.name)}, null, min(received_at), {ORIGIN} as origin, position,
            min(arrival), min(committed_at), min(seen_at)
        from changes where {_IN_A_WHOLE_SNAPSHOT} and arrival in (
            select _cdc_arrival from {typed}
            where _cdc_reason is not null and _cdc_op = 'r' and not {has_key_sql(table)}
        )
        group by origin, position, arrival >> {ARRIVAL_BITS}"""


def times_without_unit_sql(table: CapturedTable, typed: str) -> str:
    return f"""{_INSERT}
        select '{Kind.NO_UNIT}', {literal(table.name)}, _cdc_time_without_unit, now(), '', '',
            min(_cdc_arrival), null, null
        from {typed} where _cdc_time_without_unit is not null and _cdc_reason is null
        group by _cdc_time_without_unit, _cdc_arrival >> {ARRIVAL_BITS}"""


def from_control_sql(messages: str) -> str:
    return f"""{_INSERT}
        select decode(body) ->> 'kind', null, decode(body) ->> 'detail', received_at, '', '', arrival, null, null
        from {messages}"""


def unread_sql(messages: str) -> str:
    return f"{_INSERT} select '{Kind.UNREAD}', null, null, received_at, '', '', arrival, null, null from {messages}"

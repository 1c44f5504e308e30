"""Log positions as text that sorts in the order of commit. Digits and capitals sort alike in every collation.

A position is an epoch, a letter for the kind of log, that log's own numbers, and a last letter for its `Nature`.
`rank` is 0 for a snapshot row and 1 for a streamed change.

    PostgreSQL   P  the previous commit, or else the lsn | rank | lsn | 0 for a delete, or else 1
    MySQL        M  file, pos | rank | when it was sent | row
    Any other       its numbers | rank
"""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum

EPOCH_DIGITS = 3
POSTGRESQL, MYSQL, SQL_SERVER = "P", "M", "S"
# The kinds of position for changes that have none of their own. Both sort before every log's.
UNPOSITIONED_SNAPSHOT, CARRIER_ORDER = "0", "1"

OPENING_FLAGS, CLOSING_FLAGS = ("first", "first_in_data_collection"), ("last_in_data_collection", "last")
SNAPSHOT_FLAGS = ("true", *OPENING_FLAGS, *CLOSING_FLAGS, "incremental")
# Our own, for a snapshot that only looks as if it was taken at start-up.
SIGNALLED_FLAG = "signalled"
_FIRST_WITH_BLOCKING = "2.4"


class Nature(StrEnum):
    # A streamed change that names the commit before its own, and one that has only its place in the log.
    COMMITTED = "C"
    LOGGED = "L"
    # A row of a snapshot: taken as the connector started, asked for by a signal, or of a kind that cannot be told.
    START_UP = "F"
    BLOCKING = "B"
    INCREMENTAL = "I"
    UNKNOWN = "U"


@dataclass(frozen=True)
class LogFields:
    """Expressions for what a message says of its place in the log. `position_sql` reads them by these names."""

    lsn: str = "null::ubigint"
    sequence_text: str = "null::varchar"
    # The digits of MySQL's file and pos.
    binlog: str = "null::varchar"
    binlog_row: str = "null::uinteger"
    sent_ns: str = "null::ubigint"
    # For any other log: its letter, then digits of a fixed width.
    other_position: str = "null::varchar"
    # For a snapshot's row. Null if the message does not tell.
    is_start_up: str = "null::boolean"


def debezium_fields(source: Callable[[str], str], envelope: Callable[[str], str]) -> LogFields:
    """Each argument gives the expression for a field, of the `source` block or beside it."""

    def lsn(name: str) -> str:
        is_lsn = f"regexp_full_match({source(name)}, '(?i)[0-9a-f]{{8}}:[0-9a-f]{{8}}:[0-9a-f]{{4}}')"
        return f"case when {is_lsn} then upper(replace({source(name)}, ':', '')) end"

    def if_sent(name: str, value: str) -> str:
        return f"case when {source(name)} is not null then {value} end"

    file = rf"try_cast(regexp_extract({source('file')}, '\.(\d+)$', 1) as uinteger)"
    serial = digits(f"coalesce({_whole(source('event_serial_no'), 'uinteger')}, 0)", 8)
    sent_ns = f"coalesce({_whole(envelope('ts_ns'))}, try({_whole(envelope('ts_ms'))} * 1000000))"
    server, may_block = source("server_id"), f"{source('version')} >= '{_FIRST_WITH_BLOCKING}'"
    change_lsn = f"coalesce({lsn('change_lsn')}, repeat('0', 20))"
    return LogFields(
        lsn=_whole(source("lsn")),
        sequence_text=source("sequence"),
        binlog=if_sent("file", f"{digits(file, 8)} || {digits(_whole(source('pos')), 16)}"),
        binlog_row=_whole(source("row"), "uinteger"),
        sent_ns=f"case when {source('file')} is not null or {envelope('op')} = 'r' then {sent_ns} end",
        other_position=if_sent("commit_lsn", f"'{SQL_SERVER}' || {lsn('commit_lsn')} || {change_lsn} || {serial}"),
        # A blocking snapshot's rows keep the server of the last event, and at start-up there is none.
        is_start_up=f"""case when {server} = '0' then true when {server} is not null and {may_block} then false end""",
    )


# PostgreSQL's `sequence` is [the previous commit, this change].
PREVIOUS_COMMIT = """case when not starts_with(sequence_text, '[n') and contains(sequence_text, ',')
    then try_cast(trim(split_part(sequence_text, ',', 1), '[" ') as ubigint) end"""


def position_sql(epoch: str, *, takes_carrier_order: bool) -> str:
    """It reads `LogFields`, `previous_commit`, and the other columns of a parsed message."""
    rank = "if(op = 'r', '0', '1')"
    # An incremental snapshot's rows have no lsn. The last number of their sequence is where the stream stood.
    lsn = r"coalesce(lsn, try_cast(regexp_extract(sequence_text, '(\d+)\D*$', 1) as ubigint))"
    # A 1 in front of 16 digits fixes the width at a third of the cost of padding.
    postgresql = f"""'{POSTGRESQL}', hex(coalesce(previous_commit, {lsn}) + {2**64}), {rank},
        hex({lsn} + {2**64}), if(op = 'd', '0', '1')"""
    # The changes of a compressed transaction share `pos`, and `row` starts again with each statement.
    in_event = f"{digits('coalesce(sent_ns, 0)', 16)} || {digits('coalesce(binlog_row, 0)', 8)}"
    mysql = f"'{MYSQL}' || binlog || {rank} || if(op = 'r', repeat('0', 24), {in_event})"
    by_time = f"'{UNPOSITIONED_SNAPSHOT}' || {digits('epoch_us(coalesce(committed_at, seen_at))', 16)}"
    in_carrier = f"'{CARRIER_ORDER}' || sequence || lpad(line::varchar, 10, '0')" if takes_carrier_order else "null"
    other = f"coalesce(other_position, if(op = 'r', {by_time}, {in_carrier})) || {rank}"
    nature = f"""case
        when op <> 'r' then if(previous_commit is null, '{Nature.LOGGED}', '{Nature.COMMITTED}')
        when snapshot_flag = 'incremental' or (sequence_text is not null and lsn is null) then '{Nature.INCREMENTAL}'
        when previous_commit is not null or not is_start_up then '{Nature.BLOCKING}'
        when starts_with(sequence_text, '[null') or is_start_up then '{Nature.START_UP}'
        else '{Nature.UNKNOWN}' end"""
    # One concat copies the text once, but passes over nulls.
    return f"""case when {lsn} is not null and {epoch} is not null then concat({epoch}, {postgresql}, {nature})
        else {epoch} || coalesce({mysql}, {other}) || {nature} end"""


def log_sql(position: str) -> str:
    """The letter for the kind of log, in SQL for every warehouse."""
    return f"substring({position}, {EPOCH_DIGITS + 1}, 1)"


def record_sql(position: str) -> str:
    """Which record of the log a position names, in SQL for every warehouse.

    It is the same each time that a change is sent, and for the delete and the create of one key change.
    """
    records = (f"when '{log}' then {head} || {tail}" for log, head, tail in _record_parts(position))
    return f"case {log_sql(position)} {' '.join(records)} else {position} end"


def has_no_later_record_sql(position: str, lower: str) -> str:
    """As `record_sql(position) <= record_sql(lower)`, where `lower < position`. It is quicker."""
    return " or ".join(
        f"({position} like '{'_' * EPOCH_DIGITS}{log}%' and {tail} <= {lower_tail} and {head} = {lower_head})"
        for (log, head, tail), (_, lower_head, lower_tail) in zip(
            _record_parts(position), _record_parts(lower), strict=True
        )
    )


def _record_parts(position: str) -> list[tuple[str, str, str]]:
    """For each log, the start of a position and the later part of it that together name a record."""
    start = EPOCH_DIGITS + 1
    return [
        (POSTGRESQL, f"left({position}, {start})", f"substring({position}, {start + 19}, 17)"),
        (MYSQL, f"left({position}, {start + 24})", f"substring({position}, {start + 42}, 8)"),
        (SQL_SERVER, f"left({position}, {start + 39})", f"substring({position}, {start + 40}, 1)"),
    ]


def without_commit(position: str) -> str:
    """PostgreSQL can name another previous commit, or none, when it sends a change again."""
    start = EPOCH_DIGITS + 1
    return position[:start] + position[start + 18 : start + 35] if log_of(position) == POSTGRESQL else position


def epoch_of(position: str) -> str:
    return position[:EPOCH_DIGITS]


def commit_of(position: str) -> str:
    """All that comes before the rank."""
    ends = {POSTGRESQL: EPOCH_DIGITS + 18, MYSQL: EPOCH_DIGITS + 25}
    return position[: ends.get(log_of(position), -2)]


def log_of(position: str) -> str:
    return position[EPOCH_DIGITS]


def nature_of(position: str) -> str:
    return position[-1]


def digits(number: str, width: int) -> str:
    return f"lpad(hex({number}), {width}, '0')"


def epoch_millis(text: str) -> str:
    """Null for the zero that some snapshots carry, and for nonsense."""
    number = f"try_cast({text} as bigint)"
    return f"case when {number} between 1 and 253402300799999 then make_timestamp({number} * 1000) end"


def _whole(text: str, kind: str = "ubigint") -> str:
    """A bare cast would round 1.5."""
    return f"case when not contains({text}, '.') then try_cast({text} as {kind}) end"

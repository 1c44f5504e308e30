"""Debezium's log positions as text that sorts in log order. Digits and capitals sort alike in every collation."""

from collections.abc import Callable

# SQL Server gives the delete and the create of a key change different serial numbers, which end its positions.
SQL_SERVER, SERIAL_DIGITS = "S", 8

_SNAPSHOT_FLAGS = ["true", "first", "first_in_data_collection", "last_in_data_collection", "last", "incremental"]


def digits(number: str, width: int) -> str:
    return f"lpad(hex({number}), {width}, '0')"


def whole(text: str, kind: str = "ubigint") -> str:
    """A bare cast would round 1.5."""
    return f"case when not contains({text}, '.') then try_cast({text} as {kind}) end"


def log_position(field: Callable[[str], str]) -> str:
    """`field` gives the expression for a field of the `source` block."""
    # An incremental snapshot's rows have no lsn. The last number of their sequence is where the stream stood.
    in_sequence = rf"try_cast(regexp_extract({field('sequence')}, '(\d+)\D*$', 1) as ubigint)"
    postgres = f"coalesce({whole(field('lsn'))}, {in_sequence})"
    binlog = rf"try_cast(regexp_extract({field('file')}, '\.(\d+)$', 1) as uinteger)"
    mysql = [digits(binlog, 8), digits(whole(field("pos")), 16), digits(whole(field("row"), "uinteger"), 8)]
    mysql[2] = f"coalesce({mysql[2]}, '00000000')"

    def lsn(name: str) -> str:
        is_lsn = f"regexp_full_match({field(name)}, '(?i)[0-9a-f]{{8}}:[0-9a-f]{{8}}:[0-9a-f]{{4}}')"
        return f"case when {is_lsn} then upper(replace({field(name)}, ':', '')) end"

    serial = digits(f"coalesce({whole(field('event_serial_no'), 'uinteger')}, 0)", SERIAL_DIGITS)
    sql_server = f"{lsn('commit_lsn')} || coalesce({lsn('change_lsn')}, repeat('0', 20)) || {serial}"
    # A 1 in front of 16 digits fixes the width at a third of the cost of padding.
    return f"coalesce('P' || hex({postgres} + {2**64}), 'M' || {' || '.join(mysql)}, '{SQL_SERVER}' || {sql_server})"


def is_snapshot(flag: str) -> str:
    """Old MySQL connectors sent snapshot rows as creates, with only this flag to tell."""
    return f"case when {flag} <> 'false' then list_contains({_SNAPSHOT_FLAGS}, {flag}) end"


def epoch_millis(text: str) -> str:
    """Null for the zero that some snapshots carry, and for nonsense."""
    number = f"try_cast({text} as bigint)"
    return f"case when {number} between 1 and 253402300799999 then make_timestamp({number} * 1000) end"

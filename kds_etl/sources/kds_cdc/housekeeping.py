"""Tables that exist for the connector's sake: its signal table, and any that its heartbeats write."""

import re
from collections.abc import Mapping

_SNAPSHOT_SIGNALS = re.compile(r"snapshot-window-(open|close)|(execute|stop|pause|resume)-snapshot")


def is_heartbeat(table: str, row: Mapping[str, object]) -> bool:
    """A row that `heartbeat.action.query` writes. A KDS may have heartbeats of its own screens, too."""
    if _has_signal_columns(row) and ("signal" in table.lower() or row.get("type") == "log"):
        return row.get("id") == "heartbeat"
    return bool(re.search(r"(?i)(debezium|dbz|cdc).*heartbeat", table))


def is_connectors_own(table: str, row: Mapping[str, object]) -> bool:
    """Whether the row is certainly a signal or a heartbeat. Debezium fixes the signal table's columns, not its name."""
    is_signal = _has_signal_columns(row) and _SNAPSHOT_SIGNALS.fullmatch(str(row.get("type")))
    return bool(is_signal) or is_heartbeat(table, row)


def is_housekeeping_table(table: str, row: Mapping[str, object]) -> bool:
    """By any one of its rows, which may be a delete that has only a key."""
    return is_connectors_own(table, row) or (_has_signal_columns(row) and "signal" in table.lower())


def _has_signal_columns(row: Mapping[str, object]) -> bool:
    columns = {name.lower() for name in row if not name.startswith("__")}
    return "id" in columns and columns <= {"id", "type", "data"}

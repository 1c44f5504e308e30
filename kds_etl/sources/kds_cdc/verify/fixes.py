"""What to do about the differences of a table."""

import json
import re
from uuid import uuid4

from kds_etl.sources.kds_cdc.settings import SOURCE
from kds_etl.sources.kds_cdc.verify.database import SourceTable
from kds_etl.sources.kds_cdc.verify.scope import Scope, Upstream

START_UP_SNAPSHOT = (
    "Have Debezium take a start-up snapshot, which removes the rows that it lacks: stop the connector, delete its "
    "stored offsets and start it again. Verify again when it has finished, which also settles any doubt about it."
)


def rebuild_advice(tenant_id: str) -> str:
    return f"The log has these rows right. `kds-etl rebuild {SOURCE} --tenant {tenant_id}` restores them."


def snapshot_advice(scope: Scope, upstreams: list[Upstream]) -> str:
    lines = ["Ask Debezium for an incremental snapshot, through the table that its signal.data.collection names:"]
    for upstream in upstreams:
        table = upstream.table
        lines += [f"-- In {table.database}, at {table.server.variable}", _signal(table, scope.signal_table(table))]
    return "\n".join(lines)


def _signal(table: SourceTable, signals: SourceTable | None) -> str:
    server = table.server
    signals = signals or SourceTable(server, table.database, table.schema and "public", "debezium_signal")
    is_plain = all(re.fullmatch(r"\w+", part) for part in table.parts)
    # Debezium tries a name as a regular expression, and then as an identifier in double quotes.
    collection = ".".join(part if is_plain else '"' + part.replace('"', '""') + '"' for part in table.parts)
    data = json.dumps({"type": "incremental", "data-collections": [collection]})
    values = ", ".join(map(server.literal, (str(uuid4()), "execute-snapshot", data)))
    return f"insert into {server.sql_name(signals)} (id, type, data) values ({values});"

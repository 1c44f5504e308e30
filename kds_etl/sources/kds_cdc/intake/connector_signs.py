"""What changes say of their connector, whoever gets their rows: that it lives, and how its snapshots stand."""

import pyarrow as pa

from kds_etl.pipeline.workspace import Workspace
from kds_etl.sources.kds_cdc.formats import change_of, row_of, source_block
from kds_etl.sources.kds_cdc.formats.positions import SIGNALLED_FLAG
from kds_etl.sources.kds_cdc.heartbeats import UNNAMED, Heartbeats
from kds_etl.sources.kds_cdc.housekeeping import is_heartbeat
from kds_etl.sources.kds_cdc.intake.routing import Route
from kds_etl.sources.kds_cdc.intake.snapshot_marks import MarkedRow, pass_on_marks


class ConnectorSigns:
    def __init__(self) -> None:
        self.heartbeats = Heartbeats()
        self._marked: list[MarkedRow] = []

    def notice(self, messages: pa.Table, route: Route) -> None:
        kind = route.address.kind
        if kind in ("snapshot", "mark"):
            for index in route.indexes[0], route.indexes[-1]:
                source = source_block(change_of(messages["body"][index.as_py()].as_py()))
                self.heartbeats.snapshotting.add(str(source.get("name") or UNNAMED)[:100])
        if kind != "mark" and not (route.is_housekeeping and kind != "snapshot"):
            return
        for message in messages.select(["body", "received_at"]).take(route.indexes).to_pylist():
            change = change_of(message["body"])
            source = source_block(change)
            if kind == "mark":
                self._marked.append(MarkedRow(source, message["received_at"], route.tenant_ids, route.sharers))
                continue
            logical = change.get("message") if kind == "ignore" else None
            if is_heartbeat(route.address.table or "", row_of(change)) or (
                isinstance(logical, dict) and logical.get("prefix") == "heartbeat"
            ):
                self.heartbeats.add(str(source.get("name") or UNNAMED), change.get("ts_ms", source.get("ts_ms")))
            if str(source.get("sequence")).startswith("[null"):
                # A blocking snapshot that comes next has this position, and would pass for one taken at start-up.
                self._marked.append(MarkedRow(source | {"snapshot": SIGNALLED_FLAG}, message["received_at"], (), ()))

    def record(self, workspace: Workspace) -> None:
        """Once the rows themselves are durable."""
        marked, self._marked = self._marked, []
        pass_on_marks(workspace, marked)
        self.heartbeats.record(workspace)

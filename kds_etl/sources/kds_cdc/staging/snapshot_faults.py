"""Causes for doubting a finished snapshot that its own marks do not show."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from functools import cached_property

from kds_etl.ledger.packages import REPLAYED
from kds_etl.ledger.records import FailedPackage
from kds_etl.pipeline.staging import StagingLoad
from kds_etl.plurals import counted
from kds_etl.sources.kds_cdc.declarations import CapturedTable, captured_tables
from kds_etl.sources.kds_cdc.formats.positions import POSTGRESQL, Nature, commit_of, log_of
from kds_etl.sources.kds_cdc.marks import Kind, Mark
from kds_etl.sources.kds_cdc.settings import SOURCE, shared_settings
from kds_etl.sources.kds_cdc.staging.snapshots import Snapshot
from kds_etl.warehouse.sql import literal, quote

_LONGEST_DELIVERY = timedelta(days=1)


class SnapshotFaults:
    def __init__(self, load: StagingLoad, marks: Sequence[Mark]) -> None:
        self._context, self._warehouse = load.context, load.warehouse
        self._unread = [mark.received_at for mark in marks if mark.kind == Kind.UNREAD]
        self._is_borrowed: dict[tuple[str, str], bool] = {}

    def outer_fault(self, table: CapturedTable, snapshot: Snapshot, drained_at: datetime) -> str | None:
        """Some messages are set aside before anything can say which key they have."""
        start, sent_at = snapshot.first_received_at, snapshot.times.seen_at
        # Its first row to arrive may be the unreadable one. A backlog's times say nothing of when that was.
        if sent_at and timedelta() < start - sent_at < _LONGEST_DELIVERY:
            start = sent_at
        if any(start <= at <= drained_at for at in self._unread):
            return "a message of that time could not be read"
        for package in self._packages:
            if start <= package.created_at <= drained_at and self._may_hold_a_row(package, table):
                return f"{counted(package.count, 'message')} of that time could not be used (package {package.id})"
        if (identity := (snapshot.connector, snapshot.position)) not in self._is_borrowed:
            self._is_borrowed[identity] = self._has_borrowed_position(snapshot)
        return "it may be a blocking snapshot, which can be filtered" if self._is_borrowed[identity] else None

    @cached_property
    def _packages(self) -> list[FailedPackage]:
        of_intake = self._context.workspace.ledger.packages.find(source_type=SOURCE, tenant_id=None)
        return [package for package in of_intake if package.resolution != REPLAYED]

    def _may_hold_a_row(self, package: FailedPackage, table: CapturedTable) -> bool:
        if not (change := package.details.get("change")):
            return True
        is_of_table = change["table"].lower() in map(str.lower, table.upstream_names)
        if not is_of_table or self._context.tenant.id not in change["tenants"]:
            return False
        name = shared_settings(self._context.workspace.settings).location_column.lower()
        column = next((c for c in table.columns if name in map(str.lower, c.upstream_names)), None)
        if change["location"] is None or column is None:
            return True
        is_there = f"cast({quote(column.name)} as varchar(65535)) = ${{location}}"
        select = f"select 1 from {table.staging.sql_name} where {is_there} limit 1"
        return bool(self._warehouse.query(select, {"location": change["location"].replace("\0", "")}))

    def _has_borrowed_position(self, snapshot: Snapshot) -> bool:
        """A blocking snapshot repeats the last change's position. Before the first commit, that looks like start-up."""
        if log_of(snapshot.position) != POSTGRESQL or not (
            sent_at := snapshot.times.seen_at or snapshot.times.committed_at
        ):
            return False
        pattern = f"{commit_of(snapshot.position)}%{Nature.LOGGED}"
        is_that_change = f"""
            _cdc_op not in ('r', 'k') and _cdc_position like {literal(pattern)}
            and coalesce(_cdc_seen_at, _cdc_committed_at) < cast({literal(sent_at.isoformat())} as timestamp)
            and split_part(_cdc_origin, '|', 4) = ${{connector}}"""
        tables = captured_tables(self._context.staging_tables)
        found = " union all ".join(f"select 1 from {t.staging.sql_name} where {is_that_change}" for t in tables)
        return bool(self._warehouse.query(found, {"connector": snapshot.connector}))

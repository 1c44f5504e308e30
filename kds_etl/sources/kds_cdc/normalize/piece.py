"""The checking path: reads some raw messages into tables of typed rows, marks, and messages that do not load."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

from kds_etl.sources.kds_cdc.control import CONTROL, SNAPSHOT_MARK
from kds_etl.sources.kds_cdc.declarations import CapturedTable
from kds_etl.sources.kds_cdc.formats.reader import Reader, trying_quickly
from kds_etl.sources.kds_cdc.housekeeping import is_housekeeping_table
from kds_etl.sources.kds_cdc.normalize import drift, mark_rows
from kds_etl.sources.kds_cdc.normalize.raw_files import RawFile, raw_messages_sql
from kds_etl.sources.kds_cdc.normalize.reading import Reading, has_no_key
from kds_etl.sources.kds_cdc.normalize.undeclared import undeclared_reason
from kds_etl.warehouse.sql import literal, names

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_ROW_OPS = "('c', 'u', 'd', 'r')"
_SUPPORTED_CONNECTORS = (None, "postgresql", "mysql", "mariadb", "sqlserver")


@dataclass
class _Group:
    """Changes with one table and schema."""

    example: int = 0
    shapes: dict[int, list[str]] = field(default_factory=dict)
    whole_rows: dict[str, list[str]] = field(default_factory=dict)


class Piece:
    def __init__(self, reading: Reading, db: "DuckDBPyConnection", files: Sequence[RawFile]) -> None:
        self._reading, self._db, self._files, self._captured = reading, db, files, reading.captured
        # The captured tables that have rows, by the name of the table that holds them.
        self.typed: dict[str, CapturedTable] = {}
        self.has_marks = False
        self.warnings: list[str] = []
        self.sightings: list[drift.Sighting] = []

    @contextmanager
    def tables(self) -> Iterator[None]:
        self._db.execute(f"{mark_rows.CREATE}; create table piece_unloaded as from unloaded limit 0")
        try:
            yield
        finally:
            for name in ("changes", "marks", "piece_unloaded", *self.typed):
                self._db.execute(f"drop table if exists {name}")

    def read(self) -> None:
        messages, readers = raw_messages_sql(self._files), self._reading.stored_readers
        for (name,) in self._db.execute(f"select distinct format from {messages}").fetchall():
            own = f"(from {messages} where format = {literal(name)})"
            if name == CONTROL:
                self._add_marks(mark_rows.from_control_sql(own))
            else:
                trying_quickly(partial(self._read_changes, readers[name]))
            if name == SNAPSHOT_MARK:
                self._add_marks(mark_rows.from_changes_sql(self._captured))
            if name in (CONTROL, SNAPSHOT_MARK):
                self._db.execute(f"insert into piece_unloaded select arrival, null from {own}")
            else:
                self._read_tables(readers[name])
        for typed, table in self.typed.items():
            self._add_marks(mark_rows.times_without_unit_sql(table, typed))
            self._db.execute(
                f"insert into piece_unloaded select _cdc_arrival, _cdc_reason from {typed} where _cdc_reason notnull"
            )

    def mark_as_unread(self) -> None:
        self._add_marks(mark_rows.unread_sql(raw_messages_sql(self._files)))

    def _read_changes(self, reader: Reader, careful: bool) -> None:
        select = self._reading.changes_sql(raw_messages_sql(self._files), reader, careful=careful)
        self._db.execute(f"create or replace table changes as {select}")

    def _read_tables(self, reader: Reader) -> None:
        groups: defaultdict[tuple[str, int], _Group] = defaultdict(_Group)
        odd_tables, has_marks = set(), False
        for upstream, schema_id, shape, keys, example, has_rows, last_whole, has_others, is_marked in self._db.execute(
            f"""select table_name, schema_id, shape, json_keys(any_value(image)), min(arrival),
                    bool_or(op in {_ROW_OPS}), max(position) filter (op in ('c', 'u', 'r')),
                    bool_or(op not in ('c', 'u', 'd', 'r', 't') or position is null), bool_or(op in ('r', 't'))
                from changes group by table_name, schema_id, shape"""
        ).fetchall():
            has_marks |= bool(is_marked)
            if has_others or upstream.lower() not in self._captured:
                odd_tables.add(upstream)
            if has_rows and upstream.lower() in self._captured:
                group = groups[upstream, schema_id]
                group.example, group.shapes[shape] = example, keys or []
                group.whole_rows |= {f"{last_whole} {shape}": keys} if last_whole else {}
        for upstream in odd_tables:
            (self._leave_unplaced if upstream.lower() in self._captured else self._leave_undeclared)(reader, upstream)
        for (upstream, schema_id), group in groups.items():
            self._read_rows(reader, upstream, schema_id, group)
        if has_marks:
            self._add_marks(mark_rows.from_changes_sql(self._captured))
            for typed, table in self.typed.items():
                self._add_marks(mark_rows.unknown_rows_sql(table, typed))

    def _add_marks(self, insert: str) -> None:
        [(count,)] = self._db.execute(insert).fetchall()
        self.has_marks |= count > 0

    def _leave_undeclared(self, reader: Reader, upstream: str) -> None:
        own, reason = "from changes where table_name = $table", None
        if not self._reading.is_ignored(upstream):
            # A delete may carry only a key.
            select = f"select arrival, image {own} order by op = 'd', image is null, arrival limit 1"
            [(example, image)] = self._db.execute(select, {"table": upstream}).fetchall()
            row = json.loads(image or "{}", parse_int=str)
            row = row if isinstance(row, dict) else {}
            if not is_housekeeping_table(upstream, row):
                fields = self._reading.schema_fields(self._db, self._files, reader, example)
                reason = undeclared_reason(upstream, row, self._captured, has_no_key=has_no_key(fields))
        self._db.execute(f"insert into piece_unloaded select arrival, $why {own}", {"table": upstream, "why": reason})

    def _leave_unplaced(self, reader: Reader, upstream: str) -> None:
        """Whatever is not a change to a row or a truncate, or has no position."""
        shown, is_known = upstream[:100].replace("\0", ""), f"(op in {_ROW_OPS} or op = 't')"
        own = f"from changes where table_name = $table and (position is null or not {is_known})"
        unknown = f"A change to {shown} is not an insert, update, delete, snapshot row or truncate."
        for (connector,) in self._db.execute(f"select distinct connector_type {own}", {"table": upstream}).fetchall():
            unplaced = f"A change to {shown} has no log position to order it by. {reader.position_advice}."
            if connector not in _SUPPORTED_CONNECTORS:
                unplaced = (
                    f"A change to {shown} comes from Debezium's connector {connector[:40]!r}, whose log positions "
                    "cannot be read. Those of PostgreSQL, MySQL, MariaDB and SQL Server can."
                )
            self._db.execute(
                f"""insert into piece_unloaded select arrival, if({is_known}, $unplaced, $unknown)
                    {own} and connector_type is not distinct from $connector""",
                {"table": upstream, "unplaced": unplaced, "unknown": unknown, "connector": connector},
            )

    def _read_rows(self, reader: Reader, upstream: str, schema_id: int, group: _Group) -> None:
        table = self._captured[upstream.lower()]
        fields = self._reading.schema_fields(self._db, self._files, reader, group.example)
        rows = self._reading.row_reader(table, reader, fields, group.shapes)
        chosen = f"table_name = {literal(upstream)} and schema_id = {schema_id} and position is not null"
        typed = f"typed_{table.name}"
        select = rows.select(f"changes where {chosen} and list_contains(['c', 'u', 'd', 'r'], op)")
        self._db.execute(
            f"insert into {typed} {select}" if typed in self.typed else f"create table {typed} as {select}"
        )
        self.typed[typed] = table
        self._reading.names.saw(table, upstream, group.shapes.values())
        self.sightings.append(drift.Sighting(table, reader, group.whole_rows))
        if has_no_key(fields):
            self._refuse_equal_rows(table, typed, chosen)

    def _refuse_equal_rows(self, table: CapturedTable, typed: str, chosen: str) -> None:
        """With no primary key, two rows can be equal. Only the time of sending tells them from one that came twice."""
        key = names(table.staging.key, typed)
        self._db.execute(
            f"""update {typed} set _cdc_reason = $reason where _cdc_reason is null and _cdc_arrival in (
                    select arrival from {typed}
                    inner join (select arrival, sent_ns from changes where {chosen} and op = 'r')
                        on _cdc_arrival = arrival
                    qualify dense_rank() over (partition by {key}, _cdc_origin, _cdc_position order by sent_ns) > 1
                )""",
            {"reason": table.repeated_key_reason},
        )
        self.warnings.append(
            f"{table.upstream} has no primary key, so rows with the same {', '.join(table.staging.key)} count as one."
        )

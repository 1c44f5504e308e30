"""The normalize_load stage. Python runs for each kind of message, and DuckDB for each message."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

import pyarrow.parquet as pq

from kds_etl.identity import Stage
from kds_etl.pipeline.adapter import StageContext, StageResult
from kds_etl.pipeline.normalized import NormalizedWriter, text_limits
from kds_etl.sources.kds_cdc.declarations import MARKS, CapturedTable, Encoding, captured_tables
from kds_etl.sources.kds_cdc.formats import connect_schema, readers
from kds_etl.sources.kds_cdc.formats.reader import Reader, trying_quickly
from kds_etl.sources.kds_cdc.normalize import drift, envelopes, values
from kds_etl.sources.kds_cdc.normalize.envelopes import RawFile
from kds_etl.sources.kds_cdc.normalize.loadable import loadable_sql
from kds_etl.sources.kds_cdc.normalize.rows import RowReader
from kds_etl.sources.kds_cdc.packages import ARRIVAL_BITS, set_aside
from kds_etl.sources.kds_cdc.settings import SOURCE, is_ignored, shared_settings, tenant_settings
from kds_etl.warehouse.local import workbench
from kds_etl.warehouse.sql import literal

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

# Parsed messages are large, so only about this many are held at a time. Fewer would leave a thread idle.
_MESSAGES_AT_ONCE = 500_000
_ROW_OPS = "('c', 'u', 'd', 'r')"


@dataclass
class _Group:
    """Changes with one table and schema."""

    example: int = 0
    shapes: dict[int, list[str]] = field(default_factory=dict)
    whole_rows: dict[str, list[str]] = field(default_factory=dict)


def normalize_load(context: StageContext) -> StageResult:
    keys = [key for raw in context.raw_batches for key in raw.files]
    with workbench(context.lake) as db, context.lake.reading(keys) as paths:
        files, remaining = [], iter(paths)
        for raw in context.raw_batches:
            arrival = raw.number << ARRIVAL_BITS
            for _, path in zip(raw.files, remaining, strict=False):
                files.append(RawFile(path, arrival, pq.read_metadata(path).num_rows))
                arrival += files[-1].messages
        normalizer = _Normalizer(context, db)
        for some in _bounded(files):
            normalizer.read(some)
        return normalizer.finish()


def _bounded(files: Sequence[RawFile]) -> Iterator[list[RawFile]]:
    some: list[RawFile] = []
    for file in files:
        some.append(file)
        if sum(held.messages for held in some) >= _MESSAGES_AT_ONCE or file is files[-1]:
            yield some
            some = []


class _Normalizer:
    def __init__(self, context: StageContext, db: "DuckDBPyConnection") -> None:
        self._context, self._db, self._result = context, db, StageResult()
        self._settings, self._rule = shared_settings(context.workspace.settings), tenant_settings(context.tenant)
        self._tables = {n.lower(): table for table in captured_tables(context.staging_tables) for n in table.upstream_names}
        self._raw = {raw.number: raw for raw in context.raw_batches}
        self._typed: dict[str, CapturedTable] = {}
        self._has_marks = False
        self._writer = NormalizedWriter(context, db)
        waiting = context.workspace.ledger.checkpoints.raw_batches(
            SOURCE, context.tenant.id, next_stage=Stage.NORMALIZE_LOAD
        )
        self._is_latest = waiting[-1].number in self._raw
        db.execute(values.MACROS)
        # A null reason means that the message is ignored.
        db.execute("create table unloaded (arrival bigint, reason varchar)")

    def read(self, files: list[RawFile]) -> None:
        db, by_name = self._db, readers(self._settings)
        for (name,) in db.execute(f"select distinct format from {envelopes.raw_messages_sql(files)}").fetchall():
            reader = by_name[name]
            trying_quickly(partial(self._read_changes, files, reader))
            groups: defaultdict[tuple[str, int], _Group] = defaultdict(_Group)
            odd_tables = set()
            for table_name, schema_id, shape, keys, example, has_rows, last_whole, has_others in db.execute(
                f"""select table_name, schema_id, shape, json_keys(any_value(image)), min(arrival),
                        bool_or(op in {_ROW_OPS}), max(position) filter (op in ('c', 'u', 'r')),
                        bool_or(op not in ('c', 'u', 'd') or position is null)
                    from changes group by table_name, schema_id, shape"""
            ).fetchall():
                if has_others or not self._table(table_name):
                    odd_tables.add(table_name)
                if has_rows and self._table(table_name):
                    group = groups[table_name, schema_id]
                    group.example, group.shapes[shape] = example, keys or []
                    group.whole_rows |= {f"{last_whole} {shape}": keys} if last_whole else {}
            for table_name in odd_tables:
                self._read_others(reader, table_name)
            for (table_name, schema_id), group in groups.items():
                self._read_rows(files, reader, table_name, schema_id, group)
        self._write(range(files[0].first_arrival >> ARRIVAL_BITS, (files[-1].first_arrival >> ARRIVAL_BITS) + 1))

    def _write(self, batch_numbers: range) -> None:
        """Empties the database of what `read` has put there, but for the messages that did not load."""
        db, marks = self._db, self._context.project.staging_table(SOURCE, MARKS)
        selects = [(marks, "from marks")] * self._has_marks
        for typed, table in self._typed.items():
            db.execute(
                f"insert into unloaded select _cdc_arrival, _cdc_reason from {typed} where _cdc_reason is not null"
            )
            selects.append((table.staging, loadable_sql(table, typed)))
            self._result.warnings += drift.time_drift(db, table, typed)
        for raw in (raw for raw in self._raw.values() if raw.number in batch_numbers):
            own = f"_cdc_arrival between {raw.number << ARRIVAL_BITS} and {(raw.number + 1 << ARRIVAL_BITS) - 1}"
            for staging, select in selects:
                self._writer.write(staging, raw.batch_id, f"from ({select}) where {own}")
        for name in ("changes", "marks", *self._typed):
            db.execute(f"drop table if exists {name}")
        self._typed, self._has_marks = {}, False

    def finish(self) -> StageResult:
        db, result = self._db, self._result
        result.rows = self._writer.finish()
        unloaded = f"select arrival >> {ARRIVAL_BITS}, reason, list(arrival) from unloaded group by all order by 1, 2"
        for number, reason, arrivals in zip(*db.sql(unloaded).to_arrow_table().columns, strict=True):
            raw = self._raw[number.as_py()]
            if reason.is_valid:
                result.set_aside.append(set_aside(self._context, raw, reason.as_py(), arrivals.values))
            else:
                result.counts[raw.batch_id].ignored += len(arrivals)
        result.warnings = list(dict.fromkeys(result.warnings))
        return result

    def _read_changes(self, files: list[RawFile], reader: Reader, careful: bool) -> None:
        select = envelopes.changes_sql(files, reader, list(self._tables.values()), self._rule, careful=careful)
        self._db.execute(f"create or replace table changes as {select}")

    def _table(self, upstream: str) -> CapturedTable | None:
        return None if self._is_ignored(upstream) else self._tables.get(upstream.lower())

    def _is_ignored(self, upstream: str) -> bool:
        return is_ignored(upstream, self._settings.ignore_tables + self._rule.ignore_tables)

    def _read_others(self, reader: Reader, upstream: str) -> None:
        """Whatever is not a placed change to a row of a declared table, and the marks that snapshots leave."""
        db, own, shown = self._db, "from changes where table_name = $table", upstream[:100].replace("\0", "")
        if not (table := self._table(upstream)):
            reason = (
                f"The table {shown} is not declared. Run `kds-etl add-table {shown} --key COLUMN` and replay, "
                "or add it to kds_cdc.ignore_tables."
            )
            ignored = self._is_ignored(upstream)
            db.execute(
                f"insert into unloaded select arrival, $why {own}",
                {"table": upstream, "why": None if ignored else reason},
            )
            return
        db.execute(
            f"""insert into unloaded select arrival, if(op in {_ROW_OPS} or op = 't', $unplaced, $unknown)
                {own} and (position is null or not (op in {_ROW_OPS} or op = 't'))""",
            {
                "table": upstream,
                "unplaced": f"A change to {shown} has no log position to order it by. {reader.position_advice}.",
                "unknown": f"A change to {shown} is not an insert, update, delete, snapshot row or truncate.",
            },
        )
        kind = f"position[{envelopes.EPOCH_DIGITS + 1}]"
        self._append(
            "marks",
            f"""select {literal(table.name)} as table_name, op as _cdc_op, position as _cdc_position,
                    min(arrival) as _cdc_arrival, null::varchar as _cdc_carrier, {envelopes.ORIGIN} as _cdc_origin,
                    min(committed_at) as _cdc_committed_at, min(seen_at) as _cdc_seen_at, null::varchar as _cdc_unsent
                from changes where table_name = {literal(upstream)} and position is not null
                    and (op = 't' or (op = 'r' and {kind} <> '{envelopes.UNPOSITIONED_SNAPSHOT}'))
                group by op, position, _cdc_origin, if(op = 't', arrival, arrival >> {ARRIVAL_BITS})""",
            exists=self._has_marks,
        )
        self._has_marks = True

    def _read_rows(self, files: list[RawFile], reader: Reader, upstream: str, schema_id: int, group: _Group) -> None:
        table = self._tables[upstream.lower()]
        encodings = self._encodings(files, group.example) if reader.has_schema else {}
        limits = text_limits(self._context, table.staging)
        rows = RowReader(table, reader, self._settings, self._context.tenant, encodings, group.shapes, limits)
        chosen = f"table_name = {literal(upstream)} and schema_id = {schema_id} and position is not null"
        typed = f"typed_{table.name}"
        select = rows.select(f"changes where {chosen} and list_contains(['c', 'u', 'd', 'r'], op)")
        self._append(typed, select, exists=typed in self._typed)
        self._typed[typed] = table
        self._result.warnings += drift.column_drift(rows, group.whole_rows, is_latest=self._is_latest)

    def _encodings(self, files: list[RawFile], arrival: int) -> dict[str, Encoding | None]:
        holding = [file for file in files if 0 <= arrival - file.first_arrival < file.messages]
        row = f"file_row_number = {arrival - holding[0].first_arrival}"
        select = f"select json_extract(decode(body), '/schema') from read_parquet($path) where {row}"
        [(schema,)] = self._db.execute(select, {"path": str(holding[0].path)}).fetchall()
        fields = connect_schema.row_fields(json.loads(schema or "null", parse_int=str))
        return {name: connect_schema.encoding_of(field) for name, field in fields.items()}

    def _append(self, table: str, select: str, *, exists: bool) -> None:
        self._db.execute(f"insert into {table} {select}" if exists else f"create table {table} as {select}")

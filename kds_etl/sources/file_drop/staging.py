"""load_to_staging: weighs the new files against the earlier ones in staging, and appends the rows that count."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from datetime import date
from itertools import groupby
from typing import Any

from kds_etl.identity import Stage
from kds_etl.ledger.packages import REPLAYED
from kds_etl.pipeline import staging
from kds_etl.pipeline.adapter import SetAside, StageContext, StageResult
from kds_etl.pipeline.staging import StagingLoad
from kds_etl.sources.file_drop import decisions
from kds_etl.sources.file_drop.reexports import DUPLICATE, HELD, REPLACED, Exclusion, Part, decide_day, stakes
from kds_etl.sources.file_drop.settings import CONTRACTS_FOLDER, SOURCE
from kds_etl.sources.file_drop.twin_locations import note_twins
from kds_etl.sources.file_drop.validation.contracts import load_catalog
from kds_etl.warehouse.sql import insert_rows, literals, quote

Day = tuple[str, str, date]

_DAYS_IN_A_REASON = 5
_ROWS_PER_INSERT = 200
_PART_COLUMNS = """export, location_id, service_date, file_id, file_order, file_name, content_id, raw_key, row_count,
    money, is_withdrawn, _etl_batch_id"""


def load_to_staging(context: StageContext) -> StageResult:
    return staging.load_to_staging(context, lambda load: _Loader(load).run() if load.incoming else None)


class _Loader:
    def __init__(self, load: StagingLoad) -> None:
        self._load, self._context, self._warehouse = load, load.context, load.warehouse
        self._ledger, self._tenant_id = load.context.workspace.ledger, load.context.tenant.id
        self._tables = {table.name: table for table in load.context.staging_tables}
        self._days, self._exclusions = self._tables["file_days"], self._tables["exclusions"]
        contracts = load_catalog(load.context.workspace.root / CONTRACTS_FOLDER).contracts
        self._contracts = {contract.export: contract for contract in contracts.values()}
        self._new_batches = set(load.context.raw_batch_ids)

    def run(self) -> None:
        self._report_new_locations()
        self._load.append(self._days)
        is_standing = self._withdraw_carried_files()
        days: defaultdict[Day, list[Part]] = defaultdict(list)
        for row in self._warehouse.query(f"select {_PART_COLUMNS} from {self._on_new_days(self._days.sql_name)}"):
            days[(part := Part(*row)).day].append(part)
        exclusions, held = self._decide({day: parts for day, parts in days.items() if len(parts) > 1})
        self._store(exclusions)
        unloaded = f"""
            select 1 from {self._exclusions.sql_name} as excluded
            where excluded.reason <> '{REPLACED}' and excluded.file_id = incoming._file_id
                and excluded.location_id = incoming.location_id and excluded.service_date = incoming.service_date"""
        for table in self._load.tables:
            # Rows that were rescued from staging come with their exclusions, which have just been decided again.
            if table not in (self._days, self._exclusions):
                self._load.append(table, f"{is_standing} and not exists ({unloaded})")
                self._load.count_loaded(table)
        self._note_twins({export for export, _, _ in days})
        self._count_duplicates(exclusions)
        self._set_aside(held)
        self._clear_corrected(exclusions)
        self._clear_placed()
        self._redo_later(days.values())

    def _note_twins(self, exports: set[str]) -> None:
        with_orders = {export: each.table for export, each in self._contracts.items() if each.load and each.load.order}
        if not exports.isdisjoint(with_orders):
            tables = self._tables.keys() & with_orders.values()
            note_twins(self._load, [self._tables[name].sql_name for name in tables])

    def _withdraw_carried_files(self) -> str:
        """Rows that outlast their raw were read before any withdrawal. Returns a condition for those that stand."""
        is_carried = self._context.partition.business_date in self._context.state.lost_raw
        if not (withdrawn := decisions.withdrawn(self._ledger, self._tenant_id) if is_carried else None):
            return "true"
        ids = literals(sorted(withdrawn))
        self._warehouse.execute(f"update {self._days.sql_name} set is_withdrawn = true where file_id in ({ids})")
        return f"incoming._file_id not in ({ids})"

    def _on_new_days(self, table: str) -> str:
        same = " and ".join(f"arriving.{name} = kept.{name}" for name in ("export", "location_id", "service_date"))
        arriving = self._load.incoming[self._days.name]
        return f"{table} as kept where exists (select 1 from {arriving} as arriving where {same})"

    def _report_new_locations(self) -> None:
        first_seen = f"""
            select location_id, min(file_name) from {self._load.incoming[self._days.name]}
            where not is_withdrawn
                and location_id not in (select location_id from {self._days.sql_name} where not is_withdrawn)
            group by 1 order by 1"""
        for location_id, file_name in self._warehouse.query(first_seen):
            if location_id in self._context.tenant.location_ids:
                continue
            self._load.result.warnings.append(
                f"New location {location_id!r}, seen for the first time in {file_name}. If it is a known store under "
                "another name, add that name to its aliases."
            )

    def _decide(self, days: dict[Day, list[Part]]) -> tuple[list[Exclusion], dict[Part, str]]:
        """The new exclusions, and what is at stake in each part that is held."""
        parts = {(part.file_id, *part.day[1:]): part for each in days.values() for part in each}
        settled: dict[Part, list[Exclusion]] = {
            p: [] for p in parts.values() if p.raw_batch_id not in self._new_batches
        }
        columns = "file_id, reason, decided_by, location_id, service_date"
        for file_id, reason, by, *place in self._warehouse.query(
            f"select {columns} from {self._on_new_days(self._exclusions.sql_name)}"
        ):
            if (part := parts.get((file_id, *place))) and (decider := parts.get((by, *place))):
                settled[decider].append(Exclusion(part, reason, decider))
        choices = decisions.choices(self._ledger, self._context.tenant)
        exclusions: list[Exclusion] = []
        held: dict[Part, str] = {}
        # A month at a time, which bounds the keys in memory.
        by_month = sorted(days, key=lambda day: (day[0], day[2], day[1]))
        for _, month in groupby(by_month, key=lambda day: (day[0], day[2].year, day[2].month)):
            contested = [days[day] for day in month]
            self._read_keys(month_parts := [part for each in contested for part in each])
            decided = [exclusion for each in contested for exclusion in decide_day(each, settled, choices)]
            held |= {exclusion.part: stakes(exclusion) for exclusion in decided if exclusion.reason == HELD}
            exclusions += decided
            for part in month_parts:
                part.money_by_row, part.orders = {}, set()
        return exclusions, held

    def _read_keys(self, parts: Sequence[Part]) -> None:
        """The parts are of one kind of export, and in the order of their dates."""
        contract, by_place = self._contracts[parts[0].export], {(p.file_id, *p.day[1:]): p for p in parts}
        table, load = self._tables[contract.table], contract.load
        own = [column.name for column in table.declared if column.name in contract.columns]
        money = quote(load.money) if load and load.money in own else "null"
        period = {"first": parts[0].service_date, "last": parts[-1].service_date}
        for relation in filter(None, (table.sql_name, self._load.incoming.get(table.name))):
            rows = f"""
                from {relation}
                where service_date between cast(${{first}} as date) and cast(${{last}} as date)
                    and _file_id in ({literals({part.file_id for part in parts})})"""
            select = f"select _row_key, _order_key, {money}, _file_id, location_id, service_date {rows}"
            for row_key, order_key, amount, *place in self._warehouse.query(select, period):
                if part := by_place.get(tuple(place)):
                    part.money_by_row[row_key] = amount
                    part.orders.add(order_key)
            if contract.shape == "shifts":
                self._read_starts(
                    f"select job_title, occurred_at, _file_id, location_id, service_date {rows}", period, by_place
                )
            counts = "".join(f", count({quote(name)})" for name in own)
            select = f"select _file_id, location_id, service_date{counts} {rows} group by 1, 2, 3"
            for row in self._warehouse.query(select, period):
                if part := by_place.get(row[:3]):
                    part.filled = [contract.label(name) for name, count in zip(own, row[3:], strict=True) if count]

    def _read_starts(self, select: str, period: dict[str, date], by_place: dict[Any, Part]) -> None:
        """A shift has no id, and a correction moves its start, so two of a job that begin close together may be one."""
        for job, start, *place in self._warehouse.query(select, period):
            if part := by_place.get(tuple(place)):
                half_hour = start.toordinal() * 48 + start.hour * 2 + start.minute // 30
                part.orders |= {f"{job} {half_hour}", f"{job} {half_hour + 1}"}

    def _store(self, exclusions: Sequence[Exclusion]) -> None:
        lineage = {
            "tenant_id": self._tenant_id,
            "business_date": self._context.partition.business_date,
            "_etl_source_type": SOURCE,
        }
        rows = [
            vars(each.part)
            | lineage
            | {
                "reason": each.reason,
                "decided_by": each.decided_by.file_id,
                "_etl_batch_id": each.decided_by.raw_batch_id,
            }
            for each in exclusions
        ]
        columns = self._exclusions.columns
        for start in range(0, len(rows), _ROWS_PER_INSERT):
            values = ([row[column.name] for column in columns] for row in rows[start : start + _ROWS_PER_INSERT])
            statement = insert_rows(self._exclusions.sql_name, columns, values)
            self._warehouse.execute(statement.sql, statement.parameters)

    def _count_duplicates(self, exclusions: Sequence[Exclusion]) -> None:
        copies = {}
        for each in (each for each in exclusions if each.reason == DUPLICATE):
            self._load.result.counts[each.part.raw_batch_id].duplicate += each.part.row_count
            copies[each.part.file_id] = (
                f"{each.part.file_name} is a copy of {each.others[0].file_name}, and changes nothing."
            )
        self._load.result.warnings += copies.values()

    def _set_aside(self, held: dict[Part, str]) -> None:
        for _, group in groupby(sorted(held, key=lambda part: part.file_order), key=lambda part: part.file_id):
            file, *_ = parts = list(group)
            days = [held[part] for part in parts]
            more = f" So for {len(days) - _DAYS_IN_A_REASON:,} more days." * (len(days) > _DAYS_IN_A_REASON)
            reason = (
                f"{file.file_name} overlaps an earlier export without holding all that it has. "
                f"{' '.join(days[:_DAYS_IN_A_REASON])}{more} Replay it with --replace to drop what it lacks, "
                "or with --add to keep the rows that it lacks."
            )
            details = {"file_id": file.file_id, "held": {part.choice_key: held[part] for part in parts}}
            count = sum(part.row_count for part in parts)
            self._load.result.set_aside.append(
                SetAside(file.raw_batch_id, reason, count, [file.raw_key], details, f"{file.file_id} held")
            )

    def _clear_corrected(self, exclusions: Sequence[Exclusion]) -> None:
        """A file's bad rows need nobody once later files have replaced it with as many rows as it had in all."""
        replacing: Counter[str] = Counter()
        for each in (each for each in exclusions if each.reason == REPLACED):
            replacing[each.part.file_id] += each.decided_by.row_count
        for package in self._ledger.packages.unresolved(source_type=SOURCE, tenant_id=self._tenant_id):
            if 0 < package.details.get("rows_read", 0) <= replacing[package.details["file_id"]]:
                self._ledger.packages.resolve(package.id, REPLAYED)

    def _clear_placed(self) -> None:
        """Nor do rows that had no place, once their file has been dropped again where all its rows have one."""
        placed = f"""
            select _etl_batch_id, sum(row_count) from {self._days.sql_name}
            where content_id = ${{content_id}} and not is_withdrawn group by _etl_batch_id, file_id"""
        for package in self._ledger.packages.unresolved(source_type=SOURCE, tenant_id=self._tenant_id):
            if (content_id := package.details.get("content_id")) and any(
                batch_id > package.raw_batch_id and rows == package.details["rows_passed"]
                for batch_id, rows in self._warehouse.query(placed, {"content_id": content_id})
            ):
                self._ledger.packages.resolve(package.id, REPLAYED)

    def _redo_later(self, days: Iterable[list[Part]]) -> None:
        """After a replay or a withdrawal, later files of these days were weighed against a past that has changed."""
        stale = set()
        for parts in days:
            earliest = min(part.file_order for part in parts if part.raw_batch_id in self._new_batches)
            stale |= {part.raw_batch_id for part in parts if part.file_order > earliest} - self._new_batches
        self._context.redo(Stage.LOAD_TO_STAGING, stale)

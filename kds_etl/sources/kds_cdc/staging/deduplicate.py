"""Compares incoming changes with the log, in SQL that runs on every warehouse."""

from dataclasses import dataclass

from kds_etl.dbt.project import StagingTable
from kds_etl.sources.kds_cdc.formats.positions import has_no_later_record_sql
from kds_etl.sources.kds_cdc.origins import place_sql
from kds_etl.warehouse import Warehouse
from kds_etl.warehouse.sql import literal, quote

# Temporary tables: the keys that need a closer look, and the messages that must not be appended.
SUSPECTS, VERDICTS = "etl_suspects", "etl_verdicts"
# Of a message's verdicts the highest holds.
DUPLICATE, CONFLICT, REPEATED_KEY = 1, 2, 3


def key_aliases(table: StagingTable) -> list[str]:
    """For the key's columns, whose own names could clash with any other here."""
    return [f"key_{n}" for n in range(len(table.key))]


def aliased_key(table: StagingTable, relation: str) -> str:
    pairs = zip(table.key, key_aliases(table), strict=True)
    return ", ".join(f"{relation}.{quote(name)} as {alias}" for name, alias in pairs)


def has_key(table: StagingTable, relation: str, keys: str) -> str:
    """Whether a row of the table has the key in the aliased columns of `keys`."""
    pairs = zip(table.key, key_aliases(table), strict=True)
    return " and ".join(f"{keys}.{alias} = {relation}.{quote(name)}" for name, alias in pairs)


def content_sql(table: StagingTable, relation: str) -> list[str]:
    """What two copies of a change have in common. A value inherited across a key change is not part of it."""
    unsent = f"{relation}._cdc_unsent"
    values = [
        f"case when strpos({unsent}, {literal(f',{name},')}) > 0 then null else {relation}.{quote(name)} end"
        for name in (column.name for column in table.declared)
    ]
    return [*values, f"case when {relation}._cdc_op = 'd' then 1 else 0 end", unsent]


@dataclass(frozen=True)
class Screen:
    warehouse: Warehouse
    table: StagingTable
    incoming: str
    # Whether the load is large enough for a first look at it to pay.
    is_large: bool = False

    def find_suspects(self) -> tuple[bool, bool]:
        """Fills `SUSPECTS`. Returns whether any key has a position twice, and whether any is irregular."""
        same_key = " and ".join(f"k.{quote(name)} = known.{quote(name)}" for name in self.table.key)
        # The one pass over the whole log.
        self.warehouse.create_temp_table(
            "etl_logged",
            f"""select * from {self.table.sql_name} as known
                where exists (select 1 from {self.incoming} as k where {same_key})""",
        )
        self.warehouse.create_temp_table(SUSPECTS, self._suspect_keys())
        [(twins, irregular)] = self.warehouse.query(f"select max(has_twins), max(is_irregular) from {SUSPECTS}")
        return bool(twins), bool(irregular)

    def find_verdicts(self) -> bool:
        """Fills `VERDICTS`, by `_cdc_arrival`. Returns whether any message has one."""
        return bool(self.warehouse.temp_table(VERDICTS, self._verdicts()))

    def _suspect_keys(self) -> str:
        """One narrow pass finds the few keys whose changes do not simply follow each other, in one origin."""
        # A key's last column usually tells most rows apart, so the sort is quicker with that one first.
        key = ", ".join(reversed(key_aliases(self.table)))
        columns = "_cdc_position, _cdc_origin, _cdc_op, coalesce(_cdc_committed_at, _cdc_seen_at) as at_time"
        earlier = {"last_position": "_cdc_position", "last_time": "at_time"}
        other_origin = is_overtaken = "false"
        has_origins, has_logged_snapshot = self._first_look()
        if has_origins:
            earlier["last_origin"], other_origin = "_cdc_origin", "_cdc_origin <> last_origin"
        if has_logged_snapshot:
            earlier["last_is_new"], is_overtaken = "is_new", "_cdc_op = 'r' and last_is_new > is_new"
        lags = (f"lag({of}) over (partition by {key} order by _cdc_position) as {name}" for name, of in earlier.items())
        return f"""
            select {key}, max(has_twins) as has_twins, max(is_irregular) as is_irregular from (
                select {key},
                    case when _cdc_position = last_position then 1 else 0 end as has_twins,
                    case
                        when last_position is null then 0
                        when {other_origin} then 1
                        when _cdc_position = last_position then 0
                        when at_time < last_time or ({is_overtaken}) then 1
                        when {has_no_later_record_sql("_cdc_position", "last_position")} then 1
                        else 0
                    end as is_irregular
                from (select known.*, {", ".join(lags)} from ({self._known(columns)}) as known) as paired
            ) as flagged
            where has_twins + is_irregular > 0
            group by {key}"""

    def _first_look(self) -> tuple[bool, bool]:
        """Whether there may be several origins, and logged rows of a snapshot. If not, the sort is a third quicker."""
        if not self.is_large:
            return True, True
        [(origins, logged)] = self.warehouse.query(
            f"""select count(distinct _cdc_origin), max(case when _cdc_op = 'r' and is_new = 0 then 1 else 0 end)
                from ({self._known("_cdc_origin, _cdc_op")}) as known"""
        )
        return origins > 1, bool(logged)

    def _known(self, columns: str, chosen: str = "true") -> str:
        columns = f"{aliased_key(self.table, 'known')}, {columns}"
        return f"""
            select {columns}, 0 as is_new from etl_logged as known where _cdc_op <> 'k' and {chosen}
            union all
            select {columns}, 1 as is_new from {self.incoming} as known where _cdc_op <> 'k' and {chosen}"""

    def _verdicts(self) -> str:
        content = {f"value_{n}": value for n, value in enumerate(content_sql(self.table, "known"))}
        columns = "_cdc_op, _cdc_position, _cdc_arrival, _cdc_carrier, _cdc_committed_at, "
        columns += f"{place_sql('_cdc_origin')} as place, "
        columns += ", ".join(f"{value} as {name}" for name, value in content.items())
        twins = f"exists (select 1 from {SUSPECTS} as k where has_twins = 1 and {has_key(self.table, 'known', 'k')})"
        same_position = f"partition by {', '.join(key_aliases(self.table))}, place, _cdc_position"
        so_far = "order by is_new, _cdc_arrival rows between unbounded preceding and current row"
        return f"""
            select _cdc_arrival, max(verdict) as verdict from (
                select _cdc_arrival, is_new, case
                    when nth_copy > 1 then {DUPLICATE}
                    when _cdc_arrival = first_arrival then null
                    when _cdc_op = 'r' and coalesce(_cdc_committed_at = first_time, true) then {REPEATED_KEY}
                    when coalesce(_cdc_carrier <> first_carrier, true) then {CONFLICT}
                end as verdict
                from (
                    select _cdc_op, _cdc_arrival, _cdc_carrier, _cdc_committed_at, is_new,
                        row_number() over (
                            {same_position}, {", ".join(content)} order by is_new, _cdc_arrival
                        ) as nth_copy,
                        first_value(_cdc_arrival) over ({same_position} {so_far}) as first_arrival,
                        first_value(_cdc_committed_at) over ({same_position} {so_far}) as first_time,
                        first_value(_cdc_carrier) over ({same_position} {so_far}) as first_carrier
                    from ({self._known(columns, twins)}) as known
                ) as compared
            ) as judged
            where verdict is not null and is_new = 1
            group by _cdc_arrival"""

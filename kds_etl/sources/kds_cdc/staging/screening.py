"""Compares incoming changes with the log, in SQL that runs on every warehouse."""

from collections.abc import Sequence
from dataclasses import dataclass

from kds_etl.pipeline.dbt.project import StagingTable
from kds_etl.warehouse import Warehouse
from kds_etl.warehouse.sql import literal, quote

VERDICTS = "etl_verdicts"
# Of a message's verdicts the highest holds. It is loaded if that is below DUPLICATE.
OUT_OF_STEP, DUPLICATE, CONFLICT, RESTARTED = 1, 2, 3, 4

# MySQL stamps a change with the start of its statement, which may then wait 50 s for a lock.
_CLOCK_TOLERANCE = "interval '60 seconds'"
# DMS gives a load row no commit time, only the time of its transfer.
_TIME = "case when _cdc_op = 'r' then coalesce(_cdc_committed_at, _cdc_seen_at) else _cdc_committed_at end"


def join_snapshot_start(marks: StagingTable) -> str:
    """Gives each change `_cdc_began_at`: when the snapshot at its position began, if there is one."""
    return f"""left join (
        select _cdc_origin as _cdc_source, _cdc_position as _cdc_place, min(_cdc_committed_at) as _cdc_began_at
        from {marks.sql_name} where _cdc_op = 'r' group by _cdc_origin, _cdc_position
    ) as began on _cdc_origin = _cdc_source and _cdc_position = _cdc_place"""


@dataclass(frozen=True)
class Screen:
    warehouse: Warehouse
    table: StagingTable
    incoming: str
    marks: StagingTable

    def run(self) -> bool:
        """Whether any message has a verdict. They are then in the table `VERDICTS`, by `_cdc_arrival`."""
        # The one pass over the whole log.
        earlier = f"select * from {self.table.sql_name} as known where {self._among(self.incoming, self.table.key)}"
        self.warehouse.create_temp_table("etl_logged", earlier)
        suspects = self.warehouse.temp_table("etl_suspects", self._suspect_keys())
        return bool(suspects and self.warehouse.temp_table(VERDICTS, self._verdicts()))

    @property
    def _key(self) -> list[str]:
        """Aliases for the key's columns, whose own names could clash with any other here."""
        return [f"key_{n}" for n in range(len(self.table.key))]

    def _suspect_keys(self) -> str:
        """One narrow pass finds the few keys with a repeated position, or with times that run against positions."""
        key = ", ".join(self._key)
        by_position = f"over (partition by {key} order by _cdc_position)"
        return f"""
            select distinct {key} from (
                select {key}, _cdc_position, at_time,
                    lag(_cdc_position) {by_position} as last_position, lag(at_time) {by_position} as last_time
                from ({self._known(f"_cdc_position, {_TIME} as at_time")}) as known
            ) as paired
            where _cdc_position = last_position or at_time < last_time"""

    def _known(self, columns: str, chosen: str = "true") -> str:
        key = (f"known.{quote(name)} as {alias}" for name, alias in zip(self.table.key, self._key, strict=True))
        columns = ", ".join([*key, columns])
        return f"""
            select {columns}, 0 as is_new from etl_logged as known where {chosen}
            union all
            select {columns}, 1 as is_new from {self.incoming} as known where {chosen}"""

    def _among(self, keys: str, columns: Sequence[str]) -> str:
        pairs = zip(columns, self.table.key, strict=True)
        same_key = " and ".join(f"k.{quote(column)} = known.{quote(name)}" for column, name in pairs)
        return f"exists (select 1 from {keys} as k where {same_key})"

    def _verdicts(self) -> str:
        key = ", ".join(self._key)
        # A value inherited across a key change is filled in after loading, and must not make a repeat look different.
        content = {
            f"value_{n}": f"case when strpos(_cdc_unsent, {literal(f',{name},')}) > 0 then null else {quote(name)} end"
            for n, name in enumerate(column.name for column in self.table.declared)
        }
        content |= {"is_delete": "_cdc_op = 'd'", "unsent": "_cdc_unsent"}
        columns = f"_cdc_op, _cdc_position, _cdc_arrival, _cdc_carrier, _cdc_origin, {_TIME} as at_time, "
        columns += ", ".join(f"{value} as {name}" for name, value in content.items())
        frame = "rows between unbounded preceding and current row"
        so_far = f"order by is_new, _cdc_arrival {frame}"
        later = f"over (partition by {key} order by _cdc_position desc, _cdc_arrival {frame})"
        # A streamed change that committed after a snapshot began beats it, so their positions are no sign of a restart.
        later_time, later_arrival = (
            f"case when _cdc_op = 'r' then min({name}) {later} "
            f"else min(case when _cdc_began_at is null then {name} end) {later} end"
            for name in ("at_time", "_cdc_arrival")
        )
        return f"""
            select _cdc_arrival, max(verdict) as verdict from (
                select _cdc_arrival, case
                    when nth_copy > 1 then {DUPLICATE}
                    when _cdc_arrival <> first_arrival and coalesce(_cdc_carrier <> first_carrier, true) then {CONFLICT}
                    when later_time < at_time - {_CLOCK_TOLERANCE} then case
                        when is_new = 1 and later_arrival < _cdc_arrival and _cdc_op <> 'r' then {RESTARTED}
                        when began_at is null or (is_new = 1 and later_time < began_at - {_CLOCK_TOLERANCE})
                            then {OUT_OF_STEP}
                    end
                end as verdict, is_new
                from (
                    select known.*, _cdc_began_at as began_at,
                        row_number() over (
                            partition by {key}, _cdc_position, {", ".join(content)} order by is_new, _cdc_arrival
                        ) as nth_copy,
                        first_value(_cdc_arrival) over (partition by {key}, _cdc_position {so_far}) as first_arrival,
                        first_value(_cdc_carrier) over (partition by {key}, _cdc_position {so_far}) as first_carrier,
                        {later_time} as later_time,
                        {later_arrival} as later_arrival
                    from ({self._known(columns, self._among("etl_suspects", self._key))}) as known
                    {join_snapshot_start(self.marks)}
                ) as compared
            ) as judged
            where verdict is not null and (is_new = 1 or verdict = {OUT_OF_STEP})
            group by _cdc_arrival"""

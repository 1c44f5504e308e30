"""Compares one captured table, first whole and then again for the keys that differed.

In the local tables, k0, k1... are the key in its common form, and v0, v1... the compared columns as they were read.
A set of columns is text such as `2,5`, since DuckDB cannot spill an aggregate of lists to disk.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from kds_etl.plurals import counted
from kds_etl.settings.models import Tenant
from kds_etl.sources.kds_cdc.settings import tenant_settings
from kds_etl.sources.kds_cdc.verify.copies import BATCH, Copy
from kds_etl.sources.kds_cdc.verify.database import Family
from kds_etl.sources.kds_cdc.verify.local_copies import Bench
from kds_etl.sources.kds_cdc.verify.plans import Gap, Plan
from kds_etl.sources.kds_cdc.verify.scope import Upstream
from kds_etl.warehouse.local import workbench_session
from kds_etl.warehouse.sql import literal, literals, quote

Kind = Literal["missing", "extra", "differing"]

# With more keys than this to look at again, the whole table is read.
MOST_LOOKUPS = 5000


@dataclass(frozen=True)
class Difference:
    table: str
    kind: Kind
    key: dict[str, str | None]
    columns: list[str]
    # Whether the log has the source's row, so that only the curated table is wrong.
    is_right_in_log: bool


class Comparison:
    def __init__(self, bench: Bench, plan: Plan, tenant: Tenant, location_column: str) -> None:
        self.plan, self.name = plan, plan.table.name
        self.rows = self.changing = 0
        # Whether the source may lack rows besides those found to be extra.
        self.may_have_more_extra = False
        self.gaps: list[Gap] = []
        self._bench, self._tenant, self._columns = bench, tenant, plan.columns
        self._key = {f"k{n}": n for n, column in enumerate(self._columns) if column.is_key}
        self._keys = ", ".join(self._key)
        names = [column.name for column in self._columns]
        self._location = next((n for n, name in enumerate(names) if name in ("location_id", location_column)), None)
        self._found = f"found_{self.name}"

    def count(self, condition: str = "true") -> int:
        return int(self._bench.rows(f"select count(*) from {self._found} where {condition}")[0][0])

    def compare_all(self) -> None:
        self._read_source(only_found=False)
        [(self.rows,)] = self._bench.rows("select count(*) from source_rows")
        self._compare(self.plan.copies, only_found=False)
        self._bench.db.execute(f"create table {self._found} as select *, false as is_right_in_log from latest")
        if self.plan.unreached:
            self._drop_unreached()

    def compare_again(self) -> bool:
        """Forgets the keys that now agree, or that the source changed. Returns whether the rest are as they were."""
        self._read_source(only_found=True)
        self._compare(self.plan.copies, only_found=True)
        pairs = f"latest join {self._found} as earlier using ({self._keys})"
        is_stable = "latest.source_state = earlier.source_state"
        [(changing, moved)] = self._bench.rows(
            f"""select count(*) filter (not {is_stable}),
                    count(*) filter ({is_stable} and latest.copy_state <> earlier.copy_state)
                from {pairs}"""
        )
        self.changing += changing
        self._bench.db.execute(
            f"""create or replace table {self._found} as select latest.*, false as is_right_in_log
                from {pairs} where {is_stable}"""
        )
        return not moved

    def consult_log(self) -> None:
        self._read_source(only_found=True)
        self._compare([self.plan.log], only_found=True)
        self._bench.db.execute(
            f"""update {self._found} as own
                set is_right_in_log = not exists (select 1 from latest where {self._same_key("own", "latest")})"""
        )

    def count_extra_among(self, keys_sql: str) -> tuple[int, int]:
        """How many keys the warehouse's query gives, and how many of them were found to be extra."""
        places, names = list(self._key.values()), [key.name for key in self.plan.table.keys]
        selected = ", ".join(f"{quote(name)} as v{n}" for name, n in zip(names, places, strict=True))
        common = ", ".join(self._common(n, "copied", "fetched") for n in places)
        into, relation = f"insert into asked select {common} from {self._typed(places)}", f"({keys_sql}) as asked_keys"
        self._bench.db.execute(f"create or replace table asked as select {self._keys} from {self._found} limit 0")
        for condition, parameters in self._bench.warehouse_ranges(relation, names):
            self._bench.from_warehouse(f"select {selected} from {relation} where {condition}", parameters, into)
        [(asked,)] = self._bench.rows("select count(*) from asked")
        is_asked = f"exists (select 1 from asked where {self._same_key('asked', self._found)})"
        return asked, self.count(f"kind = 'extra' and {is_asked}")

    def differences(self, most_of_a_kind: int | None = None) -> Iterator[Difference]:
        order = ", ".join(f"try_cast({key} as hugeint), {key}" for key in self._key)
        names = [self._columns[n].name for n in self._key.values()]
        cursor = workbench_session(self._bench.db)
        first = f"qualify row_number() over (partition by kind order by {order}) <= {most_of_a_kind}"
        cursor.execute(
            f"""select kind, columns, is_right_in_log, {self._keys} from {self._found}
                {first if most_of_a_kind else ""} order by kind, {order}"""
        )
        while rows := cursor.fetchmany(10_000):
            for kind, places, is_right_in_log, *key in rows:
                columns = sorted({self._columns[int(n)].name for n in places.split(",") if n})
                yield Difference(self.name, kind, dict(zip(names, key, strict=True)), columns, is_right_in_log)

    def _read_source(self, *, only_found: bool) -> None:
        values = [f"v{n}" for n in range(len(self._columns))]
        columns = ", ".join(f"{name} varchar" for name in (*self._key, *values))
        self._bench.db.execute(f"create or replace table source_rows ({columns}, precedence tinyint, version varchar)")
        common = ", ".join(self._common(n, "source", "fetched") for n in self._key.values())
        wanted = self._wanted() if only_found else None
        for upstream in self.plan.upstreams:
            server, own, is_own = upstream.table.server, "true", "true"
            expressions = [upstream.columns[column.name].sql for column in self._columns]
            expressions += [server.row_version, upstream.location.sql if upstream.location else "0"]
            if upstream.location:
                # Tested again here, since the source's collation may match more than the settings do.
                locations = tenant_settings(self._tenant).locations
                own, is_own = (
                    server.is_among(upstream.location, locations),
                    f"v{len(values) + 1} in ({literals(locations)})",
                )
            # Of two schemas with one key, the default one's row stands.
            precedence = int(upstream.table.schema != "public")
            into = f"""insert into source_rows
                       select {common}, {", ".join(values)}, {precedence}, v{len(values)} from fetched where {is_own}"""
            lookup = self._lookup(upstream, wanted) if wanted else None
            for condition in [lookup] if lookup else server.ranges(upstream.table):
                self._bench.from_source(upstream.table, expressions, f"{condition} and {own}", into)

    def _wanted(self) -> dict[int, list[str]] | None:
        """The values of the key's columns that both sides hold as they are, if they are few enough to look up."""
        if self.count() > MOST_LOOKUPS:
            return None
        wanted = {}
        for key, n in self._key.items():
            column = self._columns[n]
            families = {upstream.columns[column.name].family for upstream in self.plan.upstreams}
            if families <= {Family.TEXT, Family.INTEGER} and column.kind in ("text", "integer"):
                rows = self._bench.rows(f"select distinct {key} from {self._found} where {key} is not null")
                wanted[n] = [value for (value,) in rows]
        # By the location alone, one statement would read most of the table.
        return wanted if wanted.keys() - {self._location} and all(wanted.values()) else None

    def _lookup(self, upstream: Upstream, wanted: dict[int, list[str]]) -> str:
        return " and ".join(
            upstream.table.server.is_among(upstream.columns[self._columns[n].name], values)
            for n, values in wanted.items()
            if not self._columns[n].meta.taken_from
        )

    def _read_copy(self, copy: Copy, places: list[int], *, only_found: bool) -> None:
        columns = [f"{key} varchar" for key in self._key] + [f"v{n} {self._columns[n].data_type}" for n in places]
        self._bench.db.execute(f"create or replace table copied_rows ({', '.join(columns)}, version varchar)")
        selected = [f"{quote(copy.columns[self._columns[n].name])} as v{n}" for n in places]
        selected.append(f"{quote(copy.columns[BATCH]) if BATCH in copy.columns else 0} as version")
        common = ", ".join(self._common(n, "copied", "fetched") for n in self._key.values())
        into = f"insert into copied_rows select {common}, * from {self._typed(places, 'version')}"
        if wanted := self._wanted() if only_found else None:
            pieces = iter([self._copy_lookup(copy, wanted)])
        else:
            pieces = self._bench.warehouse_ranges(copy.sql, [copy.columns[key.name] for key in self.plan.table.keys])
        for condition, parameters in pieces:
            self._bench.from_warehouse(
                f"select {', '.join(selected)} from {copy.sql} where {condition}", parameters, into
            )

    def _copy_lookup(self, copy: Copy, wanted: dict[int, list[str]]) -> tuple[str, dict[str, object]]:
        conditions, parameters = [], dict[str, object]()
        for n, values in wanted.items():
            column = self._columns[n]
            own = {f"key_{n}_{i}": int(value) if column.kind == "integer" else value for i, value in enumerate(values)}
            conditions.append(f"{quote(copy.columns[column.name])} in ({', '.join(f'${{{name}}}' for name in own)})")
            parameters |= own
        return " and ".join(conditions), parameters

    def _typed(self, places: list[int], *others: str) -> str:
        """What the warehouse gave, under the declared types: Python's values of a column of nulls have none."""
        casts = [f"cast(v{n} as {self._columns[n].data_type}) as v{n}" for n in places]
        names = ", ".join([*(f"v{n}" for n in places), *others])
        return f"(select {', '.join([*casts, *others])} from fetched as given ({names})) as fetched"

    def _compare(self, copies: list[Copy], *, only_found: bool) -> None:
        """Fills `latest` with a row for each key that differs in any of the copies."""
        keys = ", ".join(f"{key} varchar" for key in self._key)
        self._bench.db.execute(
            f"""create or replace table unequal ({keys}, kind varchar, columns varchar, unread varchar,
                source_state ubigint, copy_state ubigint)"""
        )
        for copy in copies:
            places = [n for n, column in enumerate(self._columns) if column.name in copy.columns]
            self._read_copy(copy, places, only_found=only_found)
            self._bench.db.execute(f"insert into unequal {self._unequal(copy, places)}")
        if not only_found:
            self._note_unread()
        self._bench.db.execute(
            f"""create or replace table latest as
                select {self._keys}, max(kind) as kind, concat_ws(',', min(columns), max(columns)) as columns,
                    max(source_state) as source_state, sum(copy_state) as copy_state
                from unequal where kind is not null group by {self._keys}"""
        )

    def _unequal(self, copy: Copy, places: list[int]) -> str:
        differs, unread = [], []
        for n in (n for n in places if n not in self._key.values()):
            forms = self.plan.forms[self._columns[n].name]
            copied = forms.copied.format(f"c.v{n}", zone=self._zone("s"))
            unlike = " and ".join(
                f"({form.format(f's.v{n}', zone=self._zone('s'))}) is distinct from ({copied})"
                for form in filter(None, (forms.source, forms.alternative))
            )
            is_unread = f"c.v{n} is not null and ({copied}) is null"
            differs.append(f"case when {unlike} and not ({is_unread}) then '{n}' end")
            unread.append(f"case when {is_unread} then '{n}' end")
        in_source = ", ".join(f"s.v{n}" for n in range(len(self._columns)))
        pairs = f"""
            select {", ".join(f"coalesce(s.{key}, c.{key}) as {key}" for key in self._key)}, s.precedence,
                s.version is not null as in_source, c.version is not null as in_copy,
                {_listed(differs)} as columns, {_listed(unread)} as unread,
                if(s.version is null, 0, hash(s.version, {in_source})) as source_state,
                hash(c.version, {", ".join(f"c.v{n}" for n in places)}) as copy_state
            from source_rows as s full join copied_rows as c on {self._same_key("s", "c")}"""
        if len(self.plan.upstreams) > 1:
            best = f"partition by {self._keys} order by precedence, len(columns), source_state"
            pairs = f"select * from ({pairs}) qualify row_number() over ({best}) = 1"
        return f"""
            select {self._keys},
                case
                    when not in_source then 'extra'
                    when not in_copy then {"'missing'" if copy.has_every_row else "null"}
                    when columns <> '' then 'differing'
                end as kind,
                if(kind = 'differing', columns, ''), unread, source_state, copy_state
            from ({pairs}) where kind is not null or unread <> ''"""

    def _note_unread(self) -> None:
        form = "in a form that cannot be compared, such as base64 or an epoch number. Declare its true type."
        unread = (
            f"select distinct {self._keys}, unnest(string_split(unread, ','))::int as n from unequal where unread <> ''"
        )
        for n, count in self._bench.rows(f"select n, count(*) from ({unread}) group by n order by n"):
            self.gaps.append(
                Gap(self.name, f"In {counted(count, 'row')} it is stored {form}", (self._columns[n].name,))
            )
        has_no_key = " or ".join(f"{key} is null" for key in self._key)
        kinds = {kind for (kind,) in self._bench.rows(f"select distinct kind from unequal where {has_no_key}")}
        if "missing" in kinds:
            self.gaps.append(Gap(self.name, "Some of the source's rows have a null in their key."))
        if "extra" in kinds:
            # Such a row has no partner, which would be taken for missing.
            self.gaps.append(Gap(self.name, f"No row can be found missing, since some keys are stored {form}"))
            self.may_have_more_extra = True
        self._bench.db.execute(f"delete from unequal where {has_no_key} or (kind = 'missing' and {'extra' in kinds})")

    def _drop_unreached(self) -> None:
        """A row that the source lacks may live in a database that was not read, unless its location was found."""
        key = next((key for key, n in self._key.items() if n == self._location), None)
        is_read = f"{key} in (select {key} from source_rows)" if key else "false"
        [(dropped,)] = self._bench.rows(f"delete from {self._found} where kind = 'extra' and not {is_read}")
        if dropped:
            self.may_have_more_extra = True
            origins = ", ".join(map(str, self.plan.unreached))
            reason = f"{counted(dropped, 'row')} may be from {origins}, which no URL in verify_url_env leads to."
            self.gaps.append(Gap(self.name, reason))

    def _common(self, n: int, side: str, alias: str) -> str:
        form: str = getattr(self.plan.forms[self._columns[n].name], side)
        zone = self._zone(alias) if self._location in self._key.values() else literal(self._tenant.timezone)
        return f"({form.format(f'{alias}.v{n}', zone=zone)})::varchar"

    def _zone(self, alias: str) -> str:
        tenant = self._tenant
        if self._location is None or not tenant.locations:
            return literal(tenant.timezone)
        zones = " ".join(f"when {literal(key)} then {literal(tenant.timezone_of(key))}" for key in tenant.locations)
        return f"case {alias}.v{self._location}::varchar {zones} else {literal(tenant.timezone)} end"

    def _same_key(self, left: str, right: str) -> str:
        return " and ".join(f"{left}.{key} = {right}.{key}" for key in self._key)


def _listed(places: list[str]) -> str:
    return f"concat_ws(',', {', '.join(places) or 'null'})"

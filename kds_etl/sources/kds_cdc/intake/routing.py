"""Recognises messages in bulk, and finds each one's tenant."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc

from kds_etl.settings.models import Settings
from kds_etl.sources.kds_cdc import limits
from kds_etl.sources.kds_cdc.bisection import failing_messages
from kds_etl.sources.kds_cdc.formats import change_of, readers, row_of
from kds_etl.sources.kds_cdc.formats.positions import CLOSING_FLAGS, OPENING_FLAGS
from kds_etl.sources.kds_cdc.formats.reader import Reader, trying_quickly
from kds_etl.sources.kds_cdc.formats.unwrapped import ADD_FIELDS
from kds_etl.sources.kds_cdc.housekeeping import is_connectors_own, is_housekeeping_table
from kds_etl.sources.kds_cdc.messages import numbers
from kds_etl.sources.kds_cdc.settings import SOURCE, is_ignored, shared_settings, tenant_settings
from kds_etl.warehouse.sql import literals

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


@dataclass(frozen=True)
class Address:
    """`kind` is `row`, `snapshot` for a snapshot's row, `mark` for its first or last of a table, `t` or `ignore`."""

    kind: str
    database: str | None
    schema: str | None
    table: str | None
    location: str | None
    old_location: str | None


@dataclass(frozen=True)
class Route:
    """Where some messages go: to tenants, aside with a reason, or with neither to be ignored."""

    format: str
    indexes: pa.Array
    address: Address
    # The tenants that have rows in their table.
    sharers: tuple[str, ...] = ()
    tenant_ids: tuple[str, ...] = ()
    reason: str | None = None
    # Whether they may be signals or heartbeats.
    is_housekeeping: bool = False


_UNREAD = Address("", None, None, None, None, None)


class Router:
    def __init__(self, settings: Settings, db: "DuckDBPyConnection") -> None:
        self._db = db
        self._settings = shared_settings(settings)
        self._rules = {tenant.id: tenant_settings(tenant) for tenant in settings.tenants_using(SOURCE)}
        self.schemas = {schema for rule in self._rules.values() for schema in rule.schemas}
        self._by_location = any(rule.locations for rule in self._rules.values())
        self._readers = list(readers(self._settings).values())

    def route(self, bodies: pa.ChunkedArray) -> tuple[list[Route], pa.Array]:
        """The routes of the changes among the bodies, and the indexes of the rest."""
        routes: list[Route] = []
        rest: list[pa.Array] = []

        def attempt(chosen: range) -> None:
            found, unrecognised = self._route(bodies, chosen)
            routes.extend(found)
            rest.append(unrecognised)

        for index, reason in failing_messages(attempt, range(len(bodies))):
            routes.append(Route("", numbers(1, index), _UNREAD, reason=reason))
        return routes, pa.concat_arrays(rest)

    def _route(self, bodies: pa.ChunkedArray, chosen: range) -> tuple[list[Route], pa.Array]:
        routes: list[Route] = []
        rest = pa.table({"n": numbers(len(chosen), chosen.start), "body": bodies.slice(chosen.start, len(chosen))})
        recognised = Counter[str]()
        for reader in self._readers:
            unrecognised = pa.array([], pa.int64())
            for address, indexes in self._addresses(reader, rest):
                if address:
                    routes.append(self._route_of(reader, indexes, address, bodies))
                    recognised[reader.name] += len(indexes)
                else:
                    unrecognised = indexes
            if not len(unrecognised):
                break
            if len(unrecognised) < len(rest):
                rest = pa.table({"n": unrecognised, "body": bodies.take(unrecognised)})
        # A queue mostly keeps to one format, and each reader that is tried first costs a parse.
        self._readers.sort(key=lambda reader: -recognised[reader.name])
        return routes, unrecognised

    def suspects(self, bodies: pa.ChunkedArray) -> list[int]:
        """The indexes of the few bodies that are long enough, with brackets enough, to be past a limit."""
        if (pc.max(pc.binary_length(bodies)).as_py() or 0) <= 2 * limits.JSON_DEPTH:
            return []
        self._db.register("messages", pa.table({"n": numbers(len(bodies)), "body": bodies}))
        brackets = "strlen(text) - strlen(replace(replace(text, '[', ''), '{', ''))"
        rows = self._db.execute(
            f"""select n from (select n, body, try(decode(body)) as text from messages
                               where octet_length(body) > {2 * limits.JSON_DEPTH})
                where octet_length(body) > {min(limits.MESSAGE_BYTES, limits.JSON_VALUES)}
                    or {brackets} > {limits.JSON_DEPTH}"""
        )
        return [n for (n,) in rows.fetchall()]

    def _addresses(self, reader: Reader, messages: pa.Table) -> Iterator[tuple[Address | None, pa.Array]]:
        locations = reader.locations if self._by_location else ("null", "null")
        is_mark = f"{reader.snapshot_flag} in ({literals(OPENING_FLAGS + CLOSING_FLAGS)})"
        parts = (
            f"""case when ({reader.op}) in ('t', 'ignore') then {reader.op}
                when ({reader.op}) = 'r' then if({is_mark}, 'mark', 'snapshot') else 'row' end""",
            reader.database,
            reader.schema,
            reader.table,
        )
        columns = {"n": "n", "is_known": reader.is_recognised}
        columns |= {f"part_{n}": f"cast({part} as varchar)" for n, part in enumerate((*parts, *locations))}
        address = ", ".join(f"case when is_known then {name} end" for name in columns if name.startswith("part_"))
        self._db.register("messages", messages)

        def group(careful: bool) -> pa.Table:
            parsed = reader.select(columns, "messages", careful=careful)
            return self._db.sql(f"select {address}, list(n) from ({parsed}) group by all").to_arrow_table()

        groups = trying_quickly(group)
        for *values, indexes in zip(*groups.columns, strict=True):
            found = Address(*(value.as_py() for value in values))
            yield found if found.kind else None, indexes.values

    def _route_of(self, reader: Reader, indexes: pa.Array, address: Address, bodies: pa.ChunkedArray) -> Route:
        route = Route(reader.name, indexes, address)
        if address.kind == "ignore":
            return replace(route, is_housekeeping=True)
        if not (table := address.table):
            reason = f"A change does not name its table. For Debezium's unwrapped form, set {ADD_FIELDS}."
            return replace(route, reason=reason)
        rows = (row_of(change_of(bodies[index.as_py()].as_py())) for index in indexes)
        route = replace(route, is_housekeeping=is_housekeeping_table(table, first := next(rows)))
        if is_ignored(table, self._settings.ignore_tables) or all(
            is_connectors_own(table, r) for r in chain([first], rows)
        ):
            return route
        sharers = tuple(
            tenant_id
            for tenant_id, rule in self._rules.items()
            if address.database in (rule.databases or [address.database])
            and address.schema in (rule.schemas or [address.schema])
        )
        owners, refusal = self._destination(address, sharers)
        return replace(route, sharers=sharers, tenant_ids=owners, reason=None if route.is_housekeeping else refusal)

    def _destination(self, address: Address, in_database: tuple[str, ...]) -> tuple[tuple[str, ...], str | None]:
        # A truncate names no location, and empties the table for every tenant that shares it.
        if address.kind == "t" and in_database and all(self._rules[t].locations for t in in_database):
            return in_database, None
        locations = {address.location, address.old_location} - {None, ""}
        owners = [t for t in in_database if not self._rules[t].locations or locations & {*self._rules[t].locations}]
        if len(owners) == 1 and locations <= set(self._rules[owners[0]].locations or locations):
            return tuple(owners), None
        return (), self._no_single_tenant(address, owners)

    def _no_single_tenant(self, address: Address, owners: list[str]) -> str:
        named = {"database": address.database, "schema": address.schema, "location": address.location}
        named["former location"] = address.old_location if address.old_location != address.location else None
        where = ", ".join(f"{name} {value[:100]!r}" for name, value in named.items() if value) or "no named database"
        changes = f"Changes to {(address.table or '')[:100]} from {where}"
        if len(owners) > 1:
            return f"{changes} match several tenants: {', '.join(owners)}. Narrow their kds_cdc tables, then replay."
        advice = "Add it to a tenant's kds_cdc table in kds_etl.toml, or the table to ignore_tables, then replay."
        if self._by_location and not (address.location or address.old_location):
            advice += (
                f" They have no {self._settings.location_column}: a delete has it only with REPLICA IDENTITY FULL or "
                "as part of the key, and a CSV file with no header needs dms.csv_location_position."
            )
        return f"{changes} belong to no tenant. {advice}"

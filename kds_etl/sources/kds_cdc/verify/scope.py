"""Which of the source's tables hold a tenant's rows of a captured table, and how each column is read from them."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from kds_etl.errors import UsageError
from kds_etl.settings.models import Settings, Tenant
from kds_etl.sources.kds_cdc.declarations import CapturedColumn, CapturedTable
from kds_etl.sources.kds_cdc.origins import Origin
from kds_etl.sources.kds_cdc.settings import SOURCE, shared_settings, tenant_settings
from kds_etl.sources.kds_cdc.verify.database import Database, Family, SourceColumn, SourceTable

Named = TypeVar("Named")


@dataclass(frozen=True)
class Upstream:
    table: SourceTable
    # By captured name. One that the table lacks is left out.
    columns: dict[str, SourceColumn]
    # The column that tells the tenant's rows from others', if its settings name locations.
    location: SourceColumn | None


class Scope:
    def __init__(self, settings: Settings, tenant: Tenant, servers: Sequence[Database]) -> None:
        self._own = tenant_settings(tenant)
        self._others = [tenant_settings(other) for other in settings.tenants_using(SOURCE) if other.id != tenant.id]
        self._location_column = shared_settings(settings).location_column
        self._places: defaultdict[tuple[Database, str, str], list[SourceTable]] = defaultdict(list)
        for server in servers:
            own = [table for table in server.tables() if self._is_own(table)]
            if not own:
                raise UsageError(
                    f"The URL in {server.variable} shows no table in the databases and schemas of "
                    f"[tenants.{tenant.id}.{SOURCE}]. Check its database, and that its user has SELECT."
                )
            for table in own:
                self._places[server, table.database, table.schema].append(table)

    def upstreams(self, table: CapturedTable, origins: Sequence[Origin]) -> list[Upstream]:
        found = [
            match
            for tables in self._places.values()
            if (match := _first_named(table.upstream_names, tables, lambda candidate: candidate.name))
        ]
        if not self._own.schemas:
            # The connector may leave out a table of the same name in another schema, such as an archive.
            seen = {origin.schema for origin in origins}
            found = [t for t in found if t.schema in (seen - {""} or {"public"}) or not t.schema] or found
        return [self._upstream(table, match) for match in found]

    def signal_table(self, table: SourceTable) -> SourceTable | None:
        """Only the connector knows its name, so this is a guess."""
        near = [t for t in table.server.tables() if t.database == table.database and "signal" in t.name.lower()]
        near.sort(key=lambda candidate: candidate.schema != table.schema)
        for candidate in near:
            try:
                if {column.name.lower() for column in table.server.columns(candidate)} == {"id", "type", "data"}:
                    return candidate
            except UsageError:
                continue
        return None

    def _is_own(self, table: SourceTable) -> bool:
        own = self._own
        if not table.server.has_schemas:
            # DMS calls a database of MySQL a schema.
            return table.database in (own.databases or own.schemas or [table.server.name])
        if table.database not in (own.databases or [table.database]):
            return False
        if own.schemas:
            return table.schema in own.schemas
        return bool(own.locations) or not any(
            table.schema in other.schemas and table.database in (other.databases or [table.database])
            for other in self._others
        )

    def _upstream(self, captured: CapturedTable, table: SourceTable) -> Upstream:
        present = table.server.columns(table)

        def named(names: Sequence[str]) -> SourceColumn | None:
            return _first_named(names, present, lambda column: column.name)

        columns = {
            column.name: match
            for column in captured.columns
            if (match := _from_name(column, table) if column.meta.taken_from else named(column.upstream_names))
        }
        return Upstream(table, columns, named([self._location_column]) if self._own.locations else None)


def unreached(origins: Iterable[Origin], upstreams: Sequence[Upstream]) -> list[Origin]:
    """The origins of the log's rows that no URL leads to. Servers that share a database's name differ by connector."""
    origins = list(origins)

    def is_reached(origin: Origin) -> bool:
        connectors = {other.connector for other in origins if other.place == origin.place} - {""}
        return sum(_is_at(origin, upstream.table) for upstream in upstreams) >= max(len(connectors), 1)

    return [origin for origin in origins if not is_reached(origin)]


def _is_at(origin: Origin, table: SourceTable) -> bool:
    schema = table.schema or table.database
    return origin.database in ("", table.database) and origin.schema in ("", schema)


def _from_name(column: CapturedColumn, table: SourceTable) -> SourceColumn | None:
    match = re.search(column.meta.pattern, table.database if column.meta.taken_from == "database" else table.parts[0])
    if not (match and match.groups() and match[1]):
        return None
    return SourceColumn("", "text", Family.TEXT, table.server.literal(match[1]))


def _first_named(names: Sequence[str], items: Sequence[Named], name_of: Callable[[Named], str]) -> Named | None:
    """Today's name comes before a former one, and an exact match before one in another case."""
    for name in names:
        if matches := [item for item in items if name_of(item).lower() == name.lower()]:
            return next((item for item in matches if name_of(item) == name), matches[0])
    return None

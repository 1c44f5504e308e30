"""The DDL that brings a tenant's tables and views in step with the dbt project and the settings."""

from collections.abc import Collection, Iterator, Sequence
from datetime import time

from kds_etl.dbt.project import Model, Project, StagingTable, relation_sql
from kds_etl.identity import SETTINGS_SOURCE
from kds_etl.ledger.records import fingerprint
from kds_etl.pipeline.executor.absent_tables import bind_absent
from kds_etl.pipeline.workspace import Workspace
from kds_etl.settings.kitchen import Kitchen, kitchen_rows
from kds_etl.settings.models import Location, Tenant
from kds_etl.settings.section import Section
from kds_etl.warehouse import Warehouse
from kds_etl.warehouse.sql import Column, Statement, insert_rows, quote
from kds_etl.warehouse.state import WarehouseState, mark_unpublished_sql, run_all


def ensure_schema(workspace: Workspace, tenant: Tenant, warehouse: Warehouse, also: Collection[str] = ()) -> None:
    """Create what is missing for the tenant's sources, and those in `also`, outside a run. No table is emptied."""
    project = workspace.project(tenant.engine)
    project.require_compiled()
    state = WarehouseState(warehouse)
    statements = SchemaPlan(warehouse, state, project, tenant, also=also).statements() + state.save()
    if statements:
        warehouse.transact(lambda: run_all(warehouse, statements))


def update_kitchen(workspace: Workspace, tenant: Tenant) -> None:
    table = workspace.project(tenant.engine).staging_table(SETTINGS_SOURCE, "kitchen")
    with workspace.warehouse(tenant) as warehouse:
        state = WarehouseState(warehouse)
        statements = [*_fill_settings(state, [table], tenant), *state.save()]
        warehouse.transact(lambda: run_all(warehouse, statements))


def settings_rows(tenant: Tenant) -> dict[str, list[dict[str, object]]]:
    """The contents of the `settings` source, by table."""

    def calendar(timezone: str, day_start: time) -> dict[str, object]:
        return {"timezone": timezone, "day_start_minutes": day_start.hour * 60 + day_start.minute}

    identity = {"tenant_id": tenant.id, "company_id": tenant.company_id}
    return {
        "tenant": [identity | calendar(tenant.timezone, tenant.day_starts_at)],
        "locations": [
            {"location_id": key, "name": location.name} | calendar(tenant.timezone_of(key), tenant.day_start_of(key))
            for key, location in tenant.locations.items()
        ],
        "kitchen": list(_kitchen_rows(tenant)),
    }


def _kitchen_rows(tenant: Tenant) -> Iterator[dict[str, object]]:
    own = {key: place for key, place in tenant.locations.items() if place.kitchen or place.closed_on is not None}
    for key, place in {"": Location(), **own}.items():
        for row in kitchen_rows([tenant.kitchen, place.kitchen or Kitchen()], tenant.closed_days_of(key)):
            yield {"location_id": key, **row}
    for source_type in tenant.sources:
        for key, day in tenant.source(source_type, Section).first_days.items():
            yield {"location_id": key, "kind": "expected", "name": source_type, "first_day": day}


def has_outdated_kitchen(state: WarehouseState, tenant: Tenant) -> bool:
    """Only views read those settings, so a reader need not wait for a run to see a change in them."""
    stored = state[f"built:staging.{SETTINGS_SOURCE}__kitchen"]
    return stored is not None and stored != fingerprint(list(_kitchen_rows(tenant)))


class SchemaPlan:
    """Tables gain columns in place. Any other change replaces a table, which only a run that refills it may do."""

    def __init__(
        self,
        warehouse: Warehouse,
        state: WarehouseState,
        project: Project,
        tenant: Tenant,
        *,
        refilling: str | None = None,
        also: Collection[str] = (),
    ) -> None:
        self._warehouse, self._state, self._project, self._tenant = warehouse, state, project, tenant
        self._refilling = refilling
        tables = project.staging_tables
        kept = {table.source for table in tables if state.columns(table.relation)}
        self._sources = {t.source for t in tables if tenant.uses(t.source)} | kept | {*also, SETTINGS_SOURCE}

    def statements(self) -> list[Statement]:
        """Updates the state to match. Empty when nothing has changed."""
        project, state = self._project, self._state
        tables: list[StagingTable | Model] = [*project.staging_of(*self._sources), *project.tables_of(*self._sources)]
        changes = [*map(Statement, self._change_hands())]
        changes += [Statement(sql) for table in tables for sql in self._migrate(table)]
        for relation in state.relations - project.relations.keys():
            # The table of a removed model stays but falls behind, so it is built whole if the model comes back.
            state[f"built:{relation}"] = None
        views = {view.relation for view in project.views}
        version = fingerprint(
            [view.sql for view in project.views], sorted(views), sorted(self._sources), self._warehouse.no_rows(())
        )
        if changes or state["views_version"] != version or not views <= state.relations:
            changes = [*map(Statement, self._drop_views()), *changes, *map(Statement, self._create_views())]
            state["views_version"] = version
        return changes + list(_fill_settings(state, project.staging_of(SETTINGS_SOURCE), self._tenant))

    def _change_hands(self) -> Iterator[str]:
        """A model that has become ordinary, or source-owned again, is built afresh. Its history stays in the lake."""
        state, warehouse = self._state, self._warehouse
        for relation in (str(node.relation) for node in self._project.ordinary.built):
            if state.columns(relation):
                yield warehouse.drop_sql("table", relation_sql(relation))
                state.set_columns(relation, ())
        for relation in (relation for relation in self._project.relations if state[f"dbt:{relation}"]):
            if found := warehouse.describe(relation):
                yield warehouse.drop_sql(found.kind, relation_sql(relation))
            state[f"dbt:{relation}"] = None
            state.relations.discard(relation)

    def _migrate(self, table: StagingTable | Model) -> Iterator[str]:
        state, stored = self._state, self._state.columns(table.relation)
        wanted = [Column(column.name, column.data_type) for column in table.columns]
        refilled = table.source == SETTINGS_SOURCE or (isinstance(table, Model) and table.source == self._refilling)
        if not stored or (refilled and not set(stored) <= set(wanted)):
            yield from recreate_sql(self._warehouse, state, table)
            if stored and isinstance(table, Model):
                state.request_rebuild(str(table.source))
        elif added := [column for column in wanted if column.name.lower() not in {c.name.lower() for c in stored}]:
            for column in added:
                yield f"alter table {table.sql_name} add column {quote(column.name)} {column.data_type}"
            state.set_columns(table.relation, [*stored, *added])
            if isinstance(table, Model):
                yield mark_unpublished_sql(table.name)
            elif table.source == SETTINGS_SOURCE:
                state[f"built:{table.relation}"] = None

    def _drop_views(self) -> Iterator[str]:
        for relation in reversed(self._state["views"] or []):
            yield self._warehouse.drop_sql("view", relation_sql(relation))
            if not self._state[f"columns:{relation}"]:
                self._state.relations.discard(relation)

    def _create_views(self) -> Iterator[str]:
        state = self._state
        # Compiling tried each view's own SQL on tables as they are declared, which is all that a new warehouse has.
        is_new = state["views"] is None
        for view in self._project.views:
            if state.columns(view.relation):
                yield self._warehouse.drop_sql("table", view.sql_name)
                state.set_columns(view.relation, ())
            select = bind_absent(self._warehouse, view.sql, self._project, state.relations)
            yield self._warehouse.create_view_sql(view.sql_name, select, is_checked=is_new and select == view.sql)
            state.relations.add(view.relation)
        state["views"] = [view.relation for view in self._project.views]


def _fill_settings(state: WarehouseState, tables: Sequence[StagingTable], tenant: Tenant) -> Iterator[Statement]:
    contents = settings_rows(tenant)
    for table in tables:
        if state[f"built:{table.relation}"] != (version := fingerprint(contents[table.name])):
            state[f"built:{table.relation}"] = version
            yield Statement(f"delete from {table.sql_name}")
            if rows := [[row.get(column.name) for column in table.columns] for row in contents[table.name]]:
                yield insert_rows(table.sql_name, table.columns, rows)


def recreate_sql(warehouse: Warehouse, state: WarehouseState, table: StagingTable | Model) -> Iterator[str]:
    """An empty table with the declared columns, in place of any that we made before."""
    if state.columns(table.relation):
        yield warehouse.drop_sql("table", table.sql_name)
        state["views_version"] = None
    yield warehouse.create_table_sql(table.sql_name, table.columns, table.key)
    state.set_columns(table.relation, table.columns)
    state[f"built:{table.relation}"] = None

"""A compiled dbt project, reduced to what runs need. Its SQL follows `Statement`'s conventions."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from kds_etl.errors import PermanentError
from kds_etl.identity import SETTINGS_SOURCE
from kds_etl.ledger.records import fingerprint
from kds_etl.warehouse.sql import Column, quote

LINEAGE_COLUMNS = (
    Column("tenant_id", "varchar(64)"),
    Column("business_date", "date"),
    Column("_etl_source_type", "varchar(32)"),
    Column("_etl_batch_id", "varchar(40)"),
)


def relation_sql(relation: str) -> str:
    """`curated.x` as it stands in SQL."""
    schema, name = relation.split(".", 1)
    return f"${{{schema}}}.{quote(name)}"


@dataclass(frozen=True)
class StagingColumn(Column):
    meta: dict[str, Any] = field(default_factory=dict, hash=False)


@dataclass(frozen=True)
class StagingTable:
    """A table of a dbt source. `declared` are its own columns; `columns` adds the source's shared ones and lineage."""

    source: str
    name: str
    declared: tuple[StagingColumn, ...]
    shared: tuple[Column, ...]
    meta: dict[str, Any]

    @property
    def columns(self) -> tuple[Column, ...]:
        return (*self.declared, *self.shared, *(() if self.source == SETTINGS_SOURCE else LINEAGE_COLUMNS))

    @property
    def key(self) -> list[str]:
        return list(self.meta.get("key", ()))

    @property
    def relation(self) -> str:
        return f"staging.{self.source}__{self.name}"

    @property
    def sql_name(self) -> str:
        return relation_sql(self.relation)


@dataclass(frozen=True)
class Model:
    """A dbt model. `sql` gives all its rows, and `scoped_sql` those of the keys or partition that a run replaces."""

    name: str
    source: str | None
    is_view: bool
    columns: tuple[Column, ...]
    sql: str
    scoped_sql: str
    replace_by: Literal["table", "partition", "key"]
    key: tuple[str, ...]
    keys_sql: str
    parents: tuple[str, ...]
    # Every relation that it reads, directly or through other models.
    reads: tuple[str, ...]
    template_id: str
    # Changes when its rows might, so also with the models that it reads.
    version: str

    @property
    def relation(self) -> str:
        return f"curated.{self.name}"

    @property
    def sql_name(self) -> str:
        return relation_sql(self.relation)

    @property
    def has_batch_id(self) -> bool:
        return any(c.name == "_etl_batch_id" and c.data_type.startswith("varchar") for c in self.columns)

    @property
    def has_service_date(self) -> bool:
        return Column("service_date", "date") in self.columns


@dataclass(frozen=True)
class DataTest:
    """A dbt test. `${written}` in its SQL stands for the rows just written to the model `scoped_to`."""

    name: str
    sql: str
    reads: tuple[str, ...]
    scoped_to: str | None
    is_generic: bool
    fail_calc: str
    warn_if: str
    error_if: str | None
    # The column whose values say, in words, what it has found.
    shown_column: str | None = None


@dataclass(frozen=True)
class OrdinaryNode:
    """Something that dbt runs after the commit. A `relation`'s schema is named as it is on DuckDB."""

    unique_id: str
    name: str
    # A `materialized`, such as seed, snapshot, incremental, table, view or test.
    kind: str
    relation: str | None
    # The relations whose checks show its failure.
    shown_on: tuple[str, ...]
    # Why the executor cannot run it. None for a source-owned node, of which dbt runs only the hooks and the like.
    reason: str | None
    may_refresh: bool = True

    @property
    def is_built(self) -> bool:
        return bool(self.relation and self.reason)

    @property
    def remembers(self) -> bool:
        """Whether it may hold rows that its inputs no longer give."""
        return self.is_built and self.kind not in ("seed", "table", "view", "materialized_view")


@dataclass(frozen=True)
class Ordinary:
    """The part of the project that dbt itself runs."""

    nodes: tuple[OrdinaryNode, ...] = ()
    # The sources whose tables they read, which must exist for every tenant.
    sources: tuple[str, ...] = ()
    # Whether they read a source that we do not fill, whose changes cannot be seen.
    reads_outside: bool = False
    # The relation of every node and staging table, by unique id.
    places: dict[str, str] = field(default_factory=dict)

    @property
    def built(self) -> list[OrdinaryNode]:
        return [node for node in self.nodes if node.is_built]


@dataclass(frozen=True)
class Project:
    """`models` are the source-owned ones, parents first. With an `error`, this is the last good compile."""

    fingerprint: str = ""
    folder: Path | None = None
    staging_tables: tuple[StagingTable, ...] = ()
    models: tuple[Model, ...] = ()
    tests: tuple[DataTest, ...] = ()
    ordinary: Ordinary = field(default_factory=Ordinary)
    error: str | None = None

    def staging_of(self, *sources: str) -> list[StagingTable]:
        return [table for table in self.staging_tables if table.source in sources]

    def staging_table(self, source: str, name: str) -> StagingTable:
        for table in self.staging_of(source):
            if table.name == name:
                return table
        raise PermanentError(f"The dbt project lacks the source table {source}.{name}. Try `kds-etl init --upgrade`.")

    def tables_of(self, *sources: str) -> list[Model]:
        return [model for model in self.models if not model.is_view and model.source in sources]

    @property
    def views(self) -> list[Model]:
        return [model for model in self.models if model.is_view]

    @cached_property
    def relations(self) -> dict[str, StagingTable | Model]:
        declared: Iterable[StagingTable | Model] = (*self.staging_tables, *self.models)
        return {item.relation: item for item in declared}

    def table_versions(self, source: str, meta_keys: frozenset[str] | None = None) -> dict[str, str]:
        """A fingerprint of each staging table's declaration, in which only these keys of `meta` count."""
        if (source, meta_keys) not in self._table_versions:

            def read(meta: dict[str, Any]) -> dict[str, Any]:
                return {key: value for key, value in meta.items() if meta_keys is None or key in meta_keys}

            self._table_versions[source, meta_keys] = {
                table.name: fingerprint(
                    [(c.name, c.data_type, read(c.meta)) for c in table.declared], table.shared, read(table.meta)
                )
                for table in self.staging_of(source)
            }
        return self._table_versions[source, meta_keys]

    @cached_property
    def _table_versions(self) -> dict[tuple[str, frozenset[str] | None], dict[str, str]]:
        return {}

    def require_compiled(self) -> None:
        if self.error:
            raise PermanentError(f"The dbt project does not compile:\n{self.error}")

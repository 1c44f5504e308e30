"""What a warehouse records about itself. It changes in the same transactions as the rows that it describes."""

import json
from collections.abc import Sequence
from typing import Any

from kds_etl.errors import PermanentError
from kds_etl.warehouse import Warehouse
from kds_etl.warehouse.sql import Column, Statement, insert_rows, literals

FORMAT_VERSION = 2
UNPUBLISHED = "${staging}.etl_unpublished"
_STATE = "${staging}.etl_state"
_STATE_RELATION = "staging.etl_state"
_STATE_COLUMNS = (Column("name", "varchar(200)"), Column("content", "varchar(65535)"))
_UNPUBLISHED_COLUMNS = (
    Column("table_name", "varchar(127)"),
    Column("service_date", "date"),
    Column("is_whole_table", "boolean"),
    # Of a row that was written or deleted. Null stands for all of the day's.
    Column("batch_id", "varchar(128)"),
)


class WarehouseState:
    """Read under the tenant's lock. Changes are kept here until the statements from `save` are run."""

    def __init__(self, warehouse: Warehouse, relations: set[str] | None = None) -> None:
        self.relations = warehouse.relations() if relations is None else relations
        if _STATE_RELATION not in self.relations:
            warehouse.transact(lambda: _initialize(warehouse))
        self._stored = {name: json.loads(text) for name, text in warehouse.query(f"select * from {_STATE}")}
        self._values: dict[str, Any] = dict(self._stored)
        if self["format"] > FORMAT_VERSION:
            raise PermanentError(f"The warehouse has format {self['format']}, from a newer release. Upgrade kds-etl.")

    def __getitem__(self, name: str) -> Any:
        return self._values.get(name)

    def __setitem__(self, name: str, value: Any) -> None:
        self._values[name] = value

    def names(self) -> list[str]:
        return [name for name, value in self._values.items() if value is not None]

    def columns(self, relation: str) -> list[Column]:
        """The columns of a table that we made, as they were declared. Empty if it does not exist."""
        stored = self[f"columns:{relation}"] if relation in self.relations else None
        return [Column(name, data_type) for name, data_type in stored or ()]

    def set_columns(self, relation: str, columns: Sequence[Column]) -> None:
        self[f"columns:{relation}"] = [[column.name, column.data_type] for column in columns] or None
        (self.relations.add if columns else self.relations.discard)(relation)

    def request_rebuild(self, source_type: str) -> None:
        """The source's next curated batch rebuilds its tables whole, once nothing waits upstream."""
        self[f"rebuild:{source_type}"] = True

    def save(self) -> list[Statement]:
        """They also bring an older format up to date."""
        statements = []
        if self["format"] == 1:
            statements.append(Statement(f"alter table {UNPUBLISHED} add column batch_id varchar(128)"))
            self["format"] = FORMAT_VERSION
        if changed := {name: value for name, value in self._values.items() if value != self._stored.get(name)}:
            statements.append(Statement(f"delete from {_STATE} where name in ({literals(changed)})"))
        if rows := [(name, json.dumps(value)) for name, value in changed.items() if value is not None]:
            statements.append(insert_rows(_STATE, _STATE_COLUMNS, rows))
        return statements


def stored_state(warehouse: Warehouse) -> WarehouseState | None:
    """For readers, who cannot create it. None if nothing has been written there yet."""
    relations = warehouse.relations()
    return WarehouseState(warehouse, relations) if _STATE_RELATION in relations else None


def mark_unpublished_sql(table_name: str) -> str:
    return f"insert into {UNPUBLISHED} (table_name, is_whole_table) values ({literals([table_name])}, true)"


def run_all(warehouse: Warehouse, statements: Sequence[Statement]) -> None:
    for statement in statements:
        warehouse.execute(statement.sql, statement.parameters)


def _initialize(warehouse: Warehouse) -> None:
    warehouse.execute("create schema if not exists ${staging}")
    warehouse.execute("create schema if not exists ${curated}")
    warehouse.execute(warehouse.create_table_sql(_STATE, _STATE_COLUMNS))
    warehouse.execute(warehouse.create_table_sql(UNPUBLISHED, _UNPUBLISHED_COLUMNS))
    run_all(warehouse, [insert_rows(_STATE, _STATE_COLUMNS, [("format", str(FORMAT_VERSION))])])

"""Keeps in the lake what snapshots and incremental models remember, since raw could not give it again.

Each save has a number, which the warehouse also records. A warehouse with a lower one gets the table back.
"""

import re

from pydantic import BaseModel

from kds_etl.dbt.project import OrdinaryNode
from kds_etl.lake import Lake, layout
from kds_etl.settings.models import Tenant
from kds_etl.warehouse import Warehouse
from kds_etl.warehouse.sql import Column, casts, literal, portable, quote
from kds_etl.warehouse.state import WarehouseState, run_all

_TEXT = "varchar(65535)"


class _Saved(BaseModel):
    """Written after the rows, so a save that was cut short does not count."""

    tenant_id: str
    engine: str
    columns: list[Column]


class History:
    def __init__(self, lake: Lake, warehouse: Warehouse, tenant: Tenant, node: OrdinaryNode) -> None:
        self._lake, self._warehouse, self._tenant, self._relation = lake, warehouse, tenant, str(node.relation)
        # Not by its relation, so that a new schema or alias takes the rows along.
        self._folder = f"{layout.model_history(tenant.id)}/{node.unique_id}"
        self._newest = _newest(lake, self._folder)

    def restore_if_lost(self) -> None:
        warehouse, table = self._warehouse, self._warehouse.sql_name(self._relation)
        found = warehouse.describe(self._relation)
        if not self._newest or (found and not found.is_view and self._number_in_warehouse() >= self._newest):
            return
        saved = _Saved.model_validate_json(self._lake.get(f"{self._folder}/{self._newest}.json"))
        columns = saved.columns if saved.engine == self._tenant.engine else [portable(c) for c in saved.columns]
        values = ", ".join(f"cast({self._value(column, saved)} as {column.cast_type})" for column in columns)
        as_saved = [
            Column(c.name, _TEXT) if _is_lossy(was) else c for c, was in zip(columns, saved.columns, strict=True)
        ]

        def work() -> None:
            warehouse.attach_parquet("etl_history", as_saved, [f"{self._folder}/{self._newest}.parquet"])
            warehouse.execute(f"create schema if not exists {warehouse.sql_schema(self._relation)}")
            if found:
                warehouse.execute(warehouse.drop_sql(found.kind, table))
            warehouse.execute(warehouse.create_table_sql(table, columns))
            warehouse.execute(f"insert into {table} select {values} from etl_history")
            self._record(self._newest)

        warehouse.transact(work)

    def save(self) -> None:
        found = self._warehouse.describe(self._relation)
        if not found or found.is_view:
            return
        older, number = self._lake.keys(self._folder), max(self._newest, self._number_in_warehouse()) + 1
        rows, description = f"{self._folder}/{number}.parquet", f"{self._folder}/{number}.json"
        table = self._warehouse.sql_name(self._relation)
        if as_text := [Column(column.name, _TEXT) for column in found.columns if _is_lossy(column)]:
            table = f"(select * replace ({casts(as_text)}) from {table}) as saved"
        self._warehouse.export(table, rows)
        saved = _Saved(tenant_id=self._tenant.id, engine=self._tenant.engine, columns=found.columns)
        self._lake.put(description, saved.model_dump_json().encode())
        self._warehouse.transact(lambda: self._record(number))
        self._lake.delete({*older} - {rows, description})

    def _value(self, column: Column, saved: _Saved) -> str:
        name = quote(column.name)
        if column.name != "tenant_id" or saved.tenant_id == self._tenant.id or "char" not in column.data_type.lower():
            return name
        return f"case when {name} = {literal(saved.tenant_id)} then {literal(self._tenant.id)} else {name} end"

    def _number_in_warehouse(self) -> int:
        return int(WarehouseState(self._warehouse)[f"history:{self._relation}"] or 0)

    def _record(self, number: int) -> None:
        state = WarehouseState(self._warehouse)
        state[f"history:{self._relation}"] = number
        run_all(self._warehouse, state.save())


def copy_model_history(lake: Lake, old_id: str, new_id: str) -> int:
    """For a renamed tenant. Whatever was built under the new id meanwhile is set aside in `replaced/`."""
    folders, home = lake.folders(layout.model_history(old_id)), layout.model_history(new_id)
    for source in folders:
        model = source.rpartition("/")[2]
        target, copied = f"{home}/{model}", f"{home}/replaced/{model}/from_{old_id}"
        if not (number := _newest(lake, source)) or lake.has(copied):
            continue
        for key in lake.keys(target):
            lake.copy(key, key.replace(home, f"{home}/replaced", 1))
        # Two above, since a build that was killed may have left the warehouse's number one ahead.
        new_number = _newest(lake, target) + 2
        for suffix in ("parquet", "json"):
            lake.copy(f"{source}/{number}.{suffix}", f"{target}/{new_number}.{suffix}")
        lake.put(copied, b"")
    return len(folders)


def _is_lossy(column: Column) -> bool:
    """Whether it holds one of DuckDB's types that Parquet would round or change. Those are saved as text."""
    return bool(re.search(r"\b(U?HUGEINT|BIGNUM|INTERVAL|TIME WITH TIME ZONE|BIT)\b", column.data_type))


def _newest(lake: Lake, folder: str) -> int:
    names = (key.removeprefix(f"{folder}/").removesuffix(".json") for key in lake.keys(folder))
    return max((int(name) for name in names if name.isdigit()), default=0)

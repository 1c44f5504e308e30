"""Keeps in the lake what snapshots and incremental models remember, since raw could not give it again.

Each save has a number, which the warehouse also records. A warehouse with a lower one gets the table back.
"""

from pydantic import BaseModel

from kds_etl.lake import Lake, layout
from kds_etl.settings.models import Tenant
from kds_etl.warehouse import Warehouse
from kds_etl.warehouse.sql import Column, literal, portable, quote, storable
from kds_etl.warehouse.state import WarehouseState, run_all


class _Saved(BaseModel):
    """Written after the rows, so a save that was cut short does not count."""

    tenant_id: str
    engine: str
    columns: list[Column]


class History:
    def __init__(self, lake: Lake, warehouse: Warehouse, tenant: Tenant, relation: str) -> None:
        self._lake, self._warehouse, self._tenant, self._relation = lake, warehouse, tenant, relation
        self._folder = f"{layout.model_history(tenant.id)}/{relation}"
        self._newest = _newest(lake, self._folder)

    def restore_if_lost(self) -> None:
        warehouse, table = self._warehouse, self._warehouse.sql_name(self._relation)
        found = warehouse.describe(self._relation)
        if not self._newest or (found and not found.is_view and self._number_in_warehouse() >= self._newest):
            return
        saved = _Saved.model_validate_json(self._lake.get(f"{self._folder}/{self._newest}.json"))
        columns = saved.columns if saved.engine == self._tenant.engine else [portable(c) for c in saved.columns]
        values = ", ".join(self._value(column, saved) for column in columns)

        def work() -> None:
            warehouse.attach_parquet("etl_history", columns, [f"{self._folder}/{self._newest}.parquet"])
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
        self._warehouse.export(storable(self._warehouse.sql_name(self._relation), found.columns), rows)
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
        relation = source.rpartition("/")[2]
        target, copied = f"{home}/{relation}", f"{home}/replaced/{relation}/from_{old_id}"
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


def _newest(lake: Lake, folder: str) -> int:
    names = (key.removeprefix(f"{folder}/").removesuffix(".json") for key in lake.keys(folder))
    return max((int(name) for name in names if name.isdigit()), default=0)

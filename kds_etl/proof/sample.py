"""Two days of one small kitchen from every source, and a captured table with every type of column."""

import json
from datetime import UTC, date, datetime, timedelta

from kds_etl.demo.brink import ACCESS_VARIABLE, location_variable
from kds_etl.demo.changes import kitchen_messages
from kds_etl.demo.scenario import Kitchen
from kds_etl.pipeline.workspace import Workspace
from kds_etl.sources.synthetic_kds.simulation import Restaurant, simulate_day

DATABASE, TYPES_TABLE = "sample", "every_type"
_ZONE, _UNSENT = "America/Chicago", "__debezium_unavailable_value"
# A value for each declared type.
_VALUES = {
    "varchar(256)": "it's \\ 100% :x ${curated} é 🍔",
    "smallint": -32768,
    "integer": 2**31 - 1,
    "bigint": -(2**63) + 1,
    "decimal(6,2)": "-1234.56",
    "decimal(15,2)": "1234567890123.45",
    "decimal(38,9)": "12345678901234567890.123456789",
    "double precision": 1.5e-7,
    "boolean": True,
    "date": "1999-12-31",
    "time": "23:59:59.999999",
    "timestamp": "2025-11-02T06:30:00.000001Z",
}
TYPED_COLUMNS = [{"name": "id", "data_type": "integer"}]
TYPED_COLUMNS += [{"name": f"value_{n}", "data_type": data_type} for n, data_type in enumerate(_VALUES)]
_EXPORTS = {
    "orders": "Order #,Opened,Amount,Tax,Voided\n1,{us} 11:05 AM,10.50,0.84,false\n2,{us} 1:30 PM,3.00,,true\n",
    "kitchen": "Check #,Station,Fired Date,Fulfilled Date,Fulfillment Time\n"
    "1,Grill,{us} 11:05 AM,{us} 11:09 AM,4 minutes and 10 seconds\n",
    "shifts": "Job Title,In Date,Out Date,Payable Hours\nCook,{us} 9:50 AM,{us} 4:10 PM,6.33\nCook,{us} 3:00 PM,,\n",
    "payments": "Date,Time,Transaction ID,Net Sales,Total Collected\n{iso},12:30:00,p{iso},9.00,9.74\n",
    "items": "Date,Time,Transaction ID,Item,Qty,Net Sales\n{iso},12:00:00,t{iso},Café au lait,1.5,4.50\n",
}


def kitchen(tenant_id: str) -> Kitchen:
    restaurant, today = Restaurant("1", _ZONE, orders_per_day=12), datetime.now(UTC).date()
    days = [today - timedelta(days=3), today - timedelta(days=2)]
    return Kitchen(tenant_id, "Sample", restaurant, {day: simulate_day(restaurant, day) for day in days})


def tenant_settings(own: Kitchen, brink_url: str) -> str:
    return f"""
        [kds_cdc]
        decimals = "string"
        [tenants.{own.tenant_id}]
        timezone = "{_ZONE}"
        locations.1.name = "Joe's \\\\ Café"
        kds_cdc.databases = ["{DATABASE}"]
        kitchen = {{ jobs = ["Co*"], target_seconds = 200, stations.Line.aliases = ["Grill"] }}
        file_drop = {{}}
        brink_pos.url = "{brink_url}"
        brink_pos.access_token_env = "{ACCESS_VARIABLE}"
        brink_pos.location_token_env.1 = "{location_variable(own)}"
        brink_pos.seconds_between_calls = 0
    """


def drop_input(workspace: Workspace, own: Kitchen, day: date) -> None:
    """The second day's changes repeat some of the first's, and change rows that it loaded."""
    is_second, messages = day == max(own.orders), kitchen_messages(own, DATABASE)
    messages = messages[len(messages) // 3 :] if is_second else messages[: len(messages) // 2]
    (queue := workspace.root / "data/queue").mkdir(parents=True, exist_ok=True)
    (queue / f"{day}.jsonl").write_bytes(b"".join([*messages, *_typed_changes(is_second=is_second)]))
    (dropbox := workspace.data / "dropbox" / own.tenant_id).mkdir(parents=True, exist_ok=True)
    for name, text in _EXPORTS.items():
        (dropbox / f"{name}-{day}.csv").write_text(text.format(us=f"{day:%m/%d/%y}", iso=day), encoding="utf-8")


def _typed_changes(*, is_second: bool) -> list[bytes]:
    full = {f"value_{n}": value for n, value in enumerate(_VALUES.values())}
    first = [("c", full | {"id": 1}), ("c", dict.fromkeys(full) | {"id": 2}), ("c", full | {"id": 3})]
    second = [("u", full | {"id": 1, "value_0": _UNSENT, "value_1": 1}), ("d", {"id": 3})]
    source = {"connector": "postgresql", "db": DATABASE, "schema": "public", "table": TYPES_TABLE}
    return [
        json.dumps({"op": op, "before" if op == "d" else "after": row, "source": source | {"lsn": lsn}}).encode()
        + b"\n"
        for lsn, (op, row) in enumerate(second if is_second else first, 1 + len(first) * is_second)
    ]

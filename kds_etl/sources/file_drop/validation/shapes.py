"""The shared shapes that a contract can map a file to. dbt_project/models/file_drop/_shapes.yml has their tables."""

from dataclasses import dataclass
from typing import Any

_HOURS = {"type": "decimal", "scale": "4", "round": "true"}
_MONEY = {"type": "decimal", "required": "true"}
# In every shape. `date` and `time` stand in for its timestamp, in a file that has them apart.
_PLACING: dict[str, dict[str, str]] = {
    "location": {"type": "id"},
    "date": {"type": "date", "required": "true"},
    "time": {"type": "time", "required": "true"},
    "time_zone": {"type": "time_zone"},
}


@dataclass(frozen=True)
class Shape:
    # Each column's defaults, as a contract would write them.
    own_columns: dict[str, dict[str, str]]
    timestamp: str | None
    # With the time, they tell a row from the others of its day.
    key: tuple[str, ...] = ()
    money: str | None = None
    needs_time_of_day: bool = False

    def rules(self, mapped: list[str]) -> list[dict[str, str]]:
        """Those that every contract of the shape has, if it has these columns."""
        hours = [name for name in mapped if self.own_columns.get(name) is _HOURS]
        rules = [{"rule": "range", "column": name, "min": "0"} for name in hours]
        if "clocked_out_at" in mapped:
            start = self.timestamp if self.timestamp in mapped else '("date" + "time")'
            # Times are as written, and the clocks go back in the small hours.
            sql = f"clocked_out_at >= {start} - interval (case when hour({start}) <= 3 then 1 else 0 end) hour"
            message = "The shift ends before it begins."
            rules.append({"rule": "condition", "column": "clocked_out_at", "sql": sql, "message": message})
        return rules

    @property
    def columns(self) -> dict[str, dict[str, str]]:
        moment = {self.timestamp: {"type": "timestamp", "required": "true"}} if self.timestamp else {}
        return _PLACING | moment | self.own_columns

    def load(self, mapped: list[str]) -> dict[str, Any]:
        """The `load` section of a contract that has these columns."""
        time = [self.timestamp] if self.timestamp in mapped else [name for name in ("date", "time") if name in mapped]
        roles = {"order": "order_id", "time_zone": "time_zone", "location": "location", "money": self.money}
        named = {role: name for role, name in roles.items() if name in mapped}
        return {"key": [name for name in self.key if name in mapped] + time, "time": time, **named}


SHAPES = {
    "orders": Shape(
        {
            "order_id": {"type": "id"},
            "channel": {},
            "net_sales": _MONEY,
            "tax": {"type": "decimal"},
            "is_voided": {"type": "boolean"},
            "is_refund": {"type": "boolean"},
        },
        timestamp="opened_at",
        key=("order_id",),
        money="net_sales",
    ),
    "tickets": Shape(
        {
            "order_id": {"type": "id"},
            "station": {},
            "is_expo": {"type": "boolean"},
            "channel": {},
            "started_at": {"type": "timestamp"},
            "bumped_at": {"type": "timestamp"},
            "ticket_seconds": {"type": "duration"},
            "target_seconds": {"type": "duration"},
            "recall_count": {"type": "integer"},
            "is_voided": {"type": "boolean"},
        },
        timestamp="fired_at",
        key=("order_id", "station"),
        needs_time_of_day=True,
    ),
    "shifts": Shape(
        {
            "job_title": {},
            "clocked_out_at": {"type": "timestamp"},
            "is_auto_clock_out": {"type": "boolean"},
            "total_hours": _HOURS,
            "unpaid_break_hours": _HOURS,
            "payable_hours": _HOURS,
        },
        timestamp="clocked_in_at",
        key=("job_title",),
        needs_time_of_day=True,
    ),
    "totals": Shape({"net_sales": _MONEY, "refunds": {"type": "decimal"}}, timestamp=None, money="net_sales"),
}

"""Tillbox, a made-up POS. `GET /stores/7/orders?date=2026-03-03` gives `{"orders": [...]}`."""

import json
from dataclasses import replace
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any
from urllib.parse import quote

from kds_etl.pipeline.pulls import Call, Operation, PulledSource, PullSettings, Record, VariableName, pulled_adapter


class TillboxSettings(PullSettings):
    token_env: VariableName


def fetch(call: Call) -> bytes:
    headers = {"Authorization": f"Bearer {call.secret(call.settings.token_env)}"}
    return call.request("GET", f"stores/{quote(call.location_id)}/orders", params={"date": call.day}, headers=headers)


def records(reply: bytes) -> list[Any]:
    return list(json.loads(reply, parse_float=Decimal)["orders"])


def order_id(order: dict[str, Any]) -> str | None:
    return None if order["id"] is None else str(order["id"])


def read(order: dict[str, Any]) -> Record:
    """Only these fields leave raw. If one cannot be read, the order is set aside."""
    row: dict[str, Any] = {
        "order_id": order_id(order),
        "opened_at": datetime.strptime(order["opened_at"], "%Y-%m-%dT%H:%M:%S%z").astimezone(UTC).replace(tzinfo=None),
        "net_sales": Decimal(order["net"]),
    }
    return Record(row["order_id"], [("orders", row)])


ORDERS = Operation("orders", fetch, records, read, tables=("orders",), key=order_id)
TILLBOX = PulledSource("tillbox", "Orders from Tillbox.", TillboxSettings, [ORDERS])
ADAPTER = replace(pulled_adapter(TILLBOX), models=Path(__file__).parent / "models", personal_fields=["buyer"])

"""What is asked of Brink for each location."""

from collections.abc import Callable, Hashable
from functools import partial
from typing import TYPE_CHECKING, Any

from kds_etl.pipeline.pulls import Call, Operation, Record
from kds_etl.sources.brink_pos import rows, soap
from kds_etl.sources.brink_pos.fields import Fields
from kds_etl.sources.brink_pos.settings import BrinkSettings

if TYPE_CHECKING:
    from lxml.etree import _Element as Element


def _operation(
    method: soap.Method, read: Callable[[Fields], Record], key: Callable[[Fields], Hashable] = rows.id_of, **more: Any
) -> Operation:
    return Operation(
        method.name,
        fetch=partial(_post, method),
        records=partial(soap.records, method),
        read=lambda element: read(Fields(element)),
        key=lambda element: key(Fields(element)),
        as_text=_as_text,
        **more,
    )


def _post(method: soap.Method, call: Call) -> bytes:
    headers = {
        "Content-Type": "text/xml; charset=utf-8",
        "SOAPAction": method.action,
        "AccessToken": call.secret(call.settings.access_token_env),
        "LocationToken": call.location_token,
    }
    reply = call.request("POST", method.service.path, data=method.request(call.day), headers=headers)
    if method is soap.ORDERS:
        # Only as it arrives, since one that is in raw must stay readable.
        next(soap.records(method, reply, refuses_nil=True), None)
    return reply


def _as_text(element: "Element") -> bytes:
    from lxml import etree

    return etree.tostring(element, with_tail=False)


def _has_kitchen(settings: BrinkSettings) -> bool:
    return settings.kitchen_times


ORDERS = _operation(
    soap.ORDERS, rows.order, tables=("orders", "order_items", "order_modifiers", "payments", "discounts")
)
BUMPS = _operation(soap.BUMPS, rows.bump, rows.bump_key, tables=("kitchen_bumps",), is_wanted=_has_kitchen)
OPERATIONS = (
    ORDERS,
    BUMPS,
    _operation(soap.QUEUES, partial(rows.name, "kitchen_queue"), is_wanted=_has_kitchen),
    _operation(soap.DESTINATIONS, partial(rows.name, "destination")),
    _operation(soap.ITEMS, partial(rows.name, "item")),
)

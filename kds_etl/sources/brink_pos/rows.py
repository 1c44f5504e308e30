"""The staging rows of each kind of record. This is the allow-list: what is not named here stays in raw."""

from collections.abc import Hashable, Iterator
from itertools import count

from kds_etl.pipeline.pulls import Record, Row
from kds_etl.sources.brink_pos.fields import Fields

# The scales of the money columns in dbt_project/models/brink_pos/_sources.yml.
_TOTAL, _SHARE = 4, 6


def order(order: Fields) -> Record:
    order_id, modified_at, is_empty = order.required_id("Id"), order.instant("ModifiedTime"), order.count("Count") == 0
    closed_at = order.instant("ClosedTime")
    header: Row = {
        "order_number": order.text("Number"),
        "destination_id": order.id("DestinationId"),
        "terminal_id": order.text("TerminalId"),
        "opened_at": order.instant("OpenedTime"),
        "first_sent_at": order.instant("FirstSendTime"),
        "closed_at": closed_at,
        "modified_at": modified_at,
        "is_closed": order.flag("IsClosed") if order.text("IsClosed") else closed_at is not None,
        "is_refund": order.flag("IsRefund"),
        "is_empty": is_empty,
        "gross_sales": order.money("GrossSales", _TOTAL),
        "net_sales": order.money("NetSales", _TOTAL),
        "subtotal": order.money("Subtotal", _TOTAL),
        "tax": order.money("Tax", _TOTAL),
        "total": order.money("Total", _TOTAL),
    }
    rows = [("orders", header), *_entries(order), *_payments(order), *_discounts(order, is_empty)]
    for _, row in rows:
        row["order_id"] = order_id
    return Record(order_id, rows, modified_at, order.day("BusinessDate"))


def _entries(order: Fields) -> Iterator[tuple[str, Row]]:
    for entry in order.each("Entries", "OrderEntry"):
        entry_id = entry.id("Id")
        removed = {f"is_{flag.lower()}": entry.flag(f"Is{flag}") for flag in ("Voided", "Deleted", "Cleared")}
        row: Row = {
            "entry_id": entry_id,
            "parent_entry_id": entry.id("CompositeOrderItemId"),
            "description": entry.text("Description"),
            "is_gift_card": entry.subtype == "OrderGiftCard",
            "split_denominator": entry.count("Denominator"),
        }
        yield "order_items", row | _priced_item(entry) | removed
        for modifier in _modifiers(entry, None, count(1)):
            yield "order_modifiers", modifier | {"entry_id": entry_id, "is_live": not any(removed.values())}


def _modifiers(parent: Fields, parent_number: int | None, numbers: Iterator[int]) -> Iterator[Row]:
    for modifier in parent.each("Modifiers", "OrderItemModifier"):
        number = next(numbers)
        yield _priced_item(modifier) | {
            "modifier_number": number,
            "parent_modifier_number": parent_number,
            "modifier_id": modifier.id("Id"),
            "modifier_code_id": modifier.id("ModifierCodeId"),
            "modifier_group_id": modifier.id("ModifierGroupId"),
        }
        yield from _modifiers(modifier, number, numbers)


def _priced_item(line: Fields) -> Row:
    """The `Item` amounts are of the line alone, so they can be added up with its modifiers'."""
    return {
        "item_id": line.id("ItemId"),
        "price": line.money("Price", _SHARE),
        "gross_sales": line.money("ItemGrossSales", _SHARE),
        "net_sales": line.money("ItemNetSales", _SHARE),
    }


def _payments(order: Fields) -> Iterator[tuple[str, Row]]:
    for payment in order.each("Payments", "OrderPayment"):
        row: Row = {
            "payment_id": payment.id("Id"),
            "tender_id": payment.id("TenderId"),
            "amount": payment.money("Amount", _TOTAL),
            "tip_amount": payment.money("TipAmount", _TOTAL),
            "is_deleted": payment.flag("IsDeleted"),
        }
        yield "payments", row


def _discounts(order: Fields, is_empty: bool) -> Iterator[tuple[str, Row]]:
    """Those on entries are shares of these, and are left out."""
    for kind in ("Discount", "Promotion"):
        for discount in order.each(f"{kind}s", f"Order{kind}"):
            row: Row = {
                "kind": kind.lower(),
                "line_id": discount.id("Id"),
                "definition_id": discount.id(f"{kind}Id"),
                "amount": discount.money("Amount", _SHARE),
                # Voiding a whole order zeroes its totals but can leave its discounts standing.
                "is_live": not (discount.flag("IsDeleted") or is_empty),
            }
            yield "discounts", row


def _bump_columns(bump: Fields) -> Row:
    send_number = bump.count("SendNumber")
    return {
        "order_id": bump.required_id("OrderId"),
        "send_number": 1 if send_number is None else send_number,
        "kitchen_queue_id": bump.required_id("KitchenQueueId"),
    }


def bump(bump: Fields) -> Record:
    key, bumped_at = _bump_columns(bump), bump.instant("BumpTime")
    times = {"sent_at": bump.instant("SendTime") or bump.instant("FirstSendTime"), "bumped_at": bumped_at}
    return Record(tuple(key.values()), [("kitchen_bumps", key | times)], bumped_at)


def name(kind: str, named: Fields) -> Record:
    key = named.required_id("Id")
    return Record(key, [("names", {"kind": kind, "id": key, "name": named.text("Name")})])


def id_of(record: Fields) -> Hashable:
    return record.required_id("Id")


def bump_key(record: Fields) -> Hashable:
    return tuple(_bump_columns(record).values())

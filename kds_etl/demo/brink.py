"""A stand-in for Brink on loopback, with the same orders as the simulated kitchens.

Its replies are constructed from PAR's documentation, not captured from a server.
"""

import os
import re
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import date, datetime, timedelta
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from xml.sax.saxutils import escape

from kds_etl.demo.scenario import Kitchen
from kds_etl.sources.brink_pos import soap
from kds_etl.sources.synthetic_kds.simulation import CHANNELS, MENU, STATIONS, Order

ACCESS_VARIABLE = "DEMO_BRINK_ACCESS"
_TAX_RATE = Decimal("0.0825")
_DESTINATIONS = {channel: n for n, channel in enumerate(CHANNELS, 1)}
_NAMES = {
    soap.DESTINATIONS: ("Destination", {n: channel for channel, n in _DESTINATIONS.items()}),
    soap.ITEMS: ("Item", {item.id: item.name for item in MENU}),
    soap.QUEUES: ("KitchenQueue", {station.id: station.name for station in STATIONS}),
}
_METHODS = {method.name: method for method in (soap.ORDERS, soap.BUMPS, *_NAMES)}


def location_variable(kitchen: Kitchen) -> str:
    return f"DEMO_BRINK_{kitchen.restaurant.location_id}"


@contextmanager
def serving(kitchens: list[Kitchen]) -> Iterator[str]:
    """Gives its URL. Its tokens are in the environment meanwhile."""
    tokens = {name: secrets.token_urlsafe() for name in (ACCESS_VARIABLE, *map(location_variable, kitchens))}
    by_token = {tokens[location_variable(kitchen)]: kitchen for kitchen in kitchens}

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            request = self.rfile.read(int(self.headers["Content-Length"])).decode()
            operation = _METHODS[self.headers["SOAPAction"].strip('"').rpartition("/")[2]]
            is_known = self.headers["AccessToken"] == tokens[ACCESS_VARIABLE]
            reply = _reply(operation, by_token.get(self.headers["LocationToken"]) if is_known else None, request)
            self.send_response(200)
            self.send_header("Content-Type", "text/xml; charset=utf-8")
            self.send_header("Content-Length", str(len(reply)))
            self.end_headers()
            self.wfile.write(reply)

        def log_message(self, format: str, *args: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        os.environ.update(tokens)
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
            for name in tokens:
                del os.environ[name]


def _reply(operation: soap.Method, kitchen: Kitchen | None, request: str) -> bytes:
    result = _elements(Message="Access denied.", ResultCode=4)
    if kitchen:
        day = re.search(r"<BusinessDate>([\d-]+)", request)
        orders = kitchen.orders.get(date.fromisoformat(day[1]), []) if day else []
        result = _elements(ResultCode=0) + _elements(**{operation.collection: "".join(_records(operation, orders))})
    name = operation.name
    body = (
        f'<{name}Response xmlns="{operation.service.namespace}"><{name}Result>{result}</{name}Result></{name}Response>'
    )
    return f'<s:Envelope xmlns:s="{soap.ENVELOPE}"><s:Body>{body}</s:Body></s:Envelope>'.encode()


def _records(operation: soap.Method, orders: list[Order]) -> Iterable[str]:
    if operation == soap.ORDERS:
        return map(_order, orders)
    if operation == soap.BUMPS:
        return (bump for order in orders for bump in _bumps(order))
    element, names = _NAMES[operation]
    return (_elements(**{element: _elements(Id=key, Name=escape(name))}) for key, name in names.items())


def _order(order: Order) -> str:
    net = sum((item.price for item in order.items if not order.is_voided), Decimal(0))
    tax = round(net * _TAX_RATE, 2)
    entries = (
        _elements(
            Description=escape(item.name),
            Id=n,
            IsVoided=str(order.is_voided).lower(),
            ItemGrossSales=item.price,
            ItemId=item.id,
            ItemNetSales=item.price,
            Price=item.price,
        )
        for n, item in enumerate(order.items, 1)
    )
    fields = _elements(
        ClosedTime=_time(order.tickets[0].fired_at + timedelta(seconds=50)),
        Count=int(not order.is_voided),
        DestinationId=_DESTINATIONS[order.channel],
        Entries="".join(_elements(OrderEntry=entry) for entry in entries),
        FirstSendTime=_time(order.tickets[0].fired_at),
        GrossSales=net,
        Id=order.id,
        IsClosed="true",
        NetSales=net,
        Number=order.number,
        OpenedTime=_time(order.opened_at),
        Payments=_elements(OrderPayment=_elements(Amount=net + tax, Id=1, TenderId=1, TipAmount=0)) if net else "",
        Subtotal=net,
        Tax=tax,
        Total=net + tax,
    )
    return _elements(Order=fields)


def _bumps(order: Order) -> Iterator[str]:
    for ticket in order.tickets if not order.is_voided else ():
        fields = _elements(
            BumpTime=_time(ticket.bumps[-1]),
            KitchenQueueId=ticket.station.id,
            OrderId=order.id,
            SendNumber=1,
            SendTime=_time(ticket.fired_at),
        )
        yield _elements(OrderBumpTime=fields)


def _time(moment: datetime) -> str:
    return _elements(DateTime=f"{moment.isoformat()}Z", OffsetMinutes=0)


def _elements(**contents: object) -> str:
    return "".join(f"<{name}>{content}</{name}>" for name, content in contents.items())

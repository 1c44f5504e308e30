"""A scripted Brink on loopback. Its replies are constructed from PAR's documentation, not captured."""

import re
import threading
import time
from collections import defaultdict
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import date
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from kds_etl.ledger.records import Partition
from kds_etl.pipeline.pulls import calls
from tests.support.site import tenant

DAY = date(2026, 3, 3)
ACCESS = "access+Zq8=="
_COLLECTIONS = {"GetOrders": "Orders", "GetOrderBumpTimes": "OrderBumpTimes"}
_XSI = 'xmlns:i="http://www.w3.org/2001/XMLSchema-instance"'


def xml(tag, /, **children):
    """A child that is None is nil."""
    parts = (f'<{n} i:nil="true"/>' if v is None else f"<{n}>{v}</{n}>" for n, v in children.items())
    return f"<{tag}>{''.join(parts)}</{tag}>"


def at(clock, day=DAY):
    inner = f"<a:DateTime {{a}}>{day}T{clock}Z</a:DateTime><a:OffsetMinutes {{a}}>-360</a:OffsetMinutes>"
    return inner.format(a='xmlns:a="http://schemas.datacontract.org/2004/07/System"')


def order(order_id, net="1.00", **children):
    usual = {"Count": 1, "DestinationId": 1, "NetSales": net, "OpenedTime": at("18:00:00"), "Tax": "0.10"}
    return xml("Order", Id=order_id, **usual | children)


def bump(order_id, queue, clock, sent="18:00:00"):
    times = {"BumpTime": at(clock), "SendTime": at(sent)}
    return xml("OrderBumpTime", KitchenQueueId=queue, OrderId=order_id, SendNumber=1, **times)


def envelope(body):
    return f'<s:Envelope xmlns:s="http://schemas.xmlsoap.org/soap/envelope/"><s:Body>{body}</s:Body></s:Envelope>'


def result(content, operation="GetOrders"):
    inner = f"<{operation}Result {_XSI}>{content}</{operation}Result>"
    return envelope(f'<{operation}Response xmlns="urn:brink">{inner}</{operation}Response>')


@dataclass
class Answer:
    body: str = ""
    status: int = 200
    headers: dict = field(default_factory=dict)
    delay: float = 0


def refusal(code, message="No.", operation="GetOrders"):
    return Answer(result(f"<Message>{message}</Message><Orders/><ResultCode>{code}</ResultCode>", operation))


@dataclass
class Call:
    location: str
    operation: str
    path: str
    headers: dict
    body: str
    at: float


class FakeBrink(ThreadingHTTPServer):
    """`records` are by location, operation and date (None for names). `script` has answers to give first."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.records, self.script, self.calls = defaultdict(list), defaultdict(list), []
        self.delay, self.active, self.most_active, self.lock = 0, 0, 0, threading.Lock()

    def set(self, location, operation, *records, day=DAY):
        self.records[location, operation, str(day) if operation in _COLLECTIONS else None] = records

    def settings(self, name="acme", locations=("7", "8"), extra="seconds_between_calls = 0", **options):
        variables = ", ".join(f'{location} = "BRINK_{location}"' for location in locations)
        table = f'url = "http://127.0.0.1:{self.server_port}"\naccess_token_env = "BRINK_ACCESS"\n'
        return tenant(name, "brink_pos", f"{table}location_token_env = {{ {variables} }}\n{extra}", **options)

    def called(self, operation="GetOrders", location="7"):
        return [call for call in self.calls if (call.operation, call.location) == (operation, location)]

    def handle_error(self, request, client_address):
        """Clients hang up on slow and long replies, as they should."""


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server, body = self.server, self.rfile.read(int(self.headers["Content-Length"])).decode()
        operation = self.headers["SOAPAction"].strip('"').rpartition("/")[2]
        location = self.headers["LocationToken"].removeprefix("location-token-")
        with server.lock:
            server.calls.append(Call(location, operation, self.path, dict(self.headers), body, time.time()))
            server.active += 1
            server.most_active = max(server.most_active, server.active)
        day, name = re.search(r"<BusinessDate>([\d-]+)", body), _COLLECTIONS.get(operation, "Collection")
        records = "".join(server.records[location, operation, day and day[1]])
        usual = Answer(result(f"<ResultCode>0</ResultCode><{name}>{records}</{name}>", operation), delay=server.delay)
        answer = script.pop(0) if (script := server.script[location, operation]) else usual
        time.sleep(answer.delay)
        with server.lock:
            server.active -= 1
        self.send_response(answer.status)
        for header in ({"Content-Length": len(answer.body.encode())} | answer.headers).items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(answer.body.encode())

    def log_message(self, *arguments):
        pass


@contextmanager
def serving():
    with FakeBrink() as server, pytest.MonkeyPatch.context() as patch:
        patch.setenv("BRINK_ACCESS", ACCESS)
        for location in range(20):
            patch.setenv(f"BRINK_{location}", f"location-token-{location}")
        patch.setattr(calls, "BACK_OFF_SECONDS", (0.01, 0.02))
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def pull(site, day=DAY, tenant_id="acme", **options):
    return site.run_stages(Partition("brink_pos", tenant_id, day), pull=True, **options)

"""The shipped sources and the example keep the promises that a plug-in is held to."""

import json
import shutil
import threading
from dataclasses import replace
from datetime import datetime
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import count
from pathlib import Path

import pytest

from kds_etl.conformance import Subject, check_source
from kds_etl.orchestration.definitions import build_definitions
from tests.support import exports
from tests.support.brink import DAY, order, refusal, serving
from tests.support.changes import postgres
from tests.support.site import tenant

EXAMPLE = Path(__file__).parents[2] / "examples/tillbox"


class Tillbox(BaseHTTPRequestHandler):
    def do_GET(self):
        is_allowed = self.server.orders is not None and self.headers["Authorization"] == "Bearer t0ken-of-tillbox"
        self.send_response(200 if is_allowed else 403)
        self.end_headers()
        self.wfile.write(json.dumps({"orders": self.server.orders}).encode())

    def log_message(self, *arguments):
        pass


def test_the_example_plugs_into_a_workspace_and_reaches_the_views(new_site, monkeypatch):
    def offer(records):
        server.orders = records and [
            {"id": key, "opened_at": f"{DAY}T12:00:00-06:00", "net": str(net)} for key, net in records.items()
        ]
        server.orders = [] if records == {} else server.orders

    monkeypatch.setenv("TILLBOX_TOKEN", "t0ken-of-tillbox")
    with HTTPServer(("127.0.0.1", 0), Tillbox) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        table = f'url = "http://127.0.0.1:{server.server_port}"\ntoken_env = "TILLBOX_TOKEN"\nlocations = [7]'
        site = new_site(tenant(source="tillbox", settings=table))
        shutil.copytree(EXAMPLE / "tillbox", site.root / "sources/tillbox")
        assert "models/tillbox/tillbox_orders.sql: added" in site.cli("init", "--upgrade").out
        subject = Subject(site.root, "tillbox", "acme", "select order_id, net_sales from pos_orders", offer, DAY)
        assert len(check_source(subject)) == 11
        with pytest.raises(AssertionError, match="tillbox fails this: Records are loaded"):
            check_source(replace(subject, query="select order_id, 0 from pos_orders"))
        server.shutdown()
    assert site.rows("select state from sales_coverage") == [("traded",)]
    assert site.published("tillbox_orders", "max(opened_at)") == [(datetime.fromisoformat(f"{DAY}T18:00"),)]
    assert "tillbox_acme_catch_up" in [each.name for each in build_definitions(site.root, site.registry).schedules]


def test_a_broken_plug_in_is_named(new_site):
    site = new_site(tenant())
    (site.root / "sources").mkdir()
    (site.root / "sources/broken.py").write_text("import nothing_of_the_kind")
    assert "broken.py cannot be loaded: ModuleNotFoundError" in site.cli("status", status=2).err


def test_brink(new_site):
    def offer(records):
        brink.set("7", "GetOrders", *(order(key, net or "lots") for key, net in (records or {}).items()))
        brink.script["7", "GetOrders"] = [refusal(4)] * (records is None)

    with serving() as brink:
        site = new_site(brink.settings(locations="7"))
        query = "select order_id, net_sales from brink_orders"
        assert len(check_source(Subject(site.root, "brink_pos", "acme", query, offer, DAY))) == 11


def test_dropped_files(new_site):
    def offer(records):
        (dropbox := site.root / "data/dropbox/acme").mkdir(parents=True, exist_ok=True)
        (dropbox / "a.csv").write_bytes(
            exports.orders_csv(*(exports.order(k, n or "lots") for k, n in records.items()))
        )

    site, query = new_site(tenant(source="file_drop")), "select order_number, net_sales from toast_orders"
    assert len(check_source(Subject(site.root, "file_drop", "acme", query, offer, DAY))) == 7


def test_cdc(new_site):
    def offer(records):
        site.send(postgres("u", key, next(positions), quantity=int(n) if n else "lots") for key, n in records.items())

    site, query, positions = new_site(tenant()), "select ticket_item_id, quantity from kds_ticket_items", count(1)
    assert len(check_source(Subject(site.root, "kds_cdc", "acme", query, offer, DAY))) == 7

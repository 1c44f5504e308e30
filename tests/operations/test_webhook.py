import json
import os
import threading
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.support.changes import postgres, ticket
from tests.support.processes import free_port
from tests.support.site import tenant

SECRET = "s3cr3t"


@pytest.fixture
def hook(monkeypatch):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.bodies += [body] * (server.answer == 200)
            self.send_response(server.answer)
            self.end_headers()

        def log_message(self, *arguments):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.bodies, server.answer = [], 200
        server.events = lambda: [(e["event"], e["tenant_id"], e["kind"]) for b in server.bodies for e in b["events"]]
        monkeypatch.setenv("KDS_ETL_WEBHOOK_URL", f"http://127.0.0.1:{server.server_port}/{SECRET}")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def late(new_site):
    site = new_site(tenant())
    os.utime(site.send([ticket("c", 1, 1)]), (0, 0))
    return site


def test_a_problem_is_sent_once_when_the_webhook_answers_and_again_when_it_ends(late, hook):
    hook.answer = 503
    assert "HTTP 503" in late.cli("status", "--notify", status=1).err
    hook.answer = 200
    for _ in range(2):
        late.cli("status", "--notify", status=1)
    late.intake()
    late.cli("status", "--notify")
    assert hook.events() == [("problem", None, "late"), ("resolved", None, "late")]


@pytest.mark.parametrize("url", [f"http://127.0.0.1:{free_port()}/{SECRET}", SECRET], ids=["closed", "malformed"])
def test_the_url_is_in_no_message(late, monkeypatch, url):
    monkeypatch.setenv("KDS_ETL_WEBHOOK_URL", url)
    said = late.cli("status", "--notify", status=1)
    assert "was not notified" in said.err
    assert SECRET not in said.text


def test_a_failed_run_notifies_and_its_text_cannot_mention_a_channel(new_site, hook):
    site = new_site(tenant())
    os.mkfifo(site.send([]).with_name("<!channel>"))
    site.cli("run", "kds_cdc", status=1)
    assert hook.events() == [("problem", None, "intake")]
    assert "&lt;!channel&gt;" in hook.bodies[0]["text"]


def test_the_sensor_notifies_and_leaves_a_heartbeat(new_site, hook):
    import dagster as dg

    from kds_etl.orchestration.resources import Home, QueueResource
    from kds_etl.orchestration.sensors import source_sensor

    site = new_site("late_after_minutes = 1e-9\n" + tenant())
    site.send([ticket("c", 1, 1)])
    site.intake()
    sensor = source_sensor(site.root, site.registry, site.registry["kds_cdc"], dg.define_asset_job("kds_cdc"))
    with dg.DagsterInstance.ephemeral() as instance:
        for _ in range(2):
            with dg.build_sensor_context(instance, resources={"queue": QueueResource(home=Home(site.root))}) as context:
                sensor(context)
    assert hook.events() == [("problem", "acme", "late")]
    assert "daemon is running" in site.cli("status", status=1).out


def test_a_late_station_is_told_once_as_it_begins_and_once_as_it_ends(new_site, hook):
    def tickets(keys, fired, bumped=None):
        now = datetime.now(UTC)
        at = {
            name: ago and str(now - timedelta(minutes=ago))
            for name, ago in (("fired_at", fired), ("bumped_at", bumped))
        }
        return [ticket("u", key, key + 100 * bool(bumped), station_id=1, **at) for key in keys]

    site = new_site(tenant().replace("\n", "\nkitchen_alerts = true\n", 1))
    station = postgres("c", 1, 1, table="stations", name="Grill", target_seconds=300)
    steps = [[station, *tickets([1, 2], 9)], tickets([3], 9), tickets([4, 5, 6, 7], 3, 1), tickets(range(8, 20), 3, 1)]
    told = []
    for messages in steps:
        site.send(messages)
        site.run()
        site.cli("status", "--notify")
        told.append(len(hook.bodies))
    assert told == [0, 1, 1, 2]
    assert [event["message"] for body in hook.bodies for event in body["events"]] == [
        "Grill at 7 is running late: 3 of its last 3 tickets are over their target.",
        "Grill at 7 is no longer running late.",
    ]

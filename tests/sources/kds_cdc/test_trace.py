import json

import pytest

from tests.support.changes import postgres, ticket, with_schema
from tests.support.site import tenant

FIRED, BUMPED = ticket("c", 12, 1), ticket("u", 12, 5, at=90, bumped_at="2026-03-03T18:01:30Z")
UNREADABLE, RESENT = ticket("u", 12, 7, fired_at="soon"), with_schema(FIRED | {"ts_ms": 1})


@pytest.fixture(scope="module")
def site(new_site):
    site = new_site(tenant() + tenant("other"))
    item, elsewhere = postgres("c", 12, 2), ticket("c", 12, 3, location_id="8")
    site.send([BUMPED, item, elsewhere, ticket("c", 112, 4), ticket("c", "o'é", 8)])
    site.run()
    site.send([FIRED, item, elsewhere, ticket("c", 112, 4), UNREADABLE, RESENT, ticket("d", "o'é", 9)])
    site.send([ticket("c", 40, 10, fired_at="soon")])
    site.run()
    return site


def steps(site, *arguments):
    return site.cli("trace", "--tenant", "acme", "--json", *arguments).json


def test_it_gives_the_row_then_changes_in_log_order_then_what_was_not_loaded(site):
    row, *found = steps(site, "12", "--location", "7")
    assert row["row"]["ticket_seconds"] == 90
    messages = [(step["outcome"], json.loads(step["message"])) for step in found]
    assert messages == [("loaded", FIRED), ("loaded", BUMPED), ("set_aside", UNREADABLE), ("duplicate", RESENT)]
    assert found[0]["origin"].startswith("000001.jsonl, line 1,")


def test_without_a_location_it_shows_each_that_has_the_id(site):
    said = site.cli("trace", "--tenant", "acme", "12").out
    assert [line for line in said.splitlines() if line.startswith("Ticket")] == [
        f"Ticket 12 at location {location}, kds_cdc" for location in (7, 8)
    ]


def test_a_ticket_with_no_row_still_shows_why(site):
    assert [step["summary"].split(",")[0] for step in steps(site, "o'é")] == ["Loaded: insert", "Loaded: delete"]
    assert [step["outcome"] for step in steps(site, "40")] == ["set_aside"]


def test_another_tenant_does_not_have_it(site):
    assert "other has no ticket '12'" in site.cli("trace", "--tenant", "other", "12", status=1).err

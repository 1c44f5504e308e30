"""No message blocks a tenant."""

from dataclasses import replace

import pytest

from kds_etl.sources.kds_cdc.formats import debezium
from kds_etl.sources.kds_cdc.formats.reader import field
from tests.support.changes import postgres
from tests.support.site import tenant

pytestmark = pytest.mark.usefixtures("without_reports")

ITEMS = "select count(*), sum(length(note)) from kds_ticket_items"


def test_many_long_messages_load(new_site):
    site = new_site(tenant())
    site.send(postgres("c", n, n + 1, note=f"{n:06}" * 10_000) for n in range(2000))
    site.run()
    assert (site.rows(ITEMS), site.failed()) == ([(2000, 120_000_000)], [])


@pytest.mark.parametrize(("objects", "cause"), [(5_000_000, "values"), (5000, "not a Debezium or DMS change")])
def test_an_array_of_empty_objects_is_one_bad_message(new_site, objects, cause):
    site = new_site(tenant())
    site.send(["[" + ",".join(["{}"] * objects) + "]", postgres("c", 1, 1)])
    assert site.intake().routed == 1
    assert [(package.count, cause in package.reason) for package in site.failed()] == [(1, True)]


@pytest.mark.parametrize("part", ["table", "image"])
def test_a_message_that_makes_the_reader_fail_is_found_and_the_rest_load(new_site, monkeypatch, part):
    """Intake reads a message's table, and only normalize_load its image."""
    whole = debezium.reader

    def fragile(settings):
        reader = whole(settings)
        return replace(reader, **{part: f"if(cast({field('weight')} as integer) < 0, null, {getattr(reader, part)})"})

    monkeypatch.setattr(debezium, "reader", fragile)
    site = new_site(tenant())
    site.send(postgres("c", n, n + 1, note="x") | {"weight": "heavy" if n in (3, 4, 11) else 1} for n in range(13))
    site.cli("run", "kds_cdc")
    assert site.rows(ITEMS) == [(10, 10)]
    assert [(package.count, "makes the reader fail" in package.reason) for package in site.failed()] == [(3, True)]
    monkeypatch.undo()
    site.cli("failed", "replay")
    assert (site.rows(ITEMS), site.failed()) == ([(13, 13)], [])

import pytest

from tests.support.site import tenant
from tests.support.source_database import SourceDatabase

ROWS = """
    insert into stations values ('7', 1, 'Wok', 'prep', 240), ('7', 2, e'"Fry", \\\\ \\r\\n😀', '', null);
    insert into tickets
    select location, n, 'o' || n, 1, 1, 'counter', timestamptz '2026-03-03 18:00:00.123456Z' + n * interval '1 min'
    from generate_series(1, 15) as n, unnest(array['7', 'a', 'B']) as location;
    insert into ticket_items values ('7', 1, 1, 'm1', 'Soup', 1, 4.50), ('7', 2, 1, 'm2', 'Tea', 2, 0);
"""


@pytest.fixture
def source(postgresql, monkeypatch):
    database = SourceDatabase(postgresql)
    database.run(ROWS)
    monkeypatch.setenv("KDS_URL", database.url)
    return database


@pytest.fixture
def settings(source):
    """Makes the text of a tenant that verifies against `source`."""

    def make(more="", name="acme", variables='"KDS_URL"', databases=None):
        databases = databases or [source.name]
        return tenant(
            name, settings=f"databases = {databases}\nverify_url_env = {variables}\nverify_wait_seconds = 0.05\n{more}"
        )

    return make


@pytest.fixture
def everything(source):
    return [message for table in ("stations", "tickets", "ticket_items") for message in source.changes("c", table)]


@pytest.fixture
def site(new_site, settings, everything):
    """It equals `source`."""
    site = new_site(settings())
    site.send(everything)
    site.run()
    return site

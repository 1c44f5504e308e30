"""A column is read under any of its upstream names, in any case."""

from decimal import Decimal

import pytest

from kds_etl.dbt.project import StagingColumn, StagingTable
from kds_etl.errors import PermanentError
from kds_etl.sources.kds_cdc.declarations import CapturedTable, tables_by_upstream_name
from kds_etl.sources.kds_cdc.normalize.layouts import matching_keys
from tests.support.changes import UNAVAILABLE, dms, logical, postgres, with_schema
from tests.support.site import tenant

SOURCES = "dbt_project/models/kds_cdc/_sources.yml"
TODAY = {"id": "line_id", "note": "remark", "unit_price": "price"}


def spelt(message, spelling):
    images = {side: message[side] for side in ("before", "after", "data") if message.get(side)}
    return message | {side: {spelling(key): value for key, value in row.items()} for side, row in images.items()}


def today(message):
    return spelt(message, lambda key: TODAY.get(key, key))


def changes():
    yield postgres("c", "old", 1, note="a")
    yield today(postgres("c", "new", 2, note="b"))
    yield postgres("c", "both", 3, note="stale", remark=None)
    yield spelt(today(postgres("c", "capitals", 4, note="c")), str.upper)
    for lsn, key in enumerate(("withheld", "absent", "deleted", "moved from", "moved too"), 10):
        yield postgres("c", key, lsn, note="kept")
    yield today(postgres("u", "withheld", 20, note=UNAVAILABLE))
    yield today(postgres("u", "absent", 21, without=["note"]))
    yield spelt(today(postgres("d", "deleted", 22)), str.upper)
    yield today(postgres("u", "moved", 23, note="d", before={"location_id": "7", "id": "moved from"}))
    yield today(postgres("u", "moved also", 24, note="e")) | {"before": {"location_id": "7", "id": "moved too"}}
    schema = {"unit_price": {"type": "string"}, "price": logical("Decimal", scale="2")}
    yield with_schema(postgres("c", "as text", 30, unit_price="1234"), **schema)
    yield with_schema(today(postgres("c", "as bytes", 31, unit_price="AxY=")), **schema)
    yield dms("insert", "dms from", 1)
    yield spelt(today(dms("update", "dms", 2, note="f", BI_line_id="dms from")), str.upper)


@pytest.fixture(scope="module")
def site(new_site):
    site = new_site(tenant() + tenant("dms", settings='schemas = ["kds"]'))
    head, _, items = (site.root / SOURCES).read_text().partition("- name: ticket_items")
    for old, new in TODAY.items():
        items = items.replace(f"{{name: {old},", f"{{name: {old}, config: {{meta: {{upstream: [{new}, {old}]}}}},")
    (site.root / SOURCES).write_text(f"{head}- name: ticket_items{items}")
    site.send(changes())
    site.warnings = [warning for result in site.run() for warning in result.warnings]
    return site


def test_each_change_is_read_from_the_name_that_it_has(site):
    assert dict(
        site.rows("select ticket_item_id, note from kds_ticket_items where ticket_item_id not like 'as %'")
    ) == {
        "old": "a",
        "new": "b",
        "both": None,
        "capitals": "c",
        "withheld": "kept",
        "absent": "kept",
        "moved": "d",
        "moved also": "e",
    }


def test_each_name_has_its_own_encoding(site):
    found = site.rows("select ticket_item_id, unit_price from kds_ticket_items where ticket_item_id like 'as %'")
    assert dict(found) == {"as text": Decimal(1234), "as bytes": Decimal("7.90")}


def test_dms_gives_the_old_key_under_any_name(site):
    assert site.rows("select ticket_item_id, note from kds_ticket_items", "dms") == [("dms", "f")]


def test_former_names_and_capitals_are_not_drift(site):
    assert (site.warnings, site.failed()) == ([], [])


@pytest.mark.parametrize(
    ("keys", "found"),
    [
        (["name", "Name"], {"upper": ["Name"], "lower": ["name"]}),
        (["name"], {"lower": ["name"]}),
        (["NAME", "name"], {"upper": ["NAME"], "lower": ["name"]}),
        (["NAME"], {}),
    ],
)
def test_case_is_ignored_only_where_that_leaves_no_doubt(keys, found):
    assert matching_keys({"upper": ["Name"], "lower": ["name"]}, keys) == found


def table(name, upstream=None, column_upstream=None):
    column = StagingColumn("id", "bigint", meta={"upstream": column_upstream})
    return CapturedTable(StagingTable("kds_cdc", name, (column,), (), meta={"key": ["id"], "upstream": upstream}))


@pytest.mark.parametrize("upstream", [[], ["new", 7], "", {"new": "old"}])
def test_a_wrong_upstream_names_its_place(upstream):
    with pytest.raises(PermanentError, match=r"column bays\.id has a wrong `upstream`"):
        _ = table("bays", column_upstream=upstream).columns
    with pytest.raises(PermanentError, match="table bays has a wrong `upstream`"):
        tables_by_upstream_name([table("bays", upstream)])


def test_two_tables_cannot_claim_one_name():
    with pytest.raises(PermanentError, match="bays and lanes both claim the upstream table Bays"):
        tables_by_upstream_name([table("bays"), table("lanes", ["lanes", "Bays"])])

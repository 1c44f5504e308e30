"""Each location is a story of its own, so that one workspace tells them all."""

import pytest

from kds_etl.pipeline.losses import decide
from kds_etl.pipeline.recovery.decisions import replay
from kds_etl.pipeline.recovery.planning import pending_partitions
from kds_etl.sources.file_drop.adapter import FILE_DROP
from tests.support.exports import KITCHEN, SQUARE, as_csv, order, orders_csv
from tests.support.site import tenant

pytestmark = pytest.mark.usefixtures("without_reports")

# For each location, its files in order: the amount of each order number.
STORIES = {
    "corrected": [{1: 1, 2: 2}, {1: 10, 2: 2, 3: 3}],
    "disjoint": [{1: 1}, {2: 2}],
    "resent": [{1: 1}, {1: 5}, {1: 1}],
    "fewer": [{1: 1, 2: 2, 3: 3}, {1: 1, 3: 3}],
    "shifted": [{1: 1, 2: 2}, {2: 20, 3: 3}],
    "beside": [{1: 1}, {2: 2, 3: 3}, {2: 20}],
    "fixed": [{1: 1, 2: "lots"}, {1: 1, 2: 2}],
}
UNDECIDED = {"corrected": 15, "disjoint": 3, "resent": 5, "fewer": 6, "shifted": 3, "beside": 6, "fixed": 3}


def files(turn):
    return {
        f"{name}{turn}.csv": orders_csv(*(order(n, str(amount), location=name) for n, amount in story[turn].items()))
        for name, story in STORIES.items()
        if turn < len(story)
    }


def sales(site):
    published = site.published("toast_orders", "location_id, sum(net_sales) over (partition by location_id)")
    assert dict(published) == dict(site.rows("select location_id, net_sales from curated.sales_daily"))
    return dict(published)


def held(site):
    return {package.reason.split()[0]: package for package in site.failed()}


@pytest.fixture(scope="module")
def undecided(new_dropbox):
    site = new_dropbox()
    for turn in range(3):
        site.load(files(turn))
    return site


@pytest.fixture
def site(undecided, new_dropbox):
    return new_dropbox(like=undecided.root)


def test_files_that_come_together_are_weighed_like_files_that_come_apart(site, new_dropbox):
    together = new_dropbox()
    together.load(files(0) | files(1) | files(2))
    for each in (site, together):
        assert sales(each) == UNDECIDED
        assert set(held(each)) == {"fewer1.csv", "shifted1.csv", "beside2.csv"}
    assert (
        "has 2 rows (23.00), lacks 1 row (1.00) of shifted0.csv, and brings 1 row (3.00)"
        in held(site)["shifted1.csv"].reason
    )


def test_decisions_take_effect_and_survive_a_reset_and_a_new_alias(site):
    packages = held(site)
    for name, choice in (("shifted1.csv", "add"), ("beside2.csv", "replace")):
        decide(site.workspace, packages[name], choice)
        replay(site.workspace, FILE_DROP, packages[name])
    [partition] = pending_partitions(site.workspace, FILE_DROP)
    site.cli("failed", "replay", packages["fewer1.csv"].id, "--replace")
    decided = UNDECIDED | {"fewer": 4, "shifted": 24, "beside": 21}
    assert (sales(site), site.failed()) == (decided, [])
    site.run_stages(partition, reset=True)
    assert (sales(site), site.failed()) == (decided, [])
    assert site.workspace.ledger.checkpoints.reconciliation(partition).reconciles
    site.configure(tenant(source="file_drop") + '[tenants.acme.locations.7]\naliases = ["Fewer"]\n')
    site.run("file_drop")
    decided["7"] = decided.pop("fewer")
    assert (sales(site), site.failed()) == (decided, [])


def test_withdrawing_a_file_leaves_things_as_if_it_had_never_come(site):
    site.cli("failed", "dismiss", held(site)["shifted1.csv"].id)
    site.cli("withdraw", "corrected1.csv", "disjoint0.csv", "resent0.csv", "fewer0.csv", "shifted0.csv", "fixed1.csv")
    assert sales(site) == {"corrected": 3, "disjoint": 2, "resent": 5, "fewer": 4, "beside": 6, "fixed": 1}
    assert set(held(site)) == {"beside2.csv", "fixed0.csv:"}

    site.load({"corrected0.csv": files(1)["corrected1.csv"]})
    assert sales(site)["corrected"] == 15
    assert "several files" in site.cli("withdraw", "corrected0.csv", status=2).err
    assert "No file" in site.cli("withdraw", "resent2.csv", status=2).err
    assert site.cli("withdraw").out.count("corrected0.csv") == 2


def test_adding_a_filtered_export_pairs_the_rows_of_one_key_by_their_values(new_dropbox):
    def items(**amounts):
        rows = [(item, amount) for item, each in amounts.items() for amount in each]
        return as_csv([SQUARE, *(["2025-09-16", "13:30", "", *row, "0", "t1", "", "Main"] for row in rows)])

    def tickets(*minutes):
        return as_csv([KITCHEN, *(["Main", "1", "Grill", "", "9/16/25 13:30", "", f"{n} min"] for n in minutes)])

    site = new_dropbox()
    site.load({"a.csv": items(filtered=[5, 7], corrected=[10, 30], twice=[2, 2]), "k.csv": tickets(1, 2)})
    site.load({"b.csv": items(filtered=[7], corrected=[20], twice=[2]), "l.csv": tickets(2)})
    assert "lacks 3 rows (37.00)" in held(site)["b.csv"].reason
    for package in site.failed():
        decide(site.workspace, package, "add")
        replay(site.workspace, FILE_DROP, package)
    site.run("file_drop")
    assert sorted(site.published("square_items", "net_sales")) == [(2,), (2,), (5,), (7,), (20,), (30,)]
    [(kept, quick), (_, slow)] = site.rows("select ticket_id, ticket_seconds from kitchen_tickets order by 2")
    assert (quick, slow) == (60, 120)
    traced = site.cli("trace", "--tenant", "acme", kept).out
    assert "k.csv, line 2" in traced
    assert "k.csv, line 3" not in traced

import shutil

import pytest

from kds_etl.demo import scenario
from kds_etl.demo.workspace import make_workspace
from kds_etl.sources.registry import REGISTRY
from tests.support.site import Site, tenant


def test_the_demo_finds_the_slow_station_and_brink_agrees_with_the_kitchens(new_site, monkeypatch, tmp_path):
    real = new_site(tenant())
    folder = real.root / "data/demo"
    # What an earlier demo left, of which only the compiled project may survive.
    make_workspace(folder, scenario.simulate_week(), "https://brink.example")
    shutil.copytree(real.root / "data/compiled", folder / "data/compiled")
    (folder / "data/ledger.sqlite").write_text("stale")
    monkeypatch.setattr(scenario, "DAYS", 2)
    monkeypatch.setenv("DAGSTER_HOME", str(tmp_path))

    said = real.cli("demo")

    assert "duplicate" in said.out
    assert "set aside" not in said.out
    assert ["Airport", "Grill"] in [line.split()[:2] for line in said.out.splitlines() if line.endswith("<- slow")]
    assert "Grill missed its target" in (folder / "report.html").read_text()
    assert f"KDS_ETL_HOME={folder}" in said.out
    assert ({path.name for path in (real.root / "data").iterdir()}, list(tmp_path.iterdir())) == (
        {"compiled", "demo"},
        [],
    )
    settings = (folder / "kds_etl.toml").read_text()
    demo, kitchens = Site(folder, settings.partition("\n")[2], REGISTRY), scenario.simulate_week().kitchens_of
    for tenant_id in scenario.RESTAURANTS:
        tickets = [t for k in kitchens(tenant_id) for day in k.orders.values() for o in day for t in o.tickets]
        loaded = demo.rows("select count(*), sum(recall_count), count(voided_at) from kds_tickets", tenant_id)
        assert loaded == [(len(tickets), sum(len(t.bumps) > 1 for t in tickets), sum(not t.bumps for t in tickets))]
    timed = "select location_id, service_date, order_id, ticket_seconds from {} order by all"
    brink = scenario.BRINK_TENANT
    assert demo.rows(timed.format("brink_kitchen_bumps"), brink) == demo.rows(timed.format("kitchen_tickets"), brink)
    assert demo.rows("select sum(unmatched_tickets) from ticket_matching", brink) == [(0,)]


@pytest.mark.parametrize("inside", ["", "dbt_project"])
def test_the_demo_never_empties_a_folder_that_is_not_its_own(new_site, inside):
    real = new_site(tenant())
    before = sorted(real.root.rglob("*"))
    assert "not the demo's" in real.cli("demo", "--dir", real.root / inside, status=2).err
    assert sorted(real.root.rglob("*")) == before

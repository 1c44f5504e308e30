"""Days without input are marked, and no others."""

from datetime import timedelta

import dagster as dg
import pytest

from kds_etl.identity import Stage
from kds_etl.ledger.records import Partition, utc_now
from kds_etl.orchestration import empty_days
from kds_etl.orchestration.definitions import build_definitions
from kds_etl.sources.kds_cdc import messages
from tests.support.site import tenant

RAW, NEW = dg.AssetKey(["raw", "kds_cdc"]), dg.AssetKey(["curated", "new"])
BRINK = 'url = "https://api2.example.com"\naccess_token_env = "A"\nlocation_token_env = { 7 = "B" }'


@pytest.fixture
def site(new_site, monkeypatch):
    monkeypatch.setattr(empty_days, "_IDLE_TICK_SECONDS", 600)
    site = new_site(tenant() + tenant("zed") + tenant("pulled", "brink_pos", BRINK))
    site.noon = utc_now().replace(hour=12)
    monkeypatch.setattr(empty_days, "utc_now", lambda: site.noon)
    site.edit("kds_etl.toml", "2025-01-01", str(site.noon.date() - timedelta(days=3)))
    site.cursor = None
    with dg.DagsterInstance.ephemeral() as site.instance:
        yield site


def tick(site, keys=(RAW,), sensor=None):
    sensor = sensor or empty_days.empty_days_sensor(site.root, site.registry, {"kds_cdc": keys})
    with dg.build_sensor_context(instance=site.instance, cursor=site.cursor) as context:
        site.cursor = sensor.evaluate_tick(context).cursor


def marked(site, key=RAW):
    """In the order of marking, as tenant and days ago."""
    days = {str(site.noon.date() - timedelta(days=n)): n for n in range(-2, 9)}
    records = site.instance.fetch_materializations(key, 100, ascending=True).records
    return [(tenant_id, days[day]) for day, tenant_id in (record.partition_key.split("|") for record in records)]


def test_days_with_input_and_pulled_sources_are_left_alone(site):
    for days_ago in (1, 2):
        input_table = messages.from_rows([{"body": "input"}])
        messages.deliver(site.workspace.lake, "acme", input_table, site.noon - timedelta(days_ago))
    site.run_stages(Partition("kds_cdc", "acme", site.noon.date() - timedelta(days=2)), [Stage.EXTRACT_RAW])
    definitions = build_definitions(site.root, site.registry)
    tick(site, sensor=definitions.resolve_sensor_def("empty_days_sensor"))
    assert marked(site) == [("zed", 1), ("zed", 2), ("acme", 3), ("zed", 3)]
    cdc_assets = definitions.resolve_job_def("kds_cdc").asset_layer.executable_asset_keys
    assert set(site.instance.get_asset_keys()) == cdc_assets


def test_a_tick_gives_way_to_runs_and_is_taken_up_where_it_ended(site, monkeypatch):
    monkeypatch.setattr(empty_days, "_BUSY_TICK_SECONDS", 0)
    site.instance.add_run(dg.DagsterRun("any", status=dg.DagsterRunStatus.STARTED))
    tick(site)
    assert marked(site) == [("acme", 1)]
    for _ in range(7):
        tick(site)
    assert marked(site) == [(tenant_id, days_ago) for days_ago in (1, 2, 3) for tenant_id in ("acme", "zed")]


def test_a_new_asset_catches_up_alone_and_a_day_is_marked_once_it_has_settled(site, monkeypatch):
    tick(site)
    monkeypatch.setattr(empty_days, "utc_now", lambda: site.noon.replace(hour=0) + timedelta(days=1))
    tick(site, (RAW, NEW))
    assert marked(site, NEW) == marked(site)
    monkeypatch.setattr(empty_days, "utc_now", lambda: site.noon + timedelta(days=1))
    tick(site, (RAW, NEW))
    assert marked(site)[6:] == marked(site, NEW)[6:] == [("acme", 0), ("zed", 0)]

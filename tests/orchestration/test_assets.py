"""The definitions that Dagster loads, run as the UI runs them."""

import re
import runpy
from datetime import timedelta
from itertools import pairwise
from pathlib import Path

import dagster as dg
import duckdb
import pytest

from kds_etl.ledger.locks import LockTakenError
from kds_etl.ledger.records import Partition, utc_now
from kds_etl.orchestration import liveness, sensors
from kds_etl.orchestration.definitions import build_definitions
from kds_etl.orchestration.partitions import LANE_TAG, oldest_shown_date, partition_key, sync_tenants
from kds_etl.orchestration.resources import LakeResource, WarehouseResource
from tests.support.changes import postgres, ticket
from tests.support.site import tenant


@pytest.fixture(scope="module")
def loaded(new_site):
    site = new_site(tenant())
    site.send([ticket("c", 1, 1), postgres("c", 1, 2, spice="hot")])
    site.run()
    build_definitions(site.root, site.registry)
    return site.root


@pytest.fixture
def site(new_site, loaded):
    site = new_site(tenant(), like=loaded)
    site.definitions = build_definitions(site.root, site.registry)
    with dg.DagsterInstance.ephemeral() as site.instance:
        sync_tenants(site.instance, site.workspace, ["kds_cdc"])
        yield site


def materialize(site, layer=None, **options):
    job = site.definitions.resolve_job_def("kds_cdc")
    [day] = site.workspace.ledger.checkpoints.business_dates("kds_cdc", "acme")
    selection = [key for key in job.asset_layer.executable_asset_keys if key.path[0] == layer] or None
    before = len(site.workspace.ledger.batches("acme"))
    key = partition_key(Partition("kds_cdc", "acme", day))
    result = job.execute_in_process(instance=site.instance, partition_key=key, asset_selection=selection, **options)
    return result, [batch.stage for batch in site.workspace.ledger.batches("acme")[before:]]


def tick(site):
    sensor = site.definitions.resolve_sensor_def("kds_cdc_sensor")
    with (
        dg.build_sensor_context(
            instance=site.instance,
            definitions=site.definitions,
            resources={"queue": site.definitions.resources["queue"]},
        ) as context,
        dg.partition_loading_context(dynamic_partitions_store=site.instance),
    ):
        return sensor.evaluate_tick(context).run_requests


def test_one_graph_leads_from_raw_through_each_table_to_the_views(site):
    graph = site.definitions.resolve_asset_graph()
    path = [
        "raw/kds_cdc",
        "normalized/kds_cdc",
        "staging/kds_cdc__tickets",
        "curated/kds_tickets",
        "curated/kitchen_tickets",
    ]
    keys = [dg.AssetKey.from_user_string(name) for name in path]
    assert all(parent in graph.get(child).parent_keys for parent, child in pairwise(keys))
    assert graph.get(keys[-1]).is_virtual
    tickets = graph.get(keys[3])
    assert "dbt" in tickets.kinds
    assert tickets.description.startswith("One row per live ticket")
    lineage = tickets.metadata["dagster/column_lineage"]
    origins = [dg.TableColumnDep(keys[2], name) for name in ("bumped_at", "fired_at", "voided_at")]
    assert lineage.deps_by_column["ticket_seconds"] == origins
    assert all(node.description and node.kinds for node in graph.asset_nodes)


def test_materializing_by_hand_recomputes_the_partition_and_reports_checks(site):
    result, stages = materialize(site)
    assert stages == ["normalize_load", "load_to_staging", "staging_to_curated", "curated_to_s3"]
    checks = {(check.asset_key.path[-1], check.check_name): check for check in result.get_asset_check_evaluations()}
    assert [name for name, check in checks.items() if not check.passed] == [("kds_cdc", "input_quality")]
    assert "spice" in checks["kds_cdc", "input_quality"].description


def test_a_table_shows_its_whole_size_and_work_done_again_is_no_change(site):
    def shown():
        materialize(site)
        latest = site.instance.get_latest_materialization_event(dg.AssetKey(["curated", "kds_tickets"]))
        metadata = latest.asset_materialization.metadata
        return [
            metadata[name].value for name in ("dagster/row_count", "rows_deleted", "rows_written", "data_changed_at")
        ]

    first = shown()
    assert (first[:3], shown()) == ([1, 1, 1], first)
    site.send([ticket("u", 1, 3, channel="window")])
    site.intake()
    assert shown()[3] > first[3]


def test_a_day_before_the_window_is_run_by_the_windows_first_partition(site, monkeypatch):
    site.send([ticket("c", 2, 3)])
    site.intake()
    tomorrow = utc_now().date() + timedelta(days=1)
    monkeypatch.setattr(sensors, "oldest_shown_date", lambda *_: tomorrow)
    [request] = tick(site)
    assert request.partition_key == f"{tomorrow}|acme"
    job = site.definitions.resolve_job_def("kds_cdc")
    job.execute_in_process(instance=site.instance, partition_key=request.partition_key, tags=request.tags)
    assert (site.rows("select count(*) from kds_tickets"), tick(site)) == ([(2,)], [])


@pytest.mark.parametrize("tenants", [1, 91, 1000])
def test_the_window_keeps_within_dagsters_advised_limit(new_site, tenants):
    site = new_site("".join(tenant(f"t{n}") for n in range(tenants)))
    site.edit("kds_etl.toml", "2025-01-01", "2001-01-01")
    days = (utc_now().date() - oldest_shown_date(site.workspace, "kds_cdc")).days
    assert 7 < days <= min(100_000 / tenants, 1100)


def test_one_layer_runs_alone_and_leaves_the_later_ones_pending(site):
    assert tick(site) == []
    assert materialize(site, "staging")[1] == ["load_to_staging"]
    assert [request.tags[LANE_TAG] for request in tick(site)] == ["acme.kds_cdc"]
    assert materialize(site, "curated")[1] == ["staging_to_curated"]
    assert site.rows("select count(*) from kds_tickets") == [(1,)]


def test_counts_that_do_not_add_up_fail_the_check_and_the_run(site):
    with site.workspace.ledger.engine.begin() as connection:
        connection.exec_driver_sql("update checkpoints set received = 3 where stage = 'extract_raw'")
    result, _ = materialize(site, "published", raise_on_error=False)
    assert (result.success, [check.passed for check in result.get_asset_check_evaluations()]) == (False, [False])


def test_the_sensor_finds_a_new_tenant_and_waits_for_a_run_until_its_process_is_dead(site, monkeypatch):
    site.configure(tenant() + tenant("zed"))
    site.send([ticket("c", 1, 1, db="zed")])
    [request] = tick(site)
    assert request.partition_key == f"{utc_now().date()}|zed"
    tags = request.tags | {liveness.SOURCE_TAG: "kds_cdc"}
    run = site.instance.add_run(dg.DagsterRun("kds_cdc", tags=tags, status=dg.DagsterRunStatus.STARTED))
    with liveness.marked_alive(site.workspace, run.run_id):
        assert tick(site) == []
    assert len(tick(site)) == 1
    assert site.instance.get_run_by_id(run.run_id).is_failure


def test_a_run_of_dagsters_own_job_is_tagged_so_that_it_is_tidied_and_pruned(site):
    [day] = site.workspace.ledger.checkpoints.business_dates("kds_cdc", "acme")
    result = site.definitions.resolve_implicit_global_asset_job_def().execute_in_process(
        instance=site.instance,
        partition_key=partition_key(Partition("kds_cdc", "acme", day)),
        asset_selection=[dg.AssetKey(["published", "kds_cdc"])],
    )
    assert site.instance.get_run_by_id(result.run_id).tags[liveness.SOURCE_TAG] == "kds_cdc"


def test_the_documented_asset_reads_a_tenants_warehouse_under_its_lock_and_cannot_write(site, monkeypatch):
    site.send([ticket("c", 2, 3, fired_at="2026-03-03T18:00:00Z", bumped_at="2026-03-03T19:00:00Z")])
    site.run()
    page = (Path(__file__).parents[2] / "docs/dagster.md").read_text()
    (path := site.root / "slow_tickets.py").write_text(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1])
    monkeypatch.setenv("KDS_ETL_HOME", str(site.root))
    own, day = runpy.run_path(str(path))["defs"], utc_now().date()
    key = partition_key(Partition("kds_cdc", "acme", day))
    dg.materialize(own.assets, resources=own.resources, instance=site.instance, partition_key=key)
    assert len((site.root / f"slow_acme_{day}.csv").read_text().splitlines()) == 2
    with own.resources["duckdb"].get_connection("acme") as connection:
        with pytest.raises(duckdb.Error, match="read-only"):
            connection.execute("delete from curated.kds_tickets")
        with pytest.raises(LockTakenError), site.workspace.warehouse_lock("acme", wait=False):
            pass
    assert WarehouseResource().query("acme", "select count(*) as n from kds_tickets") == [{"n": 2}]
    assert LakeResource().get_lake().keys("curated/kds_tickets")

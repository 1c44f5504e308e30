from unittest import mock

import dagster as dg
import duckdb

from kds_etl.orchestration.instance import open_instance
from kds_etl.workers import follow as following
from tests.support.changes import ticket
from tests.support.processes import eventually, running
from tests.support.site import tenant


def test_a_worker_loads_what_arrives_follows_changes_and_stops_cleanly(new_site):
    site = new_site(tenant())

    def published(tenant_id):
        return site.workspace.ledger.batches(tenant_id, stage="curated_to_s3", status="succeeded")

    with running(site.root, "run", "kds_cdc", "--follow") as worker:
        site.send([ticket("c", 1, 1)])
        eventually(lambda: published("acme"))
        site.configure("[misspelt]")
        eventually(lambda: "misspelt: unknown" in worker.log.read_text())
        site.send([ticket("c", 1, 1, db="zed")])
        (site.root / "dbt_project/models/added.sql").write_text("select count(*) as n from {{ ref('kds_tickets') }}")
        site.configure(tenant() + tenant("zed").replace("timezone", 'export = "zed.duckdb"\ntimezone'))
        eventually(lambda: published("zed") and len(published("acme")) == 2)
        assert site.rows("from added", "zed") == site.rows("from added") == [(1,)]
        eventually((site.root / "zed.duckdb").exists)
        worker.terminate()
        assert worker.wait(60) == 0
    with duckdb.connect(site.root / "zed.duckdb", read_only=True) as export:
        assert export.execute("select count(*) from curated.kds_tickets").fetchall() == [(1,)]
    with open_instance(site.workspace) as instance:
        runs = instance.get_runs()
        assert {(run.job_name, run.status) for run in runs} == {("kds_cdc", dg.DagsterRunStatus.SUCCESS)}
        assert {batch.run_id for name in ("acme", "zed") for batch in published(name)} <= {run.run_id for run in runs}
        assert len(instance.get_materialized_partitions(dg.AssetKey(["curated", "kds_tickets"]))) == 2


def test_an_idle_worker_plans_once_a_turn_and_then_waits_for_input(new_site, monkeypatch):
    site = new_site(tenant())
    monkeypatch.setattr(following, "_POLL_SECONDS", 0.01)
    monkeypatch.setattr(following, "pending_partitions", plan := mock.Mock(wraps=following.pending_partitions))
    monkeypatch.setattr(following, "run_intake", intake := mock.Mock(wraps=following.run_intake))
    worker = following.Worker(site.workspace, site.registry["kds_cdc"], None, print)
    for _ in range(3):
        worker._turn()
    assert plan.call_count == 3
    assert [call.args[2].wait_seconds for call in intake.call_args_list] == [0, 0.01, 0.01]

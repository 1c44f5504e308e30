import dagster as dg

from kds_etl.orchestration.instance import open_instance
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
        site.configure(tenant() + tenant("zed"))
        eventually(lambda: published("zed") and len(published("acme")) == 2)
        assert site.rows("from added", "zed") == site.rows("from added") == [(1,)]
        worker.terminate()
        assert worker.wait(60) == 0
    with open_instance(site.workspace) as instance:
        assert [run.status for run in instance.get_runs()] == [dg.DagsterRunStatus.SUCCESS] * 3

"""Dagster learns of the command line's work from the ledger."""

import subprocess
import sys

import dagster as dg

from kds_etl.orchestration.instance import open_instance
from kds_etl.orchestration.partitions import partitions_definition
from tests.support.changes import ticket
from tests.support.site import tenant

KILLED_IN_ITS_REPORT = """
import os
from kds_etl.cli.main import main
from kds_etl.workers.launcher import Launcher

Launcher._report = lambda *_: os._exit(9)
main()
"""


def test_work_that_a_kill_left_unreported_is_reported_by_the_next_run_and_only_once(new_site):
    site = new_site(tenant())
    site.send([ticket("c", 1, 1)])
    killed = subprocess.run([sys.executable, "-c", KILLED_IN_ITS_REPORT, "run", "kds_cdc"], cwd=site.root, check=False)
    assert (killed.returncode, len(site.published("kds_tickets"))) == (9, 1)
    for _ in range(2):
        assert "Nothing was waiting" in site.cli("run", "kds_cdc").out
    with open_instance(site.workspace) as instance:
        [run] = instance.get_runs()
        [record] = instance.fetch_materializations(dg.AssetKey(["published", "kds_cdc"]), limit=9).records
    assert (run.is_success, record.run_id) == (True, run.run_id)
    assert {batch.run_id for batch in site.workspace.ledger.batches("acme")} == {run.run_id}


def test_a_failure_shows_on_its_layer_and_partition_until_a_run_succeeds(new_site):
    site = new_site(tenant())
    site.workspace.lake.put("curated", b"in the way")
    site.send([ticket("c", 1, 1)])
    site.cli("run", "kds_cdc", status=1)
    curated, published = dg.AssetKey(["curated", "kds_tickets"]), dg.AssetKey(["published", "kds_cdc"])
    with open_instance(site.workspace) as instance:
        [run], [key] = instance.get_runs(), instance.get_materialized_partitions(curated)
        partitions = partitions_definition("kds_cdc", site.workspace.settings.first_business_date)

        def shown():
            return [instance.get_status_by_partition(a, [key], partitions)[key].value for a in (curated, published)]

        assert (run.is_failure, shown()) == (True, ["MATERIALIZED", "FAILED"])
        site.workspace.lake.delete(["curated"])
        site.cli("run", "kds_cdc")
        assert shown() == ["MATERIALIZED", "MATERIALIZED"]

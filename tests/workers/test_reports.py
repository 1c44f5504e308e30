"""Dagster learns of the command line's work from the ledger."""

import sqlite3
import subprocess
import sys
import threading

import dagster as dg
import pytest

from kds_etl.errors import UsageError
from kds_etl.identity import Stage
from kds_etl.orchestration import reports
from kds_etl.orchestration.instance import open_instance
from kds_etl.orchestration.partitions import STAGES_TAG, partitions_definition
from kds_etl.pipeline.published_table import PublishedTable
from kds_etl.pipeline.recovery.planning import pending_partitions
from kds_etl.pipeline.runner import PartitionRun
from kds_etl.workers import launcher, processes, reporter
from tests.support.changes import ticket
from tests.support.processes import eventually
from tests.support.site import COMMAND, tenant

KILLED_IN_ITS_REPORT = """
import os
from kds_etl.cli.main import main
from kds_etl.workers.reporter import Reporter

Reporter.report = lambda *_: os._exit(9)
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


def test_an_instance_whose_creation_was_cut_short_is_made_again(new_site, monkeypatch):
    site = new_site(tenant())

    def cut_short(instance):
        with sqlite3.connect(site.root / "data/dagster/history/runs/index.db") as index:
            index.execute("drop table dynamic_partitions")
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(dg.DagsterInstance, "get_runs_count", cut_short)
        with pytest.raises(KeyboardInterrupt):
            open_instance(site.workspace)
    with open_instance(site.workspace) as instance:
        assert instance.get_dynamic_partitions("any") == []


def test_runs_that_dagster_made_after_our_first_try_failed_are_kept(new_site):
    site = new_site(tenant())
    good = (settings := site.root / "dagster.yaml").read_text()
    settings.write_text("storage: [")
    with pytest.raises(UsageError):
        open_instance(site.workspace)
    settings.write_text(good)
    with dg.DagsterInstance.from_config(str(site.root / "data/dagster")) as instance:
        dg.materialize([dg.asset(name="theirs")(lambda: 1)], instance=instance)
    with open_instance(site.workspace) as instance:
        assert instance.get_runs_count() == 1


def test_a_late_report_shows_the_partition_as_it_is_now(new_site):
    site, layers = new_site(tenant()), [["raw", "kds_cdc"], ["curated", "kds_tickets"], ["published", "kds_cdc"]]
    partitions = partitions_definition("kds_cdc", site.workspace.settings.first_business_date)

    def load_as_a_worker(n):
        site.send([ticket("c", n, n)])
        site.intake()
        processes.load(site.root, *pending_partitions(site.workspace, site.registry["kds_cdc"]))

    def shown():
        processes.report(site.root, "kds_cdc", "acme", set())
        with open_instance(site.workspace) as instance:
            [key] = instance.get_materialized_partitions(dg.AssetKey(layers[0]))
            return [instance.get_status_by_partition(dg.AssetKey(a), [key], partitions)[key].value for a in layers]

    load_as_a_worker(1)
    (published := site.root / "data/lake/curated").rename(away := site.root / "away")
    published.touch()
    load_as_a_worker(2)
    assert shown() == ["MATERIALIZED", "MATERIALIZED", "FAILED"]
    # A failure to publish does not keep new input waiting, and alone it is not tried again at once.
    assert pending_partitions(site.workspace, site.registry["kds_cdc"], unattended=True) == []
    site.send([ticket("c", 3, 3)])
    site.intake()
    [partition] = pending_partitions(site.workspace, site.registry["kds_cdc"], unattended=True)
    processes.load(site.root, partition)
    assert site.rows("select count(*) from kds_tickets") == [(3,)]
    published.unlink()
    away.rename(published)
    site.run()
    assert shown() == ["MATERIALIZED"] * 3


REPORTER_KILLED = """
import os, signal
from kds_etl.cli.main import main
from kds_etl.workers import reporter

command = os.getpid()
reporter._link = lambda: os.getpid() != command and os.kill(os.getpid(), signal.SIGKILL)
main()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="Elsewhere a thread reports")
def test_the_rows_load_though_the_process_that_reports_is_killed_and_the_next_run_reports_them(new_site):
    site = new_site(tenant())
    site.send([ticket("c", 1, 1)])
    command = [sys.executable, "-c", REPORTER_KILLED, "run", "kds_cdc"]
    done = subprocess.run(command, cwd=site.root, capture_output=True, text=True, check=False)
    assert (done.returncode, "reports to Dagster was killed" in done.stderr) == (1, True), done.stderr
    assert len(site.published("kds_tickets")) == 1
    subprocess.run([COMMAND, "run", "kds_cdc"], cwd=site.root, check=True)
    with open_instance(site.workspace) as instance:
        assert [run.is_success for run in instance.get_runs()] == [True]


@pytest.fixture
def report_begins_before_publishing(monkeypatch):
    """Every load counts as large, and its last stage waits until Dagster has been told of the others."""
    begun, events, run_stage = threading.Event(), reports._events, PartitionRun._run

    def telling(workspace, work, stages):
        yield from events(workspace, work, stages)
        begun.set()

    def waiting(run, stage):
        assert stage != Stage.CURATED_TO_S3 or begun.wait(120)
        return run_stage(run, stage)

    monkeypatch.setattr(launcher, "_FEW_ROWS", 1)
    monkeypatch.setattr(reports, "_events", telling)
    monkeypatch.setattr(PartitionRun, "_run", waiting)


@pytest.mark.usefixtures("report_begins_before_publishing")
def test_a_report_that_begins_while_a_load_is_published_is_one_whole_run(new_site):
    site = new_site(tenant())
    site.send([ticket("c", 1, 1)])
    site.cli("run", "kds_cdc")
    with open_instance(site.workspace) as instance:
        [run] = instance.get_runs()
        [record] = instance.fetch_materializations(dg.AssetKey(["published", "kds_cdc"]), limit=9).records
    assert (run.is_success, STAGES_TAG in run.tags) == (True, False)
    assert record.asset_materialization.metadata["rows_written"].value == 2
    assert {batch.run_id for batch in site.workspace.ledger.batches("acme")} == {run.run_id}


@pytest.mark.usefixtures("report_begins_before_publishing")
def test_a_report_that_has_begun_does_not_hide_a_failure_to_publish(new_site):
    site, published = new_site(tenant()), dg.AssetKey(["published", "kds_cdc"])
    partitions = partitions_definition("kds_cdc", site.workspace.settings.first_business_date)
    site.send([ticket("c", 1, 1)])
    site.intake()
    (site.root / "data/lake/curated").touch()
    site.cli("run", "kds_cdc", status=1)
    with open_instance(site.workspace) as instance:
        failed, begun = instance.get_runs()
        [key] = instance.get_materialized_partitions(dg.AssetKey(["curated", "kds_tickets"]))
        assert instance.get_status_by_partition(published, [key], partitions)[key].value == "FAILED"
        assert instance.fetch_materializations(published, limit=9).records == []
    assert (failed.is_failure, begun.tags[STAGES_TAG].split()) == (True, list(Stage.CURATED_TO_S3.earlier))
    assert [batch.run_id for batch in site.workspace.ledger.batches("acme")] == [*[begun.run_id] * 4, failed.run_id]


@pytest.mark.usefixtures("report_begins_before_publishing")
def test_a_report_that_has_begun_takes_no_credit_for_another_commands_work(new_site, monkeypatch):
    site, run_partition = new_site(tenant()), launcher.run_partition

    def followed_by_a_worker(workspace, adapter, partition, *rest):
        error = run_partition(workspace, adapter, partition, *rest)
        site.send([ticket("c", 2, 2), ticket("c", 3, 3)])
        site.intake()
        processes.load(site.root, partition)
        return error

    monkeypatch.setattr(launcher, "run_partition", followed_by_a_worker)
    site.send([ticket("c", 1, 1)])
    site.cli("run", "kds_cdc")
    with open_instance(site.workspace) as instance:
        later, own = instance.get_runs()
    assert [batch.run_id for batch in site.workspace.ledger.batches("acme")] == [own.run_id] * 5 + [later.run_id] * 5


@pytest.mark.usefixtures("report_begins_before_publishing")
def test_a_report_that_has_begun_ends_when_publishing_is_interrupted(new_site, monkeypatch):
    site = new_site(tenant())

    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(PublishedTable, "write_all", interrupt)
    site.send([ticket("c", 1, 1)])
    site.cli("run", "kds_cdc", status=1)
    with open_instance(site.workspace) as instance:
        [run] = instance.get_runs()
        assert instance.fetch_materializations(dg.AssetKey(["published", "kds_cdc"]), limit=9).records == []
    assert (run.is_finished, run.tags[STAGES_TAG].split()) == (True, list(Stage.CURATED_TO_S3.earlier))


@pytest.mark.usefixtures("report_begins_before_publishing")
def test_an_interrupt_just_as_a_report_begins_does_not_hang_the_command(new_site, monkeypatch):
    site, submit = new_site(tenant()), reporter.Reporter._submit

    def interrupted(self, task, *arguments):
        begun = submit(self, task, *arguments)
        if task is reporter._report_while_publishing:
            eventually(begun.running)
            raise KeyboardInterrupt
        return begun

    monkeypatch.setattr(reporter.Reporter, "_submit", interrupted)
    site.send([ticket("c", 1, 1)])
    assert "Aborted" in site.cli("run", "kds_cdc", status=1).err

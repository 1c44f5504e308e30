"""`kds-etl compact`, its schedule, and `kds-etl remove-tenant`."""

import io
from datetime import UTC, datetime, timedelta

import dagster as dg
import pytest
import sqlalchemy as sa

from kds_etl.identity import Stage
from kds_etl.lake.packs import PACK
from kds_etl.ledger.records import Partition, utc_now
from kds_etl.ledger.tables import metadata
from kds_etl.operations import compaction
from kds_etl.orchestration import retention
from kds_etl.orchestration.definitions import build_definitions
from kds_etl.orchestration.instance import open_instance
from kds_etl.orchestration.liveness import SOURCE_TAG
from tests.support.changes import postgres, service
from tests.support.site import tenant

ORDERS = "Order #,Opened,Amount\n1,3/3/26 11:05 AM,10.50\n"


@pytest.fixture(params=["embedded", "production"])
def make_site(request, new_site):
    if request.param == "embedded":
        return new_site
    cloud, new_cloud_site = map(request.getfixturevalue, ("cloud", "new_cloud_site"))
    return lambda settings: new_cloud_site(cloud, settings)


@pytest.fixture
def three_days_on(monkeypatch):
    return lambda: monkeypatch.setattr(compaction, "utc_now", lambda: utc_now() + timedelta(days=3))


def stored(site):
    keys = (key for layer in ("raw", "normalized") for key in site.workspace.lake.keys(layer))
    return [key for key in keys if "/business_date=" in key]


def add_run(instance, tenant_id="acme", status=dg.DagsterRunStatus.SUCCESS, source="kds_cdc"):
    tags = {"dagster/partition/tenant": tenant_id} | ({SOURCE_TAG: source} if source else {})
    return instance.add_run(dg.DagsterRun(job_name="job", tags=tags, status=status)).run_id


def test_a_closed_day_becomes_two_files_from_which_everything_can_be_done_again(make_site, three_days_on):
    site = make_site(tenant())
    for changes in service(2), [postgres("c", 8, 900), postgres("c", 9, 901, quantity="many")]:
        site.send(changes)
        site.run()
    rows, files, [package] = site.rows("select * from kds_ticket_items order by 2"), stored(site), site.failed()
    site.cli("compact")
    assert stored(site) == files
    three_days_on()
    [day] = site.workspace.ledger.checkpoints.business_dates("kds_cdc", "acme")
    for stages in Stage.NORMALIZE_LOAD.later, Stage.EXTRACT_RAW.later:
        site.cli("compact")
        assert [key.rsplit("/", 1)[1] for key in stored(site)] == [PACK, PACK]
        site.run_stages(Partition("kds_cdc", "acme", day), stages, recompute=True)
        assert site.rows("select * from kds_ticket_items order by 2") == rows
    assert [again.id for again in site.failed()] == [package.id]
    assert '"quantity": "many"' in site.cli("failed", "show", package.id).out


def test_unfinished_days_and_the_files_of_failed_packages_stay_as_they_are(new_site, three_days_on):
    site = new_site(f"{tenant(source='file_drop')}[tenants.acme.locations.7]")
    (folder := site.root / "data/dropbox/acme").mkdir(parents=True)
    (folder / "good.csv").write_text(ORDERS)
    (folder / "bad.csv").write_text("what,is\nthis,file\n")
    site.intake("file_drop")
    site.run_stages(Partition("file_drop", "acme", utc_now().date()), Stage.LOAD_TO_STAGING.earlier)
    three_days_on()
    assert "Packed 0" in site.cli("compact").out
    site.run("file_drop")
    site.cli("compact")
    [package], loose = site.failed(), stored(site)
    assert {*package.files, f"{package.details['diagnostics']}/diagnostics.xlsx"} <= set(loose)
    assert not any(key.endswith("good.csv") for key in loose)
    site.run_stages(Partition("file_drop", "acme", utc_now().date()), reset=True)
    assert site.rows("select order_number from toast_orders") == [("1",)]


def test_runs_are_kept_unless_asked_and_then_only_our_old_finished_ones_go(new_site, monkeypatch):
    site = new_site(tenant())
    with open_instance(site.workspace) as instance:
        old = add_run(instance)
        (own_file := site.root / f"data/dagster/history/runs/{old}.db").touch()
        # The newest that succeeded stays, also behind one that failed.
        others = {add_run(instance), add_run(instance, status=dg.DagsterRunStatus.FAILURE)}
        others |= {add_run(instance, status=dg.DagsterRunStatus.STARTED), add_run(instance, source=None)}

        class TenDaysOn(datetime):
            @classmethod
            def now(cls, zone):
                return datetime.now(UTC) + timedelta(days=10)

        monkeypatch.setattr(retention, "datetime", TenDaysOn)
        site.cli("compact")
        site.cli("compact", "--keep-runs-days", 11)
        assert set(instance.get_run_ids()) == {old, *others}
        site.configure(f"{tenant()}[retention]\ndaily = false")
        schedule = build_definitions(site.root, site.registry).resolve_schedule_def("retention_schedule")
        assert schedule.default_status == dg.DefaultScheduleStatus.STOPPED
        site.configure(f"{tenant()}[retention]\nkeep_runs_days = 9")
        definitions = build_definitions(site.root, site.registry)
        assert definitions.resolve_schedule_def("retention_schedule").default_status == dg.DefaultScheduleStatus.RUNNING
        own = definitions.resolve_job_def("retention").execute_in_process(instance=instance).run_id
        assert set(instance.get_run_ids()) == {own, *others}
        assert not own_file.exists()


def test_removing_a_tenant_needs_its_name_and_leaves_nothing_of_it_and_all_of_its_neighbour(make_site, monkeypatch):
    site = make_site(tenant() + tenant("acme_2"))
    site.send([*service(2), postgres("c", 9, 900, quantity="many"), *service(2, db="acme_2"), "nobody's"])
    site.run()
    site.send(service(1))
    site.intake()
    workspace = site.workspace

    def objects():
        return {key for folder in workspace.lake.folders() for key in workspace.lake.keys(folder)}

    def records():
        with workspace.ledger.engine.connect() as connection:
            return {str(row) for table in metadata.sorted_tables for row in connection.execute(sa.select(table))}

    with open_instance(workspace) as instance:
        add_run(instance)
        kept_run, before = add_run(instance, "acme_2"), (objects(), records())
        marks = ["'acme'", *(batch.batch_id for batch in workspace.ledger.batches("acme"))]
        site.cli("remove-tenant", "acme", "--confirm", "acme_2", status=2)
        site.cli("remove-tenant", "..", "--confirm", "..", status=2)
        assert (objects(), records()) == before

        monkeypatch.setattr("sys.stdin", io.StringIO("acme\n"))
        assert "failed/kds_cdc/unassigned, which may hold" in site.cli("remove-tenant", "acme").out
        assert objects() == {key for key in before[0] if "/tenant_id=acme/" not in key and "delta/acme/" not in key}
        assert records() == {row for row in before[1] if not any(mark in row for mark in marks)}
        assert instance.get_run_ids() == [kept_run]
    assert "Nothing was stored" in site.cli("remove-tenant", "acme", "--confirm", "acme").out
    assert [len(site.rows("select * from kds_tickets", name)) for name in ("acme", "acme_2")] == [0, 2]

"""Reprocessing is one job, is started only by a change that can alter rows, and outlasts lost raw."""

import shutil
from datetime import timedelta
from unittest import mock

import pytest

from kds_etl.identity import Stage
from kds_etl.ledger.records import utc_now
from kds_etl.pipeline.recovery.planning import pending_partitions
from tests.support.changes import postgres, snapshot, ticket
from tests.support.site import tenant

pytestmark = pytest.mark.usefixtures("without_reports")

SOURCES = "dbt_project/models/kds_cdc/_sources.yml"
DAYS = "select ticket_id, service_date::varchar from kds_tickets order by 1"
OLDEST = (utc_now() - timedelta(days=9)).date()
AUCKLAND = tenant(timezone="Pacific/Auckland")


@pytest.fixture(scope="module")
def loaded(new_site):
    site = new_site(tenant())
    by_age = {
        9: [ticket("c", 1, 1), ticket("c", 2, 2), ticket("c", 2, 2), postgres("c", 1, 3, spice="hot")],
        5: [ticket("d", 2, 4), ticket("c", 8, 5), ticket("c", 1, 1, channel="clash"), ticket("c", 9, 6, fired_at="?")],
        0: [ticket("c", 3, 7), postgres("c", 1, 3, spice="hot"), *snapshot([1, 3, 1], tables={})[:2]],
    }
    by_age[0][-1]["source"]["snapshot"] = "last"
    for days_ago, messages in by_age.items():
        moment = utc_now() - timedelta(days=days_ago)
        with mock.patch("kds_etl.sources.kds_cdc.intake.folder_queue.utc_now", return_value=moment):
            site.send(messages)
            site.run()
    site.cli("settle", "--tenant", "acme", "--keep")
    return site.root


@pytest.fixture
def site(new_site, loaded):
    site = new_site(tenant(), like=loaded)
    site.earlier = len(site.workspace.ledger.batches("acme"))
    return site


def stages_run(site):
    return [batch.stage for batch in site.workspace.ledger.batches("acme")[site.earlier :]]


def test_one_run_takes_every_date_and_readers_see_the_old_rows_until_one_commit(site):
    before = site.rows(DAYS)
    site.configure(AUCKLAND)
    site.edit("kds_etl.toml", "2025-01-01", str(utc_now().date() - timedelta(days=2)))
    assert "next run reprocesses it" in site.cli("status").out
    [partition] = pending_partitions(site.workspace, site.registry["kds_cdc"], dates=[OLDEST])
    assert stages_run(site) == []
    site.run_stages(partition, [Stage.NORMALIZE_LOAD, Stage.STAGING_TO_CURATED, Stage.CURATED_TO_S3])
    assert "load_to_staging has 3 days left" in site.cli("status").out
    assert (site.rows(DAYS), set(stages_run(site))) == (before, {Stage.NORMALIZE_LOAD})
    assert "reprocessing, raw batches left: 0" in site.cli("run", "kds_cdc").err
    assert stages_run(site)[3:] == [Stage.LOAD_TO_STAGING] * 3 + [Stage.STAGING_TO_CURATED, Stage.CURATED_TO_S3]
    assert site.rows(DAYS) == [("1", "2026-03-04"), ("3", "2026-03-04")]


def test_a_change_to_one_table_leaves_the_others_alone_and_a_note_changes_nothing(site):
    def untouched():
        files = [
            *site.root.glob("data/lake/curated/kds_tickets/**/*.parquet"),
            *site.root.glob("data/lake/*/**/tickets.*"),
        ]
        staged = site.rows("select rowid, * from staging.kds_cdc__tickets order by all")
        return {path: path.stat().st_mtime_ns for path in files}, staged, site.failed()

    before = untouched()
    site.edit(
        SOURCES,
        "channel, data_type: varchar(256)",
        "channel, description: How, data_type: varchar(256), config: {meta: {pii: false}}",
    )
    site.edit(
        SOURCES, "          - {name: note,", "          - {name: spice, data_type: text}\n          - {name: note,"
    )
    site.send([postgres("c", 5, 6000, table="stations", at=700)])
    site.cli("run", "kds_cdc")
    assert site.rows("select spice from staging.kds_cdc__ticket_items") == [("hot",)]
    assert site.published("kds_stations", "station_id") == [("5",)]
    assert (untouched(), site.problems()) == (before, [])


@pytest.mark.parametrize("layers", [["raw"], ["raw", "normalized"]])
def test_rows_outlast_their_raw_which_is_a_problem_until_it_is_back_or_dismissed(site, layers):
    folders = {
        layer: site.root / f"data/lake/{layer}/kds_cdc/tenant_id=acme/business_date={OLDEST}" for layer in layers
    }
    for layer, folder in folders.items():
        shutil.move(folder, site.root / layer)
    assert [(problem.kind, problem.subject) for problem in site.problems()] == [("raw_lost", str(OLDEST))]
    site.configure(AUCKLAND)
    site.send([ticket("c", 4, 6000, at=700)])
    site.cli("run", "kds_cdc")
    assert site.rows("select count(*) from kds_ticket_items") == [(1,)]
    assert site.rows(DAYS) == [(key, "2026-03-04") for key in "134"]
    assert str(OLDEST) in site.cli("status", status=1).out
    if layers == ["raw"]:
        shutil.move(site.root / "raw", folders["raw"])
        site.cli("run", "kds_cdc")
    else:
        site.cli("dismiss", "raw_lost", "--tenant", "acme")
    site.cli("status")


def test_published_files_that_are_gone_are_written_again(site):
    next(site.root.glob("data/lake/curated/kds_tickets/*/*/data.parquet")).unlink()
    shutil.rmtree(site.root / "data/lake/curated/kds_stations")
    assert "lacks 2 published files" in site.cli("status", status=1).out
    site.cli("run", "kds_cdc")
    assert (len(site.published("kds_tickets")), stages_run(site), site.problems()) == (2, [Stage.CURATED_TO_S3], [])

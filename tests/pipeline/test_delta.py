"""Each published table is also a Delta table, read back here with Polars."""

import os
import shutil
import time
from datetime import UTC, datetime

import polars as pl
import pytest
from deltalake import DeltaTable

from kds_etl.errors import KdsEtlError
from kds_etl.lake import day_parts, delta
from kds_etl.lake.delta import Delta
from kds_etl.pipeline.published_table import PublishedTable
from tests.support.changes import millis, postgres, ticket
from tests.support.mishaps import dying_after
from tests.support.site import tenant

DAY = 86_400


def read(site, table="kds_tickets", tenant_id="acme", version=None):
    lake = site.workspace.lake
    url, options = lake.url(f"delta/{tenant_id}/{table}"), lake.storage_options() or None
    rows = pl.read_delta(url, version=version, storage_options=options).rows()
    plain = (tuple(v.replace(tzinfo=None) if isinstance(v, datetime) else v for v in row) for row in rows)
    return sorted(plain, key=str)


def assert_same(site, tenant_id="acme"):
    for table in "kds_stations", "kds_tickets", "kds_ticket_items", "kds_ticket_history":
        assert read(site, table, tenant_id) == sorted(site.rows(f"select * from {table}", tenant_id), key=str)


def load(site, *changes):
    site.send(changes)
    site.run()


@pytest.mark.parametrize("where", ["folder", "s3"])
def test_each_version_is_the_whole_table(new_site, aws, monkeypatch, where):
    for name, value in {"ROWS": 1, "LEAST_BYTES": 0}.items():
        monkeypatch.setattr(day_parts, name, value)
    aws("s3").create_bucket(Bucket="delta-lake")
    site = new_site('lake = "s3://delta-lake/a"\n' + tenant() if where == "s3" else 'lake = "my lake é"\n' + tenant())
    load(site, ticket("c", 1, 1), ticket("c", 2, 2, fired_at=None), postgres("c", 1, 3))
    first = read(site)
    load(site, ticket("c", 3, 4))
    load(site, ticket("c", 4, 5))
    assert_same(site)
    load(site, ticket("u", 1, 6, fired_at=millis(DAY)), ticket("d", 2, 7))
    assert_same(site)
    assert (len(first), read(site, version=0)) == (2, first)


def test_a_file_is_stored_once_and_the_table_follows_losses_edits_and_the_tenant(new_site):
    site = new_site(tenant())
    load(site, ticket("c", 1, 1))
    folder = site.root / "data/lake/delta/acme/kds_tickets"
    assert [path.stat().st_nlink for path in folder.glob("service_date=*/*")] == [2]
    assert DeltaTable(folder).protocol().min_reader_version == 1
    load(site, ticket("c", 5, 5))
    for pattern in "service_date=*/*", "_delta_log/*.json", "_delta_log", "../kds_tickets":
        lost = max(folder.glob(pattern), key=lambda path: path.stat().st_mtime_ns)
        shutil.rmtree(lost.resolve()) if lost.is_dir() else lost.unlink()
        assert "lost" in site.cli("status", "--json", status=1).out
        site.run()
        assert_same(site)
    site.configure("delta = false\n" + tenant())
    load(site, ticket("c", 2, 2))
    assert not folder.exists()
    site.configure(tenant("west", settings='databases = ["acme"]'))
    site.cli("rename-tenant", "acme", "west")
    assert_same(site, "west")
    assert [path.name for path in folder.parents[1].iterdir()] == ["west"]


def test_a_lost_commit_is_not_hidden_by_the_next_and_a_damaged_table_holds_up_no_other(new_site):
    site = new_site(tenant())
    load(site, ticket("c", 1, 1), postgres("c", 1, 2, table="stations"))
    load(site, ticket("c", 2, 3))
    max(site.root.glob("data/lake/delta/acme/kds_tickets/_delta_log/*.json")).unlink()
    max(site.root.glob("data/lake/delta/acme/kds_stations/_delta_log/*.json")).write_text("damaged")
    with pytest.raises(KdsEtlError, match=r"kds_stations failed(?s:.*)delete that folder"):
        load(site, ticket("c", 3, 4, fired_at=millis(DAY)), postgres("c", 2, 5, table="stations"))
    assert len(read(site)) == len(site.published("kds_tickets")) == 3
    shutil.rmtree(site.root / "data/lake/delta/acme/kds_stations")
    site.run()
    assert_same(site)


def test_a_table_that_becomes_a_view_is_no_longer_published(new_site):
    site = new_site(tenant())
    load(site, ticket("c", 1, 1))
    for layer in "curated/station_performance/tenant_id=acme", "delta/acme/station_performance":
        site.workspace.lake.put(f"{layer}/data.parquet", b"from when it was a table")
    load(site, ticket("c", 2, 2))
    assert list(site.root.glob("data/lake/**/station_performance")) == []


def test_a_kill_between_the_two_publications_is_mended(new_site):
    site = new_site(tenant())
    load(site, ticket("c", 1, 1))
    for n, kind in enumerate(
        [(PublishedTable, "_write_small"), (type(site.workspace.lake), "link"), (Delta, "commit")]
    ):
        with dying_after(1, [kind]):
            load(site, ticket("u", 1, n + 2, fired_at=millis((n + 1) * DAY)))
        assert len(read(site)) == 1
        site.run()
        assert_same(site)


def test_a_new_shape_and_types_that_delta_lacks(new_site):
    site = new_site(tenant())
    workspace = site.workspace
    odd = (
        "time '01:02:03' as t, [1] as l, sum(1) as h, 1::ubigint as u, timestamp_ns '2026-01-01' as n, 0.5::float as f"
    )
    with workspace.warehouse(workspace.settings.tenant("acme")) as warehouse:
        for select, by_day in ("1 as a, date '2026-01-01' as service_date", True), (odd, False):
            warehouse.execute(f"create or replace table main.t as select {select}")
            columns = warehouse.describe("main.t").columns
            PublishedTable(workspace, warehouse, "acme", "t", "main.t", columns).write_all(by_day=by_day)
    assert read(site, "t") == [("01:02:03", "[1]", 1, 1, datetime(2026, 1, 1, tzinfo=UTC).replace(tzinfo=None), 0.5)]


def test_old_versions_and_their_log_are_cleared_and_recent_ones_stay(new_site, monkeypatch):
    site, long_ago = new_site(tenant()), time.time() - 2 * DAY
    with monkeypatch.context() as patch:
        patch.setattr(delta, "time", type("Clock", (), {"time": staticmethod(lambda: long_ago)}))
        for n in 1, 2, 3:
            load(site, ticket("c", n, n))
    folder = site.root / "data/lake/delta/acme/kds_tickets"
    (folder / "service_date=2026-03-03/left-by-a-kill.parquet").touch()
    for path in folder.glob("*/*"):
        os.utime(path, (long_ago, long_ago))
    load(site, ticket("c", 4, 4))
    site.cli("compact")
    assert_same(site)
    # The file that was replaced just now is old, and a reader may still be at it.
    assert len(list(folder.glob("service_date=*/*"))) == 2
    assert not (folder / f"_delta_log/{0:020}.json").exists()

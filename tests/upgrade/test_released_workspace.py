"""A workspace of release 0.1.0, whose owner edited the sources file, needs no step beyond `init --upgrade`."""

import shutil
import tarfile
from decimal import Decimal
from pathlib import Path

import pytest

from kds_etl.sources.registry import REGISTRY
from tests.support.mishaps import lose_ledger
from tests.support.site import Site
from tests.upgrade.make_workspace import SETTINGS


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    root = tmp_path_factory.mktemp("released")
    with tarfile.open(Path(__file__).with_name("workspace-0.1.0.tar.xz")) as archive:
        archive.extractall(root, filter="data")
    site = Site(root, SETTINGS.partition("\n")[2], REGISTRY)
    site.before = site.rows("select ticket_id from kds_tickets order by 1")
    site.upgraded = site.cli("init", "--upgrade").out
    for source in ("kds_cdc", "file_drop"):
        site.cli("run", source)
    return site


def assert_whole(site):
    assert sorted(site.published("kds_tickets", "ticket_id")) == [("1",), ("2",)]
    newest = "select guests from staging.kds_cdc__tickets where id = '1' order by _cdc_position desc limit 1"
    assert site.rows(newest) == [(9,)]
    assert site.rows("select count(*) from kds_ticket_history") == [(7,)]
    assert site.rows("select net_sales from toast_orders order by 1") == [(Decimal(5),), (Decimal(7),)]
    assert sorted(package.count for package in site.failed()) == [1, 2]
    site.cli("status")


def test_it_opens_whole_and_its_history_is_put_in_order(site):
    assert site.before == [("1",), ("2",), ("3",)]
    assert "_sources.yml: edited here, so left alone" in site.upgraded
    assert_whole(site)


def test_it_can_then_be_recovered_from_its_lake_alone(site, new_site):
    copy = new_site(SETTINGS.partition("\n")[2], like=site.root)
    copy.cli("compact")
    lose_ledger(copy)
    for folder in ("warehouse", "lake/normalized", "lake/curated"):
        shutil.rmtree(copy.root / "data" / folder)
    assert "kds-etl recover" in copy.cli("query", "--tenant", "acme", "select 1", status=1).err
    copy.cli("recover")
    assert_whole(copy)

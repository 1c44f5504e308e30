"""Other users of the machine, and a disk that they have filled."""

import stat
import subprocess

import pytest

from kds_etl.ledger.database import sqlite_engine
from tests.support.changes import ticket
from tests.support.exports import order, orders_csv
from tests.support.site import COMMAND, tenant

PRIVATE = ["lake/raw", "lake/inbox", "lake/failed", "diagnostics", "ledger.sqlite"]
OPEN = ["queue", "dropbox/acme", "lake/curated"]


@pytest.fixture
def site(new_site):
    site = new_site(tenant() + "[tenants.acme.file_drop]\n" + tenant("zed"))
    site.send([ticket("c", 1, 1), "junk"])
    site.run()
    site.run("file_drop")
    (site.root / "data/dropbox/acme/orders.csv").write_bytes(orders_csv(order(1, "lots")))
    for owner in (["--tenant", "acme"], []):
        site.cli("validate", site.root / "data/dropbox/acme/orders.csv", *owner, status=1)
    return site


def test_input_is_private_in_new_and_existing_workspaces_and_the_rest_is_not(site):
    def open_to_all():
        return [name for name in PRIVATE + OPEN if (site.root / "data" / name).stat().st_mode & stat.S_IROTH]

    assert open_to_all() == OPEN
    for name in PRIVATE:
        (site.root / "data" / name).chmod(0o755)
    (site.root / "data/lake/failed").chmod(0o750)
    site.cli("status")
    assert (open_to_all(), stat.S_IMODE((site.root / "data/lake/failed").stat().st_mode)) == (OPEN, 0o750)


def test_removing_a_tenant_takes_its_diagnostics(site):
    (other := site.root / "other.csv").write_bytes(orders_csv(order(1, "lots")))
    site.cli("validate", other, status=1)
    *_, kept = sorted(site.root.glob("data/diagnostics/*"))
    site.cli("remove-tenant", "acme", "--confirm", "acme")
    assert list(site.root.glob("data/diagnostics/*")) == [kept]


def test_status_answers_when_no_file_can_grow(site):
    sqlite_engine(site.root / "data/ledger.sqlite").dispose()
    done = subprocess.run(
        ["sh", "-c", 'ulimit -f 0; exec "$0" status', COMMAND], cwd=site.root, capture_output=True, text=True
    )
    assert (done.returncode, "is full" in done.stdout, "acme" in done.stdout, done.stderr) == (1, True, True, "")

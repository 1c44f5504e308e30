"""A ledger or a lake that was changed without its contents."""

import shutil

import pytest

from kds_etl.errors import KdsEtlError
from kds_etl.pipeline.planning import pending_partitions
from tests.support.changes import ticket
from tests.support.site import tenant


@pytest.mark.parametrize(
    ("setting", "earlier", "message"),
    [("ledger", "data/ledger.sqlite", "knows nothing of"), ("lake", "data/lake", "copy the earlier lake")],
)
def test_runs_wait_until_the_history_is_back(new_site, setting, earlier, message):
    site = new_site(tenant())
    site.send([ticket("c", 1, 1)])
    site.run()
    site.configure(f'{setting} = "data/new"\n{tenant(timezone="UTC")}')
    site.send([ticket("c", 2, 2)])
    with pytest.raises(KdsEtlError, match=message):
        site.run()
    assert pending_partitions(site.workspace, site.registry["kds_cdc"], unattended=True) == []
    assert message in site.cli("status", status=1).out
    assert message in site.cli("doctor", status=1).out

    if setting == "lake":
        shutil.copytree(site.root / earlier, site.root / "data/new", dirs_exist_ok=True)
    else:
        site.edit("kds_etl.toml", "data/new", earlier)
    site.run()
    assert sorted(site.published("kds_tickets", "ticket_id")) == [("1",), ("2",)]
    site.cli("status")


def test_a_ledger_that_cannot_be_read_is_a_message(new_site):
    site = new_site(f'ledger = "dagster.yaml"\n{tenant()}')
    assert "the ledger or Dagster's storage cannot be used" in site.cli("batches", "--tenant", "acme", status=1).err

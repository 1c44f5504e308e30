"""The real Dagster daemon and web server, as `kds-etl dev` starts them."""

import pytest

from tests.support.changes import ticket
from tests.support.processes import eventually, free_port, running
from tests.support.site import tenant


@pytest.fixture(scope="module")
def site(new_site):
    site = new_site(tenant())
    site.port = free_port()
    with running(site.root, "dev", "--port", site.port):
        yield site


def test_a_queued_message_reaches_curated_with_no_manual_step(site):
    site.send([ticket("c", 1, 1)])
    [batch] = eventually(lambda: site.workspace.ledger.batches("acme", stage="curated_to_s3", status="succeeded"))
    assert (batch.trigger, site.rows("select ticket_id from kds_tickets")) == ("sensor", [("1",)])

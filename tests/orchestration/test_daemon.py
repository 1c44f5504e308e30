"""The real Dagster daemon and web server, as `kds-etl dev` starts them."""

from datetime import timedelta

import pytest
import requests

from kds_etl.ledger.records import utc_now
from tests.support.changes import ticket
from tests.support.processes import eventually, free_port, running
from tests.support.site import tenant


@pytest.fixture(scope="module")
def site(new_site):
    site = new_site(tenant())
    site.first_date = utc_now().date() - timedelta(days=2)
    site.edit("kds_etl.toml", "2025-01-01", str(site.first_date))
    site.url = f"http://127.0.0.1:{(port := free_port())}"
    with running(site.root, "dev", "--port", port):
        yield site


@pytest.fixture(scope="module")
def published(site):
    site.send([ticket("c", 1, 1)])
    return eventually(lambda: site.workspace.ledger.batches("acme", stage="curated_to_s3", status="succeeded"))[0]


def ask(site, query):
    return str(requests.post(f"{site.url}/graphql", json={"query": query}).json()["data"])


def asset(site, name, fields):
    key = f'{{path: ["curated", "{name}"]}}'
    return ask(site, f"{{ assetNodeOrError(assetKey: {key}) {{ ... on AssetNode {{ {fields} }} }} }}")


def test_a_queued_message_reaches_curated_with_no_manual_step(site, published):
    assert (published.trigger, site.rows("select ticket_id from kds_tickets")) == ("sensor", [("1",)])


def test_a_partition_is_reset_from_the_lineage_graph_in_a_browser(site, published, page):
    page.goto(f"{site.url}/asset-groups")
    page.get_by_text("curated_kds_cdc").first.wait_for()
    page.locator(".CodeMirror").click()
    page.keyboard.type('group:"*_kds_cdc"\n')
    page.get_by_role("button", name="Materialize all\N{HORIZONTAL ELLIPSIS}").click(modifiers=["Shift"])
    launchpad, key = page.get_by_role("dialog"), f"{published.business_date}|acme"

    def offered():
        """The list is drawn anew, and closes, when its keys arrive."""
        launchpad.get_by_role("combobox", name="Partition").click()
        return page.get_by_text(key).is_visible()

    eventually(offered)
    page.get_by_text(key).click()
    launchpad.get_by_text("partition/tenant: acme").wait_for()
    launchpad.locator(".CodeMirror").get_by_text("false").dblclick()
    page.keyboard.type("true")
    launchpad.locator(".CodeMirror").get_by_text("true").wait_for()
    launchpad.get_by_role("button", name="Materialize").click()

    [batch] = eventually(lambda: site.workspace.ledger.batches("acme", stage="curated_to_s3", trigger="manual"))
    page.goto(f"{site.url}/runs/{batch.run_id}")
    page.get_by_text("Success", exact=True).wait_for()
    config = f'{{ runOrError(runId: "{batch.run_id}") {{ ... on Run {{ runConfigYaml }} }} }}'
    assert "force_reset: true" in ask(site, config)
    page.goto(f"{site.url}/assets/curated/kds_tickets")
    page.get_by_text("From staging.kds_cdc__tickets (bumped_at, fired_at, voided_at).").wait_for()


def test_a_new_model_and_a_new_tenant_appear_without_a_restart_and_with_no_gap(site, published):
    (site.root / "dbt_project/models/marts/channels.sql").write_text(
        "{{ config(materialized='view') }} select distinct channel from {{ ref('kitchen_tickets') }}"
    )
    with (site.root / "kds_etl.toml").open("a") as settings:
        settings.write(tenant("zed"))
    eventually(lambda: "kitchen_tickets" in asset(site, "channels", "dependencyKeys { path }"))
    key = f"{site.first_date}|zed"
    empty_day = f'assetMaterializations(partitions: ["{key}"]) {{ partition }}'
    eventually(lambda: key in asset(site, "kds_tickets", empty_day))
    assert key in asset(site, "kds_tickets", "partitionKeys")

"""The real Dagster daemon and web server, as `kds-etl dev` starts them."""

from datetime import timedelta

import pytest
import requests

from kds_etl.ledger.records import utc_now
from tests.support.changes import ticket
from tests.support.processes import eventually, free_port, running
from tests.support.site import tenant

SHOWN_CHECKS = "assetChecksOrError { ... on AssetChecks { checks { executionForLatestMaterialization { status } } } }"
# A table over a view, and tables of two sources that read each other's.
MARTS = {
    "over_a_view": ("kds_cdc", ["station_performance"]),
    "over_brink": ("kds_cdc", ["brink_orders"]),
    "over_kds": ("brink_pos", ["brink_orders", "kds_tickets"]),
}


@pytest.fixture(scope="module")
def site(new_site):
    site = new_site(tenant() + tenant("north") + tenant("south"))
    for name, (source, parents) in MARTS.items():
        config = f"{{{{ config(materialized='table', meta={{'source': '{source}'}}) }}}}"
        tables = ", ".join(f"{{{{ ref('{parent}') }}}}" for parent in parents)
        (site.root / f"dbt_project/models/marts/{name}.sql").write_text(f"{config} select count(*) as n from {tables}")
    # An ordinary model, which reaches the source's tables only through a view.
    (site.root / "dbt_project/models/marts/hooked.sql").write_text(
        "{{ config(materialized='table', post_hook='select 1') }} select * from {{ ref('station_performance') }}"
    )
    site.first_date = utc_now().date() - timedelta(days=2)
    site.edit("kds_etl.toml", "2025-01-01", str(site.first_date))
    site.url = f"http://127.0.0.1:{(port := free_port())}"
    with running(site.root, "dev", "--port", port) as process:
        site.log = process.log
        yield site


@pytest.fixture(scope="module")
def published(site):
    site.send([ticket("c", 1, 1)])
    return eventually(lambda: site.workspace.ledger.batches("acme", stage="curated_to_s3", status="succeeded"))[0]


def ask(site, query):
    return str(requests.post(f"{site.url}/graphql", json={"query": query}).json()["data"])


def asset(site, name, fields, layer="curated"):
    key = f'{{path: ["{layer}", "{name}"]}}'
    return ask(site, f"{{ assetNodeOrError(assetKey: {key}) {{ ... on AssetNode {{ {fields} }} }} }}")


def test_a_queued_message_reaches_curated_with_no_manual_step(site, published):
    assert (published.trigger, site.rows("select ticket_id from kds_tickets")) == ("sensor", [("1",)])


def test_the_sensor_has_dbt_build_the_ordinary_models(site, published):
    assert eventually(lambda: "'numMaterialized': 0" not in asset(site, "hooked", "partitionStats { numMaterialized }"))
    eventually(lambda: "SUCCEEDED" in asset(site, "hooked", SHOWN_CHECKS))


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


@pytest.mark.long
def test_a_backfill_from_the_lineage_graph_covers_several_tenants_and_dates(site, published, page):
    page.goto(f"{site.url}/asset-groups")
    page.get_by_text("curated_kds_cdc").first.wait_for()
    page.locator(".CodeMirror").click()
    page.keyboard.type('group:"*_kds_cdc"\n')
    page.get_by_role("button", name="Materialize all\N{HORIZONTAL ELLIPSIS}").click()
    dialog = page.get_by_role("dialog")
    dialog.get_by_role("textbox").first.fill(f"[{published.business_date - timedelta(1)}...{published.business_date}]")
    dialog.get_by_text("Select a partition or create one").click()
    for name in "acme", "north":
        page.get_by_text(name, exact=True).first.click()
    dialog.get_by_text("Partition selection").click()
    dialog.get_by_role("button", name="Launch backfill").click()
    backfills = "{ partitionBackfillsOrError { ... on PartitionBackfills { results { status } } } }"
    eventually(lambda: "COMPLETED" in ask(site, backfills), seconds=240)
    assert "COMPLETED_SUCCESS" in ask(site, backfills)
    assert asset(site, "over_a_view", "partitionStats { numMaterialized }").endswith("4}}}")


def test_the_failing_tenant_is_named_and_its_check_fails_until_the_input_is_dismissed(site, published, page):
    def quality():
        return asset(site, "kds_cdc", SHOWN_CHECKS, layer="normalized")

    def needing_attention():
        page.reload()
        return page.locator("tr", has_text="needs attention").locator("td").last.inner_text().strip()

    def runs():
        return len(site.workspace.ledger.batches("acme", stage="curated_to_s3", status="succeeded"))

    site.send([ticket("c", 1, 1, db="south", fired_at="soon")])
    eventually(site.failed)
    before = runs()
    site.send([ticket("c", 2, 2)])
    eventually(lambda: runs() > before and "FAILED" in quality())
    page.goto(f"{site.url}/assets")
    page.get_by_text("attention", exact=True).first.click()
    eventually(lambda: needing_attention() == "south")
    assert "1 set aside" in page.locator("tr", has_text="kds-etl failed list").inner_text()
    site.cli("failed", "dismiss", site.failed()[0].id)
    eventually(lambda: "SUCCEEDED" in quality() and needing_attention() == "Nothing")
    assert page.get_by_text("south").count() == 0


def test_a_mended_model_and_a_new_tenant_appear_without_a_restart(site, published):
    (model := site.root / "dbt_project/models/marts/channels.sql").write_text("select * from {{ ref('nothing') }}")
    eventually(lambda: "keeps its last good definitions" in site.log.read_text())
    model.write_text("select distinct channel from {{ ref('kitchen_tickets') }}")
    with (site.root / "kds_etl.toml").open("a") as settings:
        settings.write(tenant("zed"))
    eventually(lambda: "kitchen_tickets" in asset(site, "channels", "dependencyKeys { path }"))
    eventually(lambda: f"{site.first_date}|zed" in asset(site, "kds_tickets", "partitionKeys"))

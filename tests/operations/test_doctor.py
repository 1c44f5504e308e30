"""`kds-etl doctor`."""

import shutil

import pytest

from kds_etl.demo import brink
from kds_etl.demo.scenario import Kitchen
from kds_etl.sources.synthetic_kds.simulation import Restaurant
from tests.support.changes import ticket
from tests.support.iam import DEPLOY
from tests.support.processes import free_port
from tests.support.site import tenant

KITCHEN = Kitchen("acme", "Downtown", Restaurant("7", "UTC"), {})


def findings(site, status=0):
    return {finding["check"]: finding for finding in site.cli("doctor", "--json", status=status).json}


def not_ok(site, status=1):
    found = [finding for finding in findings(site, status).values() if finding["status"] != "ok"]
    assert all(finding["fix"] for finding in found)
    return {finding["check"]: finding["message"] for finding in found}


def test_a_healthy_workspace_passes_and_its_input_still_waits(new_site):
    site = new_site(tenant())
    queued = site.send([ticket("c", 1, 1)])
    found = findings(site)
    assert {finding["status"] for finding in found.values()} == {"ok"}
    assert (found["kds_cdc input"]["message"], queued.exists()) == ("1 waiting", True)
    assert site.workspace.lake.keys("transfers") == []


def test_a_proof_with_no_cluster_says_that_it_ran_nothing(new_site):
    found = {finding["check"]: finding for finding in new_site(tenant()).cli("doctor", "--prove", "--json").json}
    assert (found["proof"]["status"], "name no Redshift" in found["proof"]["message"]) == ("warning", True)


def test_wrong_settings_are_a_finding(new_site):
    said = new_site(tenant(timezone="Mars/Olympus")).cli("doctor", status=2)
    assert "failed  settings" in said.out
    assert "tenants.acme.timezone" in said.out


def test_a_damaged_warehouse_is_found(new_site):
    site = new_site(tenant())
    (path := site.root / "data/warehouse/acme/warehouse.duckdb").parent.mkdir(parents=True)
    path.write_text("not a database")
    assert list(not_ok(site)) == ["warehouse of acme"]


def test_a_broken_contract_and_an_error_of_any_library_are_findings(new_site, monkeypatch):
    site = new_site(tenant(source="file_drop"))
    (site.root / "contracts").mkdir()
    (site.root / "contracts/mine.yml").write_text("title: [")
    monkeypatch.setenv("DAGSTER_HOME", str(site.root / "absent"))
    found = not_ok(site)
    assert list(found) == ["Dagster", "file_drop of acme, contracts"]
    assert "mine.yml is not valid YAML" in found["file_drop of acme, contracts"]


def test_a_variable_that_dagster_lacks_is_named_by_any_command(new_site, monkeypatch, tmp_path):
    shutil.copy(DEPLOY / "dagster.yaml", tmp_path)
    monkeypatch.setenv("DAGSTER_HOME", str(tmp_path))
    site = new_site(tenant())
    for message in not_ok(site)["Dagster"], site.cli("compact", status=2).err:
        assert ("DAGSTER_POSTGRES_URL" in message, ".py" in message) == (True, False)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        (None, "not a folder"),
        ("storage: [", "dagster.yaml cannot be used"),
        ("storage: {postgres: {postgres_url: 'postgresql+psycopg://etl@127.0.0.1:9/x'}}", "postgresql+psycopg2://"),
    ],
)
def test_a_dagster_home_that_cannot_be_used_is_explained(new_site, monkeypatch, tmp_path, settings, cause):
    if settings:
        (tmp_path / "dagster.yaml").write_text(settings)
    monkeypatch.setenv("DAGSTER_HOME", str(tmp_path if settings else tmp_path / "absent"))
    site = new_site(tenant())
    site.send([ticket("c", 1, 1)])
    assert cause in site.cli("run", "kds_cdc", status=2).err


def test_each_brink_location_is_tried_and_no_token_is_shown(new_site, monkeypatch):
    monkeypatch.setenv("WRONG", "wrong-token")
    with brink.serving([KITCHEN]) as url:
        tokens = f'{{ 7 = "{brink.location_variable(KITCHEN)}", 8 = "WRONG", 9 = "UNSET" }}'
        table = f'url = "{url}"\naccess_token_env = "{brink.ACCESS_VARIABLE}"\nlocation_token_env = {tokens}'
        found = findings(new_site(tenant(source="brink_pos", settings=table)), status=1)
    good, wrong, unset = (found[f"brink_pos of acme, location {n}"] for n in "789")
    assert (good["status"], wrong["status"], unset["status"]) == ("ok", "failed", "failed")
    assert "access denied" in wrong["message"]
    assert "UNSET is not set" in unset["message"]
    assert "wrong-token" not in str(found)


def test_production_passes_after_a_row_has_gone_through_the_lake(cloud, new_cloud_site, production_dagster):
    site = new_cloud_site(cloud, tenant(source="file_drop", settings=f'folder = "s3://{cloud.bucket}/drop"'))
    assert not_ok(site, status=0) == {}
    assert {"unload", "copy"} <= {sql.split()[0] for sql in cloud.redshift.statements}
    assert site.workspace.lake.folders() == []


def test_schemas_that_are_anothers_or_gone_are_found(cloud, new_cloud_site):
    site = new_cloud_site(cloud, tenant())
    site.send([ticket("c", 1, 1)])
    site.run()
    assert list(not_ok(site, status=0)) == ["several machines"]
    cloud.redshift.fail_next(r"select \* from .*etl_state", "42501", "permission denied for schema staging_acme")
    assert "permission denied" in not_ok(site)["warehouse of acme"]
    cloud.redshift.server.run(cloud.redshift.database, "drop schema staging_acme, curated_acme cascade")
    assert "lacks the rows of kds_cdc" in not_ok(site)["warehouse of acme"]
    assert "is gone" in site.cli("query", "--tenant", "acme", "select * from kds_tickets", status=1).err
    site.cli("run", "kds_cdc", "--tenant", "acme")
    assert site.rows("select ticket_id from kds_tickets") == [("1",)]


def test_redshifts_missing_right_to_the_lake_and_local_parts_are_found(cloud, new_cloud_site):
    cloud.redshift.fail_next("unload", "XX000", "S3ServiceException: Access Denied")
    assert not_ok(new_cloud_site(cloud, tenant())) == {
        "redshift.main UNLOAD and COPY": "S3ServiceException: Access Denied",
        "several machines": "Only this machine has the input of kds_cdc, Dagster's runs.",
    }


@pytest.mark.usefixtures("production_dagster")
def test_every_broken_service_is_reported_in_one_go(cloud, new_cloud_site, moto_endpoint, monkeypatch):
    site = new_cloud_site(cloud, f'[kds_cdc]\nqueue = "{moto_endpoint}/123456789012/absent"\n{tenant()}')
    site.edit("kds_etl.toml", cloud.bucket, "absent")
    site.edit("kds_etl.toml", f"port = {cloud.redshift.port}", f"port = {free_port()}")
    site.edit("kds_etl.toml", cloud.ledger_database, "absent")
    found = not_ok(site)
    assert list(found) == ["lake", "ledger", "redshift.main", "kds_cdc input"]
    assert 'database "absent" does not exist' in found["ledger"]

"""`doctor --prove`, and the views of a tenant that lacks sources, on the stand-in for Redshift."""

import itertools
import secrets

import boto3
import pytest

from kds_etl.pipeline.executor.schema import ensure_schema
from kds_etl.proof import trial
from tests.support.site import tenant


@pytest.mark.long
def test_the_sample_comes_out_the_same_and_leaves_nothing(new_cloud_site, cloud):
    sqs = boto3.client("sqs")
    queue = sqs.create_queue(QueueName=secrets.token_hex(4))["QueueUrl"]
    sqs.send_message(QueueUrl=queue, MessageBody="waiting")
    site = new_cloud_site(cloud, f'[kds_cdc]\nqueue = "{queue}"\n{tenant()}')
    found = {finding["check"]: finding for finding in site.cli("doctor", "--prove", "--json").json}
    assert found["redshift.main proof, tables and views"]["message"] == "49 have the same rows as on DuckDB"
    assert found["taking from the queue"]["status"] == "ok"
    assert [message["Body"] for message in sqs.receive_message(QueueUrl=queue)["Messages"]] == ["waiting"]
    assert site.workspace.lake.folders() == []
    schemas = "select nspname from pg_namespace where nspname like '%doctor%'"
    assert cloud.redshift.server.run(cloud.redshift.database, schemas) == []


def test_a_refused_statement_is_shown(new_cloud_site, cloud, monkeypatch):
    workspace = new_cloud_site(cloud, tenant()).workspace

    def steps(_):
        yield "views", lambda: ensure_schema(workspace, own, warehouse)
        yield "never reached", str

    monkeypatch.setattr(trial._Trial, "steps", steps)
    cloud.redshift.fail_next("create view", "XX000", "no such planner rule")
    with workspace.warehouse(own := workspace.settings.tenant("acme")) as warehouse:
        failed, cleaned = trial.prove(workspace, "main")
    assert (failed.status, cleaned.status) == ("failed", "ok")
    assert "no such planner rule" in failed.message
    assert 'The statement:\ncreate view "curated_acme"' in failed.message


def test_every_view_can_be_read_with_each_mix_of_sources(new_cloud_site, cloud):
    tables = {
        "kds_cdc": 'databases = ["{name}"]',
        "file_drop": "",
        "brink_pos": 'url = "http://127.0.0.1:9"\naccess_token_env = "A"\nlocation_token_env.1 = "L{name}"',
    }
    mixes = {f"T{n}{'_'.join(mix)}".upper(): mix for n in (1, 2) for mix in itertools.combinations(tables, n)}
    settings = "".join(
        f'[tenants.{name.lower()}]\ntimezone = "UTC"\n'
        + "".join(f"[tenants.{name.lower()}.{source}]\n{tables[source].format(name=name)}\n" for source in mix)
        for name, mix in mixes.items()
    )
    site = new_cloud_site(cloud, settings)
    counts = " union all ".join(f"select count(*) from {view.name}" for view in site.workspace.project().views)
    for name in mixes:
        assert set(site.rows(counts, name.lower())) == {(0,)}
    assert cloud.redshift.refusals == []

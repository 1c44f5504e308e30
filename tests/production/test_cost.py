"""Statements and tasks cost money on AWS, and rights should be few."""

import json
import re
import secrets
from datetime import timedelta

import boto3
import pytest
import sqlalchemy as sa

from kds_etl.identity import Trigger
from kds_etl.ledger.records import utc_now
from kds_etl.pipeline.adapter import IntakeRequest
from kds_etl.pipeline.intake.attempts import run_intake
from kds_etl.pipeline.recovery import planning
from kds_etl.pipeline.runner import PartitionRun, RunRequest
from tests.support import iam
from tests.support.changes import postgres, service, ticket
from tests.support.site import tenant


@pytest.fixture(scope="module")
def cloud(new_cloud):
    return new_cloud()


@pytest.fixture(scope="module")
def site(new_cloud_site, cloud):
    site = new_cloud_site(cloud, tenant())
    site.send(service(4))
    site.run()
    return site


def statements_for(site, cloud, changes):
    site.send(changes)
    cloud.redshift.statements.clear()
    site.run()
    return cloud.redshift.statements


def test_a_run_that_touches_every_table_has_a_bounded_number_of_statements_and_no_ddl(site, cloud):
    changes = [make("c", n, 1000 + n, at=300_000) for make in (postgres, ticket) for n in range(100, 200)]
    statements = statements_for(site, cloud, [*changes, postgres("c", 9, 1300, table="stations", at=300_000)])
    assert len(statements) <= 79
    assert statements.count("commit") == 3
    assert [sql for sql in statements if re.match(r"(create|alter|drop) (?!temp |table \"?etl_)", sql)] == []


def test_a_small_run_sends_a_bounded_number_of_statements_and_requests(site, cloud):
    """`make bench` shows what this prints. Delta's log has a client of its own, whose requests are not counted."""
    site.send([make("c", n, 1400 + n, at=300_000) for make in (postgres, ticket) for n in range(200, 210)])
    workspace, adapter, ledger, requests = site.workspace, site.registry["kds_cdc"], [], []
    run_intake(workspace, adapter, IntakeRequest())
    [partition] = planning.pending_partitions(workspace, adapter)
    sa.event.listen(workspace.ledger.engine, "before_cursor_execute", lambda *call: ledger.append(call[2]))
    workspace.lake._s3.meta.events.register("before-send", lambda **call: requests.append(call))
    cloud.redshift.statements.clear()
    PartitionRun(workspace, adapter, partition, RunRequest(Trigger.CLI, "test", "test")).run_all()
    counts = {"warehouse": len(cloud.redshift.statements), "S3": len(requests), "ledger": len(ledger)}
    print(f"Statements and requests in a small run on AWS: {counts}")
    assert all(0 < count <= most for count, most in zip(counts.values(), (64, 60, 100), strict=True))


def test_untouched_targets_are_not_written_and_an_idle_run_sends_nothing(site, cloud):
    statements = statements_for(site, cloud, [postgres("c", 300, 2000, at=300_000)])
    assert set(re.findall(r'(?:insert into|delete from) "curated_acme"\."(\w+)"', "\n".join(statements))) == {
        "kds_ticket_items"
    }
    assert sum(sql.startswith("unload") for sql in statements) == 1
    assert statements_for(site, cloud, []) == []


def test_unattended_runs_wait_five_minutes_on_redshift_and_a_person_does_not(site, monkeypatch):
    def pending(**options):
        return planning.pending_partitions(site.workspace, site.registry["kds_cdc"], **options)

    site.send([postgres("c", 301, 2001, at=300_000)])
    site.intake()
    assert (len(pending()), pending(unattended=True)) == (1, [])
    monkeypatch.setattr(planning, "utc_now", lambda: utc_now() + timedelta(seconds=301))
    assert pending(unattended=True) == pending()
    site.run()


def test_text_too_long_for_redshift_is_set_aside_and_the_rest_loads(site):
    fits = postgres("c", "fits", 3000, name="é" * 512, at=300_000)
    fits["source"]["schema"] = "é" * 200
    site.send([fits, postgres("c", "long", 3001, name="é" * 513), postgres("c", "nul", 3002, name="a\0b")])
    site.run()
    assert site.rows("select ticket_item_id from kds_ticket_items where name <> 'Soup'") == [("fits",)]
    [package] = site.failed()
    assert (package.count, "ticket_items.name is longer than its declared 1,024 bytes" in package.reason) == (2, True)


def test_the_pipelines_policy_allows_what_a_run_from_sqs_and_s3_needs(new_cloud, new_cloud_site):
    sqs, cloud = boto3.client("sqs"), new_cloud()
    queue = sqs.create_queue(QueueName=secrets.token_hex(4))["QueueUrl"]
    sqs.send_message(QueueUrl=queue, MessageBody=json.dumps(ticket("c", 1, 1)))
    for location in "Here", "é" * 129:
        orders = f"Order #,Opened,Amount\n{len(location)},3/3/26 11:05 AM,1.00\n"
        cloud.s3.put_object(Bucket=cloud.bucket, Key=f"drop/{location}/orders.csv", Body=orders)
    drop = f'[tenants.acme.file_drop]\nfolder = "s3://{cloud.bucket}/drop"'
    site = new_cloud_site(cloud, f'[kds_cdc]\nqueue = "{queue}"\n{tenant()}{drop}')
    with iam.recording() as actions:
        site.run()
        site.run("file_drop")
    assert {"s3:DeleteObject", "sqs:DeleteMessage"} <= actions <= iam.allowed("pipeline")
    assert len(site.published("kds_tickets")) == len(site.published("toast_orders")) == 1
    assert ["location longer than the 256 bytes" in package.reason for package in site.failed()] == [True]

"""Workers on separate disks, which share only PostgreSQL, SQS and S3."""

import json
import secrets

import boto3
import pytest

from kds_etl.pipeline.recovery.planning import pending_partitions
from tests.support.changes import service
from tests.support.processes import eventually, running
from tests.support.site import tenant

TENANTS = ["a-b", "a_b", "third"]
SETTINGS = "".join(map(tenant, TENANTS))
TABLES = {
    "kds_tickets": "tenant_id, ticket_id, status, ticket_seconds, service_date",
    "kds_ticket_history": "tenant_id, ticket_id, version, is_deleted",
    "kds_ticket_items": "tenant_id, ticket_item_id, unit_price, service_date",
}


@pytest.mark.long
def test_the_result_is_exact_when_one_of_two_is_killed_in_a_transaction(
    cloud, new_cloud_site, new_site, production_dagster
):
    sqs, redshift = boto3.client("sqs"), cloud.redshift
    queue = sqs.create_queue(QueueName=secrets.token_hex(4), Attributes={"VisibilityTimeout": "5"})["QueueUrl"]
    settings = f'[kds_cdc]\nqueue = "{queue}"\n' + SETTINGS.replace(
        "timezone", "min_seconds_between_runs = 0\ntimezone"
    )
    doomed, survivor = new_cloud_site(cloud, settings), new_cloud_site(cloud, settings)
    changes = [change for n, name in enumerate(TENANTS) for change in service(6 + n, db=name)]

    def send(messages):
        for start in range(0, len(messages), 10):
            entries = [{"Id": str(n), "MessageBody": json.dumps(m)} for n, m in enumerate(messages[start : start + 10])]
            sqs.send_message_batch(QueueUrl=queue, Entries=entries)

    def is_drained():
        counts = sqs.get_queue_attributes(QueueUrl=queue, AttributeNames=["All"])["Attributes"]
        return counts["ApproximateNumberOfMessages"] == counts["ApproximateNumberOfMessagesNotVisible"] == "0"

    def is_stalled():
        return redshift.server.run(redshift.database, "select 1 from pg_stat_activity where wait_event = 'PgSleep'")

    def pending():
        return {p.tenant_id for p in pending_partitions(survivor.workspace, survivor.registry["kds_cdc"])}

    # By then it has written other tables, and holds the tenant's locks.
    redshift.replace_next(r'delete from "curated_a-b"\."kds_ticket_items"', "select pg_sleep(600)")
    send(changes[::2])
    with running(doomed.root, "run", "kds_cdc", "--follow") as first:
        eventually(is_stalled)
        with running(survivor.root, "run", "kds_cdc", "--follow") as second:
            eventually(lambda: "Following" in second.log.read_text())
            send(changes[1::2] + changes[:5])
            eventually(lambda: is_drained() and pending() == {"a-b"})
            assert survivor.published("kds_tickets", tenant_id="a-b") == []
            first.kill()
            eventually(lambda: is_drained() and not pending())

    reference = new_site(SETTINGS)
    reference.send(changes)
    reference.run()
    for name in TENANTS:
        for table, columns in TABLES.items():
            select = f"select {columns} from {table} order by {columns}"
            assert survivor.rows(select, name) == reference.rows(select, name) != []
            assert sorted(survivor.published(table, columns, name)) == reference.rows(select, name)
    statuses = [batch.status for batch in survivor.workspace.ledger.batches("a-b")]
    assert set(statuses) == {"succeeded", "failed"}
    for site in doomed, survivor:
        assert [path.name for path in (site.root / "data").iterdir()] == ["compiled"]

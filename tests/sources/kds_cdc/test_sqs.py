"""SQS, against moto and against a fake that does what moto never does."""

import json
import random
import uuid
from unittest import mock

import pytest

from kds_etl.errors import KdsEtlError
from kds_etl.lake.folder import FolderLake
from kds_etl.pipeline.adapter import IntakeRequest
from kds_etl.sources.kds_cdc.intake import sqs_queue
from tests.support.changes import dms, service
from tests.support.site import tenant

pytestmark = pytest.mark.usefixtures("without_reports")


def on_moto(new_site, aws, suffix, bodies):
    sqs, attributes = aws("sqs"), {"FifoQueue": "true"} if suffix else {}
    url = sqs.create_queue(QueueName=uuid.uuid4().hex + suffix, Attributes=attributes)["QueueUrl"]
    for n, body in enumerate(bodies):
        group = {"MessageGroupId": "cdc-group", "MessageDeduplicationId": str(n)} if suffix else {}
        sqs.send_message(QueueUrl=url, MessageBody=json.dumps(body, indent=1), **group)
    site = new_site(f'[kds_cdc]\nqueue = "{url}"\n' + tenant(settings='schemas = ["kds"]'))

    def left():
        counts = sqs.get_queue_attributes(QueueUrl=url, AttributeNames=["All"])["Attributes"]
        return int(counts["ApproximateNumberOfMessages"]) + int(counts["ApproximateNumberOfMessagesNotVisible"])

    return site, left


def test_a_fifo_queues_order_stands_in_for_positions(new_site, aws):
    site, left = on_moto(new_site, aws, ".fifo", [dms("update", 1, None, quantity=n) for n in range(23, 0, -1)])
    site.run()
    assert (site.rows("select quantity from kds_ticket_items"), site.failed(), left()) == ([(1,)], [], 0)


def test_a_standard_queues_order_does_not(new_site, aws):
    site, left = on_moto(new_site, aws, "", [dms("insert", 1, None), *(dms("insert", n, n) for n in range(2, 14))])
    site.run()
    [package] = site.failed()
    assert "IncludeTransactionDetails" in package.reason
    assert (site.rows("select count(*) from kds_ticket_items"), left()) == ([(12,)], 0)


def test_messages_stay_on_the_queue_when_the_lake_cannot_take_them(new_site, aws, monkeypatch):
    site, left = on_moto(new_site, aws, "", [dms("insert", 1, 1)])
    site.workspace.lake.check_format()

    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(FolderLake, "put_file", full)
    assert "No space left" in site.cli("run", "kds_cdc", status=1).err
    assert left() == 1


class UnrulyQueue:
    """Reorders, repeats, returns false empties, fails parts of deletes and expires handles."""

    def __init__(self, bodies, refusal_rate):
        self.bodies, self._random, self._refusal_rate = (
            dict(enumerate(map(json.dumps, bodies))),
            random.Random(5),
            refusal_rate,
        )
        self._visible = list(self.bodies)
        self._was_empty = False

    def receive_message(self, MaxNumberOfMessages, **_):
        self._was_empty = not self._was_empty and self._random.random() < 0.4
        self._random.shuffle(self._visible)
        taken = [] if self._was_empty else self._visible[:MaxNumberOfMessages]
        del self._visible[: len(taken)]
        sent = {"SentTimestamp": "1000"}
        return {"Messages": [{"Body": self.bodies[n], "ReceiptHandle": n, "Attributes": sent} for n in taken]}

    def delete_message_batch(self, Entries, **_):
        assert 0 < len(Entries) <= 10
        failed = []
        for entry in Entries:
            fate = self._random.random()
            if fate < self._refusal_rate:
                failed.append({"Id": entry["Id"], "Code": "InvalidParameterValue", "SenderFault": True})
            elif fate < 0.2:
                failed.append({"Id": entry["Id"], "Code": "InternalError", "SenderFault": False})
            if fate < self._refusal_rate or fate > 0.9:
                self._visible.append(entry["ReceiptHandle"])
        return {"Failed": failed}

    def get_queue_attributes(self, **_):
        return {"Attributes": {"ApproximateNumberOfMessages": len(self._visible)}}


def on_fake(new_site, monkeypatch, queue):
    monkeypatch.setattr(sqs_queue, "sqs_client", lambda url: queue)
    monkeypatch.setattr(sqs_queue, "_MOST_CALLS_AT_ONCE", 1)
    return new_site('[kds_cdc]\nqueue = "http://127.0.0.1:9/0/kds"\n' + tenant())


def test_an_unruly_queue_gives_the_rows_that_a_clean_file_does(new_site, monkeypatch):
    changes, clean = service(40), new_site(tenant())
    site = on_fake(new_site, monkeypatch, UnrulyQueue(changes, refusal_rate=0.1))
    clean.send(changes)
    clean.run()
    counts = [count for result in site.run() for count in result.counts.values()]
    assert sum(count.duplicate for count in counts) > 0
    for table in ("kds_tickets", "kds_ticket_history"):
        select = f"select * exclude (_etl_batch_id, business_date) from {table} order by all"
        assert site.rows(select) == clean.rows(select)


def test_a_sensors_poll_waits_since_a_short_one_may_miss_a_message(new_site, monkeypatch):
    queue = UnrulyQueue([], refusal_rate=0)
    queue.receive_message = mock.Mock(return_value={})
    site = on_fake(new_site, monkeypatch, queue)
    site.registry["kds_cdc"].intake(site.workspace, IntakeRequest(unattended=True))
    assert queue.receive_message.call_args_list[0].kwargs["WaitTimeSeconds"] == 1


def test_a_queue_that_never_deletes_is_not_read_for_ever(new_site, monkeypatch):
    site = on_fake(new_site, monkeypatch, UnrulyQueue(service(1), refusal_rate=1))
    with pytest.raises(KdsEtlError, match="keeps refusing deletes"):
        site.intake()

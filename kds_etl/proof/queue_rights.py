"""Tries the rights that taking from SQS needs, and leaves every message on the queue."""

import json
from collections.abc import Iterator
from typing import Any

from botocore.exceptions import BotoCoreError, ClientError

from kds_etl.operations.doctor import Finding
from kds_etl.pipeline.workspace import Workspace
from kds_etl.sources.kds_cdc.intake.sqs_queue import sqs_client
from kds_etl.sources.kds_cdc.settings import shared_settings

_CHECK = "taking from the queue"
# Each receipt counts towards a message's move to the dead-letter queue.
_LEAST_RECEIPTS = 3
_BAD_HANDLE = ("ReceiptHandleIsInvalid", "InvalidParameterValue")


def prove(workspace: Workspace) -> Iterator[Finding]:
    if (settings := shared_settings(workspace.settings)).is_sqs:
        try:
            yield _try_rights(sqs_client(settings.queue), settings.queue)
        except (BotoCoreError, ClientError) as error:
            yield Finding(_CHECK, "failed", str(error), "Give the role DrainTheQueue, from deploy/iam/pipeline.json.")


def _try_rights(sqs: Any, url: str) -> Finding:
    for call, more in (sqs.delete_message, {}), (sqs.change_message_visibility, {"VisibilityTimeout": 0}):
        try:
            call(QueueUrl=url, ReceiptHandle="no-such-message", **more)
        except ClientError as error:
            if error.response["Error"]["Code"] not in _BAD_HANDLE:
                raise
    attributes = sqs.get_queue_attributes(QueueUrl=url, AttributeNames=["All"])["Attributes"]
    receipts = int(json.loads(attributes.get("RedrivePolicy") or "{}").get("maxReceiveCount", _LEAST_RECEIPTS))
    if receipts < _LEAST_RECEIPTS:
        message = f"Receiving was not tried, since maxReceiveCount is {receipts} and a try could dead-letter a message."
        return Finding(_CHECK, "warning", message, "Raise it, since a worker that is stopped uses up a receipt too.")
    sqs.receive_message(QueueUrl=url, MaxNumberOfMessages=1, VisibilityTimeout=0, WaitTimeSeconds=1)
    return Finding(_CHECK, "ok", "the role may receive, hold and delete messages. None was removed")

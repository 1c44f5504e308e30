"""Compares the AWS calls that a test makes with the actions that a policy in deploy/iam allows."""

import json
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

from botocore.client import BaseClient
from moto.core.responses import BaseResponse

DEPLOY = Path(__file__).parents[2] / "deploy"
# Calls that IAM knows by another name.
_ACTIONS = {
    "s3:HeadObject": "s3:GetObject",
    "s3:ListObjectsV2": "s3:ListBucket",
    "s3:DeleteObjects": "s3:DeleteObject",
    "s3:CopyObject": "s3:PutObject",
    "sqs:DeleteMessageBatch": "sqs:DeleteMessage",
    "sqs:ChangeMessageVisibilityBatch": "sqs:ChangeMessageVisibility",
}


def allowed(policy):
    statements = json.loads((DEPLOY / "iam" / f"{policy}.json").read_text())["Statement"]
    return {action for statement in statements for action in statement["Action"]}


@contextmanager
def recording(replies=None):
    """Gives the set of actions used. `replies` answers the calls that moto lacks."""
    actions, call = set(), BaseClient._make_api_call

    def record(client, operation, parameters):
        name = f"{client.meta.service_model.service_name}:{operation}"
        actions.add(_ACTIONS.get(name, name))
        return (replies or {}).get(name) or call(client, operation, parameters)

    with mock.patch.object(BaseClient, "_make_api_call", record):
        yield actions


@contextmanager
def served():
    """As `recording`, for the calls of other processes to this one's moto."""
    actions, call = set(), BaseResponse.call_action

    def record(response):
        name = (
            response.headers.get("X-Amz-Target", "").rpartition(".")[2] or response.querystring.get("Action", [""])[0]
        )
        actions.add(f"{response.service_name}:{name}")
        return call(response)

    with mock.patch.object(BaseResponse, "call_action", record):
        yield actions

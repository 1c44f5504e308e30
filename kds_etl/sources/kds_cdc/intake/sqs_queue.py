"""An SQS queue, standard or FIFO."""

import re
import threading
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import cache
from typing import Any

import pyarrow as pa
from botocore.exceptions import BotoCoreError, ClientError

from kds_etl.errors import KdsEtlError
from kds_etl.sources.kds_cdc import messages

Message = dict[str, Any]

_BATCH = 10
_TIMES = ("ApproximateFirstReceiveTimestamp", "SentTimestamp")
_MOST_CALLS_AT_ONCE = 16
_ROUND_MESSAGES, _ROUND_BYTES, _ROUND_SECONDS = 10_000, 64 << 20, 0.5
# One empty reply does not prove that the queue is empty.
_EMPTY_REPLIES, _EMPTY_REPLIES_DESPITE_COUNT = 2, 6
_EXTEND_EVERY_SECONDS = 10


@cache
def sqs_client(url: str) -> Any:
    import boto3
    from botocore.config import Config

    region = re.search(r"//sqs\.([a-z0-9-]+)\.amazonaws\.", url)
    config = Config(
        connect_timeout=5, read_timeout=30, max_pool_connections=_MOST_CALLS_AT_ONCE, retries={"mode": "standard"}
    )
    return boto3.client("sqs", region_name=region and region[1], config=config)


@contextmanager
def explained(url: str) -> Iterator[None]:
    try:
        yield
    except (BotoCoreError, ClientError) as error:
        raise KdsEtlError(f"The queue {url} cannot be used: {error}") from error


class SqsQueue:
    def __init__(self, url: str, client: Any) -> None:
        self._url, self._sqs = url, client
        self._is_fifo = url.endswith(".fifo")
        self._width = 1
        self._rounds_undeleted = 0

    def count(self) -> int:
        name = "ApproximateNumberOfMessages"
        return int(self._sqs.get_queue_attributes(QueueUrl=self._url, AttributeNames=[name])["Attributes"][name])

    def is_drained(self) -> bool:
        """Messages that another worker holds, or that are delayed, are still to come."""
        names = [f"ApproximateNumberOfMessages{state}" for state in ("", "NotVisible", "Delayed")]
        counts = self._sqs.get_queue_attributes(QueueUrl=self._url, AttributeNames=names)["Attributes"]
        return not any(int(counts[name]) for name in names)

    def rounds(self, *, first_wait_seconds: int, drain: bool) -> Iterator[list[Message]]:
        """Messages to take in together. Ends when the queue looks empty, or holds only what was sent since."""
        started_ms, empties, wait = time.time() * 1000, 0, first_wait_seconds
        while True:
            if received := self._receive_round(wait):
                yield received
                if all(int(message["Attributes"]["SentTimestamp"]) > started_ms for message in received):
                    return
                empties, wait = 0, int(drain)
                continue
            empties, wait = empties + 1, 1
            if not drain or empties >= _EMPTY_REPLIES_DESPITE_COUNT or (empties >= _EMPTY_REPLIES and not self.count()):
                return

    def as_table(self, received: Sequence[Message]) -> pa.Table:
        rows, seen = [], Counter[str]()
        for message in received:
            sent_at = datetime.fromtimestamp(int(message["Attributes"]["SentTimestamp"]) / 1000, UTC)
            row = {"body": message["Body"].encode(errors="surrogatepass"), "origin": self._url, "line": 0}
            if self._is_fifo:
                # A group is received in order, and SQS's times stay the same when a message is delivered again.
                # Its SequenceNumber would do too, but emulators make that up at random.
                times = "".join(message["Attributes"][name].zfill(13) for name in _TIMES)
                seen[times] += 1
                row |= {"carrier": "fifo", "sequence": f"{times}{seen[times]:03}"}
            rows.append(row | {"received_at": sent_at.replace(tzinfo=None)})
        return messages.from_rows(rows)

    @contextmanager
    def holding(self, received: Sequence[Message]) -> Iterator[None]:
        """Keeps the messages from other workers during long work, and deletes them if it succeeds."""
        finished = threading.Event()

        def extend() -> None:
            while not finished.wait(_EXTEND_EVERY_SECONDS):
                for entries in _entries(received, VisibilityTimeout=3 * _EXTEND_EVERY_SECONDS):
                    with suppress(BotoCoreError, ClientError):
                        self._sqs.change_message_visibility_batch(QueueUrl=self._url, Entries=entries)

        threading.Thread(target=extend, daemon=True).start()
        try:
            yield
        finally:
            finished.set()
        with ThreadPoolExecutor(_MOST_CALLS_AT_ONCE) as pool:
            refused = [entry for left in pool.map(self._delete, _entries(received)) for entry in left]
        # A message that stays is delivered again, and counted as a duplicate.
        self._rounds_undeleted = self._rounds_undeleted + 1 if len(refused) == len(received) else 0
        if self._rounds_undeleted == 5:
            raise KdsEtlError(f"The queue {self._url} keeps refusing deletes: {refused[0].get('Code')}")

    def _receive_round(self, wait_seconds: int) -> list[Message]:
        received: list[Message] = []
        deadline = None
        with ThreadPoolExecutor(_MOST_CALLS_AT_ONCE) as pool:
            while True:
                # Only one call waits: the others would hold back what it has already brought.
                waits = [wait_seconds if not received else 0] + [0] * (self._width - 1)
                replies = list(pool.map(self._receive, waits))
                received += [message for reply in replies for message in reply]
                self._width = max(1, min(2 * sum(len(reply) == _BATCH for reply in replies), _MOST_CALLS_AT_ONCE))
                deadline = deadline or time.monotonic() + _ROUND_SECONDS
                is_full = len(received) >= _ROUND_MESSAGES or sum(len(m["Body"]) for m in received) > _ROUND_BYTES
                # A FIFO queue gives no more of a group until these are deleted.
                if self._is_fifo or is_full or not any(replies) or time.monotonic() > deadline:
                    return received

    def _receive(self, wait_seconds: int) -> list[Message]:
        reply = self._sqs.receive_message(
            QueueUrl=self._url,
            MaxNumberOfMessages=_BATCH,
            WaitTimeSeconds=wait_seconds,
            MessageSystemAttributeNames=list(_TIMES),
        )
        return list(reply.get("Messages", ()))

    def _delete(self, entries: list[Message]) -> list[Message]:
        """Returns SQS's refusals. A reply of 200 can hold some."""
        refused: list[Message] = []
        for attempts_left in (2, 1, 0):
            failed = self._sqs.delete_message_batch(QueueUrl=self._url, Entries=entries).get("Failed", ())
            again = {failure["Id"] for failure in failed if attempts_left and not failure["SenderFault"]}
            refused += [failure for failure in failed if failure["Id"] not in again]
            if not (entries := [entry for entry in entries if entry["Id"] in again]):
                break
        return refused


def _entries(received: Sequence[Message], **extra: int) -> list[list[Message]]:
    entries = [{"Id": str(n), "ReceiptHandle": message["ReceiptHandle"], **extra} for n, message in enumerate(received)]
    return [entries[start : start + _BATCH] for start in range(0, len(entries), _BATCH)]

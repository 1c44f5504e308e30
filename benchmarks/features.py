"""Each command, view and page on a usual tenant, and on one ten times its size."""

import json
import logging
import os
import time
import urllib.request
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import boto3
from moto.server import ThreadedMotoServer

from benchmarks.harness import KDS_ETL, free_port, measure, new_workspace, run_chosen, started, wait_until
from benchmarks.workload import MILLION, change_lines, write_changes
from kds_etl.sources.registry import REGISTRY

TENANT = ("--tenant", "acme")
COMMANDS = [
    ("status",),
    ("doctor",),
    ("batches", *TENANT),
    ("report", *TENANT, "--out", "report.html"),
    ("rebuild", *TENANT),
    ("run", "kds_cdc", "--reset"),
    ("compact",),
]
# What the UI asks for to show each.
PAGES = {
    "the lineage graph": "{ assetNodes { dependencyKeys { path } assetMaterializations(limit: 1) { timestamp } } }",
    "partitions": "{ assetNodes { partitionStats { numMaterialized numPartitions numFailed } } }",
    "runs": "{ runsOrError(limit: 25) { ... on Runs { results { status tags { key value } } } } }",
}


def side_by_side(usual: dict[str, float], large: dict[str, float]) -> None:
    for name, seconds in usual.items():
        print(f"  {name:<28} {seconds:6.2f} s {large[name]:6.2f} s")


def time_commands(root: Path) -> Iterator[tuple[str, float]]:
    for command in COMMANDS:
        yield " ".join(command).split(" --tenant")[0], measure([KDS_ETL, *command], root).seconds
    for view in REGISTRY.open(root).project().views:
        if not view.name.startswith("vendor_"):
            # Every column of every row is worked out, and little is printed.
            select = f"select max(hash(columns(*))) from {view.name}"
            yield f"query {view.name}", measure([KDS_ETL, "query", *TENANT, select], root).seconds
    for path in root.glob("data/ledger.sqlite*"):
        path.unlink()
    yield "recover", measure([KDS_ETL, "recover"], root).seconds


def time_pages(root: Path) -> Iterator[tuple[str, float]]:
    def ask(query: str) -> object:
        body, headers = json.dumps({"query": query}).encode(), {"Content-Type": "application/json"}
        with urllib.request.urlopen(urllib.request.Request(f"http://127.0.0.1:{port}/graphql", body, headers)) as reply:
            return json.load(reply)["data"]

    def has_assets() -> bool:
        with suppress(OSError):
            return ask("{ assetNodes { id } }") != {"assetNodes": []}
        return False

    with started(root, "dev", "--port", port := free_port()):
        wait_until(has_assets)
        for name, query in PAGES.items():
            begin = time.perf_counter()
            ask(query)
            yield f"UI: {name}", time.perf_counter() - begin


def commands(scratch: Path) -> None:
    print("100,000 and a million changes")
    figures = []
    for count in MILLION // 10, MILLION:
        write_changes((root := new_workspace(scratch)) / "data/queue", count)
        measure([KDS_ETL, "run", "kds_cdc"], root)
        figures.append(dict(time_commands(root)) | dict(time_pages(root)))
    side_by_side(*figures)


def sqs(scratch: Path) -> None:
    """Nearly all the time is moto's, whose cost for a message grows with the length of its queue."""
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    (server := ThreadedMotoServer("127.0.0.1", port=0, verbose=False)).start()
    os.environ.update(
        dict.fromkeys(("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"), "benchmark"),
        AWS_DEFAULT_REGION="us-east-1",
        AWS_EC2_METADATA_DISABLED="true",
        AWS_ENDPOINT_URL=f"http://127.0.0.1:{server.get_host_and_port()[1]}",
    )
    client = boto3.client("sqs")
    for count in 50, 500:
        url, lines = client.create_queue(QueueName=str(count))["QueueUrl"], change_lines(count, "acme")[:count]
        for start in range(0, count, 10):
            entries = [{"Id": str(n), "MessageBody": line} for n, line in enumerate(lines[start : start + 10])]
            client.send_message_batch(QueueUrl=url, Entries=entries)
        with ((root := new_workspace(scratch)) / "kds_etl.toml").open("a") as settings:
            settings.write(f'[kds_cdc]\nqueue = "{url}"\n')
        print(f"{count:,} messages from SQS on moto", measure([KDS_ETL, "run", "kds_cdc"], root))
    server.stop()


if __name__ == "__main__":
    run_chosen(commands, sqs)

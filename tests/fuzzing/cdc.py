"""Fuzzes kds_cdc's parsers. It is run by hand, with atheris installed:

    python -m tests.fuzzing.cdc -max_total_time=120

Coverage guides the Python parsers. DuckDB gives none, so their inputs are also gathered and sent through every stage,
which must neither fail nor miscount.
"""

import gzip
import json
import random
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["kds_etl.sources.kds_cdc"]):
    from kds_etl.sources.kds_cdc.intake import dms_files, files, wrappers

from kds_etl.ledger.records import Counts, utc_now
from kds_etl.operations.template import create_workspace
from kds_etl.sources.kds_cdc.settings import DmsSettings
from kds_etl.sources.registry import REGISTRY
from tests.support import changes
from tests.support.site import Site, tenant

CHANGE = changes.postgres("u", 1, 5, unit_price="AxY=", done_at=1772560800000)
SEEDS = [
    *(CHANGE, changes.sns(CHANGE), changes.event_bridge(CHANGE), [CHANGE], changes.postgres("t", None, 9)),
    *(changes.mysql("r", 2, 1, 4), changes.sql_server("d", 3, 1, 2), changes.unwrapped("c", 4, 7)),
    changes.dms("update", 5, 9, extra={"before-image": {"id": 4}}),
    changes.ticket("c", 6, 6, bumped_at="2026-03-03T12:00:00-06:00"),
    changes.with_schema(CHANGE, unit_price=changes.logical("Decimal", scale="2"), done_at=changes.logical("Timestamp")),
    {
        "Records": [
            {"eventSource": "aws:s3", "eventName": "ObjectCreated", "s3": {"bucket": {"name": "b"}, "object": {}}}
        ]
    },
]
ODD_VALUES = [None, True, "", "\0", "\ud800", "{", '"', "é" * 300, -1, 1.5, 2**63, 2**70, 1e308, [], [{}], {"a": {}}]
ODD_VALUES += [
    "0001-01-01T00:00:00+14:00",
    "9999-12-31T23:59:59-12:00",
    {"scale": 99, "value": "=="},
    "1e999",
    "t",
    "r",
]
gathered = []


def mutated(value, rng):
    """Byte flips mostly break the JSON. This keeps it whole and spoils one value."""
    if not isinstance(value, dict | list) or not value or rng.random() < 0.1:
        return rng.choice(ODD_VALUES)
    copy, place = value.copy(), rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    copy[place] = mutated(value[place], rng)
    return copy


def mutate(data, max_size, seed):
    rng = random.Random(seed)
    if rng.random() < 0.4:
        return atheris.Mutate(data, max_size)
    message = mutated(rng.choice(SEEDS), rng)
    text = json.dumps(mutated(message, rng) if rng.random() < 0.5 else message, indent=rng.choice([None] * 9 + [1]))
    return (gzip.compress(text.encode()) if rng.random() < 0.02 else text.encode())[:max_size]


def parse(data):
    (path := site.root / "input").write_bytes(data)
    with suppress(wrappers.UnreadableError):
        wrappers.contents(data)
    with suppress(wrappers.UnreadableError):
        list(files.split_messages(path, site.root))
    for name in ("LOAD00000001.csv", "1.csv", "CDC_TXN-1.csv", "1.parquet"):
        with suppress(wrappers.UnreadableError):
            list(dms_files.DmsFile(f"kds/tickets/{name}", utc_now(), DmsSettings()).bodies(path))
    gathered.append(data)
    if len(gathered) == 3000:
        site.send([json.dumps(CHANGE), *gathered])
        gathered.clear()
        assert sum((counts for result in site.run() for counts in result.counts.values()), Counts()).reconciles
        site.rows("select * from station_performance")


if __name__ == "__main__":
    create_workspace(root := Path(tempfile.mkdtemp()))
    site = Site(root, tenant() + tenant("dms", settings='schemas = ["kds"]'), REGISTRY)
    atheris.Setup([*sys.argv, "-max_len=4096", "-len_control=0"], parse, custom_mutator=mutate)
    atheris.Fuzz()

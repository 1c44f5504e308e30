"""The one-pass path must give exactly what the checking path gives, whatever is mixed in with plain changes."""

import json
import random
from collections import Counter
from unittest import mock

import duckdb
import pytest

from kds_etl.identity import Stage
from kds_etl.pipeline.recovery.planning import pending_partitions
from kds_etl.sources.kds_cdc.declarations import CapturedColumn
from kds_etl.sources.kds_cdc.normalize import raw_queries, values
from kds_etl.sources.kds_cdc.normalize.plain_changes import PlainChanges
from kds_etl.warehouse.plans import Plans
from tests.support.changes import UNAVAILABLE, dms, image, millis, mysql, postgres, sql_server, unwrapped, with_schema
from tests.support.site import tenant

PRODUCERS = {
    "postgres": postgres,
    "mysql": lambda op, key, n, **values: mysql(op, key, "000001", n, **values),
    "sql_server": lambda op, key, n, **values: sql_server(op, key, n, n, **values),
    "unwrapped": unwrapped,
    "dms": lambda op, *rest, **values: dms(
        {"c": "insert", "u": "update", "d": "delete"}.get(op, "load"), *rest, **values
    ),
    "with_schema": lambda *rest, **values: with_schema(postgres(*rest, **values), unit_price={"type": "string"}),
}
COLUMNS = [*image("ticket_items", 1)]
TIMES = ["2026-03-03T18:00:00Z", "2026-03-03 12:00:00", "2026-03-03T18:00:00.1234567+02:00", "2026-02-30T00:00:00Z"]
TIMES += [
    "1970-01-01T00:00:00Z",
    "0000-00-00",
    "infinity",
    "2026-03-03",
    millis(0),
    millis(0) * 1000,
    millis(0) // 1000,
]
NUMBERS = [0, -1, 1.0, 1.5, "7", "+7", "1_000", " 7", 2**31, 10**20, 1e22, "4.250", "4.255", "1e2", "NaN", "AKk="]
OTHERS = [None, "", 'é\n"\\', "a\0b", UNAVAILABLE, True, [1, 2], {"scale": 2, "value": "AKk="}, "null"]
# What is done to one change's text.
EDITS = [('"note"', '"Note"'), ('"note"', '"nota"'), ('"name"', '"note"'), ('": ', '"\t:'), ('"op"', '"Op"')]


def odd_change(producer, n, chance):
    """Most have one oddity, so that no other takes them off the plain path first."""
    values = {chance.choice([*COLUMNS[1:], "added"]): chance.choice(TIMES + NUMBERS + OTHERS)}
    values = chance.choice([*[values] * 6, {}, {}, {"without": [chance.choice(COLUMNS[2:])]}])
    if producer not in ("dms", "unwrapped") and chance.random() < 0.1:
        values["before"] = {"location_id": "7", "id": chance.choice([1, "1", "01", None])}
    text = json.dumps(PRODUCERS[producer](chance.choice("ccuuuudr"), n % 3, n, **values))
    return text if values else text.replace(*chance.choice(EDITS))


def normalized(site, partition, **request):
    [result] = site.run_stages(partition, [Stage.NORMALIZE_LOAD], **request)
    rows = Counter()
    for name in "ticket_items", "log_marks":
        paths = list(map(str, site.root.glob(f"data/lake/normalized/**/{name}.*.parquet")))
        select = "select columns(lambda name: name <> 'received_at')::varchar from read_parquet(?)"
        rows.update(duckdb.connect().execute(select, [paths]).fetchall() if paths else [])
    return rows, dict(result.counts), sorted((package.reason, package.count) for package in site.failed())


@pytest.mark.parametrize("producer", PRODUCERS)
def test_the_paths_agree(new_site, producer):
    site, make = (
        new_site('[kds_cdc]\ndecimals = "string"\n' + tenant(settings='locations = ["7"]')),
        PRODUCERS[producer],
    )
    lines = [json.dumps(make("cud"[n % 3], n, n + 1)) for n in range(500)]
    chance = random.Random(producer)
    odd = [odd_change(producer, n, chance) for n in range(1000, 4000)]
    # The sample is taken from the middle.
    site.send(odd[:1500] + lines + odd[1500:])
    site.intake()
    [partition] = pending_partitions(site.workspace, site.registry["kds_cdc"])
    site.run_stages(partition, [Stage.EXTRACT_RAW])
    with mock.patch.object(PlainChanges, "_left", autospec=True, side_effect=PlainChanges._left) as left:
        quick = normalized(site, partition)
    # DMS leaves out nulls, so its rows seldom have every column.
    assert left.called or producer == "dms"
    with mock.patch.object(PlainChanges, "_read_table", return_value=None):
        checked = normalized(site, partition, recompute=True)
    assert [*(checked[0] - quick[0]), *(quick[0] - checked[0])] == []
    assert checked[1:] == quick[1:]
    with (
        mock.patch.object(raw_queries, "_is_small", return_value=True),
        mock.patch.object(Plans, "run", autospec=True, side_effect=Plans.run) as run,
    ):
        planned = normalized(site, partition, recompute=True)
    assert any("is_plain" in call.args[1] for call in run.call_args_list) or producer == "dms"
    assert planned == quick


@pytest.mark.parametrize(
    ("data_type", "kind", "sent"),
    [
        ("timestamp", "timestamp", "2026-03-02T23:04:05.120Z"),
        ("timestamp", "timestamp", "2024-02-29T00:00:00.000001Z"),
        ("decimal(5,2)", "decimal", '"-123.45"'),
        ("decimal(5,2)", "decimal", "999.9"),
        ("decimal(5,0)", "decimal", '"12."'),
    ],
)
def test_a_value_that_is_nearly_in_a_usual_form_is_read_alike_or_left(data_type, kind, sent):
    column = CapturedColumn("value", data_type, kind, False, None, ["value"])
    slips = ["", *"0123456789 +-.:_eTZ\t", "00", "999", "+01"]
    texts = {sent[:at] + slip + sent[at + gone :] for at in range(len(sent) + 1) for gone in (0, 1) for slip in slips}
    relation = "(select text from unnest($texts) as sent(text))"
    if kind == "decimal":
        relation = f"(select text::json as text from {relation} where json_valid(text))"
    readings = ", ".join(read("text", column, None) for read in (values.read_usual, values.read_value))
    db = duckdb.connect().execute(values.MACROS)
    rows = db.execute(f"select text, {readings} from {relation}", {"texts": list(texts)}).fetchall()
    taken = [(text, usual, checked) for text, usual, checked in rows if usual is not None]
    assert sent in [text for text, _, _ in taken]
    assert [text for text, usual, checked in taken if usual != checked] == []

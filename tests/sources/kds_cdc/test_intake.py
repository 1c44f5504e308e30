"""From the folder queue to inboxes and failed packages."""

import gzip
import itertools
import json
from pathlib import Path

import pytest

from kds_etl.pipeline.intake import inbox
from kds_etl.sources.kds_cdc import limits, messages
from kds_etl.sources.kds_cdc.intake.files import split_messages
from tests.support.changes import event_bridge, postgres, sns, ticket
from tests.support.site import tenant

pytestmark = pytest.mark.usefixtures("without_reports")

CHANGES = [postgres("c", n, n, name="Crème") for n in (1, 2)]
LINES = "".join(json.dumps(change, ensure_ascii=False) + "\n" for change in CHANGES)
INDENTED = "\n".join(json.dumps(change, indent=2) for change in CHANGES)


def inboxed(site, tenant_id="acme"):
    lake = site.workspace.lake
    tables = [messages.read(lake, arrival.key) for arrival in inbox.arrivals(lake, "kds_cdc", tenant_id)]
    return [json.loads(body) for table in tables for body in table["body"].to_pylist()]


def queue(site, content, name="changes.json"):
    (site.root / "data/queue").mkdir(exist_ok=True)
    (site.root / "data/queue" / name).write_bytes(content)
    return site.intake()


SAVED = {
    "lines": LINES.encode(),
    "windows": LINES.replace("\n", "\r\n").encode("utf-8-sig"),
    "carriage returns": LINES.replace("\n", "\r").encode(),
    "utf-16": LINES.encode("utf-16"),
    "blank lines and no last newline": ("\n" + LINES.replace("\n", "\n  \n\n").strip()).encode(),
    "joined files that each had a mark": b"".join(line.encode("utf-8-sig") for line in LINES.splitlines(True)),
    "indented": INDENTED.encode(),
    "an array": json.dumps(CHANGES, indent=1).encode(),
    "gzip": gzip.compress(LINES.encode()),
    "each as a JSON string": "\n".join(json.dumps(json.dumps(change)) for change in CHANGES).encode(),
    "nested wrappers": "\n".join(json.dumps(sns(event_bridge(sns(change)))) for change in CHANGES).encode(),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_file_gives_the_same_messages_however_it_was_saved(new_site, form):
    site = new_site(tenant())
    report = queue(site, SAVED[form])
    assert (inboxed(site), report.received, site.failed()) == (CHANGES, 2, [])
    assert list((site.root / "data/queue").iterdir()) == []


@pytest.mark.parametrize("cut", [rb"\ud83d", rb"\uDE00", b"\xf0\x9f", b"\xed\xa0\xbd"])
def test_text_that_is_cut_inside_an_emoji_keeps_the_rest(new_site, cut):
    site = new_site(tenant())
    site.send([json.dumps(postgres("c", 1, 1, name="\\ud83d 😀", note="thanks CUT")).encode().replace(b"CUT", cut)])
    site.intake()
    assert inboxed(site) == [postgres("c", 1, 1, name="\\ud83d 😀", note="thanks \ufffd")]


def test_a_wrapper_keeps_every_digit(new_site):
    site = new_site(tenant())
    site.send([json.dumps(event_bridge(postgres("c", 1, 1, note="N"))).replace('"N"', "0.12345678901234567890123")])
    site.intake()
    [arrival] = inbox.arrivals(site.workspace.lake, "kds_cdc")
    assert b"0.12345678901234567890123" in messages.read(site.workspace.lake, arrival.key)["body"][0].as_py()


def test_housekeeping_is_counted_and_ignored(new_site):
    site = new_site('[kds_cdc]\nignore_tables = ["audit_*"]\n' + tenant())
    ignored = [
        *("null", {"schema": None, "payload": None}, {"ts_ms": 1}, {"schema": {}, "payload": {"ts_ms": 1}}),
        {"status": "END", "id": "5:9", "event_count": 2},
        {"source": {"db": "acme"}, "databaseName": "acme", "ddl": "alter table"},
        {"op": "m", "source": {"db": "acme", "table": ""}, "message": {}},
        {"control": {}, "metadata": {"record-type": "control", "operation": "drop-table"}},
        sns({"Event": "s3:TestEvent"}),
        postgres("c", 1, 1, table="audit_log", db="anyone"),
    ]
    site.send(ignored)
    report = site.intake()
    assert (report.received, report.ignored, site.failed(), inboxed(site)) == (len(ignored), len(ignored), [], [])


def wrapped(times):
    message = CHANGES[0]
    for _ in range(times):
        message = event_bridge(message)
    return message


BAD = {
    "not valid JSON": b'{"op": "c", "after": {',
    "not UTF-8": b"\xff\xfe\x00 no",
    "not a Debezium or DMS change": b'{"hello": "world"}',
    "levels deep": json.dumps(CHANGES[0]).replace('"m1"', "[" * 100_000 + "]" * 100_000).encode(),
    "wrappers": wrapped(limits.WRAPPER_DEPTH + 1),
    "does not name its table": {"id": 1, "__op": "c"},
    "belong to no tenant": postgres("c", 1, 1, db="other\0\n"),
    "not in kds_cdc.buckets": ["com.amazon.sqs.javamessaging.MessageS3Pointer", {"s3BucketName": "b", "s3Key": "k"}],
}


@pytest.mark.parametrize("cause", BAD)
def test_a_bad_message_is_kept_with_its_reason_and_the_rest_go_on(new_site, cause):
    site = new_site(tenant())
    site.send([BAD[cause], *CHANGES])
    site.intake()
    [package] = site.failed()
    assert (cause in package.reason, package.count, package.tenant_id, inboxed(site)) == (True, 1, None, CHANGES)
    assert len(messages.read(site.workspace.lake, package.files[0])) == 1


@pytest.mark.parametrize(("ending", "last"), [(b"\n", b"\n"), (b"\r\n", b"")])
def test_a_large_file_gives_its_lines_wherever_its_blocks_end(tmp_path, monkeypatch, ending, last):
    monkeypatch.setattr(limits, "MESSAGE_BYTES", 40)
    content = ending.join(b"x" * length for pair in itertools.product(range(0, 45, 2), range(12)) for length in pair)
    (path := tmp_path / "large").write_bytes(content + last)
    taken, spilled = [], []
    for run in split_messages(path, tmp_path):
        spilled += [run.read_bytes()] if isinstance(run, Path) else []
        taken += [spilled[-1]] if isinstance(run, Path) else run.to_pylist()
    assert taken == (content + last).splitlines(keepends=True)
    assert spilled == [line for line in taken if len(line) > 40]


@pytest.mark.parametrize("size", [1500, 10_000])
def test_a_line_past_the_limit_is_set_aside_whole(new_site, monkeypatch, size):
    monkeypatch.setattr(limits, "MESSAGE_BYTES", 1200)
    site = new_site(tenant())
    site.send([CHANGES[0], postgres("c", 9, 9, note="x" * size), CHANGES[1]])
    site.intake()
    [package] = site.failed()
    assert ("larger than the limit" in package.reason, inboxed(site)) == (True, CHANGES)
    monkeypatch.undo()
    site.cli("failed", "replay")
    assert site.rows("select max(length(note)), count(*) from kds_ticket_items") == [(size, 3)]


@pytest.mark.parametrize(
    ("content", "cause"), [(gzip.compress(b" " * 5000), "unpacks to more"), (b"\x1f\x8bno", "damaged")]
)
def test_a_gzip_file_that_cannot_be_unpacked_is_kept(new_site, monkeypatch, content, cause):
    monkeypatch.setattr(limits, "OBJECT_BYTES", 1000)
    site = new_site(tenant())
    queue(site, content)
    [package] = site.failed()
    assert (cause in package.reason, site.workspace.lake.get(package.files[0])) == (True, content)


def test_many_short_lines_are_sorted_a_bounded_number_at_a_time(new_site, monkeypatch):
    monkeypatch.setattr("kds_etl.sources.kds_cdc.intake.sorter._CHUNK_MESSAGES", 4)
    site = new_site(tenant())
    site.send([*[""] * 8, *["x"] * 6, postgres("c", 1, 1)])
    assert site.intake().routed == 1
    first, second = site.failed()
    assert (first.count, second.count) == (4, 2)
    assert "line 13:" in site.cli("failed", "show", second.id).out


def test_unfinished_files_stay_in_the_queue(new_site):
    site = new_site(tenant())
    for name in (".hidden", "a.tmp", "b.part"):
        queue(site, LINES.encode(), name)
    with (site.root / "data/queue/open.jsonl").open("w") as file:
        print(LINES, file=file, flush=True)
        assert site.intake().received == 0
    assert site.intake().received == 2
    assert len(list((site.root / "data/queue").iterdir())) == 3


def test_tenants_that_share_a_database_get_only_their_own_locations(new_site):
    rules = [
        tenant(name, settings=f'databases = ["acme"]\nlocations = [{n}]') for n, name in enumerate(("east", "west"))
    ]
    site = new_site("".join(rules))
    east, west, truncate = ticket("d", 1, 1, location_id=0), ticket("c", 1, 2, location_id="1"), ticket("t", None, 3)
    west["after"] = {name.upper(): value for name, value in west["after"].items()}
    moved = ticket("u", 1, 4, location_id=1, before={"location_id": 0, "id": 1})
    site.send([east, west, truncate, moved, ticket("c", 1, 5, location_id=2)])
    site.intake()
    assert (inboxed(site, "east"), inboxed(site, "west")) == ([east, truncate], [west, truncate])
    assert sorted("several tenants: east, west" in package.reason for package in site.failed()) == [False, True]


def test_replay_loads_a_new_tenant_and_leaves_the_rest_as_it_was(new_site):
    site = new_site(tenant())
    site.send(
        [postgres("c", 1, 1, db="zed"), "junk", postgres("c", 1, 1, table="audit"), ticket("c", 1, 1, fired_at="?")]
    )
    site.run()
    before = {package.id for package in site.failed()}
    site.configure('[kds_cdc]\nignore_tables = ["audit"]\n' + tenant() + tenant("zed"))
    site.cli("failed", "replay")
    assert site.rows("select tenant_id from kds_ticket_items", "zed") == [("zed",)]
    left = {package.id for package in site.failed()}
    assert (len(before), len(left), left < before) == (4, 2, True)
    site.cli("failed", "dismiss", *left)
    site.cli("run", "kds_cdc", "--reset")
    assert site.failed() == []


def test_an_image_that_is_text_and_long_enough_to_be_cut_in_an_error_is_set_aside(new_site):
    site = new_site(tenant())
    site.send([CHANGES[0], *(CHANGES[1] | {"after": pad + "é" * 300} for pad in ("", "x")), "é" * 300, "x" + "é" * 300])
    site.run()
    assert sorted(package.count for package in site.failed()) == [2, 2]
    assert site.rows("select ticket_item_id from kds_ticket_items") == [("1",)]

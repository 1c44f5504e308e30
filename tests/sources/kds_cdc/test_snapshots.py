"""A full snapshot removes the rows that it lacks, but only when that is certain."""

import json
import uuid
from types import SimpleNamespace

import pytest

from kds_etl.ledger.records import utc_now
from tests.support.changes import START, committed, millis, mysql, snapshot, ticket
from tests.support.site import tenant

pytestmark = pytest.mark.usefixtures("without_reports")


def inserts(keys, **values):
    return [ticket("c", key, 100 + n, **values) for n, key in enumerate(keys)]


def tickets(site, tenant_id="acme"):
    found = sorted(int(key) for (key,) in site.rows("select ticket_id from kds_tickets", tenant_id))
    assert found == sorted(int(key) for (key,) in site.published("kds_tickets", "ticket_id", tenant_id))
    return found


def after(site, *runs):
    for messages in runs:
        site.send(messages)
        site.run()
    return site


@pytest.fixture
def site(new_site):
    return after(new_site(tenant()), inserts(range(1, 6)))


def test_it_removes_what_it_lacks_and_stays_a_function_of_the_log(site):
    first, second, last = snapshot([1, 2, 3])
    changed_since = ticket("u", 4, 4000, at=700)
    after(site, [last], [first, changed_since])
    assert tickets(site) == [1, 3, 4]
    after(site, [second, ticket("c", 6, 50)])
    assert (tickets(site), site.problems()) == ([1, 2, 3, 4], [])
    assert site.rows("select count(*), count(distinct ticket_id) from kds_ticket_history") == [(10, 6)]
    site.cli("run", "kds_cdc", "--reset")
    site.configure(tenant(timezone="UTC"))
    site.run()
    assert (tickets(site), site.problems()) == ([1, 2, 3, 4], [])


SIGNAL = {"table": "cdc_commands", "after": {"id": "1", "type": "execute-snapshot", "data": "{}"}}
BEFORE_ANY_COMMIT = ticket("c", 0, 5000, at=599)
BEFORE_ANY_COMMIT["source"] |= {"sequence": '[null,"5000"]', "table": SIGNAL["table"]}
NOT_FULL = {
    "unfinished": snapshot([1, 2, 3])[:-1],
    "blocking": snapshot([1, 2], sequence='["4900","5000"]'),
    "blocking, before any commit": [*snapshot([1, 2]), BEFORE_ANY_COMMIT | {"after": SIGNAL["after"]}],
    "blocking in MySQL": snapshot(
        [1, 2], lsn=None, sequence=None, file="b.1", pos=4, server_id=1, version="3.6.3.Final"
    ),
    "incremental": [m | {"source": m["source"] | {"snapshot": "incremental"}} for m in snapshot([1, 2], lsn=None)],
}


def test_other_snapshots_remove_nothing(new_site):
    site = new_site("".join(tenant(f"t{n}") for n in range(len(NOT_FULL))) + tenant() + 'snapshots = "filtered"')
    for name, messages in [
        *((f"t{n}", messages) for n, messages in enumerate(NOT_FULL.values())),
        ("acme", snapshot([1, 2])),
    ]:
        stream = (
            [mysql("c", n, 1, 1, n, table="tickets") for n in (1, 2, 3)]
            if "file" in messages[0]["source"]
            else inserts([1, 2, 3])
        )
        site.send(m | {"source": m["source"] | {"db": name}} for m in stream + messages)
    site.run()
    assert [name for name in site.workspace.settings.tenants if tickets(site, name) != [1, 2, 3]] == []
    assert (site.problems(), site.failed()) == ([], [])


def test_it_waits_for_a_file_that_is_still_being_written(site):
    first, second, last = snapshot([1, 2, 3])
    (late := site.root / "data/queue/late.part").write_text(json.dumps(second))
    assert tickets(after(site, [first, last])) == [1, 2, 3, 4, 5]
    late.rename(late.with_suffix(".json"))
    site.run()
    assert tickets(site) == [1, 2, 3]


def test_it_waits_for_messages_in_flight(new_site, aws):
    sqs = aws("sqs")
    url = sqs.create_queue(QueueName=uuid.uuid4().hex)["QueueUrl"]
    site = new_site(f'[kds_cdc]\nqueue = "{url}"\n' + tenant())
    sqs.send_message(QueueUrl=url, MessageBody="null")
    [held] = sqs.receive_message(QueueUrl=url, VisibilityTimeout=600)["Messages"]
    for message in inserts([1, 2, 3]) + snapshot([1, 2]):
        sqs.send_message(QueueUrl=url, MessageBody=json.dumps(message))
    site.run()
    assert tickets(site) == [1, 2, 3]
    sqs.delete_message(QueueUrl=url, ReceiptHandle=held["ReceiptHandle"])
    site.run()
    assert tickets(site) == [1, 2]


def test_a_row_whose_snapshot_message_is_set_aside_stays(site):
    rows = snapshot([1, 2, 3])
    rows[1]["after"]["fired_at"] = "soon"
    after(site, [*rows, rows[1]])
    assert (tickets(site), site.problems(), [p.count for p in site.failed()]) == ([1, 2, 3], [], [2])
    site.cli("run", "kds_cdc", "--reset")


def test_marks_reach_tenants_whose_rows_do_not_carry_them(new_site):
    by_location = {name: f'databases = ["acme"]\nlocations = ["{name}"]' for name in ("east", "west")}
    settings = "".join(tenant(name, settings=rule) for name, rule in by_location.items())
    site = new_site('[kds_cdc]\nignore_tables = ["audit"]\n' + settings)
    after(site, inserts([1, 2], location_id="east") + inserts([3, 4], location_id="west"))
    *rows, audited = snapshot([1, 3, 9], tables={9: "audit"})
    rows.insert(1, rows[1] | {"source": rows[1]["source"] | {"snapshot": "true"}})
    for row, location in zip(rows, ("east", "west", "east"), strict=True):
        row["after"] = row["after"] | {"location_id": location}
    after(site, [audited], rows)
    assert (tickets(site, "east"), tickets(site, "west"), site.problems()) == ([1, 3], [3], [])
    lake = site.workspace.lake
    raw_keys = [key for key in lake.keys("raw/kds_cdc/tenant_id=west") if "/journal/" not in key]
    assert not any(b'"east"' in body for key in raw_keys for body in site.bodies(key))


def test_it_acts_only_on_its_own_connectors_rows(site):
    elsewhere = ticket("c", 9, 10)
    elsewhere["source"]["name"] = "another store"
    assert (tickets(after(site, [elsewhere, *snapshot([1, 2], name="this store")])), site.problems()) == ([1, 2, 9], [])


def without_key(rows):
    rows[1]["after"]["id"] = None
    return rows


DOUBTS = {
    "could not be used": [*snapshot([1, 2]), '{"op": "r", "aft'],
    "key cannot be read": without_key(snapshot([1, 3, 2])),
    "whether it was filtered": snapshot([1, 2], sequence=None),
    "marks have not come": snapshot([0, 1, 2])[1:],
    "no row of acme.public.tickets": snapshot([1, 2], tables={1: "stations", 2: "stations"}),
}


@pytest.mark.parametrize("cause", DOUBTS)
def test_in_doubt_the_rows_stay_and_status_says_why(site, cause):
    after(site, DOUBTS[cause])
    [problem] = site.problems()
    assert (tickets(site), problem.kind, cause in problem.message) == ([1, 2, 3, 4, 5], "in_doubt", True)


@pytest.mark.parametrize(("choice", "left"), [("--remove", 2), ("--keep", 30)])
def test_most_of_a_table_goes_only_on_a_persons_word_which_outlasts_reprocessing(new_site, choice, left):
    site = after(new_site(tenant()), inserts(range(30)), snapshot([0, 1]))
    assert "28 rows of tickets" in site.cli("status", status=1).out
    assert len(tickets(site)) == 30
    site.cli("settle", "--tenant", "acme", choice)
    assert (len(tickets(site)), site.problems()) == (left, [])
    site.configure(tenant(timezone="UTC"))
    site.run()
    assert (len(tickets(site)), site.problems()) == (left, [])
    assert "No row" in site.cli("settle", "--tenant", "acme", choice, status=2).err


def test_a_newer_snapshot_ends_a_doubt_and_a_first_table_of_one_row_needs_no_closing_mark(site):
    after(site, DOUBTS["could not be used"])
    after(site, snapshot([7, 1, 2, 3], lsn=6000, at=900, tables={7: "stations"}))
    assert (tickets(site), site.problems()) == ([1, 2, 3], [])


def test_mysql_start_up_snapshots_remove_rows(new_site):
    site = after(new_site(tenant()), [mysql("c", n, 1, n, table="tickets") for n in (1, 2, 3)])
    after(site, snapshot([1, 2], lsn=None, sequence=None, file="log.2", pos=4, server_id=0))
    assert tickets(site) == [1, 2]


def test_a_truncate_that_was_open_as_it_began_removes_its_rows(site):
    after(site, snapshot([1, 2]), [ticket("t", None, 4000, at=700), ticket("c", 3, 4001, at=700)])
    assert (tickets(site), site.problems()) == ([3], [])


@pytest.mark.parametrize("step", [1, -1])
def test_a_transaction_that_commits_between_its_position_and_its_stamp_follows_it(site, step):
    changes = [ticket("d", 2, 4990, at=599), ticket("c", 9, 5000, at=599), ticket("c", 8, 4991, at=599)]
    after(site, *[snapshot([1, 2]), [change | {"ts_ms": millis(605)} for change in changes]][::step])
    assert (tickets(site), site.problems()) == ([1, 8, 9], [])


def test_a_change_that_names_an_earlier_commit_loses_whatever_the_clocks_say(site):
    after(site, [committed(ticket("u", 1, 4000, at=630, channel="old"), 3900), *snapshot([1, 2])])
    assert site.rows("select distinct channel from kds_tickets") == [("counter",)]


@pytest.mark.parametrize("step", [1, -1])
def test_a_truncate_that_is_sent_again_spares_the_inserts_of_its_transaction(site, step):
    transaction = [ticket("t", None, 500, at=10), ticket("c", 9, 510, at=10)]
    copies = [[committed(change, commit) for change in transaction] for commit in (400, 450)]
    assert tickets(after(site, *copies[::step])) == [9]


def test_a_start_up_snapshot_keeps_its_rows_at_the_position_of_a_blocking_one(new_site):
    place = {"lsn": None, "sequence": None, "schema": None, "file": "b.000001", "pos": 900, "connector": "mysql"}
    kinds = [snapshot([1, 2], at=600 * n, server_id=1 - n, version="3.6.3.Final", **place) for n in (0, 1)]
    assert tickets(after(new_site(tenant()), *kinds)) == [1, 2]


def test_a_snapshot_of_a_restored_database_is_a_problem(site):
    after(site, [committed(ticket("c", 7, 700), 650)], snapshot([1, 2, 3, 4, 5], lsn=500, at=7200))
    assert [problem.kind for problem in site.problems()] == ["restarted"]


def test_an_unreadable_row_that_comes_before_the_others_keeps_them_all(site):
    first, second, last = snapshot([1, 2, 3], at=(utc_now() - START.replace(tzinfo=None)).total_seconds() - 60)
    after(site, [json.dumps(second)[:-5]], [first, last])
    assert (tickets(site), [problem.kind for problem in site.problems()]) == ([1, 2, 3, 4, 5], ["in_doubt"])


def test_a_hidden_file_that_is_being_written_is_on_its_way(site):
    first, second, last = snapshot([1, 2, 3])
    (site.root / "data/queue/.late.json").write_text(json.dumps(second))
    assert tickets(after(site, [first, last])) == [1, 2, 3, 4, 5]


def test_files_that_are_still_being_deleted_do_not_hold_a_snapshot_back(site, monkeypatch):
    held = []
    monkeypatch.setattr("kds_etl.sources.kds_cdc.intake.folder_queue._FEW_FILES", 0)
    monkeypatch.setattr(
        "kds_etl.sources.kds_cdc.intake.folder_queue.threading",
        SimpleNamespace(Thread=lambda target, daemon: SimpleNamespace(start=lambda: held.append(target))),
    )
    assert tickets(after(site, snapshot([1, 2, 3]))) == [1, 2, 3]
    [delete] = held
    delete()
    assert list((site.root / "data/queue").iterdir()) == []


def test_a_malformed_mark_blocks_nobody(new_site):
    own = ((name, f'databases = ["acme"]\nlocations = ["{id_}"]') for name, id_ in (("acme", 7), ("zed", 8)))
    site = new_site("".join(tenant(name, settings=text) for name, text in own))
    twice = json.dumps(snapshot([1, 2])[0]).replace('"snapshot": "first"', '"snapshot": "first", "snapshot": ["x"]')
    assert 9 in tickets(after(site, [twice, snapshot([1, 2], txId=2**70)[0], ticket("c", 9, 9000, at=700)]))

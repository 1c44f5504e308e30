"""Tables that share a name or a key, are renamed, or are not what they seem."""

import pytest

from tests.support.changes import postgres, snapshot, ticket, with_schema
from tests.support.site import tenant

pytestmark = pytest.mark.usefixtures("without_reports")

SOURCES = "dbt_project/models/kds_cdc/_sources.yml"
CHANNELS = "select ticket_id, channel from kds_tickets order by 1"


def origin(message, **source):
    return message | {"source": message["source"] | source}


@pytest.mark.parametrize("step", [1, -1])
def test_one_key_from_two_places_goes_to_the_default_schema_or_else_the_first_to_commit(new_site, step):
    site = new_site(tenant(settings='databases = ["acme", "copy"]'))
    runs = [
        [
            ticket("c", 1, 10, at=5),
            ticket("c", 2, 11, at=1),
            origin(ticket("c", 3, 12, channel="own"), schema="training"),
        ],
        [origin(ticket("c", 1, 9, channel="practice"), schema="training"), ticket("d", 2, 11, db="copy", at=2)],
        [origin(ticket("d", 1, 20, at=9), schema="training"), origin(ticket("t", None, 21, at=9), schema="other")],
    ]
    for messages in runs[::step]:
        site.send(messages)
        site.run()
    assert site.rows(CHANNELS) == [("1", "counter"), ("2", "counter"), ("3", "own")]
    assert site.rows("select count(*) from kds_ticket_history") == [(3,)]
    assert sorted(
        (p.count, "in acme.training have the keys of rows in acme.public" in p.reason) for p in site.failed()
    ) == [(1, False), (1, True), (1, True)]
    assert "Nothing was waiting" in site.cli("run", "kds_cdc").out
    site.cli("run", "kds_cdc", "--reset")


def test_an_epoch_lets_a_table_move(new_site):
    site = new_site(tenant())
    site.send([ticket("c", 1, 10), origin(ticket("u", 1, 11, at=3600, channel="moved"), schema="kitchen")])
    site.run()
    assert "epochs" in site.failed()[0].reason
    site.configure(tenant() + "epochs = [2026-03-03T18:30:00Z]")
    site.run()
    assert (site.rows(CHANNELS), site.failed()) == ([("1", "moved")], [])


@pytest.mark.parametrize("step", [1, -1])
def test_an_epoch_gives_no_key_to_a_copy_while_the_real_table_goes_on(new_site, step):
    site = new_site(tenant() + "epochs = [2026-03-03T18:30:00Z]")
    copied = [ticket("c", 1, 20, at=3700, channel="practice"), ticket("d", 2, 22, at=3701)]
    later = [[origin(change, schema="training") for change in copied], [ticket("c", 3, 10, at=3600)]]
    for messages in [ticket("c", 1, 100), ticket("c", 2, 101)], *later[::step]:
        site.send(messages)
        site.run()
    assert site.rows(CHANNELS) == [("1", "counter"), ("2", "counter"), ("3", "counter")]
    assert sum(package.count for package in site.failed()) == 2


def test_a_snapshot_of_a_moved_table_asks_about_rows_that_were_left_behind(new_site):
    site = new_site(tenant() + "epochs = [2026-03-03T18:30:00Z]")
    site.send([*(ticket("c", key, 100 + key) for key in (1, 2, 3)), *snapshot([1, 2], at=4000, schema="kitchen")])
    site.run()
    assert [problem.message[:16] for problem in site.problems()] == ["1 row of tickets"]


def test_two_connectors_that_both_go_on_changing_one_key_are_a_problem(new_site):
    site = new_site(tenant())
    for hour, name in enumerate(["east", "west", "east"]):
        assert site.problems() == []
        site.send([origin(ticket("u", 1, 100 + hour, at=3600 * hour), name=name)])
        site.run()
    assert "east and west" in site.cli("status", status=1).out
    site.cli("dismiss", "shared_keys", "--tenant", "acme")
    site.cli("status")


def test_swapping_a_declared_column_for_its_new_name_stops_until_the_old_name_is_listed(new_site):
    site = new_site(tenant())
    site.send([ticket("c", 1, 10, channel="web"), ticket("c", 2, 11, without=["channel"], order_channel="app")])
    site.run()
    site.edit(SOURCES, "{name: channel,", "{name: order_channel,")
    for model in "kds_tickets", "kds_ticket_history":
        site.edit(f"dbt_project/models/kds_cdc/{model}.sql", "'channel'", "'order_channel'")
        site.edit(f"dbt_project/models/kds_cdc/{model}.sql", ".channel,", ".order_channel as channel,")
    assert "upstream: [order_channel, channel]" in site.cli("run", "kds_cdc", status=1).err
    assert site.rows(CHANNELS)[0] == ("1", "web")


def test_a_truncate_spares_another_server_and_asks_about_its_own_former_name(new_site):
    site = new_site(tenant())
    site.send([origin(ticket("c", n, n), name=name) for n, name in enumerate(("east", "west", "west"))])
    site.send([origin(ticket("t", None, 10), name="east")])
    site.run()
    assert ([key for key, _ in site.rows(CHANNELS)], site.problems()) == (["1", "2"], [])
    site.send([origin(ticket("u", 1, 20), name="west2"), origin(ticket("t", None, 21), name="west2")])
    site.run()
    assert ([key for key, _ in site.rows(CHANNELS)], [p.kind for p in site.problems()]) == (["2"], ["in_doubt"])
    site.cli("settle", "--tenant", "acme", "--remove")
    assert site.rows(CHANNELS) == []


def test_an_edit_that_would_lose_stored_values_stops_first(new_site):
    site = new_site(tenant())
    renamed = postgres("c", 2, 11, table="chits") | {
        "after": ticket("c", 2, 11, without=["channel"], via="web")["after"]
    }
    site.send([ticket("c", 1, 10), renamed])
    site.run()
    column = "{name: channel, data_type: varchar(256)"
    site.edit(SOURCES, column, column + ", config: {meta: {upstream: via}}")
    site.edit(
        SOURCES,
        "one station.\n        config:\n          meta: {",
        "one station.\n        config:\n          meta: {upstream: chits, ",
    )
    said = site.cli("run", "kds_cdc", status=1).err
    assert ("`upstream: [chits, tickets]`" in said, "`upstream: [via, channel]`" in said) == (True, True)
    assert site.rows(CHANNELS) == [("1", "counter")]
    site.edit(SOURCES, "upstream: chits", "upstream: [chits, tickets]")
    site.edit(SOURCES, "upstream: via", "upstream: via, discard: [channel]")
    site.run()
    assert (site.rows(CHANNELS), site.failed(), site.problems()) == ([("1", None), ("2", "web")], [], [])


def test_what_does_not_load_names_its_true_cause_and_the_signal_table_is_ignored(new_site):
    def in_table(table, **row):
        return postgres("c", 1, 1, table=table) | {"after": row}

    site = new_site(tenant())
    keyless = with_schema(in_table("readings", degrees=4), degrees={"type": "int32", "optional": True})
    oracle = origin(ticket("c", 1, None), connector="oracle", scn="5")
    site.send(
        [origin(ticket("c", 1, 1), table="tickets_2026_03"), origin(ticket("c", 1, 1), table="chits"), keyless, oracle]
    )
    site.send(
        [in_table("asks", id="a", type="snapshot-window-open", data=None), in_table("Signals", id="b", type="log")]
    )
    site.run()
    reasons = [package.reason for package in site.failed()]
    causes = ["partition of tickets", "`upstream: [chits, tickets]`", "no primary key", "'oracle'"]
    assert sorted(cause for reason in reasons for cause in causes if cause in reason) == sorted(causes)
    assert len(reasons) == len(causes)


def test_rows_of_a_snapshot_that_share_a_key_are_set_aside(new_site):
    def keyless(sent_ns):
        return with_schema(ticket("r", 2, 10) | {"ts_ns": sent_ns}, id={"type": "int32", "optional": True})

    site = new_site(tenant())
    site.send([ticket("r", 1, 10), ticket("r", 1, 10, channel="twin"), keyless(1), keyless(1), keyless(2)])
    site.run()
    assert site.rows(CHANNELS) == [("1", "counter"), ("2", "counter")]
    assert [(package.count, "not its key" in package.reason) for package in site.failed()] == [(1, True)] * 2

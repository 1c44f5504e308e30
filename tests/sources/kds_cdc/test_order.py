"""Positions that are missing, shared or restarted, and truncates."""

import pytest

from tests.support.changes import committed, debezium, dms, millis, postgres, unwrapped
from tests.support.site import tenant

pytestmark = pytest.mark.usefixtures("without_reports")

QUANTITIES = "select ticket_item_id, quantity from kds_ticket_items order by 1"


def test_a_debezium_change_with_no_position_is_set_aside(new_site):
    site = new_site(tenant())
    site.send([postgres("c", 1, None), postgres("c", 2, 1.5), postgres("x", 3, 7), postgres("c", 4, 7)])
    site.run()
    assert site.rows(QUANTITIES) == [("4", 1)]
    unplaced, unknown = sorted(site.failed(), key=lambda package: -package.count)
    assert (unplaced.count, unknown.count) == (2, 1)
    assert "source.lsn" in unplaced.reason


def test_the_order_of_files_and_lines_stands_in_where_a_format_has_no_position(new_site):
    site = new_site(tenant() + tenant("dms", settings='schemas = ["kds"]'))
    site.send(
        [*(dms("update", 1, None, quantity=n) for n in (5, 2, 5)), unwrapped("c", 1, None), dms("insert", 2, None)]
    )
    site.send([unwrapped("u", 1, None, quantity=9)])
    site.run()
    site.send([dms("delete", 2, None)])
    site.run()
    assert (site.rows(QUANTITIES, "dms"), site.rows(QUANTITIES)) == ([("1", 5)], [("1", 9)])


def test_two_changes_at_one_position_are_ordered_within_a_file_and_set_aside_across_files(new_site):
    site = new_site(tenant())
    site.send([postgres("u", 1, 10, quantity=1), postgres("u", 1, 10, quantity=2), postgres("u", 2, 11, quantity=1)])
    site.send([postgres("u", 2, 11, quantity=2), postgres("u", 1, 10, quantity=1)])
    site.run()
    assert site.rows(QUANTITIES) == [("1", 2), ("2", 1)]
    [package] = site.failed()
    assert (package.count, "add.fields" in package.reason) == (1, True)
    assert '"quantity": 2' in site.cli("failed", "show", package.id).out


def sent_at(minute, message):
    message["metadata"]["timestamp"] = f"2026-03-03T{18 + minute // 60}:{minute % 60:02}:00Z"
    return message


# What came before a restore at 18:30, what came after it, and the quantities that must result.
OLD, NEW = postgres("c", 1, 9000), postgres("u", 1, 10, at=3600, quantity=2)
RESTARTS = {
    "a change": ([OLD], [NEW], [2]),
    "a snapshot row": ([OLD], [postgres("r", 1, 10, at=3600, quantity=2)], [2]),
    "an insert after an earlier truncate": ([postgres("t", None, 9000)], [NEW], [2]),
    "a truncate": ([OLD], [postgres("t", None, 10, at=3600)], []),
    "a second truncate": ([postgres("t", None, 8000), OLD], [postgres("t", None, 10, at=3600)], []),
    "a DMS reload": ([sent_at(0, dms("update", 1, 5))], [sent_at(60, dms("load", 1, None, quantity=2))], [2]),
}


@pytest.mark.parametrize("step", [1, -1])
def test_positions_that_restart_are_a_problem_until_an_epoch_settles_them(new_site, step):
    def settings(epochs):
        return "".join(tenant(name, settings=f'schemas = ["{name}"]\nepochs = {epochs}') for name in names)

    def in_schema(message, name):
        block, key = ("source", "schema") if "source" in message else ("metadata", "schema-name")
        return message | {block: message[block] | {key: name}}

    names = {f"t{n}": case for n, case in enumerate(RESTARTS.values())}
    site = new_site(settings("[]"))
    for half in (0, 1)[::step]:
        site.send(in_schema(message, name) for name, case in names.items() for message in case[half])
        site.run()
    said = site.cli("status", status=1).out
    assert [name for name in names if f"tenants.{name}.kds_cdc.epochs" not in said] == []
    site.configure(settings("[2026-03-03T12:30:00-06:00]"))
    site.run()
    assert [[row[1] for row in site.rows(QUANTITIES, name)] for name in names] == [case[2] for case in names.values()]
    assert (site.failed(), site.problems()) == ([], [])


def test_a_connector_that_lags_or_idles_and_a_long_first_load_are_no_restart(new_site):
    def copied(key, sequence):
        return debezium("r", key, {"snapshot": "incremental", "sequence": sequence}, at=3600, quantity=7)

    lagging = committed(postgres("u", 1, 31, at=60, quantity=2), 30) | {"ts_ms": millis(3601)}
    site = new_site(tenant() + tenant("dms", settings='schemas = ["kds"]'))
    site.send([copied(1, '["20","21"]'), lagging, committed(postgres("c", 2, 11), 10), copied(2, '["10","11"]')])
    during_load = sent_at(61, dms("update", 1, 5, quantity=2))
    during_load["metadata"]["commit-timestamp"] = "2026-03-03T18:00:00Z"
    site.send([sent_at(60, dms("load", 1, None)), during_load])
    site.run()
    assert (site.rows(QUANTITIES), site.rows(QUANTITIES, "dms")) == ([("1", 2), ("2", 7)], [("1", 2)])
    assert (site.problems(), site.failed()) == ([], [])


@pytest.mark.parametrize("step", [1, -1])
def test_a_change_beats_a_snapshot_row_however_far_apart_their_times_are(new_site, step):
    long_transaction = [postgres("r", 1, 1000), postgres("u", 1, 900, at=600, quantity=2)]
    long_delete = [postgres("r", 2, 1000), postgres("d", 2, 901, at=600)]
    slow_snapshot = [postgres("r", 3, 2000, at=7200), postgres("u", 3, 2100, at=900, quantity=2)]
    site = new_site(tenant())
    site.send((long_transaction + long_delete + slow_snapshot)[::step])
    site.run()
    assert (site.rows(QUANTITIES), site.failed()) == ([("1", 2), ("3", 2)], [])


def test_a_delete_whose_location_the_database_made_up_is_set_aside(new_site):
    site = new_site(tenant())
    site.send([postgres("c", 1, 10), postgres("d", 1, 11, location_id="")])
    site.run()
    [package] = site.failed()
    assert "REPLICA IDENTITY FULL" in package.reason


def test_a_late_truncate_empties_only_its_own_table_database_and_past(new_site):
    site = new_site(tenant(settings='databases = ["acme", "east"]'))
    site.send([postgres("c", 1, 10), postgres("c", 2, 30), postgres("c", 3, 10, db="east")])
    site.send([postgres("c", 1, 10, table="stations")])
    site.run()
    site.send([postgres("t", None, 20)])
    site.run()
    assert site.rows(QUANTITIES) == [("2", 1), ("3", 1)]
    assert sorted(site.published("kds_ticket_items", "ticket_item_id")) == [("2",), ("3",)]
    assert site.rows("select count(*) from kds_stations") == [(1,)]


def test_a_truncate_spares_the_rows_that_dms_loads_after_it(new_site):
    site = new_site(tenant(settings='schemas = ["kds"]'))
    truncate = {
        "control": {},
        "metadata": sent_at(2, dms("truncate-table", 0, None))["metadata"] | {"record-type": "control"},
    }
    site.send([sent_at(1, dms("load", "before", None)), truncate, sent_at(3, dms("load", "after", None))])
    site.run()
    assert site.rows("select ticket_item_id from kds_ticket_items") == [("after",)]

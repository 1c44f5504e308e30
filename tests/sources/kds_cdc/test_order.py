"""Positions that are missing, shared or restarted, and truncates."""

import json

import pytest

from tests.support.changes import debezium, dms, postgres, unwrapped
from tests.support.site import tenant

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


@pytest.mark.parametrize("op", ["u", "r"])
def test_a_restarted_log_is_reported_and_a_new_epoch_settles_it(new_site, op):
    site = new_site(tenant())
    site.send([postgres("c", 1, 9000, quantity=1)])
    site.run()
    site.send([postgres(op, 1, 10, at=3600, quantity=2), postgres("c", 2, 11, at=3600)])
    warnings = [warning for result in site.run() for warning in result.warnings]
    [report] = warnings if op == "r" else [package.reason for package in site.failed()]
    assert "tenants.acme.kds_cdc.epochs" in report
    site.configure(tenant() + "epochs = [2026-03-03T12:30:00-06:00]")
    site.run()
    assert (site.rows(QUANTITIES), site.failed()) == ([("1", 2), ("2", 1)], [])


def test_a_late_change_from_before_a_restart_is_warned_of(new_site):
    site = new_site(tenant())
    site.send([postgres("u", 1, 10, at=3600, quantity=2)])
    site.run()
    site.send([postgres("c", 1, 9000)])
    assert any("epochs" in warning for result in site.run() for warning in result.warnings)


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


def test_an_incremental_snapshot_row_is_placed_by_its_sequence_and_loses_a_tie(new_site):
    def copied(key, lsn):
        return debezium("r", key, {"snapshot": "incremental", "sequence": json.dumps(["5", str(lsn)])}, quantity=7)

    site = new_site(tenant())
    site.send([copied(1, 20), postgres("u", 1, 19), copied(2, 20), postgres("u", 2, 20)])
    site.run()
    assert site.rows(QUANTITIES) == [("1", 7), ("2", 1)]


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
    def sent_at(minute, operation, key):
        message = dms(operation, key, None)
        message["metadata"]["timestamp"] = f"2026-03-03T18:0{minute}:00Z"
        return message

    site = new_site(tenant(settings='schemas = ["kds"]'))
    truncate = {"control": {}, "metadata": sent_at(2, "truncate-table", 0)["metadata"] | {"record-type": "control"}}
    site.send([sent_at(1, "load", "before"), truncate, sent_at(3, "load", "after")])
    site.run()
    assert site.rows("select ticket_item_id from kds_ticket_items") == [("after",)]

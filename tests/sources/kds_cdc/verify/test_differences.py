"""What verify finds, and that its advice mends it."""

import json

import dagster as dg
import pytest

from kds_etl.orchestration.definitions import build_definitions
from kds_etl.pipeline.recovery.planning import pending_partitions
from kds_etl.sources.kds_cdc.verify import comparison, ranges
from kds_etl.sources.kds_cdc.verify.verification import verification
from tests.support.source_database import TABLES, SourceDatabase

LOSSES = """
    update tickets set channel = 'web', fired_at = fired_at + interval '1 microsecond'
    where (location_id, id) = ('a', 9);
    update ticket_items set note = '' where id = 2;
    insert into tickets (location_id, id) values ('B', 100);
    delete from tickets where (location_id, id) = ('7', 10);
"""
FOUND = [
    ("tickets", "differing", "a", "9", ["channel", "fired_at"]),
    ("tickets", "extra", "7", "10", []),
    ("tickets", "missing", "B", "100", []),
    ("ticket_items", "differing", "7", "2", ["note"]),
]


def verify(site, status, name="acme"):
    return site.cli("verify", "--tenant", name, "--json", status=status).json


def brief(objects):
    return [(o["table"], o["kind"], *(o["key"] or {}).values(), o["columns"]) for o in objects]


def problems(site, status):
    return {problem["kind"] for row in site.cli("status", "--json", status=status).json for problem in row["problems"]}


@pytest.fixture
def small_ranges(monkeypatch):
    monkeypatch.setattr(ranges, "SOURCE_ROWS", 7)
    monkeypatch.setattr(ranges, "WAREHOUSE_ROWS", {"duckdb": 20, "redshift": 20})


def test_lost_changes_are_listed_until_the_snapshots_that_it_advises_mend_them(site, source, small_ranges):
    source.run('create table "Dbz Signals" (id text primary key, type text, data text);' + LOSSES)
    found = verify(site, 1)
    assert brief(found) == FOUND
    assert problems(site, 1) == {"differs"}

    for advice in {item["message"] for item in found if item["kind"] != "extra"}:
        source.run(advice.partition("\n")[2])
    for kind, data in source.run('select type, data from "Dbz Signals"'):
        assert (kind, json.loads(data)["type"]) == ("execute-snapshot", "incremental")
        for name in json.loads(data)["data-collections"]:
            site.send(source.incremental_snapshot(*name.split(".")))
    said = site.cli("verify", "--tenant", "acme", status=1).out
    assert "Extra in tickets:\n  location_id=7, id=10\n" in said
    assert "start-up snapshot" in said
    assert said.endswith("tickets: 1 extra.\n")

    site.send(source.start_up_snapshot("tickets"))
    assert verify(site, 0) == []
    assert problems(site, 0) == set()


def test_it_settles_a_snapshot_in_doubt_once_the_source_agrees_on_every_row(site, source):
    """Each snapshot lacks most of the table. Of those rows, the source has all, then some, then none."""
    site.send(source.start_up_snapshot("tickets", "id <= 2"))
    site.run()
    assert problems(site, 1) == {"in_doubt"}
    assert "39 rows of tickets, and they were kept" in site.cli("verify", "--tenant", "acme").out

    source.run("delete from tickets where id > 3")
    site.send(source.start_up_snapshot("tickets", "id <= 2"))
    said = site.cli("verify", "--tenant", "acme", status=1).out
    assert ("36 of the 39 rows" in said, "execute-snapshot" in said) == (True, True)
    assert problems(site, 1) == {"in_doubt", "differs"}

    site.send(source.incremental_snapshot("public", "tickets"))
    assert "36 rows of tickets, and they were removed" in site.cli("verify", "--tenant", "acme").out
    assert site.rows("select count(*) from kds_tickets") == [(9,)]
    assert problems(site, 0) == set()


def test_damage_to_curated_alone_is_found_and_a_rebuild_mends_it(site, monkeypatch):
    monkeypatch.setattr(comparison, "MOST_LOOKUPS", 0)
    workspace = site.workspace
    with workspace.warehouse(workspace.settings.tenant("acme")) as warehouse:
        warehouse.execute("update curated.kds_ticket_items set unit_price = 4.51 where ticket_item_id = '1'")
        warehouse.execute("update curated.kds_stations set station_id = 'it''s' where station_id = '1'")
    found = verify(site, 1)
    assert brief(found) == [
        ("stations", "extra", "7", "it's", []),
        ("stations", "missing", "7", "1", []),
        ("ticket_items", "differing", "7", "1", ["unit_price"]),
    ]
    [advice] = {item["message"] for item in found}
    site.cli(*advice.split("`")[1].split()[1:])
    assert verify(site, 0) == []


def test_changes_on_their_way_are_not_differences_and_do_not_hide_one(site, source):
    """The connector is several rounds behind, and sends other changes meanwhile, all older than the comparison."""
    source.run(
        "update tickets set channel = 'late' where location_id = '7'; update stations set name = 'lost' where id = 1"
    )
    queue = [source.changes("u", "tickets", f"location_id = 'a' and id = {n}") for n in range(1, 4)]
    queue.append(source.changes("u", "tickets", "location_id = '7'"))
    source.run("update ticket_items set quantity = 5 where id = 1")

    def catch_up():
        # Rewritten at every moment, and always with the same values.
        source.run("update ticket_items set quantity = 5 where id = 1")
        if queue:
            site.send(queue.pop(0))
            site.run()
        return True

    workspace = site.workspace
    with verification(workspace, workspace.settings.tenant("acme"), catch_up) as report:
        assert report.summary() == "stations: 1 differing"
        assert list(map(str, report.gaps)) == ["ticket_items: 1 row kept changing upstream."]


def test_tenants_that_share_a_database_see_only_their_own_keys(new_site, source, settings):
    source.run(f"create schema archive; set search_path = archive; {TABLES}; insert into tickets values ('7', 500)")
    source.run(f'create schema "Bistro"; set search_path = "Bistro"; {TABLES}; insert into tickets values (\'z\', 600)')
    site = new_site(settings('locations = ["7", "b"]') + settings('schemas = ["Bistro"]', "bistro"))
    site.send(source.changes("c", "tickets", "location_id = '7' and id > 1"))
    site.run()
    assert [item for item in brief(verify(site, 1)) if item[0] == "tickets"] == [("tickets", "missing", "7", "1", [])]
    assert brief(verify(site, 1, "bistro")) == [("tickets", "missing", "z", "600", [])]


def test_each_database_of_a_tenant_needs_its_url(new_site, source, settings, everything, postgresql, monkeypatch):
    second = SourceDatabase(postgresql)
    second.run("insert into tickets values ('8', 1)")
    monkeypatch.setenv("SECOND_URL", second.url.replace("postgresql://", "postgres+psycopg2://"))
    site = new_site(settings(databases=[source.name, second.name]))
    site.send(everything + second.changes("c", "tickets"))
    site.run()
    [gap] = verify(site, 0)
    assert (gap["kind"], second.name in gap["message"]) == ("not_compared", True)

    site.configure(
        settings('verify_cron = ""', variables=["KDS_URL", "SECOND_URL"], databases=[source.name, second.name])
    )
    assert pending_partitions(site.workspace, site.registry["kds_cdc"]) == []
    second.run("delete from tickets")
    assert brief(verify(site, 1)) == [("tickets", "extra", "8", "1", [])]


def test_dagster_checks_it_daily_and_takes_in_what_waits(site, source):
    definitions = build_definitions(site.root, site.registry)
    schedule = definitions.resolve_schedule_def("kds_cdc_acme_verify_schedule")
    assert (schedule.cron_schedule, schedule.execution_timezone) == ("30 4 * * *", "America/Chicago")
    assert schedule.default_status == dg.DefaultScheduleStatus.RUNNING
    source.run(LOSSES)
    site.send(source.changes("u", "ticket_items"))
    [result] = definitions.resolve_job_def(schedule.job_name).execute_in_process().get_asset_check_evaluations()
    assert (result.check_name, result.passed) == ("verify_acme", False)
    assert result.description.startswith("tickets: 1 missing, 1 extra, 1 differing. ")


def test_a_tenant_on_redshift(cloud, new_cloud_site, source, settings, everything, small_ranges):
    site = new_cloud_site(cloud, settings())
    site.send(everything)
    site.run()
    source.run(LOSSES)
    assert brief(verify(site, 1)) == FOUND

"""What a dbt developer does to the project, and what runs make of it. Each edit costs a compile, so they are few."""

import os
import random
import subprocess

import duckdb
import pytest

from kds_etl.errors import KdsEtlError
from kds_etl.pipeline.executor.schema import ensure_schema
from kds_etl.pipeline.recovery.planning import pending_partitions
from kds_etl.pipeline.recovery.state import load_state
from kds_etl.warehouse.state import WarehouseState, run_all
from tests.support.changes import UNAVAILABLE, postgres, service, ticket
from tests.support.site import COMMAND, tenant

MODELS = "dbt_project/models/kds_cdc"
TABLES = ("kds_stations", "kds_tickets", "kds_ticket_items", "kds_ticket_history")


@pytest.fixture(scope="module")
def loaded(new_site):
    site = new_site(tenant())
    changes = [*service(30), ticket("u", 1, 900, at=10**6, channel=UNAVAILABLE), postgres("c", 500, 901, spice="hot")]
    random.Random(1).shuffle(changes)
    for run in range(4):
        site.send(changes[run::4])
        site.run()
    return site.root


@pytest.fixture
def site(new_site, loaded):
    return new_site(tenant(), like=loaded)


@pytest.mark.long
def test_a_full_dbt_build_passes_and_gives_the_rows_of_many_incremental_runs(site):
    warehouse = site.root / "data/warehouse/acme/warehouse.duckdb"
    for arguments in (["show", "--inline", "select count(*) as n from {{ ref('kitchen_load') }}"], ["build"]):
        command = [COMMAND, "dbt", "--tenant", "acme", "--", *arguments]
        done = subprocess.run(command, cwd=site.root, capture_output=True, text=True, env=os.environ)
        assert done.returncode == 0, done.stdout + done.stderr
    with duckdb.connect(site.root / "data/dbt/acme/warehouse.duckdb") as copy:
        for relation in (*TABLES, "station_performance"):
            select = f"{relation} order by all"
            assert copy.execute(f"from dev.{select}").fetchall() == site.rows(f"from curated.{select}") != []
    with duckdb.connect(warehouse, read_only=True) as real:
        assert real.execute("from duckdb_schemas() where schema_name like 'dev%'").fetchall() == []


def test_a_new_column_view_mart_and_test_take_effect_on_the_next_run(site):
    site.edit(
        f"{MODELS}/_sources.yml",
        "          - {name: note,",
        "          - {name: spice, data_type: text}\n          - {name: note,",
    )
    site.edit(f"{MODELS}/kds_ticket_items.sql", "'note',", "'note', 'spice',")
    site.edit(f"{MODELS}/kds_ticket_items.sql", "items.note,", "items.note, items.spice,")
    site.edit(
        f"{MODELS}/kds_ticket_items.yml", "    columns:\n", "    columns:\n      - {name: spice, data_type: text}\n"
    )
    models = site.root / "dbt_project/models"
    (models / "spicy.sql").write_text("select * from {{ ref('kds_ticket_items') }} where spice is not null")
    (models / "busiest.sql").write_text(
        "{{ config(materialized='table', meta={'source': 'kds_cdc'}) }}\n"
        "select service_date, sum(tickets) as tickets from {{ ref('station_performance') }} group by 1 -- a comment"
    )
    (models / "vendor_clover__tickets.sql").write_text(
        "select * replace ('clover' as source_type, 'x' as order_id) from {{ ref('vendor_kds__tickets') }} "
        "where ticket_id = '1'"
    )
    # Over tables that the tenant lacks, called in each way.
    (models / "unsold.sql").write_text(
        """with brink_orders as (select 1 as n from {{ ref('brink_orders') }} where brink_orders.net_sales > 0)
        select toast_orders.location_id, {{ ref('toast_orders') }}.service_date
        from {{ ref('toast_orders') }} -- as it is
        left join {{ ref('toast_orders') }} twin on twin.location_id = toast_orders.location_id
        cross join brink_orders"""
    )
    (site.root / "dbt_project/tests/assert_mild.sql").write_text(
        "{{ config(severity='warn') }} select * from {{ written_rows(ref('kds_ticket_items')) }} where spice = 'hot'"
    )
    assert "assert_mild found 1 row." in site.cli("run", "kds_cdc").err
    assert site.rows("from unsold") == []
    assert site.rows("select ticket_item_id, spice from spicy") == [("500", "hot")]
    assert site.rows("select tickets from station_performance where source_type = 'clover'") == [(1,)]
    assert site.published("busiest", "sum(tickets)") == site.rows("select count(*) from kitchen_tickets")
    site.send([postgres("c", 501, 902, spice=None)])
    assert [warning for result in site.run() for warning in result.warnings] == []


def test_changed_logic_applies_to_new_rows_and_rebuild_applies_it_to_history(site):
    site.edit(f"{MODELS}/kds_tickets.sql", "tickets.channel,", "upper(tickets.channel) as channel, 1 as one,")
    site.edit(f"{MODELS}/kds_tickets.yml", "    columns:\n", "    columns:\n      - {name: one, data_type: integer}\n")
    site.send([ticket("c", 700, 950)])
    site.run()
    channels = "select distinct channel, one from kds_tickets order by 1"
    assert site.rows(channels) == [("COUNTER", 1), ("counter", None)]
    assert "kds_tickets, kds_ticket_items come from earlier logic" in site.cli("status").out
    site.cli("rebuild")
    assert "rebuild" not in site.cli("status").out
    assert site.rows(channels) == [("COUNTER", 1)] == site.published("kds_tickets", "distinct channel, one")


def test_a_model_that_does_not_compile_damages_nothing_and_is_not_retried(site):
    before = site.rows("from kds_tickets order by all")
    site.edit(f"{MODELS}/kds_tickets.sql", "join_calendar", "join_calender")
    site.send([ticket("c", 700, 950)])
    assert "'join_calender' is undefined" in site.cli("run", "kds_cdc", status=1).err
    assert site.rows("from kds_tickets order by all") == before
    assert pending_partitions(site.workspace, site.registry["kds_cdc"], unattended=True) == []
    assert [[p["kind"] for p in row["problems"]] for row in site.cli("status", "--json", status=1).json] == [
        ["models"],
        ["stopped"],
    ]
    site.edit(f"{MODELS}/kds_tickets.sql", "join_calender", "join_calendar")
    assert len(pending_partitions(site.workspace, site.registry["kds_cdc"], unattended=True)) == 1
    site.run()
    assert len(site.rows("from kds_tickets")) == len(before) + 1


def test_the_shipped_tests_catch_a_model_that_doubles_rows_and_everything_rolls_back(site):
    before = [site.rows(f"from {table} order by all") for table in TABLES]
    site.edit(
        f"{MODELS}/kds_tickets.sql", "from tickets\n", "from tickets cross join (select 1 union select 2) as two\n"
    )
    site.edit(f"{MODELS}/kds_tickets.sql", "then 'done'", "then 'open'")
    site.send([ticket("c", 700, 950, bumped_at="2026-03-03T19:00:00Z"), postgres("c", 9, 951, table="stations")])
    with pytest.raises(KdsEtlError, match="kds_tickets_has_its_grain") as raised:
        site.run()
    assert "kds_tickets_are_timed_only_when_done" in str(raised.value)
    assert [site.rows(f"from {table} order by all") for table in TABLES] == before
    [batch] = site.workspace.ledger.batches("acme", status="failed")
    assert {target["status"] for target in batch.details["targets"]} == {"rolled_back"}


def test_odd_data_is_flagged_and_loads(site):
    site.send(
        [ticket("c", 700, 950, bumped_at="2026-03-03T17:00:00Z"), postgres("c", 9, 951, table="stations", kind="bar")]
    )
    warnings = " ".join(warning for result in site.run() for warning in result.warnings)
    assert "kds_tickets_are_bumped_after_they_fire" in warnings
    assert "kds_stations_are_prep_or_expo" in warnings
    assert site.rows("select status, ticket_seconds from kds_tickets where ticket_id = '700'") == [("done", None)]


def test_undoing_an_edit_and_a_removal_leaves_no_wrong_row_unnoticed(site):
    history = [*site.root.glob("dbt_project/**/kds_ticket_history*"), site.root / MODELS / "_unit_tests.yml"]
    (aside := site.root / "aside").mkdir()
    for path in history:
        path.rename(aside / path.name)
    edit = ("tickets.channel,", "upper(tickets.channel) as channel,")
    site.edit(f"{MODELS}/kds_tickets.sql", *edit)
    site.send([ticket("c", 700, 950)])
    site.run()
    site.send([ticket("c", 701, 951)])
    site.run()
    for path in history:
        (aside / path.name).rename(path)
    site.edit(f"{MODELS}/kds_tickets.sql", *reversed(edit))
    site.run()
    assert site.rows("select count(*) from kds_ticket_history where ticket_id in ('700', '701')") == [(2,)]
    assert "kds_tickets, kds_ticket_items come from earlier logic" in site.cli("status").out


def test_a_test_that_has_warned_is_cleared_by_mending_its_row_and_not_by_other_rows(new_site):
    site = new_site(tenant())

    def failing_after(change):
        site.send([change])
        site.run()
        return [test.rows for test in load_state(site.workspace.ledger, "kds_cdc", "acme").failing_tests.values()]

    assert failing_after(ticket("c", 1, 1, fired_at="2026-03-03T18:00:00Z", bumped_at="2026-03-03T17:00:00Z")) == [1]
    assert failing_after(ticket("c", 2, 2)) == [1]
    assert failing_after(ticket("u", 1, 3)) == []


def test_a_table_of_settings_that_gains_a_column_is_filled_again(site):
    workspace = site.workspace
    with workspace.warehouse(own := workspace.settings.tenant("acme")) as warehouse:
        state, relation = WarehouseState(warehouse), "staging.settings__tenant"
        warehouse.execute(f"alter table {relation} drop column company_id")
        state.set_columns(relation, [column for column in state.columns(relation) if column.name != "company_id"])
        run_all(warehouse, state.save())
        ensure_schema(workspace, own, warehouse)
        assert warehouse.query(f"select company_id from {relation}") == [("acme",)]

"""What dbt itself builds. Each build takes seconds, so the tests share one project."""

import shutil

import dagster as dg
import pytest

from kds_etl.orchestration.definitions import build_definitions
from kds_etl.orchestration.instance import open_instance
from kds_etl.orchestration.partitions import sync_tenants
from kds_etl.pipeline.ordinary.planning import due_tenants, obstacle
from kds_etl.sources.registry import REGISTRY
from tests.support.changes import ticket
from tests.support.mishaps import lose_ledger
from tests.support.site import Site, tenant

TICKETS = "{{ ref('kds_tickets') }}"
PORTABLE = {
    "seeds/groups.csv": "channel,place\ncounter,inside\nwindow,outside\n",
    "models/own/grouped.sql": f"""
        {{{{ config(materialized='table', schema='extra') }}}}
        select t.ticket_id, g.place from {TICKETS} as t inner join {{{{ ref('groups') }}}} as g on t.channel = g.channel
    """,
    "models/own/seen.sql": f"""
        {{{{ config(materialized='incremental', incremental_strategy='append') }}}}
        select tenant_id, ticket_id, max([cast(9007199254740993 as hugeint)]) as wide from {TICKETS}
        {{% if is_incremental() %}} where ticket_id not in (select ticket_id from {{{{ this }}}}) {{% endif %}}
        group by 1, 2
    """,
    "models/own/no_orders.sql": """
        {{ config(materialized='table') }}
        select count(*) as n from {{ ref('brink_orders') }} cross join {{ source('kds_cdc', 'stations') }} as s
    """,
}
FILES = PORTABLE | {
    "snapshots/channels.sql": f"""
        {{% snapshot channels %}}
        {{{{ config(target_schema='snapshots', unique_key='ticket_id', strategy='check', check_cols=['channel']) }}}}
        select ticket_id, channel from {TICKETS}
        {{% endsnapshot %}}
    """,
    "models/own/in_python.py": "def model(dbt, session):\n    dbt.config(materialized='table')\n"
    "    return dbt.ref('kds_tickets').count('*')\n",
    "models/own/widest.sql": "select {{ shelf.widest(ref('kds_tickets')) }} as n",
    "models/own/labelled.sql": 'select \'{{ env_var("KITCHEN_" ~ "LABEL", "none") }}\' as label',
    "models/own/checked.sql": f"{{{{ config(materialized='table', post_hook='select 1') }}}} select * from {TICKETS}",
    "models/own/placed.sql": "select '{{ ref('kds_tickets').schema }}' as place",
    "models/own/below.sql": "select * from {{ ref('checked') }}",
    "tests/no_bar.sql": "select * from {{ ref('checked') }} where channel = 'bar'",
    "packages.yml": "packages: [{local: shelf}]",
    "shelf/dbt_project.yml": "name: shelf",
    "shelf/macros/widest.sql": "{% macro widest(table) %}"
    "{{ run_query('select count(*) from ' ~ table)[0][0] if execute else 0 }}{% endmacro %}",
}
HOOKS = """    kds_cdc:
      +post-hook: "insert into {{ target.schema }}.audit values ('{{ this.name }}')"
on-run-start: ["create table if not exists {{ target.schema }}.audit (name varchar(99))"]
"""


def write(site, files):
    for name, text in files.items():
        (path := site.root / "dbt_project" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


@pytest.fixture(scope="module")
def built(new_site):
    site = new_site(tenant())
    write(site, FILES)
    with (site.root / "dbt_project/dbt_project.yml").open("a") as project:
        project.write(HOOKS)
    site.send([ticket("c", 1, 1), ticket("c", 2, 2)])
    site.cli("run", "kds_cdc")
    return site.root


@pytest.fixture
def site(new_site, built):
    return new_site(tenant(), like=built)


def test_each_kind_is_built_and_listed_and_a_shared_hook_leaves_a_sources_tables_to_the_executor(built):
    site = Site(built, tenant(), REGISTRY)
    assert site.rows("select place from curated_extra.grouped") == [("inside",)] * 2
    assert site.rows("from in_python") == site.rows("from widest") == [(2,)]
    assert site.rows("from no_orders") == site.published("no_orders") == [(0,)]
    assert len(site.published("checked")) == len(site.rows("from snapshots.channels")) == 2
    assert site.rows("from placed") == [("curated",)]
    assert ("kds_tickets",) in site.rows("from audit")
    listed = site.cli("compile").out
    assert "kds_tickets" in next(line for line in listed.splitlines() if line.startswith("Owned by kds_cdc"))
    assert "widest queries the warehouse" in listed
    assert "below reads checked" in listed
    assert site.cli("run", "kds_cdc").out == "Nothing was waiting.\n"


@pytest.mark.long
def test_what_models_remember_outlasts_the_warehouse_the_ledger_and_the_tenants_id(site, monkeypatch):
    site.send([ticket("d", 1, 3), ticket("u", 2, 4, channel="window")])
    site.run()
    assert list(due_tenants(site.workspace, unattended=True)) == []
    shutil.rmtree(site.root / "data/warehouse")
    assert "wait until kds_cdc" in obstacle(site.workspace, site.registry, site.workspace.settings.tenant("acme"))
    lose_ledger(site)
    site.configure(tenant("zed", settings='databases = ["acme"]'))
    site.edit("dbt_project/snapshots/channels.sql", "'snapshots'", "'moved'")
    monkeypatch.setenv("KITCHEN_LABEL", "north")
    site.cli("rename-tenant", "acme", "zed")
    assert site.rows("from seen order by 2", "zed") == [("zed", n, [9007199254740993]) for n in "12"]
    versions = "select channel, dbt_valid_to is null from moved.channels where ticket_id = '2' order by 1"
    assert site.rows(versions, "zed") == [("counter", False), ("window", True)]
    assert site.rows("from labelled", "zed") == [("north",)]
    site.cli("rebuild", "--model", "seen")
    assert site.rows("select ticket_id from seen", "zed") == [("2",)]


def test_a_failure_stops_what_reads_it_and_stays_red_while_loading_goes_on(site):
    site.send([ticket("c", 3, 3, channel="bar")])
    assert "no_bar found 1 row" in site.cli("run", "kds_cdc", status=1).err
    assert [len(rows) for rows in (site.rows("from kds_tickets"), site.rows("from seen"))] == [3, 3]
    assert len(site.published("checked")) == 2
    [problem] = site.problems()
    assert (problem.kind, "below was not run" in problem.message) == ("dbt", True)

    definitions = build_definitions(site.root, site.registry)
    parents = definitions.resolve_asset_graph().get(dg.AssetKey(["curated_extra", "grouped"])).parent_keys
    assert {key.path[1] for key in parents} == {"groups", "kds_tickets"}
    with open_instance(site.workspace) as instance:
        sync_tenants(instance, site.workspace, ["dbt"])
        seed = dg.AssetKey(["curated", "groups"])
        job = definitions.resolve_job_def("dbt_models")
        result = job.execute_in_process(instance=instance, partition_key="acme", asset_selection=[seed])
        [made] = result.get_asset_materialization_events()
        assert made.materialization.metadata["dagster/row_count"].value == 2
        key = dg.AssetCheckKey(dg.AssetKey(["curated", "checked"]), "dbt_tests")
        assert not instance.get_latest_asset_check_evaluation_record(key).evaluation.passed
    assert [problem.kind for problem in site.problems()] == ["dbt"]


def test_a_model_changes_hands_both_ways_and_a_sources_own_table_cannot(site):
    write(site, {"models/own/seen.sql": f"select ticket_id from {TICKETS}"})
    site.edit("dbt_project/models/marts/kitchen_load.sql", "with", "{{ config(materialized='table') }} with")
    site.cli("run", "kds_cdc")
    assert site.rows("from seen order by 1") == [("1",), ("2",)]
    assert site.published("kitchen_load", "sum(tickets)") == [(2,)]
    site.edit("dbt_project/models/kds_cdc/kds_stations.sql", "with", "-- {{ ref('groups') }}\nwith")
    assert "kds_stations.sql) is built in its source's transaction" in site.cli("compile", status=1).err


@pytest.mark.long
def test_on_redshift_every_schema_is_the_tenants_own_and_history_is_restored(cloud, new_cloud_site):
    site = new_cloud_site(cloud, tenant())
    write(site, PORTABLE)
    site.edit("dbt_project/models/own/seen.sql", "max([cast(9007199254740993 as hugeint)])", "count(*)")
    site.edit("dbt_project/models/own/grouped.sql", "{{ ref('groups') }}", "(select 'counter' as channel, 1 as place)")
    (site.root / "dbt_project/seeds/groups.csv").unlink()
    site.send([ticket("c", 1, 1)])
    site.cli("run", "kds_cdc")
    assert site.rows('select place from "curated_acme$extra".grouped') == [(1,)]
    cloud.redshift.server.run(cloud.redshift.database, "drop table curated_acme.seen")
    site.send([ticket("d", 1, 2), ticket("c", 2, 3)])
    site.cli("run", "kds_cdc")
    assert site.rows("select ticket_id from seen order by 1") == [("1",), ("2",)]
    assert "curated_acme$extra" in site.cli("remove-tenant", "acme", "--confirm", "acme").out

import subprocess
import sys
from datetime import date, timedelta

import pytest

from kds_etl.identity import Stage
from kds_etl.ledger.records import utc_now
from kds_etl.pipeline.intake import inbox
from tests.support.changes import postgres, ticket
from tests.support.site import tenant


@pytest.fixture(scope="module")
def site(new_site):
    site = new_site(tenant() + tenant("quiet"))
    site.send([ticket("c", 1, 1), postgres("c", 1, 2, name="=1+1", note="\x1b[2J", unit_price="-0.10"), "junk"])
    site.first_run = site.cli("run", "kds_cdc")
    return site


def test_run_counts_what_it_did_and_a_second_run_finds_nothing(site):
    assert "3 received, 2 loaded, 1 set aside" in site.first_run.out
    assert "Nothing was waiting" in site.cli("run", "kds_cdc").out


def test_a_run_of_one_date_says_what_it_leaves_but_finishes_a_change_of_zone(new_site):
    site, yesterday = new_site(tenant()), utc_now() - timedelta(days=1)
    site.send([ticket("c", 1, 1)])
    site.intake()
    lake = site.workspace.lake
    [arrival] = inbox.arrivals(lake, "kds_cdc")
    (copy := site.root / "copy").write_bytes(lake.get(arrival.key))
    inbox.deliver(lake, "kds_cdc", "acme", copy, at=yesterday, size=1, name="copy")
    one_date = "run", "kds_cdc", "--date", yesterday.date()
    assert "Not yet up to date: acme. `kds-etl run kds_cdc` does" in site.cli(*one_date).out
    site.run()
    site.configure(tenant(timezone="Pacific/Auckland"))
    assert "Not yet" not in site.cli(*one_date).out
    assert site.rows("select service_date from kds_tickets") == [(date(2026, 3, 4),)]


def test_rebuilding_a_source_that_nobody_uses_is_a_wrong_call(site):
    assert "brink_pos is not enabled" in site.cli("rebuild", "brink_pos", status=2).err


def test_batches_chain_from_publishing_back_to_the_rows_raw_batch(site):
    batches = site.cli("batches", "--tenant", "acme", "--json").json
    assert [batch["stage"] for batch in batches] == list(Stage)
    assert [batch["upstream_batch_id"] for batch in batches] == [None, *(batch["batch_id"] for batch in batches[:-1])]
    assert site.rows("select _etl_batch_id from kds_tickets") == [(batches[0]["batch_id"],)]


def test_query_keeps_values_exact_and_text_as_text(site):
    def printed(form):
        return site.cli(
            "query", "--tenant", "acme", "--format", form, "select name, unit_price, note from kds_ticket_items"
        )

    assert printed("json").json == [{"name": "=1+1", "unit_price": "-0.10", "note": "\x1b[2J"}]
    assert printed("csv").out.splitlines()[1].startswith("'=1+1,-0.10,")
    assert "\\x1b[2J" in printed("table").out


def test_a_tenant_with_no_input_has_empty_tables(site):
    assert site.cli("query", "--tenant", "quiet", "--format", "json", "from curated.station_performance").json == []


@pytest.mark.parametrize(
    "sql", ["delete from kds_tickets", "copy kds_tickets to '{root}/out.csv'", "from read_text('{root}/*.toml')"]
)
def test_query_cannot_write_or_leave_the_warehouse(site, sql):
    site.cli("query", "--tenant", "acme", sql.format(root=site.root), status=1)
    assert (len(site.rows("from kds_tickets")), (site.root / "out.csv").exists()) == (1, False)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "kds"], "The sources are: kds_cdc"),
        (["run", "kds_cdc", "--tenant", "nobody"], "Its tenants are: acme, quiet"),
        (["run", "kds_cdc", "--date", "2026-02-02..2026-02-01"], "ends before it starts"),
        (["run", "kds_cdc", "--date", "2020-01-01"], "first_business_date"),
        (["failed", "show", "nothing"], "no failed package"),
        (["init"], "is a workspace already"),
    ],
)
def test_a_wrong_call_exits_2_and_says_why(site, arguments, message):
    assert message in site.cli(*arguments, status=2).err


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["--help"], {"dagster", "duckdb", "pyarrow", "sqlalchemy"}),
        (["query", "--tenant", "acme", "select 1"], {"dagster", "dbt", "boto3", "alembic"}),
        (["status"], {"dagster", "dbt", "boto3", "alembic", "requests", "pyarrow"}),
        (["run", "kds_cdc", "--reset", "--tenant", "acme"], {"dagster_dbt", "dbt", "boto3"}),
    ],
)
def test_commands_import_no_heavy_library_that_they_do_not_need(site, new_site, arguments, unwanted):
    root = new_site(tenant(), like=site.root).root
    script = (
        "import atexit, sys; atexit.register(lambda: print(*sys.modules)); from kds_etl.cli.main import main; main()"
    )
    done = subprocess.run(
        [sys.executable, "-c", script, *arguments], cwd=root, capture_output=True, text=True, check=True
    )
    assert unwanted & set(done.stdout.split()) == set()


def test_upgrade_refreshes_unedited_files_and_lists_the_rest(new_site, tmp_path, monkeypatch):
    site, release = new_site(tenant()), new_site(tenant())
    monkeypatch.setattr("kds_etl.operations.template.template_root", lambda: release.root)
    edited, unedited = (f"dbt_project/models/kds_cdc/{name}.sql" for name in ("kds_tickets", "kds_stations"))
    for name in (edited, unedited):
        release.edit(name, "with", "-- new\nwith")
    site.edit(edited, "with", "-- mine\nwith")
    said = site.cli("init", "--upgrade").out
    assert f"{unedited}: refreshed" in said
    assert f"{edited}: edited here" in said
    assert [(site.root / name).read_text()[:6] for name in (edited, unedited)] == ["-- min", "-- new"]


def test_input_of_a_date_that_the_settings_now_rule_out_is_loaded_all_the_same(new_site):
    site = new_site(tenant() + tenant("other"))
    queued = site.send([ticket("c", 1, 1)])
    queued.with_name(".claim-20241231T120000.000000").mkdir()
    queued.rename(queued.with_name(".claim-20241231T120000.000000") / "00000-old.jsonl")
    site.send([ticket("c", 1, 1, db="other")])
    site.cli("run", "kds_cdc")
    assert [site.rows("select count(*) from kds_tickets", name) for name in ("acme", "other")] == [[(1,)]] * 2

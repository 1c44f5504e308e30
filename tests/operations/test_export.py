"""Reading from other programs: `export`, the Python call, and one that holds the warehouse open."""

import subprocess
import sys

import dagster as dg
import duckdb
import pyarrow as pa
import pytest

from kds_etl.errors import KdsEtlError
from kds_etl.orchestration.definitions import build_definitions
from kds_etl.orchestration.instance import open_instance
from kds_etl.queries import query
from tests.support.changes import service, ticket
from tests.support.site import tenant

HOLD = "import duckdb, sys; db = duckdb.connect(sys.argv[1], read_only=True); print(flush=True); input()"


def exported(path, sql):
    with duckdb.connect(path, read_only=True) as db:
        return db.execute(sql).fetchall()


def test_an_export_has_curated_alone_and_is_replaced_under_its_reader(new_site):
    site = new_site(tenant())
    site.send(service(4))
    site.run()
    site.cli("export", "--tenant", "acme", "--out", out := site.root / "for bi" / "curated copy.duckdb")
    for name in "kds_tickets", "curated.station_performance", "sales_daily":
        assert exported(out, f"from {name} order by all") == site.rows(f"from {name} order by all")
    assert exported(out, "select count(*) from duckdb_tables() where table_name like 'kds_cdc__%'") == [(0,)]
    site.send([ticket("c", 99, 999)])
    site.run()
    with duckdb.connect(out, read_only=True) as reader:
        site.cli("export", "--tenant", "acme", "--out", out)
        assert reader.execute("select count(*) from kds_tickets").fetchall() == [(3,)]
    assert exported(out, "select count(*) from kds_tickets") == [(4,)]
    assert ([*out.parent.iterdir()], site.workspace.lake.keys("transfers")) == ([out], [])
    own = site.root / "data/warehouse/acme/warehouse.duckdb"
    assert "must not replace" in site.cli("export", "--tenant", "acme", "--out", own, status=2).err


def test_the_setting_keeps_it_fresh_after_a_command_and_by_the_sensor(new_site):
    site = new_site(settings := tenant().replace("timezone", 'export = "bi/acme.duckdb"\ntimezone'))
    site.send([ticket("c", 1, 1)])
    site.cli("run", "kds_cdc")
    out = site.root / "bi/acme.duckdb"
    assert exported(out, "select count(*) from kds_tickets") == [(1,)]
    site.send([ticket("c", 2, 2)])
    site.run()
    definitions = build_definitions(site.root, site.registry)
    with open_instance(site.workspace) as instance:

        def is_asked_for():
            context = dg.build_sensor_context(instance=instance, definitions=definitions)
            return bool(definitions.resolve_sensor_def("export_sensor").evaluate_tick(context).run_requests)

        assert not is_asked_for()
        site.configure("min_seconds_between_exports = 0\n" + settings)
        # As by a program that writes to it.
        out.touch()
        assert is_asked_for()
        definitions.resolve_job_def("export").execute_in_process(instance=instance)
        assert (is_asked_for(), exported(out, "select count(*) from kds_tickets")) == (False, [(2,)])


def test_the_setting_follows_changes_that_touch_no_sources_table(new_site):
    site = new_site(tenant().replace("timezone", 'export = "curated.duckdb"\ntimezone'))

    def after_a_run(select):
        site.cli("run", "kds_cdc")
        return exported(site.root / "curated.duckdb", select)

    site.cli("synthetic", "--tenant", "acme", "--days", "1")
    assert after_a_run("select count(*) > 0 from curated.kitchen_tickets") == [(True,)]
    site.send([ticket("c", 1, 1)])
    site.cli("run", "kds_cdc")
    site.cli("synthetic", "--tenant", "acme", "--remove")
    assert after_a_run("select count(*) from curated.vendor_synthetic__tickets") == [(0,)]
    (site.root / "dbt_project/models/added.sql").write_text("select count(*) as n from {{ ref('kds_tickets') }}")
    assert after_a_run("from added") == [(1,)]


def test_the_python_call_returns_arrow_and_status_names_a_program_that_holds_the_warehouse(new_site):
    site = new_site(tenant())
    site.send([ticket("c", 1, 1)])
    site.run()
    table = query("select ticket_id, bumped_at from kds_tickets", tenant="acme", workspace=site.root)
    assert (table.to_pylist(), table.schema[1].type) == ([{"ticket_id": "1", "bumped_at": None}], pa.timestamp("us"))
    with pytest.raises(KdsEtlError, match="read-only"):
        query("delete from kds_tickets", tenant="acme", workspace=site.root)
    command = [sys.executable, "-c", HOLD, site.root / "data/warehouse/acme/warehouse.duckdb"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        assert f"(PID {holder.pid}) has the warehouse open" in site.cli("status", "--json", status=1).out
        holder.communicate(b"\n")
    site.cli("status")

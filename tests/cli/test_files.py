import json
import subprocess

from tests.support.exports import order, orders_csv
from tests.support.site import COMMAND, tenant


def test_validate_needs_no_workspace_and_prints_only_json(tmp_path):
    (tmp_path / "orders.csv").write_bytes(orders_csv(order(1), order(2, "lots")))
    command = [COMMAND, "validate", "orders.csv", "--json", "--out", "report"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True)
    [issue] = json.loads(done.stdout)
    assert (done.returncode, issue["file"], issue["line"], issue["column"]) == (1, "orders.csv", 3, "Amount")
    assert {path.suffix for path in (tmp_path / "report").iterdir()} == {".xlsx", ".md", ".json", ".sqlite"}


def test_validate_walks_a_folder_with_a_tenants_date_order(new_site, tmp_path):
    site = new_site(tenant(source="file_drop", settings='date_order = "day_first"'))
    (tmp_path / "orders.csv").write_bytes(orders_csv(order(1, opened="16/9/25 13:30")))
    assert "date_order" in site.cli("validate", tmp_path, status=1).out
    assert "1 row read, 1 good" in site.cli("validate", tmp_path, "--tenant", "acme").out
    assert not (site.root / "data/lake").exists()


def test_a_run_shows_no_row_count_for_a_file_that_it_has_not_read_yet(new_site):
    site = new_site(tenant(source="file_drop"))
    (folder := site.root / "data/dropbox/acme").mkdir(parents=True)
    (folder / "orders.csv").write_bytes(orders_csv(order(1), order(2)))
    steps = [line.split()[2:5] for line in site.cli("run", "file_drop").err.splitlines()]
    assert ["extract_raw", "1", "file"] in steps

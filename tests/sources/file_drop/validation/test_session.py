import json
import sqlite3
import zipfile
from contextlib import closing

import pytest

from kds_etl.errors import KdsEtlError
from kds_etl.sources.file_drop.validation import audit, session
from tests.support.exports import order, orders_csv

CONTENT = orders_csv(order(1), order(2, "=1+1|<b>"))


def test_the_sqlite_export_records_the_whole_session(check):
    with closing(sqlite3.connect(check(CONTENT).folder / "session.sqlite")) as db:

        def column(select):
            return [value for (value,) in db.execute(select)]

        steps = column("select to_state from states where entry_id is null")
        assert steps == ["prepare", "init", "ingest", "ensure_content", "emit", "finished"]
        assert column("select to_state from states where entry_id = 1") == ["found", "ingested", "checked"]
        assert column("select status from sessions") == ["finished"]
        assert "required on Amount" in column("select purpose from executions")
        assert column("select line from issues") == [3]
        [table] = column("select content_table from entries")
        assert column(f"select net_sales from {table}") == ["1.00", "=1+1|<b>"]


def test_a_value_stays_text_in_every_report(check):
    folder = check(CONTENT).folder
    with zipfile.ZipFile(folder / "diagnostics.xlsx") as workbook:
        assert b"=1+1" in workbook.read("xl/sharedStrings.xml")
        assert b"<f>" not in workbook.read("xl/worksheets/sheet1.xml")
    assert r"| =1+1\|\<b\> |" in (folder / "diagnostics.md").read_text()
    assert [issue["value"] for issue in json.loads((folder / "diagnostics.json").read_text())["issues"]] == ["=1+1|<b>"]


def test_undeclared_columns_reach_no_report(check):
    assert not [path for path in check(CONTENT).folder.iterdir() if b"Server 1" in path.read_bytes()]


@pytest.mark.parametrize(
    ("owner", "name", "step"), [(audit.Audit, "create_tables", "init"), (session, "read_content", "ensure_content")]
)
def test_an_unexpected_error_aborts_and_still_leaves_diagnostics(check, tmp_path, monkeypatch, owner, name, step):
    monkeypatch.setattr(owner, name, lambda *_: 1 / 0)
    with pytest.raises(KdsEtlError, match=step):
        check(CONTENT)
    states = json.loads((tmp_path / "out/diagnostics.json").read_text())["states"]
    assert [state["to_state"] for state in states[-2:]] == [step, "aborted"]
    assert "aborted" in (tmp_path / "out/diagnostics.md").read_text()
    assert (tmp_path / "out/diagnostics.xlsx").exists()

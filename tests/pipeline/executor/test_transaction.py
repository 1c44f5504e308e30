from datetime import date

import pytest

from kds_etl.errors import PermanentError
from kds_etl.lake import open_lake
from kds_etl.pipeline.executor.transaction import Check, CuratedExecutor, RolledBackError, Target
from kds_etl.warehouse.duckdb import DuckDbWarehouse
from kds_etl.warehouse.sql import Statement

DAY = date(2026, 3, 3)


@pytest.fixture
def warehouse(tmp_path):
    warehouse = DuckDbWarehouse(tmp_path / "warehouse.duckdb", open_lake("lake", tmp_path))
    for table in "abc":
        warehouse.execute(
            f"create table {table} as from (values ('acme', date '2026-03-03'), ('old', null)) v(who, day)"
        )
    yield warehouse
    warehouse.close()


def target(table, select="select ${tenant_id}, ${business_date} from range(3)"):
    delete = f"delete from {table} where who = ${{tenant_id}} and day = ${{business_date}}"
    return Target(table, f"{table}.v1", delete, f"insert into {table} {select}")


def sizes(warehouse):
    return [warehouse.query(f"select count(*) from {table}")[0][0] for table in "abc"]


def test_all_targets_commit_and_report_their_rows(warehouse):
    report = CuratedExecutor().execute(warehouse, "acme", DAY, [target("a"), target("b")])
    assert sizes(warehouse) == [4, 4, 2]
    assert [(t.name, t.template_id, t.status, t.rows_deleted, t.rows_written) for t in report.targets] == [
        ("a", "a.v1", "succeeded", 1, 3),
        ("b", "b.v1", "succeeded", 1, 3),
    ]
    assert report.targets[0].started_at <= report.targets[0].finished_at <= report.targets[1].started_at


def test_a_failing_target_rolls_back_the_others_and_the_setup(warehouse):
    targets = [target("a"), target("b", "select 'x', 'not a date'"), target("c")]
    with pytest.raises(RolledBackError, match="The model b failed") as raised:
        CuratedExecutor().execute(warehouse, "acme", DAY, targets, setup=[Statement("create table d (n integer)")])
    assert [t.status for t in raised.value.report.targets] == ["rolled_back", "failed", "not_run"]
    assert (sizes(warehouse), "main.d" in warehouse.relations()) == ([2, 2, 2], False)


def test_a_test_sees_the_new_rows_and_only_an_error_rolls_back(warehouse):
    warns = Check(("few",), "select 0, count(*), count(*) > 2, false from a")
    report = CuratedExecutor().execute(warehouse, "acme", DAY, [target("a")], [warns])
    assert [(test.status, test.failures) for test in report.tests] == [("warn", 4)]
    errs = Check(("few",), "select 0, count(*), true, count(*) > 2 from b")
    with pytest.raises(RolledBackError, match="few found 4 rows"):
        CuratedExecutor().execute(warehouse, "acme", DAY, [target("b")], [errs])
    assert sizes(warehouse) == [4, 2, 2]


def test_sql_that_would_end_the_transaction_is_refused():
    with pytest.raises(PermanentError, match="would end the transaction"):
        Target("a", "a.v1", " TRUNCATE a", "insert into a select 1")

"""What every warehouse must do. KDS_ETL_TEST_REDSHIFT names a workspace whose Redshift replaces the double."""

import os
import secrets
from contextlib import closing
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path
from unittest import mock

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from kds_etl.errors import KdsEtlError
from kds_etl.lake import open_lake
from kds_etl.pipeline.executor.transaction import CuratedExecutor, RolledBackError, Target
from kds_etl.settings.models import Settings, Tenant
from kds_etl.sources.registry import REGISTRY
from kds_etl.warehouse import open_warehouse
from kds_etl.warehouse.base import SqlError
from kds_etl.warehouse.sql import Column, insert_rows

TABLE = '${curated}."things"'
COLUMNS = [
    Column("id", "varchar(8)"),
    Column("note", "varchar(64)"),
    Column("n", "integer"),
    Column("big", "bigint"),
    Column("price", "decimal(15,2)"),
    Column("share", "double precision"),
    Column("is_open", "boolean"),
    Column("seen_at", "timestamp"),
    Column("service_date", "date"),
]
ARROW_TYPES = ["string", "string", "int32", "int64", pa.decimal128(15, 2), "double", "bool", "timestamp[us]", "date32"]
MONDAY, TUESDAY = date(2026, 3, 2), date(2026, 3, 3)
AWKWARD = "it's \\ 100% :n ${curated} $1 -- é🍔"
MOMENT = datetime.fromisoformat("2026-03-08T02:30:00.123456")
ROWS = [
    ("a", AWKWARD, 1, 2**62, Decimal("-1234567890123.45"), 0.1, True, MOMENT, MONDAY),
    ("b", "", 2, -1, Decimal("0.10"), 1e300, False, MOMENT, MONDAY),
    ("c", "x", 3, 0, Decimal("7.00"), 2.0, False, MOMENT, TUESDAY),
    ("d", *[None] * 8),
]


@pytest.fixture(scope="module", params=["duckdb", "redshift"])
def place(request, tmp_path_factory, outside_environment):
    """Settings, and the name of the warehouse to test."""
    root = tmp_path_factory.mktemp("contract")
    if request.param == "duckdb":
        yield Settings(first_business_date=MONDAY), "duckdb", root
    elif real := outside_environment.get("KDS_ETL_TEST_REDSHIFT"):
        with mock.patch.dict(os.environ, outside_environment, clear=True):
            settings = REGISTRY.open(Path(real)).settings
            yield settings, next(iter(settings.redshift)), root
    else:
        cloud = request.getfixturevalue("new_cloud")()
        (root / "kds_etl.toml").write_text(f"first_business_date = {MONDAY}\n{cloud.settings}")
        yield REGISTRY.open(root).settings, "main", root


@pytest.fixture(scope="module")
def lake(place):
    return open_lake(place[0].lake, place[2])


@pytest.fixture
def tenant_id():
    return f"test-{secrets.token_hex(4)}"


@pytest.fixture
def folder(lake, tenant_id):
    yield (name := f"transfers/tests/tenant_id={tenant_id}")
    lake.delete(lake.keys(name))


@pytest.fixture
def connect(place, lake, tenant_id):
    settings, name, root = place
    used = {}

    def connect(tenant_id=tenant_id, **options):
        used[tenant_id] = Tenant(id=tenant_id, company_id="", timezone="UTC", warehouse=name)
        return closing(open_warehouse(settings, used[tenant_id], root, lambda: lake, **options))

    yield connect
    for own in [] if name == "duckdb" else list(used):
        with connect(own) as warehouse:
            warehouse.drop_schemas()


@pytest.fixture
def warehouse(connect):
    with connect() as warehouse:
        yield filled(warehouse)


def filled(warehouse, rows=ROWS):
    warehouse.execute("create schema ${staging}")
    warehouse.execute("create schema ${curated}")
    warehouse.execute(warehouse.create_table_sql(TABLE, COLUMNS, ["id"]))
    insert = insert_rows(TABLE, COLUMNS, rows)
    assert warehouse.execute(insert.sql, insert.parameters) == len(rows)
    return warehouse


def ids(warehouse, table=TABLE):
    return "".join(sorted(row[0] for row in warehouse.query(f"select id from {table}")))


def parquet_rows(lake, key):
    with lake.reading([key]) as [path]:
        found = duckdb.connect().execute("from read_parquet(?, hive_partitioning = false) order by id", [str(path)])
        assert [column[0] for column in found.description] == [column.name for column in COLUMNS]
        return found.fetchall()


def put_parquet(lake, key, rows):
    schema = pa.schema(zip((column.name for column in COLUMNS), ARROW_TYPES, strict=True))
    with lake.writing(key) as path:
        pq.write_table(pa.table(list(map(list, zip(*rows, strict=True))), schema), path)
    return key


def test_bound_values_come_back_exactly(warehouse):
    assert warehouse.query(f"select * from {TABLE} order by id") == ROWS


def test_a_parameter_may_repeat_or_go_unused_beside_colons_and_percent_signs(warehouse):
    note = "cast(${note} as varchar(64))"
    select = f"select {note}, ':x 5%', n::bigint % 2 -- isn't :y\nfrom {TABLE} where note = {note}"
    assert warehouse.query(select, {"note": AWKWARD, "unused": 1}) == [(AWKWARD, ":x 5%", 1)]


def test_row_counts_are_true_also_when_zero(warehouse):
    assert warehouse.execute(f"update {TABLE} set n = 9 where n < 3") == 2
    assert warehouse.execute(f"insert into {TABLE} select * from {TABLE} where n = 9") == 2
    assert warehouse.execute(f"delete from {TABLE} where n = 9") == 4
    assert warehouse.execute(f"delete from {TABLE} where n = 9") == 0


def test_a_failed_transaction_takes_back_its_rows_and_its_ddl(warehouse):
    def work():
        warehouse.execute(f"delete from {TABLE}")
        warehouse.execute(warehouse.create_table_sql("${staging}.extra", COLUMNS))
        warehouse.query(f"select missing from {TABLE}")

    with pytest.raises(SqlError, match="missing"):
        warehouse.transact(work, [TABLE])
    assert ids(warehouse) == "abcd"
    assert warehouse.relations() == {"curated.things"}


def test_a_commit_outlives_the_connection(connect):
    with connect() as warehouse:
        assert filled(warehouse).transact(lambda: warehouse.execute(f"delete from {TABLE} where n > 1"), [TABLE]) == 2
    with connect() as warehouse:
        assert ids(warehouse) == "ad"


def test_a_temporary_table_is_replaced_and_counted_also_after_a_rollback(warehouse):
    def work():
        assert warehouse.temp_table("chosen", f"select id from {TABLE}") == 4
        raise KdsEtlError("stop")

    select = f"select id from {TABLE} where note = cast(${{note}} as varchar(64))"
    for note, expected in (AWKWARD, "a"), ("x", "c"):
        with pytest.raises(KdsEtlError, match="stop"):
            warehouse.transact(work)
        assert warehouse.temp_table("chosen", select, {"note": note}) == 1
        assert ids(warehouse, "chosen") == expected


def test_attached_parquet_has_the_rows_of_exactly_the_named_files(warehouse, lake, folder):
    keys = [put_parquet(lake, f"{folder}/1", ROWS[:1]), put_parquet(lake, f"{folder}/2", ROWS[1:])]
    put_parquet(lake, f"{folder}/10", ROWS)
    warehouse.transact(lambda: warehouse.attach_parquet("incoming", COLUMNS, keys))
    assert warehouse.query("select * from incoming order by id") == ROWS
    warehouse.attach_parquet("incoming", COLUMNS, keys[:1])
    assert ids(warehouse, "incoming") == "a"
    many = [put_parquet(lake, f"{folder}/tiny{n}", ROWS[:1]) for n in range(12)]
    for chosen in many, many[1:], keys[:1]:
        warehouse.attach_parquet("incoming", COLUMNS, chosen)
        assert warehouse.query("select * from incoming") == ROWS[:1] * len(chosen)


def test_attaching_a_missing_file_fails(warehouse, folder):
    with pytest.raises(FileNotFoundError):
        warehouse.attach_parquet("incoming", COLUMNS, [f"{folder}/gone"])


def test_an_export_replaces_the_object_even_with_no_rows(warehouse, lake, folder):
    assert warehouse.export(TABLE, key := f"{folder}/data.parquet") == 4
    assert parquet_rows(lake, key) == ROWS
    warehouse.execute(f"delete from {TABLE}")
    assert warehouse.export(TABLE, key) == 0
    assert parquet_rows(lake, key) == []


def test_only_the_chosen_days_that_have_rows_are_exported(warehouse, lake, folder, tenant_id):
    empty_day = date(2020, 1, 1)
    keys = {day: f"{folder}/{day}" for day in (MONDAY, None, empty_day)}
    assert warehouse.export_days(TABLE, keys) == {MONDAY: 2, None: 1}
    assert [parquet_rows(lake, key) for key in lake.keys(folder)] == [ROWS[:2], ROWS[3:]]
    assert warehouse.export_days(TABLE, {empty_day: keys[empty_day]}) == warehouse.export_days(TABLE, {}) == {}
    assert lake.keys(f"transfers/warehouse/tenant_id={tenant_id}") == []


def test_views_and_added_columns_work_and_are_listed(warehouse):
    warehouse.execute(f'alter table {TABLE} add column "extra" varchar(4)')
    warehouse.execute(warehouse.create_view_sql("${curated}.few", f"select id, extra from {TABLE} where n = 3 -- end"))
    assert warehouse.query("select * from ${curated}.few") == [("c", None)]
    assert warehouse.relations() == {"curated.things", "curated.few"}
    warehouse.execute(warehouse.drop_sql("view", "${curated}.few"))
    assert warehouse.relations() == {"curated.things"}


def test_tenants_whose_ids_differ_by_a_hyphen_share_nothing(warehouse, connect, tenant_id):
    with connect(tenant_id.replace("-", "_")) as other:
        assert other.relations() == set()
        assert (ids(filled(other, ROWS[:1])), ids(warehouse)) == ("a", "abcd")


def test_a_reader_finds_tables_with_or_without_their_schema_and_changes_nothing(connect):
    with connect() as warehouse:
        filled(warehouse)
    with connect(read_only=True) as reader:
        columns, rows = reader.read("select a.id, '${curated}:x' as t from things as a join curated.things using (n)")
        assert (columns, sorted(rows)) == (["id", "t"], [(name, "${curated}:x") for name in "abc"])
        for attempt in reader.read, lambda sql: reader.execute(sql.replace("curated", "${curated}")):
            with pytest.raises(SqlError, match="read-only"):
                attempt("delete from curated.things")
        assert ids(reader) == "abcd"


def replace_day(name, write):
    delete = f"delete from {TABLE} where service_date = cast(${{business_date}} as date)"
    return Target(name, f"{name}@1", delete, f"insert into {TABLE} (id, service_date) {write}")


def test_the_executor_reports_true_counts_and_a_rerun_leaves_one_copy(warehouse):
    target = replace_day("things", "select cast(${tenant_id} as varchar(8)), cast(${business_date} as date)")
    for deleted in 2, 1:
        [report] = CuratedExecutor().execute(warehouse, "t", MONDAY, [target], locking=[TABLE]).targets
        assert (report.status, report.rows_deleted, report.rows_written) == ("succeeded", deleted, 1)
    assert ids(warehouse) == "cdt"


def test_a_failing_target_rolls_back_those_before_it(warehouse):
    targets = [replace_day("good", "select 'z', cast(null as date)"), replace_day("bad", "select nothing, nowhere")]
    with pytest.raises(RolledBackError) as raised:
        CuratedExecutor().execute(warehouse, "t", MONDAY, targets, locking=[TABLE])
    assert [target.status for target in raised.value.report.targets] == ["rolled_back", "failed"]
    assert ids(warehouse) == "abcd"


def test_a_limit_holds_above_a_left_join_that_matches_nothing(warehouse):
    warehouse.execute(f"insert into {TABLE} (id) values ('a'), ('b'), ('c')")
    select = f"select a.id from {TABLE} as a left join {TABLE} as b on a.id = b.id and b.id = 'z' limit 1"
    assert len(warehouse.query(select)) == 1

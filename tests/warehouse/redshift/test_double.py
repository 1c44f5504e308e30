"""The stand-in for Redshift refuses what it claims to refuse."""

import io
import json
import secrets
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support.redshift import rules, transfers

MEDIAN = "percentile_cont(0.5) within group (order by {})"
EXAMPLES = {
    "TRUNCATE commits the transaction": "-- why\ntruncate t",
    "savepoint": "savepoint s",
    "READ ONLY can refuse a view": "begin read only",
    "constant in PARTITION BY": "select rank() over (partition by cast(null as date) order by a) from t",
    "relation of constants, which a window above it may be partitioned by": (
        "with t as (select cast(null as date) as a where false) select a from t"
    ),
    "percentile with no real table": f"with t as (select 1 as a) select {MEDIAN.format('a')} from t",
    "index, sequence or trigger": "create index i on t (a)",
    "change of a column's type": "alter table t alter column a type bigint",
    "two columns added at once": "alter table t add column a integer, add column b integer",
    "ADD COLUMN IF NOT EXISTS": "alter table t add column if not exists a integer",
    "MERGE with a condition": "merge into t using s on t.a = s.a when matched and s.b then delete",
    "absent function": "insert into t select generate_series(1, 3)",
    "function of the leader node only": "insert into t select now()",
    "IS DISTINCT FROM": "select a is not distinct from b from t",
    "CTE marked as materialized": "with c as materialized (select 1) select * from c",
    "lock with a mode": "lock t in share mode",
    "FILTER": "select count(*) filter (where a) from t",
    "DISTINCT ON": "select distinct on (a) a, b from t",
    "ordered window with no frame": "select sum(a) over (order by b) from t",
    "RANGE frame": "select sum(a) over (order by b range between 1 preceding and current row) from t",
    "named window": "select row_number() over w from t window w as (partition by a)",
    "DISTINCT in a window": "select count(distinct a) over (partition by b) from t",
    "two percentile orderings": f"select {MEDIAN.format('a')}, {MEDIAN.format('b')} from t",
    "percentile beside a DISTINCT aggregate": f"select {MEDIAN.format('a')}, count(distinct b) from t",
    "PERCENTILE_DISC as an aggregate": "select percentile_disc(0.5) within group (order by a) from t",
    "alias in DELETE": "delete from t as x where x.a = 1",
    "VALUES as a table": "select * from (values (1), (2)) as v (a)",
    "CONCAT of three": "select concat(a, b, c) from t",
    "ON CONFLICT": "insert into t values (1) on conflict do nothing",
    "RETURNING": "delete from t returning a",
    "LATERAL": "select * from t, lateral (select 1) as x",
    "absent type": "create table t (a jsonb)",
    "text with no size is 256 bytes": "select cast(a as text) from t",
    "decimal with no scale is whole": "select cast(a as numeric) from t",
    "varchar above 65535": "create table t (a varchar(65536))",
    "AVG of an uncast value may be whole": "select avg(a) from t",
    "boolean cast to text": "select cast((a = b) as varchar(5)) from t",
    "key constraint is trusted but not enforced": "create table t (a integer primary key)",
    "LIMIT on a part of a union": "(select a from t limit 1) union all select a from s",
    "WITH inside a WITH": "with c as (with d as (select 1 as a) select a from d) select a from c",
    "correlation that skips a level": (
        "select 1 from t where exists (select 1 from s where exists (select 1 from r where r.a = t.a))"
    ),
    "correlation beside a window": "select 1 from t where 1 in (select rank() over (order by b) from s where t.a)",
    "reserved word as a name": "select a as snapshot from t",
    "name above 63 bytes": f"create table {'t' * 64} (a integer)",
}


def test_every_rule_has_an_example():
    assert EXAMPLES.keys() == rules.BY_TEXT.keys() | rules.BY_NODE.keys()


@pytest.mark.parametrize("rule", EXAMPLES)
def test_an_example_breaks_its_rule_and_no_other(rule):
    assert rules.violations(EXAMPLES[rule]) == [rule]


def test_parameters_in_ddl_and_unreadable_sql_are_refused_but_words_in_text_are_not():
    assert rules.violations("create temp table t as select $1", True) == [rules.UTILITY_PARAMETERS]
    assert rules.violations("select from from") == [rules.UNREADABLE]
    assert rules.violations("select 'now()' as \"snapshot\" -- string_agg(\nfrom t") == []


@pytest.fixture
def copy(aws):
    s3, bucket = aws("s3"), secrets.token_hex(4)
    s3.create_bucket(Bucket=bucket)

    def copy(columns=(["é"], [Decimal("1.50")]), options="", entries=1, **entry):
        file = io.BytesIO()
        pq.write_table(pa.table(list(columns), list("zyx")[: len(columns)]), file)
        s3.put_object(Bucket=bucket, Key="file", Body=file.getvalue())
        usual = {"url": f"s3://{bucket}/file", "mandatory": True, "meta": {"content_length": len(file.getvalue())}}
        s3.put_object(Bucket=bucket, Key="manifest", Body=json.dumps({"entries": [usual | entry] * entries}))
        sql = f"copy t from 's3://{bucket}/manifest' iam_role default format as parquet manifest{options}"
        return transfers.copy(sql, {"t": ["varchar(3)", "decimal(3,2)"]}, s3)

    return copy


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"columns": [["a"]]}, "number of columns"),
        ({"columns": [[Decimal("1.50")], ["a"]]}, "incompatible"),
        ({"columns": [["a"], [1.5]]}, "incompatible"),
        ({"columns": [["éé"], [Decimal("1.50")]]}, "3 bytes"),
        ({"meta": {"content_length": 1}}, "content_length"),
        ({"mandatory": False}, "mandatory"),
        ({"url": "s3://nowhere/file"}, "does not exist"),
        ({"entries": 0}, "no files"),
        ({"options": " maxerror 1"}, "options"),
    ],
)
def test_copy_refuses_what_redshift_would(copy, change, reason):
    assert copy() == ("t", [("é", Decimal("1.50"))])
    with pytest.raises(transfers.RefusedError, match=reason):
        copy(**change)


@pytest.mark.parametrize(
    ("select", "path", "options", "reason"),
    [
        ("select 1", "free", "", "must end with /"),
        ("select 1", "taken/", "", "not empty"),
        ("select 1 limit 1", "free/", "", "LIMIT"),
        ("select 1", "free/", " cleanpath allowoverwrite", "options"),
    ],
)
def test_unload_refuses_what_redshift_would(aws, select, path, options, reason):
    (s3 := aws("s3")).create_bucket(Bucket="unloaded")
    s3.put_object(Bucket="unloaded", Key="taken/file")
    usual = "iam_role default format as parquet manifest verbose parallel off"
    with pytest.raises(transfers.RefusedError, match=reason):
        transfers.unload(f"unload ('{select}') to 's3://unloaded/{path}' {usual}{options}", None, s3)

"""A person's query reaches one tenant's schemas, and no others."""

import pytest

from kds_etl.warehouse.base import SqlError
from kds_etl.warehouse.redshift.names import schemas
from kds_etl.warehouse.redshift.query_guard import confined

OWN = schemas("a-b")


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("select 'é curated.t' from T; -- done", "select 'é curated.t' from @T; -- done"),
        ('select curated.t.a from CURATED."t"', 'select @t.a from @"t"'),
        ('select * from "curated_a-b".t, staging.s', 'select * from @t, "staging_a-b".s'),
        ("with c as (select * from t) select * from C", "with c as (select * from @t) select * from C"),
        ("with pg_user as (select * from pg_user) select 1", "with pg_user as (select * from @pg_user) select 1"),
        (
            "select (select 1 from stl_query) union select 2 from t",
            "select (select 1 from @stl_query) union select 2 from @t",
        ),
        (
            "with recursive r (n) as (select 1 union all select n + 1 from r where n < 3) select * from r",
            "with recursive r (n) as (select 1 union all select n + 1 from r where n < 3) select * from r",
        ),
    ],
)
def test_tables_are_pointed_at_the_tenants_schemas_and_the_rest_is_as_written(sql, expected):
    assert confined(sql, OWN) == expected.replace("@", '"curated_a-b".')


@pytest.mark.parametrize(
    ("sql", "reason"),
    [
        ("select * from curated_a_b.t", "only the tenant's"),
        ("select 1 where exists (select 1 from pg_catalog.pg_user)", "only the tenant's"),
        ("select * from other.curated.t", "only the tenant's"),
        ("select u.* from t as curated_other, curated_other.t as u", "only the tenant's"),
        ("select 1 from (select 1) as pg_catalog cross join pg_catalog.pg_user", "only the tenant's"),
        ("select * from some_function()", "only the tenant's"),
        ("select pg_terminate_backend(1)", "may not call"),
        ("select public.f(1)", "may not call"),
        ("select 1; select 2", "one SELECT"),
        ("select * into u from t", "one SELECT"),
        ("with d as (delete from t returning *) select * from d", "one SELECT"),
        ("unload ('select 1') to 's3://b/' iam_role default", "one SELECT"),
        ("commit", "one SELECT"),
        ("select * from (", "syntax error at line 1"),
        (" -- nothing", "empty"),
    ],
)
def test_anything_else_is_refused(sql, reason):
    with pytest.raises(SqlError, match=reason):
        confined(sql, OWN)

"""Kept plans give each call its own rows' answer, and their number is bounded."""

from kds_etl.warehouse import plans
from kds_etl.warehouse.local import connect

GIVEN = plans.given_rows_sql({"text": "varchar"})


def test_a_plan_is_kept_and_the_least_used_makes_room(monkeypatch):
    monkeypatch.setattr(plans, "_MOST_PLANS", 2)
    with connect(":memory:") as db:
        kept = plans.Plans(db)

        def names_after(suffix, text):
            rows = kept.run(f"select text || '{suffix}' as text from {GIVEN}", [{"text": text}])
            assert rows.to_pylist() == [{"text": text + suffix}]
            return {name for (name,) in db.execute("select name from duckdb_prepared_statements()").fetchall()}

        first = names_after("a", "it's $1\\")
        both = names_after("b", "é\0")
        assert names_after("a", "again") == both
        assert (len(last := names_after("c", "")), last & both) == (2, first)

"""Other names, local times, every kind of type, and models that do more than copy."""

import pytest
from sqlglot import exp, parse_one

from kds_etl.dbt.lineage import Passage, passage
from kds_etl.dbt.project import StagingColumn, StagingTable
from kds_etl.sources.kds_cdc.declarations import CapturedTable
from kds_etl.sources.kds_cdc.verify import values
from kds_etl.sources.kds_cdc.verify.logins import login_from
from kds_etl.sources.kds_cdc.verify.postgresql import PostgreSql
from kds_etl.warehouse.local import connect
from tests.sources.kds_cdc.test_another_kds import SOURCES, adapt
from tests.support.source_database import SourceDatabase

pytestmark = pytest.mark.usefixtures("without_reports")

# The source's type and value, the declared type, and how curated holds that value and another.
TYPES = [
    ("char(4)", "ab", "varchar", "ab  ", "ab"),
    ("int", "10", "varchar", "10", "1"),
    ("numeric", "100.0", "decimal(38,12)", "100", "1"),
    ("numeric", "-0.50", "decimal(2,2)", "-0.5", "0.5"),
    ("numeric", "NaN", "decimal(9,2)", None, "0"),
    ("numeric", "0.33333333333333333333333", "varchar", "0.333333333333333333333330", "0.33333333333333333333334"),
    ("money", "12.34", "decimal(15,2)", "12.34", "12.35"),
    ("real", "1.1", "double precision", "1.1", "1.1001"),
    ("float8", "0.30000000000000004", "double precision", "0.30000000000000004", "0.3"),
    ("float8", "NaN", "double precision", "NaN", None),
    ("bool", "t", "boolean", "true", "false"),
    ("bit(1)", "0", "boolean", "false", None),
    ("date", "infinity", "date", "9999-12-31", None),
    ("timestamp", "0044-03-15 BC", "timestamp", "0001-01-01", "0044-03-15"),
    ("timestamptz", "12026-01-01 00:00Z", "timestamp", "9999-12-31 23:59:59.999999", None),
    ("timestamptz", "2026-01-01 10:00+02", "varchar", "2026-01-01T08:00:00.000000Z", "2026-01-01T10:00:00Z"),
    ("time", "24:00:00", "time", "23:59:59.999999", "00:00:00"),
    ("time", "24:00:00", "varchar", "24:00:00", "00:00:00"),
    ("timetz", "13:14:15.5+02", "time", "11:14:15.5", "13:14:15.5"),
    ("bytea", "\\x00ff10", "varchar", "AP8Q", "AP8R"),
    ("jsonb", '{"b": [1, 2], "aa": "é"}', "varchar", '{"aa":"\\u00e9","b":[1,2]}', '{"aa":"é","b":[2,1]}'),
    ("text[]", '{a,"b c",NULL}', "varchar", '["a","b c",null]', '["a","b c"]'),
    ("int[]", "{1,2}", "varchar", "[1,2]", "[2,1]"),
    ("bool[]", "{t,f}", "varchar", "[true,false]", "[true,true]"),
    ("numeric[]", "{1.50,2.25}", "varchar", "[1.50,2.25]", "[1.5,2.26]"),
    ("date[]", "{2026-01-01}", "varchar", '["2026-01-01"]', '["2026-01-02"]'),
    ("timestamptz[]", '{"2026-01-01 10:00Z"}', "varchar", '["2026-01-01T10:00:00.000000Z"]', "[]"),
]


def test_each_type_equals_its_curated_form_and_no_other(postgresql, monkeypatch, tmp_path):
    row = ", ".join(f"'{value}'::{kind} as c{n}" for n, (kind, value, *_) in enumerate(TYPES))
    monkeypatch.setenv("KDS_URL", SourceDatabase(postgresql, f"create table odd as select {row}").url)
    server, db, wrong = PostgreSql(login_from("KDS_URL")), connect(":memory:"), []
    db.execute(values.MACROS)
    [table] = server.tables()
    columns = sorted(server.columns(table), key=lambda column: int(column.name[1:]))
    server.write_csv(table, [column.sql for column in columns], "true", tmp_path / "row.csv")
    server.close()
    [texts] = db.read_csv(
        str(tmp_path / "row.csv"), all_varchar=True, header=False, sep=",", quotechar='"', escapechar='"'
    ).fetchall()
    for column, text, (kind, value, declared, same, other) in zip(columns, texts, TYPES, strict=True):
        [captured] = CapturedTable(
            StagingTable("kds_cdc", "odd", (StagingColumn("c", declared),), (), {"key": ["c"]})
        ).columns
        forms = values.forms(captured, column.family, has_zero_dates=False)
        test = f"({forms.source.format('s')}) is not distinct from ({forms.copied.format('c')})"
        equal = f"select {test} from (select ? as s, ?::{declared} as c)"
        if [db.execute(equal, [text, copied]).fetchone()[0] for copied in (same, other)] != [True, False]:
            wrong.append((kind, value, declared))
    assert wrong == []


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("with r as (ROWS) select id as key, a, b + 1 as b from r", Passage({"key": "id", "a": "a"}, True)),
        ("select r.id, o.a from (ROWS) as r left join other as o on true", Passage({"id": "id"}, True)),
        ("select r.id from (ROWS) as r join other on true", Passage({"id": "id"}, False)),
        ("select id from (select * from (ROWS) where a > 1)", Passage({"id": "id"}, False)),
        ("select * exclude (a) replace (upper(b) as b) from (ROWS)", Passage({"id": "id"}, True)),
        ("select id from (ROWS) group by id", None),
        ("select id from (ROWS) union all select 1", None),
        ("select r.id from other left join (ROWS) as r on true", None),
    ],
)
def test_what_a_query_passes_on(query, expected):
    tree = parse_one(query.replace("ROWS", "select * from log"), dialect="duckdb")
    rows = next(table for table in tree.find_all(exp.Table) if table.name == "log").parent_select
    assert passage(tree, rows, ["id", "a", "b"]) == expected


def test_a_kds_with_other_names_local_times_and_models_that_convert_and_filter(new_site, source, settings):
    source.run(
        """create table "Screen" ("ScreenNo" int primary key, "Label" interval, "AlertAfter" int);
           create table "Chit" ("ChitNo" int primary key, "ScreenNo" numeric, "Sent" timestamp, "Cleared" timestamp);
           insert into "Screen" values (1, '1 day', 5), (2, null, 5), (3, null, 5);
           insert into "Chit" values (1, 1, '2025-11-02 01:55', '2025-03-09 02:30'), (2, 1, '2026-03-03 03:50', null)"""
    )
    location = source.name.removeprefix("test_")
    site = new_site(settings() + f'[tenants.acme.locations."{location}"]\ntimezone = "America/New_York"')
    adapt(site)
    path = site.root / SOURCES
    path.write_text(path.read_text().replace("store_", "test_"))
    site.edit("dbt_project/models/kds_cdc/kds_stations.sql", "from stations", "from stations where id <> '3'")
    messages = source.changes("c", "Screen") + source.changes("c", "Chit")
    messages[-1]["after"]["ScreenNo"] = "AQ=="
    site.send(messages)
    site.run()
    gaps = site.cli("verify", "--tenant", "acme", "--json").json
    assert [(gap["table"], gap["columns"], gap["message"][:26]) for gap in gaps] == [
        ("stations", ["name"], "The source's interval cann"),
        ("stations", [], "kds_stations may leave row"),
        ("stations", ["target_minutes"], "Not passed on unchanged by"),
        ("tickets", ["station_id"], "In 1 row it is stored in a"),
    ]

    source.run(
        """update "Screen" set "AlertAfter" = 6 where "ScreenNo" = 3; insert into "Screen" values (4);
           update "Chit" set "Sent" = "Sent" + interval '1 hour' where "ChitNo" = 2;
           alter table "Chit" rename to chit"""
    )
    found = site.cli("verify", "--tenant", "acme", "--json", status=1).json
    assert [(item["kind"], item["key"], item["columns"]) for item in found if item["key"]] == [
        ("differing", {"location_id": location, "id": "3"}, ["target_minutes"]),
        ("missing", {"location_id": location, "id": "4"}, []),
        ("differing", {"location_id": location, "id": "2"}, ["fired_at"]),
    ]

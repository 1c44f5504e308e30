"""A KDS with other names, a one-column key, a database for each location and local times needs no Python."""

from datetime import date, datetime

from tests.support.changes import START
from tests.support.site import tenant

SOURCES = "dbt_project/models/kds_cdc/_sources.yml"
STORE = "{name: location_id, data_type: varchar(256), config: {meta: {taken_from: database, pattern: 'store_(.*)'}}}"
TABLES = f"""
      - name: stations
        config: {{meta: {{upstream: Screen, key: [location_id, id]}}}}
        columns:
          - {STORE}
          - {{name: id, data_type: varchar(256), config: {{meta: {{upstream: ScreenNo}}}}}}
          - {{name: name, data_type: varchar(256), config: {{meta: {{upstream: Label}}}}}}
          - {{name: target_minutes, data_type: integer, config: {{meta: {{upstream: AlertAfter}}}}}}
      - name: tickets
        config: {{meta: {{upstream: Chit, key: [location_id, id]}}}}
        columns:
          - {STORE}
          - {{name: id, data_type: varchar(256), config: {{meta: {{upstream: ChitNo}}}}}}
          - {{name: station_id, data_type: varchar(256), config: {{meta: {{upstream: ScreenNo}}}}}}
          - {{name: fired_at, data_type: timestamp, config: {{meta: {{upstream: Sent, local: true}}}}}}
          - {{name: bumped_at, data_type: timestamp, config: {{meta: {{upstream: Cleared, local: true}}}}}}
"""


def adapt(site):
    models, sources = site.root / "dbt_project/models/kds_cdc", site.root / SOURCES
    sources.write_text(sources.read_text().split("      - name: stations")[0] + TABLES)
    for unused in ("kds_ticket_items*", "kds_ticket_history*", "_unit_tests.yml"):
        for path in (site.root / "dbt_project").rglob(unused):
            path.unlink()
    site.edit(models / "kds_stations.sql", "'kind', 'target_seconds'", "'target_minutes'")
    site.edit(
        models / "kds_stations.sql",
        "kind,\n    target_seconds",
        "'prep' as kind, target_minutes * 60 as target_seconds",
    )
    tickets = (models / "kds_tickets.sql").read_text()
    (models / "kds_tickets.sql").write_text(
        """with tickets as (
            select *, null as order_id, 1 as send_number, null as channel, 0 as recall_count,
                cast(null as timestamp) as started_at, cast(null as timestamp) as voided_at
            from ({{ cdc_current_rows('tickets', ['location_id', 'id'], ['station_id', 'fired_at', 'bumped_at']) }})
        )
        select"""
        + tickets.split("\nselect", 1)[1]
    )


def change(store, table, pos, committed=START, **row):
    source = {
        "db": f"store_{store}",
        "table": table,
        "file": "b.1",
        "pos": pos,
        "ts_ms": int(committed.timestamp() * 1000),
    }
    return {"op": "c", "after": row, "source": source}


def test_it_fills_station_performance(new_site):
    site = new_site(
        tenant(settings='databases = ["store_1", "store_2"]') + '[tenants.acme.locations.2]\ntimezone = "Asia/Tokyo"'
    )
    adapt(site)
    clock_change = datetime.fromisoformat("2025-11-02T07:05:00Z")
    site.send(
        [
            *(change(store, "Screen", 1, ScreenNo=1, Label="Grill", AlertAfter=5) for store in (1, 2)),
            change(1, "Chit", 2, ChitNo=1, ScreenNo=1, Sent="2026-03-03 03:50:00", Cleared="2026-03-03 03:54:00"),
            change(2, "Chit", 2, ChitNo=1, ScreenNo=1, Sent=1772539200000, Cleared=1772539560000),
            change(
                1, "Chit", 3, clock_change, ChitNo=2, ScreenNo=1, Sent="2025-11-02 01:55", Cleared="2025-11-02 01:05"
            ),
        ]
    )
    site.run()
    select = (
        "select location_id, service_date, station, p50_seconds, late_tickets from station_performance order by 1, 2"
    )
    assert site.rows(select) == [
        ("1", date(2025, 11, 1), "Grill", 600, 1),
        ("1", date(2026, 3, 2), "Grill", 240, 0),
        ("2", date(2026, 3, 3), "Grill", 360, 1),
    ]
    assert site.rows("select fired_at::varchar from kds_tickets where location_id = '2'") == [("2026-03-03 03:00:00",)]

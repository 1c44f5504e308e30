from datetime import UTC, datetime, timedelta

from tests.support.changes import ticket
from tests.support.site import tenant

SHOWN = "select distinct source_type, location_id from station_performance order by 2"
COUNT = "select count(*) from kitchen_tickets"


def test_synthetic_rows_give_way_to_real_ones_location_by_location_and_share_nothing_with_cdc(new_site):
    site = new_site(tenant(settings='locations = ["7"]') + '[tenants.acme.locations.8]\ntimezone = "Asia/Tokyo"\n')
    site.cli("synthetic", "--tenant", "acme", "--days", 2)
    assert site.rows(SHOWN) == [("synthetic_kds", "7"), ("synthetic_kds", "8")]
    today = site.workspace.settings.tenant("acme").service_date_at(datetime.now(UTC))
    days = [(today - timedelta(days=n),) * 2 for n in (2, 1)]
    assert site.rows("select distinct service_date, fired_at_local::date from kitchen_tickets order by 1") == days

    site.send([ticket("c", 1, 1)])
    site.run()
    assert site.rows(SHOWN) == [("kds_cdc", "7"), ("synthetic_kds", "8")]
    batches = site.workspace.ledger.batches("acme")
    identities = {(batch.source_type, batch.ingestion_mode, batch.status) for batch in batches}
    assert identities == {("kds_cdc", "cdc", "succeeded"), ("synthetic_kds", "synthetic_feed", "succeeded")}
    own = {batch.batch_id for batch in batches if batch.source_type == "kds_cdc"}
    assert {batch.upstream_batch_id for batch in batches} <= {None, *own}
    project = site.workspace.project()
    tables = [*project.staging_of("kds_cdc"), *project.tables_of("kds_cdc")]
    lineage = " union ".join(f"select _etl_source_type, _etl_batch_id from {table.relation}" for table in tables)
    [(source_type, batch_id)] = site.rows(lineage)
    assert (source_type, batch_id in own) == ("kds_cdc", True)
    assert not [path for path in (site.root / "data/lake").rglob("*") if "synthetic" in str(path.name)]

    site.cli("synthetic", "--tenant", "acme", "--remove")
    assert site.rows(SHOWN) == [("kds_cdc", "7")]


def test_it_needs_no_location_is_repeatable_and_any_real_ticket_hides_its_placeholder(new_site):
    site = new_site(tenant())
    assert "Removed 0" in site.cli("synthetic", "--tenant", "acme", "--remove").out
    assert "either --days or --remove" in site.cli("synthetic", "--tenant", "acme", status=2).err
    site.cli("synthetic", "--tenant", "acme", "--days", 1)
    [(tickets,)] = site.rows(COUNT)
    assert f"Wrote {tickets:,} tickets" in site.cli("synthetic", "--tenant", "acme", "--days", 1).out
    assert site.rows(COUNT) == [(tickets,)] != [(0,)]
    site.send([ticket("c", 1, 1)])
    site.run()
    assert site.rows(SHOWN) == [("kds_cdc", "7")]

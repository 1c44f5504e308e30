from datetime import date

import pytest

from tests.support.changes import millis, postgres, ticket
from tests.support.site import tenant

DAY = 86_400


def files(site, table="kds_tickets"):
    """Each published folder, with what identifies the file in it."""
    folders = (site.root / f"data/lake/curated/{table}/tenant_id=acme").iterdir()
    return {
        folder.name.removeprefix("service_date="): (folder / "data.parquet").stat().st_mtime_ns for folder in folders
    }


def test_only_the_days_that_changed_are_rewritten_and_an_emptied_one_is_removed(new_site):
    site = new_site(tenant())
    site.send(
        [*(ticket("c", n, n, fired_at=millis(n // 2 * DAY)) for n in range(5)), postgres("c", 1, 9, ticket_id=77)]
    )
    site.run()
    before = files(site)
    assert list(files(site, "kds_ticket_items")) == ["__HIVE_DEFAULT_PARTITION__"]
    site.send([ticket("u", 0, 10, fired_at=millis(9 * DAY)), ticket("d", 4, 11), ticket("c", 77, 12)])
    site.run()
    after = files(site)
    assert {day: after[day] == before.get(day) for day in after} == {
        "2026-03-03": False,
        "2026-03-04": True,
        "2026-03-12": False,
    }
    assert list(files(site, "kds_ticket_items")) == ["2026-03-03"]
    assert sorted(site.published("kds_tickets")) == site.rows("select * from kds_tickets order by all")


def test_many_days_and_absurd_times_are_published_once_each(new_site):
    site = new_site(tenant())
    times = [millis(n * DAY) for n in range(130)] + ["0001-01-01T00:00:00Z", "9999-12-31T23:59:59Z", None]
    site.send(ticket("c", n, n, fired_at=at) for n, at in enumerate(times))
    site.run()
    assert (len(files(site)), len(site.published("kds_tickets"))) == (131, len(times))


def test_a_new_calendar_replaces_the_old_one_everywhere(new_site):
    site = new_site(tenant())
    site.send([ticket("c", 1, 1)])
    site.run()
    site.configure(tenant() + '[tenants.acme.locations.7]\ntimezone = "Asia/Tokyo"\nday_starts_at = "00:00"')
    site.run()
    assert site.rows("select service_date from kds_tickets") == [(date(2026, 3, 4),)]
    assert list(files(site)) == list(files(site, "kds_ticket_history")) == ["2026-03-04"]


def test_publishing_that_fails_after_the_commit_is_finished_later(new_site):
    site = new_site(tenant())
    site.workspace.lake.put("curated", b"in the way")
    site.send([ticket("c", 1, 1)])
    with pytest.raises(OSError, match="curated"):
        site.run()
    site.workspace.lake.delete(["curated"])
    site.run()
    assert site.published("kds_tickets", "ticket_id") == [("1",)]

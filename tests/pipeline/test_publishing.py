from datetime import date
from unittest import mock

import pytest

from kds_etl.lake import day_parts
from kds_etl.lake.folder import FolderLake
from tests.support.changes import millis, postgres, ticket
from tests.support.site import tenant

pytestmark = pytest.mark.usefixtures("without_reports")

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


@pytest.fixture
def in_parts(new_site, monkeypatch):
    """A day of three files, which hold tickets 0 and 1, 2 and 3, and 4 and 5."""
    for name, value in {"ROWS": 2, "LARGE_DAY_ROWS": 2, "LEAST_BYTES": 0}.items():
        monkeypatch.setattr(day_parts, name, value)
    site = new_site(tenant())
    for first in 0, 2, 4:
        site.send(ticket("c", n, n + 1) for n in (first, first + 1))
        site.run()
    return site


def parts(site):
    """When each file was written, oldest rows first. Together they must be the table."""
    assert sorted(site.published("kds_tickets")) == site.rows("select * from kds_tickets order by all")
    paths = site.root.glob("data/lake/curated/kds_tickets/*/*/*")
    return {path: path.stat().st_mtime_ns for path in sorted(paths, key=lambda path: path.name.split("_"))}


def rewritten(site, changes):
    before = parts(site)
    site.send(changes)
    site.run()
    return [before.get(path) != time for path, time in parts(site).items()]


def test_a_large_day_has_parts_and_only_those_with_a_changed_row_are_rewritten(in_parts):
    assert rewritten(in_parts, [ticket("c", 6, 10)]) == [False, False, True, True]
    assert rewritten(in_parts, [ticket("u", 2, 11, channel="patio")]) == [False, True, False, True]
    assert rewritten(in_parts, [ticket("d", 0, 12)]) == [True, False, False, False]
    assert len(rewritten(in_parts, [ticket("d", 1, 13)])) == 2
    assert rewritten(in_parts, [ticket("d", n, 20 + n) for n in range(2, 7)]) == []


def test_a_lost_part_is_written_again_and_so_are_all_after_a_rebuild(in_parts):
    names = list(parts(in_parts))
    for lost in names:
        lost.unlink()
        in_parts.run()
        assert list(parts(in_parts)) == names
    in_parts.cli("rebuild", "--tenant", "acme")
    assert list(parts(in_parts)) == names


def test_a_failure_between_splitting_a_part_and_deleting_it_leaves_no_row_twice(in_parts):
    delete = FolderLake.delete

    def failing(lake, keys):
        keys = list(keys)
        if any(key.startswith("curated/kds_tickets/") for key in keys):
            raise OSError("The disk is gone.")
        delete(lake, keys)

    in_parts.send([ticket("c", 6, 10)])
    with mock.patch.object(FolderLake, "delete", failing), pytest.raises(OSError, match="disk is gone"):
        in_parts.run()
    assert len(in_parts.published("kds_tickets")) == 9
    in_parts.run()
    assert len(parts(in_parts)) == 4

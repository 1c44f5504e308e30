"""When `--follow` tells Dagster of each tenant's runs."""

from datetime import date
from unittest import mock

from kds_etl.ledger.records import Partition
from kds_etl.workers import side_work
from tests.support.site import tenant


def test_while_tenants_wait_in_line_reports_are_spread_out_but_a_failure_goes_at_once(new_site, monkeypatch):
    site, reported = new_site("".join(map(tenant, "abcd"))), []
    clock = mock.Mock()
    monkeypatch.setattr(side_work, "time", clock)
    monkeypatch.setattr(side_work, "is_daily_retention_due", lambda workspace: False)
    monkeypatch.setattr(side_work.SideWork, "_submit", lambda _, task, root, source, name, ran: reported.append(name))
    work = side_work.SideWork("kds_cdc", None, print)

    def turn(seconds, *, has_line):
        clock.monotonic.return_value = 1000 + seconds
        work.turn(site.workspace, has_line=has_line)
        return "".join(reported)

    for name in "abcd":
        work.run_ended(Partition("kds_cdc", name, date(2026, 3, 3)), None)
    assert [turn(seconds, has_line=True) for seconds in (0, 2, 4)] == ["a", "a", "ab"]
    work.run_ended(Partition("kds_cdc", "d", date(2026, 3, 3)), "It failed.")
    assert (turn(5, has_line=True), turn(6, has_line=True), turn(7, has_line=False)) == ("abd", "abd", "abdc")

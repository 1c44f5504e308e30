"""Changes upstream are reported and never stop a load."""

from tests.support.changes import millis, postgres, ticket
from tests.support.site import tenant


def warnings_of(site, messages):
    site.send(messages)
    return " ".join(warning for result in site.run() for warning in result.warnings)


def test_a_clean_load_has_no_warning(new_site):
    site = new_site(tenant())
    assert warnings_of(site, [ticket("c", 1, 1, fired_at=millis(0)), ticket("d", 1, 2)]) == ""


def test_a_renamed_column_is_reported_as_new_and_as_missing(new_site):
    site = new_site(tenant())
    said = warnings_of(site, [postgres("c", 1, 1, without=["note"], remark="no salt")])
    assert "not declared: remark" in said
    assert "no longer sends the declared columns note" in said
    assert site.rows("select name from kds_ticket_items") == [("Soup",)]


def test_times_whole_hours_from_their_commit_are_reported_as_local(new_site):
    site = new_site(tenant())
    said = warnings_of(site, [ticket("c", n, n, at=n, fired_at=millis(n - 6 * 3600)) for n in (1, 2, 3)])
    assert "-6 hours" in said
    assert "local: true" in said


def test_changes_from_before_a_column_existed_do_not_report_it_as_gone(new_site):
    site = new_site(tenant())
    assert warnings_of(site, [postgres("c", 2, 2), postgres("c", 1, 1, without=["note"])]) == ""

import pytest

from tests.support.exports import order, orders_csv
from tests.support.site import tenant

pytestmark = pytest.mark.usefixtures("without_reports")


def day(location, numbers, minute=30):
    return orders_csv(*(order(n, opened=f"9/16/25 1:{minute} PM", location=location) for n in numbers))


def test_a_day_under_two_names_is_a_problem_until_it_counts_once(new_dropbox):
    site = new_dropbox()
    site.drop("old.csv", day("Main", range(1, 13)))
    site.drop("another.csv", day("West", range(1, 13), minute=45))
    site.run("file_drop")
    assert site.problems("file_drop") == []

    site.drop("renamed.csv", day("Main Street", range(1, 15)))
    site.run("file_drop")
    [problem] = site.problems("file_drop")
    assert (problem.kind, problem.subject) == ("twins", "Main and Main Street")
    site.cli("withdraw", "old.csv")
    assert site.problems("file_drop") == []

    site.drop("old.csv", day("Main", range(1, 15)))
    site.run("file_drop")
    assert len(site.problems("file_drop")) == 1
    site.configure(tenant(source="file_drop") + '[tenants.acme.locations.Main]\naliases = ["Main Street"]\n')
    site.run("file_drop")
    assert (site.rows("select count(*) from toast_orders"), site.problems("file_drop")) == ([(26,)], [])

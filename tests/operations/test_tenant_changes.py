"""A tenant that is renamed, and data that changes hands."""

import json
from decimal import Decimal

import pytest

from tests.support import brink
from tests.support.changes import ticket
from tests.support.exports import order, orders_csv
from tests.support.mishaps import dying_after, lose_ledger
from tests.support.site import tenant


def settings(name):
    return tenant(name, settings='databases = ["acme"]') + f"[tenants.{name}.file_drop]\n"


def drop(site, tenant_id, name, *rows):
    (folder := site.root / "data/dropbox" / tenant_id).mkdir(parents=True, exist_ok=True)
    (folder / name).write_bytes(orders_csv(*rows))


@pytest.fixture(scope="module")
def renamed_in_settings(new_site):
    """Its new id has already loaded a change."""
    site = new_site(settings("acme"))
    site.send([ticket("c", 1, 1), ticket("c", 9, 2, fired_at="soon")])
    drop(site, "acme", "good.csv", order(1))
    drop(site, "acme", "mistake.csv", order(2, "500.00"))
    site.run()
    site.run("file_drop")
    site.cli("withdraw", "mistake.csv")
    site.cli("failed", "dismiss", site.failed()[0].id)
    site.cli("synthetic", "--tenant", "acme", "--days", 1)
    drop(site, "acme", "waiting.csv", order(3, "3.00"))
    site.configure(settings("west"))
    site.send([ticket("c", 2, 3)])
    site.run()
    return site.root


@pytest.mark.parametrize("killed_after", [None, 4, 11, 16])
@pytest.mark.long
def test_a_rename_moves_everything_and_can_be_run_again_after_a_kill(new_site, renamed_in_settings, killed_after):
    site = new_site(settings("west"), like=renamed_in_settings)
    assert [problem.kind for problem in site.problems()] == ["unowned", "moved"]
    assert "`kds-etl rename-tenant acme west`" in site.cli("status", status=1).out
    if killed_after:
        with dying_after(killed_after):
            site.cli("rename-tenant", "acme", "west")
            pytest.fail("It was not killed.")
    site.cli("rename-tenant", "acme", "west")
    site.run("file_drop")
    assert sorted(site.published("kds_tickets", "ticket_id, tenant_id", "west")) == [("1", "west"), ("2", "west")]
    assert site.rows("select sum(net_sales) from toast_orders", "west") == [(Decimal(4),)]
    assert site.rows("select distinct tenant_id from staging.synthetic_kds__tickets", "west") == [("west",)]
    assert ([path for path in site.root.glob("data/*/**/*acme") if any(path.iterdir())], site.failed()) == ([], [])
    site.cli("status")


def test_a_rename_needs_the_settings_changed_first(new_site, renamed_in_settings):
    site = new_site(settings("acme") + tenant("west"), like=renamed_in_settings)
    assert "Change its id there" in site.cli("rename-tenant", "acme", "west", status=2).err
    site.configure(tenant("west"))
    assert "[tenants.west.file_drop]" in site.cli("rename-tenant", "acme", "west", status=2).err


def test_a_location_that_changes_hands_and_data_with_no_owner_are_problems_until_dismissed(new_site):
    def owners(**locations):
        rules = {name: f'databases = ["acme"]\nlocations = {json.dumps(ids)}' for name, ids in locations.items()}
        return "".join(tenant(name, settings=rule) for name, rule in rules.items())

    site = new_site(owners(a=["7", "8"], b=["9"], c=["10"]))
    site.send(ticket("c", 1, 1, location_id=location) for location in ("7", "9", "10"))
    site.run()
    site.configure(owners(a=["8"], b=["7", "9"]))
    unowned, moved = site.problems()
    assert (unowned.subject, "location 7 of the database acme used to feed a" in moved.message) == ("c", True)
    site.cli("dismiss", "moved", "--tenant", "b")
    site.cli("dismiss", "unowned", "--tenant", "c")
    site.cli("status")
    assert "no such problem" in site.cli("dismiss", "moved", "--tenant", "b", status=2).err


def test_changing_the_settings_back_is_a_move_too_if_the_other_tenant_took_input_meanwhile(new_site):
    def owners(**locations):
        own = {name: f'databases = ["acme"]\nlocations = {json.dumps(ids)}' for name, ids in locations.items()}
        return "".join(tenant(name, settings=text) for name, text in own.items())

    site = new_site(at_first := owners(a=["7", "8"], b=["9"]))
    for n, text in enumerate([at_first, owners(a=["8"], b=["7", "9"]), at_first], 1):
        site.configure(text)
        site.send([ticket("c", n, n, location_id="7")])
        site.run()
    [problem] = site.problems()
    assert "used to feed b" in problem.message


def test_a_rename_keeps_the_order_of_pulls_and_an_incomplete_day(new_site):
    with brink.serving() as server:
        site = new_site(server.settings("acme"))
        for sales in "1.00", "2.00", "3.00":
            server.set("7", "GetOrders", brink.order(1, sales))
            brink.pull(site)
        lose_ledger(site)
        site.cli("recover")
        server.script["8", "GetOrders"] = [brink.refusal(1)] * 9
        brink.pull(site)
        server.script.clear()
        site.configure(server.settings("west", ("7",)))
        server.set("7", "GetOrders", brink.order(1, "99.00"))
        brink.pull(site, tenant_id="west")
        site.cli("rename-tenant", "acme", "west")
    assert site.published("brink_orders", "net_sales", "west") == [(99,)]
    assert [problem.kind for problem in site.problems("brink_pos")] == ["incomplete", "missing"]

"""Changes upstream are reported and never stop a load."""

import re

import pytest

from kds_etl.sources.kds_cdc.normalize.renames import later_names
from tests.support.changes import millis, postgres, ticket, with_schema
from tests.support.site import tenant


def warnings_of(site, messages):
    site.send(messages)
    return " ".join(warning for result in site.run() for warning in result.warnings)


def test_a_clean_load_has_no_warning(new_site):
    site = new_site(tenant())
    assert warnings_of(site, [ticket("c", 1, 1, fired_at=millis(0)), ticket("d", 1, 2)]) == ""


def renamed(message, **names):
    return message | {"after": {names.get(key, key): value for key, value in message["after"].items()}}


def test_a_rename_is_told_from_other_changes_and_its_line_mends_it(new_site):
    site = new_site(tenant())
    changes = [
        ticket("c", 1, 1),
        ticket("c", 2, 2, guests=2),
        renamed(ticket("c", 3, 3, guests=2), channel="via"),
        renamed(ticket("c", 4, 4, guests=2, without=["send_number"]), channel="route"),
    ]
    said = warnings_of(site, [with_schema(m, **{key: {} for key in m["after"]}) for m in changes])
    line = "{name: channel, data_type: varchar(256), config: {meta: {upstream: [route, via, channel]}}}"
    assert f"this line: - {line}" in said
    assert "not declared: guests. " in said
    assert "no longer sends the declared columns send_number. " in said

    site.edit("dbt_project/models/kds_cdc/_sources.yml", "{name: channel, data_type: varchar(256)}", line)
    assert not re.search("channel|via|route", warnings_of(site, []))
    assert site.rows("select channel from kds_tickets") == [("counter",)] * 4


def test_a_rename_between_two_runs_is_told_from_a_column_added_before_another_is_dropped(new_site):
    site = new_site(tenant())
    warnings_of(site, [ticket("c", 1, 1, guests=2), postgres("c", 1, 2)])
    later = [ticket("c", 2, 3, guests=2, without=["recall_count"]), postgres("c", 2, 4, without=["note"], remark="x")]
    said = warnings_of(site, later)
    assert re.findall(r"(\S+) looks renamed to (\w+)", said) == [("ticket_items.note", "remark")]
    assert site.rows("select name from kds_ticket_items") == [("Soup",)] * 2


@pytest.mark.parametrize(
    ("after", "names"),
    [
        ("id x y end", ["x"]),
        ("id end note_text extra", ["note_text"]),
        ("id end x y", []),
        ("id x notes end", ["notes"]),
    ],
)
def test_columns_that_change_together_are_paired_by_place_and_by_name(after, names):
    assert later_names("note", [["id", "note", "price", "end"], after.split()]) == names


def test_times_whole_hours_from_their_commit_are_reported_as_local(new_site):
    site = new_site(tenant())
    said = warnings_of(site, [ticket("c", n, n, at=n, fired_at=millis(n - 6 * 3600)) for n in (1, 2, 3)])
    assert "-6 hours" in said
    assert "local: true" in said


def test_changes_from_before_a_column_existed_do_not_report_it_as_gone(new_site):
    site = new_site(tenant())
    changes = [with_schema(postgres("c", 2, 2), note={}), with_schema(postgres("c", 1, 1, without=["note"]))]
    assert warnings_of(site, changes) == ""

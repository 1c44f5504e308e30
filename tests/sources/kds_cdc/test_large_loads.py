"""A large load takes short cuts and is read in pieces. It must end as the same changes do in a small one."""

import itertools

import duckdb
import pytest

from kds_etl.sources.kds_cdc.formats.positions import has_no_later_record_sql, record_sql
from tests.support.changes import committed, millis, snapshot, ticket
from tests.support.site import tenant

pytestmark = pytest.mark.usefixtures("without_reports")

PRACTICE = ticket("u", 1, 20, channel="practice")
PRACTICE["source"]["schema"] = "training"
# Each is a list of runs.
CASES = {
    "odd messages in every piece": [
        [ticket("c", n % 25, n, send_number="x" if n % 7 == 0 else n, at=n) for n in [*range(1, 40), 3, 38]]
    ],
    "a second origin": [[ticket("c", 1, 10)], [PRACTICE]],
    "a change that overtakes a logged snapshot": [
        snapshot([1, 2]),
        [ticket("u", 1, 4990, at=599, channel="late") | {"ts_ms": millis(605)}],
    ],
    "a change sent again after another commit": [
        [committed(ticket("u", 1, 30), 10), committed(ticket("u", 1, 40, channel="last"), 10)],
        [committed(ticket("u", 1, 30), 20)],
    ],
}


def outcome(site, runs):
    for messages in runs:
        for start in range(0, len(messages), 10):
            site.send(messages[start : start + 10])
            site.intake()
        site.run()
    log = "select id, _cdc_position, _cdc_moved_to, _cdc_left_out from staging.kds_cdc__tickets order by all"
    rows = "select ticket_id, send_number, channel from kds_tickets order by all"
    return site.rows(log), site.rows(rows), sorted((package.reason, package.count) for package in site.failed())


@pytest.mark.parametrize("case", CASES)
def test_it_ends_as_a_small_one_does(new_site, monkeypatch, case):
    small = outcome(new_site(tenant()), CASES[case])
    monkeypatch.setattr("kds_etl.sources.kds_cdc.messages._BACKLOG_BYTES", 0)
    monkeypatch.setattr("kds_etl.sources.kds_cdc.staging.stage._LARGE_LOAD", 0)
    monkeypatch.setattr("kds_etl.sources.kds_cdc.normalize.raw_files._MESSAGES_AT_ONCE", 10)
    assert outcome(new_site(tenant()), CASES[case]) == small


def test_the_quick_comparison_of_records_agrees_with_the_plain_one():
    widths = {"P": (17, 1, 17, 1), "M": (24, 1, 16, 8), "S": (20, 20, 8, 1), "1": (25, 10, 1)}
    positions = [
        f"{epoch}{log}{''.join(digit * width for digit, width in zip(digits, parts, strict=True))}C"
        for epoch, (log, parts) in itertools.product(("000", "001"), widths.items())
        for digits in itertools.product("01", repeat=len(parts))
    ]
    verdicts = duckdb.connect().execute(
        f"""select distinct {record_sql("a")} <= {record_sql("b")}, {has_no_later_record_sql("a", "b")}
            from unnest($all) as higher(a), unnest($all) as lower(b) where b < a""",
        {"all": positions},
    )
    assert set(verdicts.fetchall()) == {(True, True), (False, False)}

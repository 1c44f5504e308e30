"""Inputs on which public CDC loaders have given wrong answers. Each has its own key, and arrives in three orders."""

from decimal import Decimal

import pytest

from tests.support.changes import (
    UNAVAILABLE,
    committed,
    debezium,
    dms,
    logical,
    millis,
    mysql,
    postgres,
    sql_server,
    ticket,
    unwrapped,
    with_schema,
)
from tests.support.site import tenant

DAY = 86_400
BIG = 2**63 - 1


def priced(key, text, scale):
    return with_schema(postgres("c", key, 10, unit_price=text), unit_price=logical("Decimal", scale=str(scale)))


def incremental(key, previous_commit, lsn, **values):
    source = {"schema": "public", "snapshot": "incremental", "sequence": f'["{previous_commit}","{lsn}"]'}
    return debezium("r", key, source, **values)


def compressed(op, key, row, sent_ms, **values):
    """A change of one MySQL transaction whose statements all share a position."""
    return mysql(op, key, 7, 400, row, **values) | {
        "ts_ms": millis(0) + sent_ms,
        "ts_ns": (millis(0) + sent_ms) * 10**6,
    }


# The changes, oldest first, and the (name, quantity, unit_price, note) of the row that must result.
SOUP = ("Soup", 1, Decimal("4.25"), None)
CASES = {
    "a DMS insert and delete in one second": ([dms("insert", "a", 1), dms("delete", "a", 2)], None),
    "DMS updates in one second": ([dms("update", "b", n, quantity=n) for n in (63, 64, 65)], {"quantity": 65}),
    "an insert and delete with one emit time": ([postgres("c", "c", 1), postgres("d", "c", 2)], None),
    "a MySQL insert, update and delete": ([mysql(op, "d", 1, 4, n) for n, op in enumerate("cud")], None),
    "an unwrapped delete is not a row": ([unwrapped("c", "e", 1), unwrapped("d", "e", 2)], None),
    "insert, delete, insert": (
        [postgres("c", "f", 1), postgres("d", "f", 2), postgres("c", "f", 3, name="B")],
        {"name": "B"},
    ),
    "binlog positions are numbers": ([mysql("c", "g", 9, 23), mysql("u", "g", 9, 123, quantity=2)], {"quantity": 2}),
    "binlog files are numbers": ([mysql("c", "g2", 9, 900), mysql("u", "g2", 10, 4, quantity=2)], {"quantity": 2}),
    "an older version in a later batch": ([postgres("u", "h", n, quantity=n) for n in (9, 10)], {"quantity": 10}),
    "one SQL Server commit": ([sql_server("c", "i", 50, 9), sql_server("u", "i", 50, 10, quantity=2)], {"quantity": 2}),
    "a transaction that began before others": ([postgres("c", "j", 1, at=DAY)], {}),
    "an unchanged large value": (
        [postgres("c", "k", 1, note="long"), postgres("u", "k", 2, note=UNAVAILABLE, quantity=2)],
        {"note": "long", "quantity": 2},
    ),
    "an unchanged large value, twice": (
        [postgres("c", "l", 1, note="long"), *(postgres("u", "l", n, note=UNAVAILABLE) for n in (2, 3))],
        {"note": "long"},
    ),
    "an omitted column": (
        [postgres("c", "m", 1, note="long"), postgres("u", "m", 2, without=["note"])],
        {"note": "long"},
    ),
    "a null that was sent": ([postgres("c", "n", 1, note="x"), postgres("u", "n", 2)], {"note": None}),
    "a null that DMS left out": ([dms("insert", "n2", 1, note="x"), dms("update", "n2", 2)], {"note": None}),
    "nothing is carried over a delete": (
        [postgres("c", "n3", 1, note="x"), postgres("d", "n3", 2), postgres("c", "n3", 3, without=["note"])],
        {"note": None},
    ),
    "a decimal in base64": ([priced("o", "AxY=", 2)], {"unit_price": Decimal("7.90")}),
    "a decimal at another scale": ([priced("o2", "AcnDgA==", 4)], {"unit_price": Decimal("3000.00")}),
    "a 64-bit id": ([postgres("c", BIG, 1, unit_price=9999999999999.99)], {"unit_price": Decimal("9999999999999.99")}),
    "a changed key, from Debezium": (
        [postgres("c", "gone1", 1, note="long"), postgres("d", "gone1", 70), postgres("c", "p", 70, note=UNAVAILABLE)],
        {"note": "long"},
    ),
    "a key changed twice": (
        [
            postgres("c", "gone2", 1, note="long"),
            *(postgres("d", "gone2", 71), postgres("c", "gone3", 71, note=UNAVAILABLE)),
            *(postgres("d", "gone3", 72), postgres("c", "p2", 72, note=UNAVAILABLE)),
        ],
        {"note": "long"},
    ),
    "a changed key, from SQL Server": (
        [
            sql_server("c", "gone4", 1, 1, note="long"),
            *(sql_server("d", "gone4", 73, 73, 1), sql_server("c", "p3", 73, 73, 2, note=UNAVAILABLE)),
        ],
        {"note": "long"},
    ),
    "a changed key in a before image": (
        [dms("insert", "gone5", 1), dms("update", "q", 2, extra={"before-image": {"id": "gone5"}})],
        {},
    ),
    "a changed key in BI_ columns": ([dms("insert", "gone6", 1), dms("update", "q2", 2, BI_id="gone6")], {}),
    "a changed key in an update": (
        [mysql("c", "gone7", 1, 1), mysql("u", "q3", 1, 2, before={"location_id": "7", "id": "gone7"})],
        {},
    ),
    "a delete with only a key, days later": ([postgres("c", "r", 1), postgres("d", "r", 2, at=3 * DAY)], None),
    "changes on several days": ([postgres("u", "s", n, at=n * DAY, quantity=n) for n in (1, 2, 3)], {"quantity": 3}),
    "an update after its delete": ([postgres("c", "t", 1), postgres("u", "t", 2), postgres("d", "t", 3)], None),
    "a snapshot row read after a streamed change": (
        [postgres("r", "u", 5000, at=50), postgres("u", "u", 5001, at=20, quantity=2)],
        {"quantity": 2},
    ),
    "a transaction open when the snapshot began": (
        [postgres("r", "v", 5000, at=50), postgres("u", "v", 4900, at=20, quantity=2)],
        {"quantity": 2},
    ),
    "a key changed by a transaction open when the snapshot began": (
        [
            postgres("r", "gone8", 5000, at=50, note="long"),
            *(postgres("d", "gone8", 4950, at=20), postgres("c", "v2", 4950, at=20, note=UNAVAILABLE)),
        ],
        {"note": "long"},
    ),
    "a key change that the snapshot already holds": (
        [
            postgres("r", "v3", 5000, at=50, note="long"),
            *(postgres("d", "gone30", 5010, at=50), postgres("c", "v3", 5010, at=50, note=UNAVAILABLE)),
        ],
        {"note": "long"},
    ),
    "two key changes that the snapshot already holds, after a change that was never sent": (
        [
            *(postgres("c", "gone31", 10, note="stale"), postgres("r", "v4", 5000, at=50, note="long")),
            *(postgres("d", "gone31", 5020, at=50), postgres("c", "gone32", 5020, at=50, note=UNAVAILABLE)),
            *(postgres("d", "gone32", 5030, at=50), postgres("c", "v4", 5030, at=50, note=UNAVAILABLE)),
        ],
        {"note": "long"},
    ),
    "a key change that the snapshot already holds, with its old key used again": (
        [
            *(postgres("r", "v6", 5000, at=50, note="long"), postgres("r", "gone34", 5000, at=50, note="other")),
            *(postgres("d", "gone34", 5050, at=50), postgres("c", "v6", 5050, at=50, note=UNAVAILABLE)),
        ],
        {"note": "long"},
    ),
    "a key that takes the place of one whose delete was never sent": (
        [
            *(postgres("r", "v5", 20, note="stale"), postgres("r", "gone33", 5000, at=50, note="long")),
            *(postgres("d", "gone33", 5040, at=51), postgres("c", "v5", 5040, at=51, note=UNAVAILABLE)),
        ],
        {"note": "long"},
    ),
    "a change before the snapshot began": (
        [postgres("u", "w", 4000, at=5, quantity=2), postgres("u", "w", 4001, at=6), postgres("r", "w", 5000, at=10)],
        {"quantity": 1},
    ),
    "a transaction that was open while an incremental snapshot read": (
        [incremental("y1", 200, 210, at=9), committed(postgres("u", "y1", 150, at=8, quantity=2), 220)],
        {"quantity": 2},
    ),
    "an incremental snapshot after a commit": (
        [committed(postgres("u", "y2", 150), 100), incremental("y2", 200, 210, at=9, quantity=2)],
        {"quantity": 2},
    ),
    "a change that ties with an incremental snapshot": (
        [incremental("y3", 200, 210), committed(postgres("u", "y3", 205, quantity=2), 200)],
        {"quantity": 2},
    ),
    "an insert that waited for a delete to commit": (
        [committed(postgres("d", "y4", 100), 80), committed(postgres("c", "y4", 95, quantity=2), 110)],
        {"quantity": 2},
    ),
    "one transaction sent in two forms": (
        [unwrapped("c", "y5", 100), committed(postgres("u", "y5", 105, quantity=2), 90)],
        {"quantity": 2},
    ),
    "an unwrapped change after one that names its commit": (
        [committed(postgres("c", "y6", 100), 90), unwrapped("u", "y6", 105, quantity=2)],
        {"quantity": 2},
    ),
    "a change of a key column that is not declared": ([postgres("d", "y7", 300), postgres("c", "y7", 300)], {}),
    "a compressed transaction": (
        [compressed("u", "y8", 2, 1), compressed("u", "y8", 0, 2, quantity=2)],
        {"quantity": 2},
    ),
    "a compressed transaction that sets a value back": (
        [compressed("u", "y9", 0, n, quantity=quantity) for n, quantity in enumerate((2, 3, 2))],
        {"quantity": 2},
    ),
    "a DMS load row transferred after a change": (
        [dms("load", "x", None), dms("update", "x", 1, quantity=2)],
        {"quantity": 2},
    ),
}
# The versions 1 and 2 of a ticket, each sent again by a connector that restarted or was set up anew.
RESENT = [
    *(compressed("u", 2, 0, n + 9000 * again, table="tickets", recall_count=n) for again in (0, 1) for n in (1, 2)),
    *(committed(ticket("u", 3, 100 + n, recall_count=n), 90) for n in (1, 2)),
    *(ticket("u", 3, 100 + n, recall_count=n) for n in (1, 2)),
]
RETURNING = [ticket("c", 1, 1), ticket("d", 1, 2), ticket("c", 1, 3), ticket("u", 1, 4, channel=UNAVAILABLE)]


def key_of(message):
    message = message.get("payload", message)
    return str((message.get("data") or message.get("after") or message.get("before") or message)["id"])


@pytest.fixture(scope="module", params=["oldest first", "newest first", "at once"])
def site(new_site, request):
    site = new_site(tenant() + tenant("dms", settings='schemas = ["kds"]'))
    step = 1 if request.param == "oldest first" else -1
    histories = [
        changes[::step] for changes in (*(case[0] for case in CASES.values()), RETURNING, RESENT[:4], RESENT[4:])
    ]
    for turn in range(max(map(len, histories))):
        site.send([changes[turn] for changes in histories if turn < len(changes)] * 2)
        if request.param != "at once":
            site.run()
    site.run()
    select = "select ticket_item_id, name, quantity, unit_price, note from kds_ticket_items"
    site.items = site.rows(select) + site.rows(select, "dms")
    return site


@pytest.mark.parametrize("case", CASES)
def test_the_row_is_right(site, case):
    changes, changed = CASES[case]
    row = dict(zip(("name", "quantity", "unit_price", "note"), SOUP, strict=True)) | (changed or {})
    found = [item[1:] for item in site.items if item[0] == key_of(changes[-1])]
    assert found == ([] if changed is None else [tuple(row.values())])


def test_no_old_key_stays_and_nothing_is_set_aside(site):
    assert [item for item in site.items if item[0].startswith("gone")] == []
    assert (site.failed(), site.problems()) == ([], [])


def test_a_change_that_is_sent_again_under_another_position_is_one_version(site):
    select = "select version, recall_count from kds_ticket_history where ticket_id <> '1' order by ticket_id, 1"
    assert site.rows(select) == [(1, 1), (2, 2)] * 2


def test_history_reopens_a_row_that_comes_back_and_keeps_unsent_values(site):
    assert site.rows(
        "select version, is_deleted, channel from kds_ticket_history where ticket_id = '1' order by 1"
    ) == [
        (1, False, "counter"),
        (2, True, None),
        (3, False, "counter"),
        (4, False, "counter"),
    ]

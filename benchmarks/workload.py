"""Debezium changes from 40 kitchens, about 500 bytes each, written with DuckDB so that ten million take seconds.

Each ticket is inserted, started and bumped, and its two items are inserted and finished. One ticket in twenty is then
deleted, and one change in a hundred is sent twice. A million changes span about four days, and at
the pace `ONE_DAY` ten million fall on one service date.
"""

from pathlib import Path

import duckdb

MILLION = 1_000_000
LOCATIONS = 40
STATIONS = ("Grill", "Fry", "Expo")
_CHANGES_PER_FILE = 250_000
# Milliseconds between tickets.
USUAL, ONE_DAY = 2400, 20

_CHANGES = """
with steps as (
    select
        if(i % 100 = 99, i - 50, i) as repeated, repeated // 7 as n, repeated % 7 as step,
        (100 + n % $locations)::varchar as location_id, n // $locations as id,
        timestamp '2026-03-02 12:00:00' + to_milliseconds(n * $pace) as fired,
        fired + to_seconds(60 + (hash(n) % 600)::bigint) as bumped,
        if(step < 4, fired, bumped) as committed,
        step in (0, 3, 6) as is_ticket,
        case when step = 6 and n % 20 = 7 then 'd' when step < 3 then 'c' else 'u' end as op
    from range($first, $last) t(i)
), images as (
    select *, if(is_ticket, 'tickets', 'ticket_items') as "table", case when is_ticket then json_object(
        'location_id', location_id, 'id', id, 'order_id', (id // 2)::varchar, 'send_number', 1, 'station_id', id % 3,
        'channel', ['dine_in', 'takeout', 'drive_thru'][1 + n % 3], 'fired_at', iso(fired),
        'started_at', if(step > 0, iso(fired), null), 'bumped_at', if(step = 6, iso(bumped), null),
        'voided_at', null, 'recall_count', 0
    ) else json_object(
        'location_id', location_id, 'id', id * 2 + step % 3 - 1, 'ticket_id', id, 'menu_item_id', (n % 57)::varchar,
        'name', 'Dish ' || n % 57, 'quantity', 1 + n % 3,
        'unit_price', ((250 + n % 57 * 25) / 100)::decimal(8,2)::varchar,
        'note', if(n % 9 = 0, 'no onions', null), 'done_at', if(step > 3, iso(bumped), null), 'voided_at', null
    ) end as image, 1000 + repeated * 56 as lsn
    from steps
    union all by name
    select 'stations' as "table", 'c' as op, timestamp '2026-03-02' as committed, 1 + s as lsn, json_object(
        'location_id', (100 + s // 3)::varchar, 'id', s % 3, 'name', $stations[1 + s % 3],
        'kind', if(s % 3 = 2, 'expo', 'prep'), 'target_seconds', 420
    ) as image
    from range($locations * 3) t(s) where $first = 0
)
select json_object(
    'before', if(op = 'd', json_object('location_id', location_id, 'id', id), null),
    'after', if(op = 'd', null, image),
    'source', json_object(
        'version', '3.0.0.Final', 'connector', 'postgresql', 'name', 'kds', 'ts_ms', epoch_ms(committed),
        'snapshot', 'false', 'db', $database, 'sequence', '[null,"' || lsn || '"]', 'schema', 'public',
        'table', "table", 'txId', lsn // 112, 'lsn', lsn, 'xmin', null
    ),
    'op', op, 'ts_ms', epoch_ms(committed) + 40, 'transaction', null
)::varchar
from images
"""


def _connect() -> duckdb.DuckDBPyConnection:
    db = duckdb.connect(config={"autoinstall_known_extensions": False})
    db.execute("set enable_progress_bar = false; create macro iso(t) as strftime(t, '%Y-%m-%dT%H:%M:%S.%gZ')")
    return db


def _parameters(first: int, last: int, database: str, pace: int = USUAL) -> dict[str, object]:
    shared = {"locations": LOCATIONS, "stations": STATIONS}
    return shared | {"first": first, "last": last, "database": database, "pace": pace}


def write_changes(folder: Path, count: int, first: int = 0, database: str = "acme", pace: int = USUAL) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    with _connect() as db:
        for start in range(first, first + count, _CHANGES_PER_FILE):
            parameters = _parameters(start, min(start + _CHANGES_PER_FILE, first + count), database, pace)
            path = str(folder / f"{database}{start:010}.jsonl")
            db.execute(
                f"copy ({_CHANGES}) to $path (format csv, header false, quote '', delimiter '\x01')",
                parameters | {"path": path},
            )


def change_lines(count: int, database: str) -> list[str]:
    with _connect() as db:
        return [line for (line,) in db.execute(_CHANGES, _parameters(0, count, database)).fetchall()]

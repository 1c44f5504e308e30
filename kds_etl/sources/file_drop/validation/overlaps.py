"""Finds downloads that were joined into one file although they overlap, which would count their common rows twice."""

import pyarrow as pa
from duckdb import DuckDBPyConnection

from kds_etl.sources.file_drop.validation.contracts import Contract
from kds_etl.sources.file_drop.validation.issues import Issue, Refusal
from kds_etl.warehouse.sql import names

# A header also repeats at a page break, which may fall between the equal rows of one order.
_ORDERS_AFTER_A_HEADER = 2
# With no header to mark the join, it takes this many orders in one unbroken run of repeated rows.
_ORDERS_IN_A_RUN = 5


def refuse_overlap(
    db: DuckDBPyConnection, name: str, table: pa.Table, contract: Contract, repeated_headers: list[int]
) -> None:
    """`table` is known to `db` by `name`."""
    if not (load := contract.load) or not load.key:
        return
    order = names([load.order] if load.order else load.key)
    numbered = f"""
        select
            _line, row({order}) as _order, row_number() over (order by _line) as _n,
            min(_line) over (partition by {names(contract.columns)}) as _first_line
        from {name}"""
    found = []
    if repeated_headers:
        after_header = f"""
            select _start, min(_line), arg_min(_first_line, _line)
            from ({numbered}) as numbered
            asof join (select unnest($starts) as _start) as headers on _line > _start
            where _first_line < _start
            group by _start having count(distinct _order) >= {_ORDERS_AFTER_A_HEADER}
            order by _start"""
        found = db.execute(after_header, {"starts": repeated_headers}).fetchall()
    key = list(dict.fromkeys(filter(None, [load.location, *load.key])))
    # Rows with no order's number, such as shifts, can be equal for days on end.
    if not found and load.order and _has_repeats(table, key) and _has_repeats(table, list(contract.columns)):
        in_a_run = f"""
            select min(_line), min(_line), arg_min(_first_line, _line)
            from (select *, _n - row_number() over (order by _n) as _run from ({numbered}) where _first_line < _line)
            group by _run having count(distinct _order) >= {_ORDERS_IN_A_RUN}
            order by 1"""
        found = db.execute(in_a_run).fetchall()
    if found:
        start, line, first_line = found[0]
        message = (
            f"The file joins downloads that overlap: the one that starts on line {start} repeats earlier rows, "
            f"which would count twice. For one, line {line} repeats line {first_line}."
        )
        raise Refusal(Issue("overlap", message, "Send each download as a file of its own.", start))


def _has_repeats(table: pa.Table, columns: list[str]) -> bool:
    """Arrow counts them in a fraction of the search's time. Asking of the key first spares memory."""
    return len(table) - len(table.group_by(columns).aggregate([])) >= _ORDERS_IN_A_RUN

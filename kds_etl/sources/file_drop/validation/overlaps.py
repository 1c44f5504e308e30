"""Finds downloads that were joined into one file although they overlap, which would count their common rows twice."""

from duckdb import DuckDBPyConnection

from kds_etl.sources.file_drop.validation.contracts import Contract
from kds_etl.sources.file_drop.validation.issues import Issue, Refusal
from kds_etl.warehouse.sql import names

# A header also repeats at a page break, which may fall between the equal rows of one order.
_ORDERS_AFTER_A_HEADER = 2
# With no header to mark the join, it takes this many orders in one unbroken run of repeated rows.
_ORDERS_IN_A_RUN = 5


def refuse_overlap(db: DuckDBPyConnection, name: str, contract: Contract, repeated_headers: list[int]) -> None:
    """`name` is the file's table in `db`."""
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
    # Rows with no order's number, such as shifts, can be equal for days on end.
    if not found and load.order and _may_have_repeats(db, name, contract):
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


def _may_have_repeats(db: DuckDBPyConnection, name: str, contract: Contract) -> bool:
    """Counting hashes takes a fraction of the search's time and memory."""
    [(repeats,)] = db.execute(
        f"select count(*) - count(distinct hash({names(contract.columns)})) from {name}"
    ).fetchall()
    return bool(repeats >= _ORDERS_IN_A_RUN)

"""Finds downloads that were joined into one file although they overlap, which would count their common rows twice."""

from duckdb import DuckDBPyConnection

from kds_etl.sources.file_drop.validation.contracts import Contract
from kds_etl.sources.file_drop.validation.issues import Issue, Refusal
from kds_etl.warehouse.sql import names


def refuse_overlap(db: DuckDBPyConnection, table: str, contract: Contract, repeated_headers: list[int]) -> None:
    """A header also repeats at a page break, which may fall between the equal rows of one order. So it takes two."""
    if not repeated_headers or not (load := contract.load) or not load.key:
        return
    order = names([load.order] if load.order else load.key)
    repeats = f"""
        select _start, min(_line), arg_min(_first_line, _line)
        from (
            select *, min(_line) over (partition by {names(contract.columns)}) as _first_line from {table}
        ) as numbered
        asof join (select unnest($starts) as _start) as headers on _line > _start
        where _first_line < _start
        group by _start having count(distinct row({order})) > 1
        order by _start limit 1"""
    for start, line, first_line in db.execute(repeats, {"starts": repeated_headers}).fetchall():
        message = (
            f"The file joins downloads that overlap: the one that starts on line {start} repeats earlier rows, "
            f"which would count twice. For one, line {line} repeats line {first_line}."
        )
        fix = "Send each download as a file of its own. If the rows are not repeats, delete the repeated header."
        raise Refusal(Issue("overlap", message, fix, start))

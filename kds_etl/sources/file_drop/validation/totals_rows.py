"""Finds rows of totals by their sums, since many have no label, or one in another language."""

import re
from dataclasses import replace
from decimal import Decimal
from itertools import pairwise

import pyarrow as pa
import pyarrow.compute as pc

from kds_etl.sources.file_drop.validation.content import Content
from kds_etl.sources.file_drop.validation.contracts import Contract


def without_totals(content: Content, contract: Contract) -> tuple[Content, list[int]]:
    """Also gives their lines. A total has no date, and adds up the whole file or the rows since the last total."""
    table, columns = content.table, contract.read_columns
    dated = next((name for name in contract.required if columns[name].type in ("date", "timestamp")), None)
    if not dated or not table[dated].null_count:
        return content, []
    amounts = [name for name, column in columns.items() if column.type in ("decimal", "integer", "duration")]
    others = [name for name in columns if name not in amounts]
    undated = pc.indices_nonzero(table[dated].is_null()).to_pylist()
    if len(undated) * 2 > table.num_rows + 1:
        return content, []
    rows = dict(zip(undated, table.take(undated).to_pylist(), strict=True))
    bare = [n for n, row in rows.items() if _is_bare([row[f"_text_{name}"] for name in others])]
    whole = {name: _sum(table[name]) - sum(rows[n][name] or 0 for n in bare) for name in amounts} if bare else {}
    lines = []
    for above, n in pairwise([-1, *bare]):
        shown = {name: rows[n][name] for name in amounts if rows[n][name]}
        if any(total in (whole[name], _sum(table[name][above + 1 : n])) for name, total in shown.items()):
            lines.append(rows[n]["_line"])
    if not lines:
        return content, []
    table = table.filter(~pc.field("_line").isin(lines))
    unreadable = [issues.filter(~pc.field("line").isin(lines)) for issues in content.unreadable]
    return replace(content, table=table, unreadable=unreadable), lines


def _is_bare(texts: list[str]) -> bool:
    """At most a label. A sale that has lost its date still has its number."""
    filled = [text for text in texts if text.strip()]
    return len(filled) <= 1 and not any(re.search(r"\d", text) for text in filled)


def _sum(column: pa.ChunkedArray) -> Decimal:
    return Decimal(pc.sum(column).as_py() or 0)

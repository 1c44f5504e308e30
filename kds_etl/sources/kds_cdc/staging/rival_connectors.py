"""Finds two connectors that change the same rows at the same time. One after the other is a connector's new name."""

from collections.abc import Iterator, Sequence
from datetime import timedelta

from kds_etl.dbt.project import StagingTable
from kds_etl.pipeline.staging import StagingLoad
from kds_etl.sources.kds_cdc.marks import Kind, Mark
from kds_etl.sources.kds_cdc.origins import Origin

# Long enough for a connector and its replacement to run side by side.
_OVERLAP = timedelta(minutes=10)


def rival_connectors(load: StagingLoad, table: StagingTable, marks: Sequence[Mark]) -> Iterator[str]:
    """Each pair's names, as a phrase."""
    pairs = {
        (m.origin, m.detail) for m in marks if m.kind == Kind.SUCCESSOR and m.table_name == table.name and m.detail
    }
    names = {pair: {Origin.parse(origin).connector for origin in pair} - {""} for pair in pairs}
    if not (rivals := [pair for pair in pairs if len(names[pair]) == 2]):
        return
    rows = load.warehouse.query(
        f"""select _cdc_origin, min(_cdc_committed_at), max(_cdc_committed_at) from {table.sql_name}
            where _cdc_op <> 'r' and _cdc_committed_at is not null group by _cdc_origin"""
    )
    spans = {origin: (first, last) for origin, first, last in rows}
    for one, other in (pair for pair in rivals if spans.keys() >= set(pair)):
        if min(spans[one][1] - spans[other][0], spans[other][1] - spans[one][0]) > _OVERLAP:
            yield " and ".join(sorted(names[one, other]))

"""Guesses what most of a piece's changes are like. Each is checked against the guess, so a bad one only costs time."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from kds_etl.sources.kds_cdc.formats import positions
from kds_etl.sources.kds_cdc.formats.reader import Reader
from kds_etl.sources.kds_cdc.normalize import envelopes
from kds_etl.sources.kds_cdc.normalize.raw_queries import RawQueries
from kds_etl.sources.kds_cdc.normalize.reading import Reading

# A table's pass scans every message, which is not worth it for a few rows among many.
_LEAST_SHARE = 0.02


@dataclass(frozen=True)
class Kind:
    """Sampled changes that are alike."""

    upstream: str
    schema_id: int
    is_delete: bool
    keys: list[str]
    log: str
    count: int
    example: int
    origin: dict[str, str | None]


@dataclass(frozen=True)
class Usual:
    """A table's commonest kind of change with a whole row, and its commonest delete."""

    reader: Reader
    whole: Kind
    delete: Kind | None


def sampled(reading: Reading, raw: RawQueries) -> Iterator[Usual]:
    sample = raw.sample()
    [(name,)] = raw.db.execute(sample.select(lambda messages: f"select mode(format) from {messages}")).fetchall()
    if not (reader := reading.readers.get(name)):
        return

    def kinds_sql(messages: str) -> str:
        origin = ", ".join(f"{part} := {part}" for part in envelopes.ORIGIN_PARTS)
        return f"""
            select table_name, schema_id, op = 'd', json_keys(image) as keys, {positions.log_sql("position")},
                count(*) as count, min(arrival) as example, first(struct_pack({origin}))
            from ({reading.changes_sql(messages, reader)})
            where op in ('c', 'u', 'd') and position is not null and keys is not null
            group by all"""

    found = sorted((Kind(*row) for row in raw.db.execute(sample.select(kinds_sql)).fetchall()), key=_commonest_first)
    by_table, counts = defaultdict[str, list[Kind]](list), Counter[str]()
    for kind in found:
        if table := reading.captured.get(kind.upstream.lower()):
            by_table[table.name].append(kind)
            counts[table.name] += kind.count
    least = _LEAST_SHARE * sum(len(file.rows) for file in sample.files)
    for table_name, kinds in by_table.items():
        whole = next((kind for kind in kinds if not kind.is_delete), None)
        if whole and counts[table_name] >= least:
            alike = (k for k in kinds if (k.upstream, k.schema_id) == (whole.upstream, whole.schema_id))
            delete = next((kind for kind in alike if kind.is_delete), None)
            yield Usual(reader, whole, delete)


def _commonest_first(kind: Kind) -> tuple[int, int]:
    return -kind.count, kind.example

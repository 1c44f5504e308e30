"""Which key of an image holds each declared column, when a column has had several names or the case differs."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from kds_etl.sources.kds_cdc.declarations import CapturedTable
from kds_etl.sources.kds_cdc.formats.reader import Reader


@dataclass
class Layout:
    """Shapes of image that agree on the key of every column that they have. Keys are by the column's name."""

    shapes: dict[int, list[str]] = field(default_factory=dict)
    keys: dict[str, str] = field(default_factory=dict)
    # For formats that put a key column's old value beside the new one.
    old_keys: dict[str, str] = field(default_factory=dict)


def accepted_names(table: CapturedTable, reader: Reader) -> dict[str, list[str]]:
    """For each column that comes from the image, the best name first."""
    in_row = [column for column in table.columns if not column.meta.taken_from]
    return {c.name: [str(n)] if reader.is_positional else c.upstream_names for n, c in enumerate(in_row, 1)}


def matching_keys(names: Mapping[str, Sequence[str]], keys: Sequence[str]) -> dict[str, list[str]]:
    """The keys that each column could be read from, the best first. Case is ignored where that leaves no doubt."""
    declared = {name for own in names.values() for name in own}
    spare, seekers = defaultdict(list), defaultdict(set)
    for key in set(keys) - declared:
        spare[key.lower()].append(key)
    key_of = {name: name for name in declared.intersection(keys)}
    for own in names.values():
        for name in set(own) - key_of.keys():
            seekers[name.lower()].add(tuple(own))
    for name in declared - key_of.keys():
        if len(spare[name.lower()]) == len(seekers[name.lower()]) == 1:
            key_of[name] = spare[name.lower()][0]
    found = {column: [key_of[name] for name in own if name in key_of] for column, own in names.items()}
    return {column: own for column, own in found.items() if own}


def layouts(table: CapturedTable, reader: Reader, shapes: Mapping[int, list[str]]) -> list[Layout]:
    """Nearly always one."""
    names, prefix = accepted_names(table, reader), reader.old_prefix
    old_names = {c.name: [prefix + name for name in names.get(c.name, ())] for c in table.keys} if prefix else {}
    found: list[Layout] = []
    for shape, sent in shapes.items():
        keys, old_keys = ({c: own[0] for c, own in matching_keys(n, sent).items()} for n in (names, old_names))
        layout = next((x for x in found if _agree(x.keys, keys) and _agree(x.old_keys, old_keys)), None)
        if not layout:
            found.append(layout := Layout())
        layout.shapes[shape] = sent
        layout.keys |= keys
        layout.old_keys |= old_keys
    return found


def _agree(some: Mapping[str, str], others: Mapping[str, str]) -> bool:
    return all(some.get(column, key) == key for column, key in others.items())

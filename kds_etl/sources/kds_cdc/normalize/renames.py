"""Guesses which columns were renamed upstream, from the keys that a table's images have had in turn."""

from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import pairwise, product

_LEAST_LIKENESS = 0.6
# Names are compared each with each. More than this at once is another table, and no rename.
_MOST_PAIRS = 2500


def later_names(name: str, shapes: Sequence[Sequence[str]]) -> list[str]:
    """What the column has been called since it last had that name, newest first. Empty if it was dropped."""
    last = max(n for n, keys in enumerate(shapes) if name in keys)
    names = [name]
    for before, after in pairwise(shapes[last:]):
        if names[-1] not in after:
            if not (new := _renamed(before, after).get(names[-1])):
                return []
            names.append(new)
    return names[:0:-1]


def _renamed(before: Sequence[str], after: Sequence[str]) -> dict[str, str]:
    """A renamed column keeps its place. One that was copied and then dropped does not, but has a similar name."""
    kept = set(before) & set(after)
    stopped, started = _places(before, kept), _places(after, kept)
    if len(stopped) == len(started) == 1:
        return dict(zip(stopped, started, strict=True))
    if len(stopped) * len(started) > _MOST_PAIRS:
        return {}
    candidates = [
        (_likeness(old, new), stopped[old] == started[new], old, new) for old, new in product(stopped, started)
    ]
    pairs: dict[str, str] = {}
    # The sort is stable, so unlike names in one place are paired in their order.
    for likeness, is_in_place, old, new in sorted(candidates, key=lambda found: (-found[1], -found[0])):
        if (is_in_place or likeness) and old not in pairs and new not in pairs.values():
            pairs[old] = new
    return pairs


def _places(keys: Sequence[str], kept: set[str]) -> dict[str, str | None]:
    """Each key that is not kept, with the nearest one before it that is."""
    places, previous = {}, None
    for key in keys:
        if key in kept:
            previous = key
        else:
            places[key] = previous
    return places


def _likeness(old: str, new: str) -> float:
    ratio = SequenceMatcher(None, old.lower()[:100], new.lower()[:100]).ratio()
    return ratio if ratio >= _LEAST_LIKENESS else 0

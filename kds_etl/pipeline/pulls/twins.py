"""Finds locations that are one store, whose sales would count twice. Each function gives a reason by location."""

import os
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from kds_etl.pipeline.pulls.settings import PullSettings


def with_one_token(settings: PullSettings) -> dict[str, str]:
    variables, owners = settings.location_token_env, defaultdict[str, list[str]](list)
    for location_id, variable in variables.items():
        owners[os.environ.get(variable, "").strip()].append(location_id)
    return {
        location_id: f"{' and '.join(variables[each] for each in group)} hold the same token, so one store would count "
        f"as locations {' and '.join(group)}."
        for token, group in owners.items()
        if token and len(group) > 1
        for location_id in group
    }


def with_the_same_records(marks: Mapping[str, Sequence[int]]) -> dict[str, str]:
    """`marks` are of one day's replies. Two calls are moments apart, so a few of their records may differ."""
    holders, reasons = defaultdict[int, list[str]](list), {}
    for location_id, own in marks.items():
        for mark in set(own):
            holders[mark].append(location_id)
    for location_id, own in marks.items():
        for other, shared in Counter(other for mark in set(own) for other in holders[mark]).items():
            if other != location_id and 2 * shared > min(len(own), len(marks[other])):
                reasons[location_id] = f"It has the same records as location {other}, so they would count twice."
    return reasons

"""A large published day is several files, each with a range of `_etl_batch_id`, so that a run rewrites few of them.

The files' names give the ranges. They are the only record, so a day that a kill left half changed shows itself.
"""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise

ROWS = 50_000
# A day that is written whole is split at once above this. A smaller one is split when a run next touches it.
LARGE_DAY_ROWS = 250_000
# A file of fewer bytes is quick to write, whatever its rows.
LEAST_BYTES = 1 << 20
# A model may put anything in the column. Only what we make goes into a name.
_BATCH_ID = r"\d{8}T\d{12}-[0-9a-f]{6}"


@dataclass(frozen=True, order=True)
class Part:
    """The rows whose batch id is above `after` and at most `until`. An empty bound is open, and no id is lowest."""

    after: str = ""
    until: str = ""

    @property
    def name(self) -> str:
        return f"data_{self.after}_{self.until}.parquet" if self.after or self.until else "data.parquet"

    @property
    def sql(self) -> str:
        lower = f"_etl_batch_id > '{self.after}'" if self.after else "true"
        upper = f"(_etl_batch_id <= '{self.until}' or _etl_batch_id is null)" if self.until else "true"
        return f"{lower} and {upper}"

    def holds(self, batch_id: str) -> bool:
        return (not self.after or batch_id > self.after) and (not self.until or batch_id <= self.until)

    def split(self, rows: Mapping[str, int]) -> Iterator["Part"]:
        """`rows` counts each batch id's. There is no part if it has none of them."""
        after, count, own = self.after, 0, sorted(filter(self.holds, rows))
        for batch_id in own[:-1]:
            count += rows[batch_id]
            if count >= ROWS and re.fullmatch(_BATCH_ID, batch_id):
                yield Part(after, batch_id)
                after, count = batch_id, 0
        if own:
            yield Part(after, self.until)


WHOLE_DAY = Part()


def parts_of(keys: Collection[str]) -> list[Part]:
    """Of one day's folder. Empty unless its files cover every batch id exactly once."""
    pattern = rf".*/data(?:_({_BATCH_ID}|)_({_BATCH_ID}|))?\.parquet"
    parts = sorted(Part(*match.groups("")) for key in keys if (match := re.fullmatch(pattern, key)))
    is_joined = all(first.until and first.until == second.after for first, second in pairwise(parts))
    return parts if parts and is_joined and not parts[0].after and not parts[-1].until else []


def own_files(keys: Collection[str]) -> set[str]:
    """What others have put in a day's folder is left alone."""
    return {key for key in keys if re.fullmatch(r".*/data(_[^/]*)?\.parquet", key)}

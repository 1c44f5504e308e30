"""Decides what each file means for a day that earlier files already cover.

Exports have no dependable ids, so a row is its natural key and its occurrence in the file. Upserting by that would
double a corrected row, and replacing the day would lose rows to a partial export.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal

from kds_etl.pipeline.losses import ADD, REPLACE, Contents, loss
from kds_etl.plurals import counted
from kds_etl.sources.file_drop.decisions import choice_key

DUPLICATE, HELD, REPLACED = "duplicate", "held", "replaced"


@dataclass(eq=False)
class Part:
    """A file's rows for one kind of export, location and service date."""

    export: str
    location_id: str
    service_date: date
    file_id: str
    file_order: str
    file_name: str
    content_id: str
    raw_key: str
    row_count: int
    money: Decimal | None
    is_withdrawn: bool
    raw_batch_id: str
    # Read only for days that several files cover.
    money_by_row: dict[str, Decimal | None] = field(default_factory=dict)
    orders: set[str] = field(default_factory=set)
    filled: list[str] = field(default_factory=list)

    @property
    def contents(self) -> Contents:
        return Contents(self.row_count, self.filled)

    @property
    def day(self) -> tuple[str, str, date]:
        return self.export, self.location_id, self.service_date

    @property
    def choice_key(self) -> str:
        return choice_key(self.file_id, self.location_id, self.service_date)


@dataclass(frozen=True)
class Exclusion:
    """A part that does not count, because of what was decided when `decided_by` came."""

    part: Part
    reason: str
    decided_by: Part
    # The earlier parts that it repeats, or would take rows or values from.
    others: Sequence[Part] = ()


def decide_day(
    parts: Sequence[Part], settled: Mapping[Part, Sequence[Exclusion]], choices: Mapping[str, str]
) -> list[Exclusion]:
    """The exclusions that follow from the day's parts that are not `settled`. Each depends only on earlier parts."""
    live: list[Part] = []
    first_copies: dict[str, Part] = {}
    decided: list[Exclusion] = []
    for part in sorted((part for part in parts if not part.is_withdrawn), key=lambda part: part.file_order):
        first = first_copies.setdefault(part.content_id, part)
        if part in settled:
            exclusions = settled[part]
        else:
            exclusions = (
                _weigh(part, live, choices.get(part.choice_key))
                if first is part
                else [Exclusion(part, DUPLICATE, part, [first])]
            )
            decided += exclusions
        excluded = {exclusion.part for exclusion in exclusions}
        live = [each for each in (*live, part) if each not in excluded]
    return decided


def _weigh(part: Part, live: Sequence[Part], choice: str | None) -> list[Exclusion]:
    covered = [earlier for earlier in live if earlier.money_by_row.keys() <= part.money_by_row.keys()]
    overlapped = [earlier for earlier in live if earlier not in covered and not earlier.orders.isdisjoint(part.orders)]
    richer = [earlier for earlier in covered if loss([earlier.contents], part.contents)]
    if choice == REPLACE:
        covered += overlapped
    elif choice != ADD and (overlapped or richer or choice):
        return [Exclusion(part, HELD, part, overlapped + richer)]
    return [Exclusion(earlier, REPLACED, part) for earlier in covered]


def stakes(held: Exclusion) -> str:
    """What --replace would remove, and what either choice would bring."""
    ours = held.part.money_by_row
    theirs = {key: money for other in held.others for key, money in other.money_by_row.items()}

    def amount(rows: Mapping[str, Decimal | None], without: Mapping[str, Decimal | None]) -> str:
        amounts = _surplus(rows, without)
        count = counted(len(amounts), "row")
        return count if held.part.money is None else f"{count} ({sum(filter(None, amounts)):,.2f})"

    lost = loss([other.contents for other in held.others], held.part.contents)
    return (
        f"{held.part.location_id} on {held.part.service_date}: it has {amount(ours, {})}, lacks {amount(theirs, ours)} "
        f"of {' and '.join(other.file_name for other in held.others)}, and brings {amount(ours, theirs)} new."
    ) + (f" It {lost}." if lost else "")


def _surplus(rows: Mapping[str, Decimal | None], others: Mapping[str, Decimal | None]) -> list[Decimal | None]:
    """The amounts of the rows that `others` lacks. Among rows with one natural key, equal amounts pair first."""
    lacking = Counter(key.partition("-")[0] for key in rows.keys() - others.keys())
    unpaired = Counter((key.partition("-")[0], money) for key, money in others.items())
    amounts = []
    for key, money in sorted(rows.items(), key=lambda row: (row[0] in others, row[0])):
        natural = key.partition("-")[0]
        if unpaired[natural, money]:
            unpaired[natural, money] -= 1
        elif lacking[natural]:
            lacking[natural] -= 1
            amounts.append(money)
    return amounts

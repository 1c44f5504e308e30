"""The few slow periods that cost the most waiting, each with its evidence and its cause."""

from collections import defaultdict
from dataclasses import dataclass

from kds_etl.plurals import counted
from kds_etl.report import causes
from kds_etl.report.causes import Cause
from kds_etl.report.figures import Figures, Location
from kds_etl.report.hours import ItemTimes, Times, read_hours, read_times
from kds_etl.report.slow_periods import History, SlowPeriod, slow_periods
from kds_etl.report.wording import clock, day, listed
from kds_etl.warehouse import Warehouse

_MOST_SHOWN = 5
# Each brings in the items of a month of hours, so only a location's costliest periods are searched for a slow item.
_MOST_ITEM_SEARCHES = 3


@dataclass(frozen=True)
class Explanation:
    location: Location
    period: SlowPeriod
    causes: list[Cause]
    slow: Times
    usual: Times
    # Other periods there, with the same kinds of cause.
    repeats: int

    @property
    def headline(self) -> str:
        hours, names = self.period.hours, listed([cause.name for cause in self.causes])
        when = f"{day(self.period.day)}, {hours[0].hour:02}:00 to {hours[-1].hour + 1:02}:00"
        why = f"the likely {'causes are' if len(self.causes) > 1 else 'cause is'} {names}"
        return f"{self.location.name} was slow on {when}, and {why if names else 'the data does not show why'}."

    @property
    def evidence(self) -> list[str]:
        slow, usual, period = self.slow, self.usual, self.period
        when = "at that time of day" if period.history.has_enough_days(period.day) else "in its other hours"
        tickets = f"the {slow.count:,} tickets at {listed(period.stations)}"
        times = f"Half of {tickets} took over {clock(slow.median)}, against a usual {clock(usual.median)} {when}."
        if slow.median < 1.25 * usual.median:
            times = f"One in ten of {tickets} took over {clock(slow.p90)}, against a usual {clock(usual.p90)} {when}."
        reasons = [cause.evidence for cause in self.causes] or [causes.ruled_out(period)]
        repeats = [f"It had {counted(self.repeats, 'other period')} like this."] if self.repeats else []
        return [times, *reasons, *repeats]


def explain(warehouse: Warehouse, figures: Figures, most: int = _MOST_SHOWN) -> tuple[list[Explanation], int]:
    """Also gives the number of slow periods that those leave out."""
    locations = {location.id: location for location in figures.locations}
    periods = [
        period
        for location_id, hours in read_hours(warehouse, figures.period).items()
        if (location := locations.get(location_id))
        for period in slow_periods(location_id, History(hours, figures.period), figures.period, location.day_start_hour)
    ]
    periods.sort(key=lambda period: -period.extra_seconds)

    found = [causes.causes_of(period) for period in periods]
    for n, item in _item_causes(warehouse, periods, found).items():
        # An item says more than its station does.
        found[n] = [*(cause for cause in found[n] if cause.kind != causes.STATION), item]
    alike: defaultdict[object, list[int]] = defaultdict(list)
    for n, period in enumerate(periods):
        alike[period.location_id, *(cause.name for cause in found[n])].append(n)
    # Those that can be acted on come first.
    groups = sorted(alike.values(), key=lambda each: (not found[each[0]], -sum(periods[n].extra_seconds for n in each)))
    explanations = []
    for n, *others in groups[:most]:
        period = periods[n]
        slow, usual = (
            read_times(warehouse, period.location_id, period.stations, hours) for hours in (period.hours, period.peers)
        )
        explanations.append(Explanation(locations[period.location_id], period, found[n], slow, usual, len(others)))
    return explanations, sum(map(len, groups[most:]))


def _item_causes(warehouse: Warehouse, periods: list[SlowPeriod], found: list[list[Cause]]) -> dict[int, Cause]:
    """By the period's place in the list."""
    searched: defaultdict[str, dict[int, SlowPeriod]] = defaultdict(dict)
    for n, period in enumerate(periods):
        # Larger orders have more of every item.
        may_be_an_item = {cause.kind for cause in found[n]}.isdisjoint({causes.SIZE, causes.NOT_BUMPED})
        if may_be_an_item and len(searched[period.location_id]) < _MOST_ITEM_SEARCHES:
            searched[period.location_id][n] = period
    items = {}
    for location_id, chosen in searched.items():
        stations = sorted({station for period in chosen.values() for station in period.stations})
        hours = dict.fromkeys(hour for period in chosen.values() for hour in (*period.hours, *period.peers))
        times = ItemTimes(warehouse, location_id, stations, hours)
        for n, period in chosen.items():
            if item := causes.item_cause(*(times.of(period.stations, each) for each in (period.hours, period.peers))):
                items[n] = item
    return items

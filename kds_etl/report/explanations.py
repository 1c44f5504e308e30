"""The few slow periods that cost the most waiting, each with its evidence and its cause."""

from collections import defaultdict
from dataclasses import dataclass

from kds_etl.plurals import counted
from kds_etl.report import causes
from kds_etl.report.causes import Cause
from kds_etl.report.figures import Figures, Location
from kds_etl.report.hours import Tickets, read_hours, read_tickets
from kds_etl.report.slow_periods import History, SlowPeriod, slow_periods
from kds_etl.report.wording import clock, day, listed
from kds_etl.warehouse import Warehouse

_MOST_SHOWN = 5


@dataclass(frozen=True)
class Explanation:
    location: Location
    period: SlowPeriod
    causes: list[Cause]
    slow: Tickets
    usual: Tickets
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
        tickets = f"the {slow.whole.count:,} tickets at {listed(period.stations)}"
        times = f"Half of {tickets} took over {clock(slow.median)}, against a usual {clock(usual.median)} {when}."
        if slow.median < 1.25 * usual.median:
            times = f"One in ten of {tickets} took over {clock(slow.p90)}, against a usual {clock(usual.p90)} {when}."
        reasons = [cause.evidence for cause in self.causes] or [causes.ruled_out(period)]
        repeats = [f"It had {counted(self.repeats, 'other period')} like this."] if self.repeats else []
        return [times, *reasons, *repeats]


def explain(warehouse: Warehouse, figures: Figures, most: int = _MOST_SHOWN) -> tuple[list[Explanation], int]:
    """Also gives the number of slow periods that those leave out."""
    locations = {location.id: location for location in figures.locations}
    alike: defaultdict[object, list[tuple[SlowPeriod, list[Cause]]]] = defaultdict(list)
    for location_id, hours in read_hours(warehouse, figures.period).items():
        if location := locations.get(location_id):
            history = History(hours, figures.period)
            for period in slow_periods(location_id, history, figures.period, location.day_start_hour):
                found = causes.causes_of(period)
                alike[location_id, *(cause.name for cause in found)].append((period, found))
    # Those that can be acted on come first.
    groups = sorted(alike.values(), key=lambda group: (not group[0][1], -sum(p.extra_seconds for p, _ in group)))
    explanations = []
    for group in groups[:most]:
        period, found = max(group, key=lambda each: each[0].extra_seconds)
        slow = read_tickets(warehouse, period.location_id, period.stations, period.hours)
        usual = read_tickets(warehouse, period.location_id, period.stations, period.peers)
        # Larger orders have more of every item. Otherwise an item says more than its station does.
        kinds = {cause.kind for cause in found}
        if kinds.isdisjoint({causes.SIZE, causes.NOT_BUMPED}) and (item := causes.item_cause(slow, usual)):
            found = [*(cause for cause in found if cause.kind != causes.STATION), item]
        explanations.append(Explanation(locations[period.location_id], period, found, slow, usual, len(group) - 1))
    return explanations, sum(map(len, groups[most:]))

"""Finds the hours in which a kitchen was clearly slower than usual. docs/report.md has the rules."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import islice
from math import exp, log
from statistics import median

from kds_etl.report.figures import Period
from kds_etl.report.findings import ENOUGH, ENOUGH_FOR_AN_HOUR
from kds_etl.report.hours import USUAL_DAYS, Hour, StationHour

_SLOWER_THAN_USUAL, _SLOWER_THAN_MOST, _NOTICEABLE_SECONDS = log(1.3), log(1.1), 45
_ENOUGH_DAYS, _ENOUGH_EARLIER_DAYS, _ENOUGH_OTHER_HOURS = 3, 7, 6


class History:
    """One location's hours, and which of them say what is usual for another."""

    def __init__(self, hours: Sequence[Hour], period: Period) -> None:
        self._period = period
        self.by_day: defaultdict[date, dict[int, Hour]] = defaultdict(dict)
        for each in hours:
            self.by_day[each.day][each.hour] = each
        self._usual_days: dict[date, list[date]] = {}

    def usual_days(self, day: date) -> list[date]:
        """Days before the period if there are enough, so that a change that lasts all through it still shows."""
        if day not in self._usual_days:
            earlier = [other for other in self.by_day if other < self._period.first]
            is_enough = len(earlier) >= _ENOUGH_EARLIER_DAYS and self._period.days <= USUAL_DAYS
            others = earlier if is_enough else [other for other in self.by_day if other != day]
            self._usual_days[day] = sorted(others, key=lambda other: abs(other - day))[:USUAL_DAYS]
        return self._usual_days[day]

    def has_enough_days(self, day: date) -> bool:
        return len(self.usual_days(day)) >= _ENOUGH_DAYS

    def any_hours(self, day: date) -> list[Hour]:
        return [each for other in self.usual_days(day) for each in self.by_day[other].values()]

    def peers(self, hour: Hour) -> list[Hour]:
        """The same hour on the usual days. While there are too few of those, every other hour."""
        if self.has_enough_days(hour.day):
            return [found for day in self.usual_days(hour.day) if (found := self.by_day[day].get(hour.hour))]
        return [each for each in (*self.any_hours(hour.day), *self.by_day[hour.day].values()) if each is not hour]

    def usual(self, hour: Hour, measure: Callable[[Hour], float | None]) -> float | None:
        values = [value for peer in self.peers(hour) if (value := measure(peer)) is not None]
        return median(values) if len(values) >= _ENOUGH_DAYS else None

    def usual_for_its_weekday(self, hour: Hour, measure: Callable[[Hour], float | None]) -> float | None:
        """A Saturday is not busy for being unlike a Tuesday. Saturdays are few, so they only raise the mark."""
        same = (peer for peer in self.peers(hour) if peer.day != hour.day and peer.day.weekday() == hour.day.weekday())
        values, usual = [value for peer in same if (value := measure(peer)) is not None], self.usual(hour, measure)
        return max(usual, median(values)) if values and usual is not None else usual


@dataclass(frozen=True)
class SlowHour:
    hour: Hour
    station: str
    # The logarithm of the station's usual seconds.
    usual: float

    @property
    def own(self) -> StationHour:
        return self.hour.stations[self.station]


@dataclass(frozen=True)
class SlowPeriod:
    location_id: str
    history: History
    hours: list[Hour]
    slow: list[SlowHour]

    @property
    def day(self) -> date:
        return self.hours[0].day

    @property
    def stations(self) -> list[str]:
        return sorted({each.station for each in self.slow})

    @property
    def slowest_station(self) -> str:
        return max(self.slow, key=lambda each: each.own.timed * (each.own.log_mean - each.usual)).station

    @property
    def tickets(self) -> int:
        return sum(each.own.timed for each in self.slow)

    @property
    def extra_seconds(self) -> float:
        """How much longer than usual its tickets took, in all."""
        return sum(each.own.timed * (exp(each.own.log_mean) - exp(each.usual)) for each in self.slow)

    @property
    def peers(self) -> list[Hour]:
        found = dict.fromkeys(peer for hour in self.hours for peer in self.history.peers(hour))
        return [peer for peer in found if peer not in self.hours]


def slow_periods(location_id: str, history: History, period: Period, day_start_hour: int) -> Iterator[SlowPeriod]:
    """Expo waits for prep, so it has periods of its own only where prep was not slow."""
    for day in sorted(day for day in history.by_day if period.first <= day <= period.last):
        hours = [history.by_day[day].get((day_start_hour + n) % 24) for n in range(24)]
        slow = {hour: list(_slow_stations(history, hour)) for hour in hours if hour}
        taken: set[Hour] = set()
        for is_expo in (False, True):
            run: list[SlowHour] = []
            for hour in (*hours, None):
                if hour and (own := [each for each in slow[hour] if each.own.is_expo == is_expo]):
                    run += own
                    continue
                found, run = SlowPeriod(location_id, history, list(dict.fromkeys(e.hour for e in run)), run), []
                if found.tickets >= ENOUGH and taken.isdisjoint(found.hours):
                    taken.update(found.hours)
                    yield found


def log_seconds(station: str) -> Callable[[Hour], float | None]:
    def measure(hour: Hour) -> float | None:
        own = hour.stations.get(station)
        return own.log_mean if own and own.timed >= ENOUGH_FOR_AN_HOUR else None

    return measure


def is_beyond(value: float, others: Sequence[float]) -> bool:
    """Whether a time's logarithm is well above nine in ten of the others."""
    return value > sorted(others)[round(0.9 * (len(others) - 1))] + _SLOWER_THAN_MOST


def _slow_stations(history: History, hour: Hour) -> Iterator[SlowHour]:
    peers, enough = history.peers(hour), _ENOUGH_DAYS if history.has_enough_days(hour.day) else _ENOUGH_OTHER_HOURS
    for station in hour.stations:
        measure = log_seconds(station)
        if (own := measure(hour)) is None:
            continue
        # Most hours are ordinary, which the first few peers that were as slow already show.
        slower = (peer for peer in peers if (measure(peer) or 0) >= own - _SLOWER_THAN_MOST)
        if next(islice(slower, len(peers) // 10 + 1, None), None):
            continue
        others = [value for peer in peers if (value := measure(peer)) is not None]
        if len(others) < enough or not is_beyond(own, others):
            continue
        mark = history.usual_for_its_weekday(hour, measure) or 0
        if own >= mark + _SLOWER_THAN_USUAL and exp(own) >= exp(mark) + _NOTICEABLE_SECONDS:
            yield SlowHour(hour, station, median(others))

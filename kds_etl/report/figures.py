"""What the report knows of each location."""

from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from decimal import Decimal

# Longer than this, a ticket was most likely left on the screen after its food had gone.
LONG_SECONDS = 1800


@dataclass(frozen=True)
class Period:
    first: date
    last: date

    @property
    def days(self) -> int:
        return (self.last - self.first).days + 1

    @property
    def weeks(self) -> int:
        return -(-self.days // 7)

    @property
    def before(self) -> "Period":
        """The same weekdays, by as few whole weeks earlier as do not overlap."""
        shift = timedelta(weeks=self.weeks)
        return Period(self.first - shift, self.last - shift)


@dataclass(frozen=True)
class Speed:
    """Of a set of tickets. Times are seconds from fire to bump, and null when no ticket has one."""

    tickets: int
    timed: int
    median: float | None
    p90: float | None
    lowest_target: int | None
    highest_target: int | None
    timed_with_target: int
    late: int
    long: int
    # Still open, though their day is over.
    abandoned: int
    synthetic: int

    @property
    def late_share(self) -> float | None:
        return self.late / self.timed_with_target if self.timed_with_target else None


@dataclass
class Station:
    """A station, or all of a kitchen's prep or expo stations together."""

    name: str
    is_expo: bool
    speed: Speed
    before: Speed | None = None
    by_hour: dict[int, Speed] = field(default_factory=dict)
    by_day: dict[date, Speed] = field(default_factory=dict)
    # Orders that needed several prep stations and waited for this one last.
    finished_last: int = 0


@dataclass(frozen=True)
class Sales:
    orders: int
    net: Decimal
    # A day that is not over would pull the mean down.
    finished_days: int
    finished_net: Decimal

    @property
    def per_day(self) -> Decimal | None:
        return self.finished_net / self.finished_days if self.finished_days else None


@dataclass(frozen=True)
class Trade:
    """Some hours of trading: their mean net sales, and the median time of their orders from first fire to last bump."""

    net_per_hour: float
    timed_orders: int
    median: float | None


@dataclass
class Location:
    id: str
    name: str
    day_start_hour: int
    prep: Station | None = None
    expo: Station | None = None
    stations: list[Station] = field(default_factory=list)
    had_tickets_before: bool = False
    shared_orders: int = 0
    sales: Sales | None = None
    sales_before: Sales | None = None
    trade_by_hour: dict[int, Trade] = field(default_factory=dict)
    # The thirds of its hours with the lowest and the highest sales.
    quiet: Trade | None = None
    busy: Trade | None = None

    @property
    def sections(self) -> list[Station]:
        return [section for section in (self.prep, self.expo) if section]

    @property
    def is_synthetic(self) -> bool:
        return any(section.speed.synthetic for section in self.sections)

    def hours_spanning(self, hours: set[int]) -> list[int]:
        """From the first of these to the last, in the order of the trading day."""
        day = [(self.day_start_hour + n) % 24 for n in range(24)]
        places = [day.index(hour) for hour in hours]
        return day[min(places) : max(places) + 1]


@dataclass
class Figures:
    period: Period
    # Every service date that has tickets or sales, in the period or not.
    dates: list[date]
    locations: list[Location]
    # All the real kitchens together, by `is_expo`.
    overall: dict[bool, Speed]
    newest_ticket_at: datetime | None
    voided_tickets: int
    undated_tickets: int
    unmatched_tickets: int

    @property
    def days_with_data(self) -> int:
        return sum(self.period.first <= day <= self.period.last for day in self.dates)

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
    # Median seconds, by `wait`, `cook` and `window`, where the source has them.
    phases: dict[str, float] = field(default_factory=dict)
    recalled_share: float | None = None


@dataclass
class Sales:
    """Of the period. `whole` has the days that are over and fully loaded, with None for one that was closed."""

    orders: int = 0
    net: Decimal = Decimal()
    whole: dict[date, Decimal | None] = field(default_factory=dict)
    # The same for the earlier period, under the dates that they are compared with.
    whole_before: dict[date, Decimal | None] = field(default_factory=dict)
    # Days that are over, and whose sales are missing or partial.
    lacking: list[date] = field(default_factory=list)

    @property
    def traded_days(self) -> int:
        return sum(net is not None for net in self.whole.values())

    @property
    def per_day(self) -> Decimal | None:
        return Decimal(sum(filter(None, self.whole.values()))) / self.traded_days if self.traded_days else None

    @property
    def compared_days(self) -> set[date]:
        return self.whole.keys() & self.whole_before.keys()

    @property
    def change(self) -> Decimal | None:
        """Over the weekdays that both periods have whole."""
        now, then = (Decimal(sum(days[d] or 0 for d in self.compared_days)) for days in (self.whole, self.whole_before))
        return now / then - 1 if then > 0 else None


@dataclass(frozen=True)
class Labor:
    days: int
    hours: Decimal | None
    # Of the days that have sales too.
    sales_per_hour: float | None
    unended_shifts: int
    unended_hours: Decimal


@dataclass(frozen=True)
class Difference:
    """A day on which the orders do not add up to the POS's own figure."""

    day: date
    ours: Decimal | None
    reported: Decimal
    cause: str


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
    labor: Labor | None = None
    differences: list[Difference] = field(default_factory=list)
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
    # Those in the period, if the settings do not say which are the kitchen's.
    unsorted_jobs: list[str]

    @property
    def days_with_data(self) -> int:
        return sum(self.period.first <= day <= self.period.last for day in self.dates)

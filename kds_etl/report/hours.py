"""Each kitchen's hours, one by one, in the report's period and the weeks before it."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import date, timedelta
from math import sqrt
from typing import Any

from kds_etl.report.figures import Period
from kds_etl.warehouse import Warehouse

USUAL_DAYS = 28
_IN_SPAN = "service_date between cast(${first} as date) and cast(${last} as date)"
_REAL = f"source_type <> 'synthetic_kds' and location_id is not null and {_IN_SPAN}"
_HERE = f"{_IN_SPAN} and location_id = ${{location}}"
_HOUR = "cast(extract(hour from fired_at_local) as integer)"
# Slowness is a ratio, and one forgotten ticket must not outweigh an hour, so times are compared by their logarithms.
_LOG = "case when ticket_seconds is not null then ln(cast(greatest(ticket_seconds, 20) as double precision)) end"
_MEDIAN = "percentile_cont({}) within group (order by cast(ticket_seconds as double precision))"
_STATIONS = f"""
select location_id, service_date, {_HOUR}, station, is_expo, count(*), count(ticket_seconds), sum({_LOG}),
    sum(({_LOG}) * ({_LOG})), {_MEDIAN.format(0.5)}, count(case when is_left_on_screen then 1 end)
from ${{curated}}.ticket_details where {_REAL} group by 1, 2, 3, 4, 5
"""
_ORDERS = f"""
with orders as (
    select location_id, service_date, max(order_id) as order_id, min(fired_at_local) as fired_at_local
    from ${{curated}}.kitchen_tickets where {_REAL} group by location_id, service_date, coalesce(order_id, ticket_id)
), sizes as (
    select location_id, service_date, order_id, sum(quantity) as items
    from ${{curated}}.order_items where {_IN_SPAN} group by 1, 2, 3
), bills as (
    select location_id, service_date, order_id, cast(sum(net_sales) as double precision) as net_sales
    from ${{curated}}.pos_orders where {_IN_SPAN} and net_sales > 0 group by 1, 2, 3
)
select location_id, service_date, {_HOUR}, count(*), count(items), sum(items), count(net_sales), sum(net_sales)
from orders
left join sizes using (location_id, service_date, order_id)
left join bills using (location_id, service_date, order_id)
group by 1, 2, 3
"""
_STAFF = f"""
select location_id, service_date, cast(extract(hour from quarter_hour_local) as integer),
    sum(coalesce(kitchen_staff, staff)) / greatest(count(*), 4), count(kitchen_staff)
from ${{curated}}.kitchen_staffing where {_IN_SPAN} and staff is not null group by 1, 2, 3
"""


@dataclass(frozen=True)
class StationHour:
    is_expo: bool
    tickets: int
    timed: int
    log_sum: float
    log_squares: float
    median: float | None
    left_on_screen: int

    @property
    def log_mean(self) -> float:
        return self.log_sum / self.timed


@dataclass(eq=False)
class Hour:
    """Tickets count in the local hour of their firing, and orders in that of their first ticket."""

    day: date
    hour: int
    stations: dict[str, StationHour] = field(default_factory=dict)
    orders: int = 0
    # How many of its orders have a known size, and their total: in items, and in net sales.
    items: tuple[int, float] = (0, 0)
    bills: tuple[int, float] = (0, 0)
    # The mean number on the clock. Null on a day whose shifts are not loaded.
    staff: float | None = None
    counts_all_jobs: bool = False


@dataclass(frozen=True)
class Sample:
    """Some tickets' number, and the sums of their times' logarithms and of the squares of those."""

    count: int = 0
    total: float = 0
    squares: float = 0

    def __add__(self, more: "Sample") -> "Sample":
        return Sample(self.count + more.count, self.total + more.total, self.squares + more.squares)

    def __sub__(self, part: "Sample") -> "Sample":
        return Sample(self.count - part.count, self.total - part.total, self.squares - part.squares)

    @property
    def mean(self) -> float:
        return self.total / self.count

    @property
    def error(self) -> float:
        """The standard error of `mean`."""
        return sqrt(max(self.squares / self.count - self.mean**2, 0) / self.count)


@dataclass(frozen=True)
class Tickets:
    """Those of some stations in some hours."""

    whole: Sample
    # Those whose orders have each item.
    by_item: dict[str, Sample]


@dataclass(frozen=True)
class Times:
    """Of the tickets of some stations in some hours."""

    count: int
    median: float
    p90: float


def read_hours(warehouse: Warehouse, period: Period) -> dict[str, list[Hour]]:
    """By location."""
    span = {"first": period.first - timedelta(days=USUAL_DAYS), "last": period.last}
    hours: dict[tuple[str, date, int], Hour] = {}
    for location_id, day, hour, name, is_expo, tickets, timed, logs, squares, *rest in warehouse.query(_STATIONS, span):
        own = hours.setdefault((location_id, day, hour), Hour(day, hour))
        own.stations[name] = StationHour(is_expo, tickets, timed, logs or 0, squares or 0, *rest)
    for *key, orders, sized, items, billed, net_sales in warehouse.query(_ORDERS, span) if hours else ():
        own = hours[tuple(key)]
        own.orders, own.items, own.bills = orders, (sized, items or 0), (billed, net_sales or 0)
    for *key, staff, with_jobs in warehouse.query(_STAFF, span) if hours else ():
        if found := hours.get(tuple(key)):
            found.staff, found.counts_all_jobs = staff, not with_jobs
    by_location = defaultdict(list)
    for (location_id, _, _), own in sorted(hours.items(), key=lambda item: item[0]):
        by_location[location_id].append(own)
    return by_location


def read_times(warehouse: Warehouse, location_id: str, stations: Sequence[str], hours: Collection[Hour]) -> Times:
    tickets, parameters = _tickets_sql(location_id, stations, hours)
    select = f"{tickets} select count(*), {_MEDIAN.format(0.5)}, {_MEDIAN.format(0.9)} from tickets"
    return Times(*warehouse.query(select, parameters)[0])


class ItemTimes:
    """Of one location's tickets at some stations in some hours. One query serves all its slow periods."""

    def __init__(
        self, warehouse: Warehouse, location_id: str, stations: Sequence[str], hours: Collection[Hour]
    ) -> None:
        tickets, parameters = _tickets_sql(location_id, stations, hours)
        select = f"""
            {tickets}
            select service_date, local_hour, station, item, count(*), sum(logarithm), sum(logarithm * logarithm)
            from tickets
            inner join (select service_date, order_id, item from ${{curated}}.order_items where {_HERE}) as items
                using (service_date, order_id)
            where item is not null group by 1, 2, 3, 4"""
        self._items: defaultdict[tuple[date, int, str], dict[str, Sample]] = defaultdict(dict)
        for day, hour, station, item, *sums in warehouse.query(select, parameters):
            self._items[day, hour, station][item] = Sample(*sums)

    def of(self, stations: Sequence[str], hours: Sequence[Hour]) -> Tickets:
        whole, by_item = Sample(), defaultdict[str, Sample](Sample)
        for hour in hours:
            for name in hour.stations.keys() & set(stations):
                own = hour.stations[name]
                whole += Sample(own.timed, own.log_sum, own.log_squares)
                for item, sample in self._items[hour.day, hour.hour, name].items():
                    by_item[item] += sample
        return Tickets(whole, dict(sorted(by_item.items())))


def _tickets_sql(location_id: str, stations: Sequence[str], hours: Collection[Hour]) -> tuple[str, dict[str, Any]]:
    by_day = defaultdict(set)
    for each in hours:
        by_day[each.day].add(str(each.hour))
    moments = (f"(service_date = date '{d}' and {_HOUR} in ({', '.join(sorted(own))}))" for d, own in by_day.items())
    names = {f"station_{n}": name for n, name in enumerate(stations)}
    tickets = f"""
        with tickets as (
            select service_date, {_HOUR} as local_hour, station, order_id, ticket_seconds, {_LOG} as logarithm
            from ${{curated}}.kitchen_tickets
            where {_REAL} and location_id = ${{location}} and ticket_seconds is not null and ({" or ".join(moments)})
                and station in ({", ".join(f"${{{name}}}" for name in names)})
        )"""
    return tickets, {"first": min(by_day), "last": max(by_day), "location": location_id, **names}

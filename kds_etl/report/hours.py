"""Each kitchen's hours, one by one, in the report's period and the weeks before it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date, timedelta
from math import sqrt
from typing import Any

from kds_etl.report.figures import Period
from kds_etl.warehouse import Warehouse

USUAL_DAYS = 28
_IN_SPAN = "service_date between cast(${first} as date) and cast(${last} as date)"
_REAL = f"source_type <> 'synthetic_kds' and location_id is not null and {_IN_SPAN}"
_HOUR = "cast(extract(hour from fired_at_local) as integer)"
# Slowness is a ratio, and one forgotten ticket must not outweigh an hour, so times are compared by their logarithms.
_LOG = "case when ticket_seconds is not null then ln(cast(greatest(ticket_seconds, 20) as double precision)) end"
_MEDIAN = "percentile_cont({}) within group (order by cast(ticket_seconds as double precision))"
_STATIONS = f"""
select location_id, service_date, {_HOUR}, station, is_expo, count(*), count(ticket_seconds), sum({_LOG}),
    {_MEDIAN.format(0.5)}, count(case when is_left_on_screen then 1 end)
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

    median: float
    p90: float
    whole: Sample
    # Those whose orders have each item.
    by_item: dict[str, Sample]


def read_hours(warehouse: Warehouse, period: Period) -> dict[str, list[Hour]]:
    """By location."""
    span = {"first": period.first - timedelta(days=USUAL_DAYS), "last": period.last}
    hours: dict[tuple[str, date, int], Hour] = {}
    for location_id, day, hour, name, is_expo, tickets, timed, log_sum, *rest in warehouse.query(_STATIONS, span):
        own = hours.setdefault((location_id, day, hour), Hour(day, hour))
        own.stations[name] = StationHour(is_expo, tickets, timed, log_sum or 0, *rest)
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


def read_tickets(warehouse: Warehouse, location_id: str, stations: Sequence[str], hours: Sequence[Hour]) -> Tickets:
    by_day = defaultdict(list)
    for each in hours:
        by_day[each.day].append(str(each.hour))
    moments = " or ".join(f"(service_date = date '{d}' and {_HOUR} in ({', '.join(own)}))" for d, own in by_day.items())
    names = {f"station_{n}": name for n, name in enumerate(stations)}
    parameters: dict[str, Any] = {"first": min(by_day), "last": max(by_day), "location": location_id, **names}
    here = f"{_IN_SPAN} and location_id = ${{location}}"
    tickets = f"""
        with tickets as (
            select service_date, order_id, ticket_seconds, {_LOG} as logarithm from ${{curated}}.kitchen_tickets
            where {here} and ticket_seconds is not null and ({moments})
                and station in ({", ".join(f"${{{name}}}" for name in names)})
        )"""
    sample = "count(*), sum(logarithm), sum(logarithm * logarithm)"
    whole = f"{tickets} select {_MEDIAN.format(0.5)}, {_MEDIAN.format(0.9)}, {sample} from tickets"
    by_item = f"""
        {tickets} select item, {sample} from tickets
        inner join (select service_date, order_id, item from ${{curated}}.order_items where {here}) as items
            using (service_date, order_id)
        where item is not null group by item"""
    [(median, p90, *sums)] = warehouse.query(whole, parameters)
    items = {item: Sample(*own) for item, *own in warehouse.query(by_item, parameters)}
    return Tickets(median, p90, Sample(*sums), dict(sorted(items.items())))

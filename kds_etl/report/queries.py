"""Reads the report's figures from the curated views, in SQL that every warehouse accepts.

Each percentile is taken over the tickets or orders themselves, so each grouping is a query of its own.
"""

from collections import defaultdict
from datetime import date, timedelta
from typing import Any

from kds_etl.report.figures import (
    LONG_SECONDS,
    Difference,
    Figures,
    Labor,
    Location,
    Period,
    Sales,
    Speed,
    Station,
    Trade,
)
from kds_etl.settings.models import Tenant
from kds_etl.warehouse import Warehouse

_IN_PERIOD = "service_date between cast(${first} as date) and cast(${last} as date)"
_IS_OVER = "service_date < cast(${today} as date)"
_DATES = """
select service_date from ${curated}.kitchen_tickets union select service_date from ${curated}.sales_daily
"""
_TICKETS = f"""
select location_id, service_date, station, is_expo, ticket_seconds, target_seconds, is_late,
    bumped_at is null and {_IS_OVER} as is_abandoned,
    source_type = 'synthetic_kds' as is_synthetic, cast(extract(hour from fired_at_local) as integer) as local_hour
from ${{curated}}.kitchen_tickets where {_IN_PERIOD}
"""
_SPEED = f"""
count(*), count(ticket_seconds),
percentile_cont(0.5) within group (order by cast(ticket_seconds as double precision)),
percentile_cont(0.9) within group (order by cast(ticket_seconds as double precision)),
min(target_seconds), max(target_seconds), count(is_late), count(case when is_late then 1 end),
count(case when ticket_seconds > {LONG_SECONDS} then 1 end), count(case when is_abandoned then 1 end),
count(case when is_synthetic then 1 end)
"""
# A tie for last counts for no station, since neither kept the other waiting.
_FINISHED_LAST = f"""
with bumps as (
    select source_type, location_id, service_date, order_id, station, max(bumped_at) as bumped_at,
        count(*) - count(bumped_at) as open_tickets
    from ${{curated}}.kitchen_tickets
    where {_IN_PERIOD} and not is_expo and order_id is not null
    group by source_type, location_id, service_date, order_id, station
), placed as (
    select location_id, station, bumped_at,
        row_number() over (
            partition by source_type, location_id, service_date, order_id order by bumped_at desc, station
        ) as place,
        lead(bumped_at) over (
            partition by source_type, location_id, service_date, order_id order by bumped_at desc, station
        ) as runner_up_at,
        sum(open_tickets) over (partition by source_type, location_id, service_date, order_id) as open_tickets
    from bumps
)
select location_id, station, count(*), count(case when bumped_at > runner_up_at then 1 end)
from placed where place = 1 and runner_up_at is not null and open_tickets = 0
group by location_id, station
"""
_SALES = f"""
select location_id, service_date, sum(orders), coalesce(sum(net_sales), 0)
from ${{curated}}.sales_daily where {_IN_PERIOD} and orders is not null group by 1, 2
"""
# A store that has changed its POS is missing from one source and whole in the other.
_COVERAGE = """
select location_id, service_date, bool_or(state in ('traded', 'closed')) and not bool_or(state = 'partial')
from ${curated}.sales_coverage where service_date <= cast(${last} as date) group by 1, 2
"""
_LABOR = f"""
select location_id, count(*), sum(payable_hours),
    cast(sum(net_sales) as double precision) / nullif(sum(case when net_sales is not null then payable_hours end), 0),
    cast(sum(unended_shifts) as bigint), sum(unended_hours)
from ${{curated}}.labor_daily where {_IN_PERIOD} group by 1
"""
_UNSORTED_JOBS = f"""
select distinct job_title from ${{curated}}.labor_shifts where {_IN_PERIOD} and is_kitchen is null and job_title <> ''
"""
_DIFFERENCES = f"""
select location_id, service_date, net_sales, reported_net_sales, cause
from ${{curated}}.sales_reconciliation where {_IN_PERIOD} and cause is not null order by 2
"""
_PHASE = f"""
select location_id, is_expo, station, percentile_cont(0.5) within group (order by cast(PHASE as double precision)),
    count(recall_count), count(case when recall_count > 0 then 1 end)
from ${{curated}}.ticket_details where {_IN_PERIOD} group by 1, 2, 3
"""
_ORDERS = f"""
with orders as (
    select location_id, service_date, cast(extract(hour from opened_at_local) as integer) as local_hour,
        cast(coalesce(net_sales, 0) as double precision) as net_sales,
        case when open_tickets = 0 then kitchen_seconds end as kitchen_seconds
    from ${{curated}}.order_fulfillment
    where {_IN_PERIOD} and not is_empty and opened_at_local is not null
), hours as (
    select location_id, service_date, local_hour, count(*) as orders,
        ntile(3) over (partition by location_id order by sum(net_sales), service_date, local_hour) as third
    from orders group by location_id, service_date, local_hour
)
"""
# Redshift allows no distinct count beside a percentile, so each order counts as its share of an hour.
_HOURS = "1 / cast(hours.orders as double precision)"
_TRADE = """
select location_id, {by}, sum(net_sales), sum({hours}), count(kitchen_seconds),
    percentile_cont(0.5) within group (order by cast(kitchen_seconds as double precision))
from orders inner join hours using (location_id, service_date, local_hour)
group by location_id, {by}
"""
_BY_THIRD = _ORDERS + _TRADE.format(by="third", hours=_HOURS)
_BY_HOUR = _ORDERS + _TRADE.format(by="local_hour", hours=f"case when {_IS_OVER} then 0 else {_HOURS} end")
_EXTREMES = f"""
select max(case when {_IN_PERIOD} then fired_at end), count(case when service_date is null then 1 end)
from ${{curated}}.kitchen_tickets
"""
_VOIDED = f"select count(*) from ${{curated}}.kds_tickets where status = 'voided' and {_IN_PERIOD}"
# On a day without sales no ticket could match, which says nothing about the tickets.
_UNMATCHED = f"""
select coalesce(sum(unmatched_tickets), 0) from ${{curated}}.ticket_matching
inner join (select distinct location_id, service_date from ${{curated}}.sales_daily where orders is not null) as sold
    using (location_id, service_date)
where {_IN_PERIOD}
"""


def read_figures(warehouse: Warehouse, tenant: Tenant, period: Period | None, today: date) -> Figures:
    """Without a period, the seven days that end with the newest data. A wrong clock's future dates are not that."""
    dates = sorted(day for (day,) in warehouse.query(_DATES) if day)
    if not period:
        last = max((day for day in dates if day <= today), default=today)
        period = Period(last - timedelta(days=6), last)
    reader = _Reader(warehouse, tenant, period, today)
    reader.add_speeds()
    reader.add_sales()
    [(newest_ticket_at, undated)] = reader.rows(_EXTREMES)
    return Figures(
        period=period,
        dates=dates,
        locations=sorted(reader.locations.values(), key=lambda location: (location.name.casefold(), location.id)),
        overall={key[0]: speed for key, speed in reader.speeds("is_expo", "is_synthetic").items() if not key[1]},
        newest_ticket_at=newest_ticket_at,
        voided_tickets=reader.rows(_VOIDED)[0][0] if "curated.kds_tickets" in warehouse.relations() else 0,
        undated_tickets=undated,
        unmatched_tickets=int(reader.rows(_UNMATCHED)[0][0]),
        unsorted_jobs=sorted(title for (title,) in reader.rows(_UNSORTED_JOBS)),
    )


class _Reader:
    def __init__(self, warehouse: Warehouse, tenant: Tenant, period: Period, today: date) -> None:
        self._warehouse, self._tenant, self._period, self._today = warehouse, tenant, period, today
        self.locations: dict[str, Location] = {}

    def rows(self, sql: str, *, before: bool = False) -> list[tuple[Any, ...]]:
        """In the earlier period the same weekday stands for today, so that both leave it out of their means."""
        period = self._period.before if before else self._period
        return self._warehouse.query(sql, vars(period) | {"today": self._today - (self._period.last - period.last)})

    def speeds(self, *by: str, before: bool = False) -> dict[tuple[Any, ...], Speed]:
        keys = ", ".join(by)
        sql = f"select {keys}, {_SPEED} from ({_TICKETS}) as tickets group by {keys} order by {keys}"
        return {tuple(row[: len(by)]): Speed(*row[len(by) :]) for row in self.rows(sql, before=before)}

    def add_speeds(self) -> None:
        section, station = ("location_id", "is_expo"), ("location_id", "is_expo", "station")
        earlier = self.speeds(*section, before=True) | self.speeds(*station, before=True)
        found: dict[tuple[Any, ...], Station] = {}
        for key, speed in (self.speeds(*section) | self.speeds(*station)).items():
            location, is_expo, names = self._location(key[0]), key[1], key[2:]
            name = names[0] if names else "Expo" if is_expo else "Prep"
            found[key] = Station(name, is_expo, speed, earlier.get(key))
            if names:
                location.stations.append(found[key])
            elif is_expo:
                location.expo = found[key]
            else:
                location.prep = found[key]
        for key, speed in earlier.items():
            if not speed.synthetic and self._period.first < self._today:
                self._location(key[0]).had_tickets_before = True
        for key, speed in self.speeds(*section, "service_date").items():
            found[key[:-1]].by_day[key[-1]] = speed
        for key, speed in self.speeds(*station, "local_hour").items():
            if key[-1] is not None:
                found[key[:-1]].by_hour[key[-1]] = speed
        for phase in ("wait", "cook", "window") if found else ():
            for *place, seconds, known, recalled in self.rows(_PHASE.replace("PHASE", f"{phase}_seconds")):
                own = found[tuple(place)]
                own.recalled_share = recalled / known if known else None
                if seconds is not None:
                    own.phases[phase] = seconds
        for location_id, name, orders, alone in self.rows(_FINISHED_LAST):
            found[location_id, False, name].finished_last = alone
            self._location(location_id).shared_orders += orders

    def add_sales(self) -> None:
        period, shift = self._period, self._period.first - self._period.before.first
        sold = {(key, day): row for before in (True, False) for key, day, *row in self.rows(_SALES, before=before)}
        coverage: defaultdict[str, dict[date, bool]] = defaultdict(dict)
        for location_id, day, is_whole in self.rows(_COVERAGE):
            coverage[location_id][day] = is_whole
        sales = {}
        for location_id, known in coverage.items():
            own, first = Sales(), min(known)
            for day in (period.first + timedelta(days=n) for n in range(period.days)):
                orders, net = sold.get((location_id, day), (0, None))
                own.orders, own.net = own.orders + int(orders), own.net + (net or 0)
                if day < self._today and known.get(day):
                    own.whole[day] = net
                elif first <= day < self._today and not self._tenant.is_closed(location_id, day):
                    own.lacking.append(day)
                if known.get(day - shift):
                    own.whole_before[day] = sold.get((location_id, day - shift), (0, None))[1]
            # One that has sold nothing in either period may have closed for good.
            if own.orders or own.net or any(own.whole_before.values()):
                sales[location_id] = self._location(location_id).sales = own
        for location_id, *labor in self.rows(_LABOR):
            self._location(location_id).labor = Labor(*labor)
        for location_id, *difference in self.rows(_DIFFERENCES):
            self._location(location_id).differences.append(Difference(*difference))
        for location_id, hour, net, unfinished_days, *times in self.rows(_BY_HOUR):
            # A day that sold nothing in this hour counts too, or one early order would look like a daily rush.
            days = round(unfinished_days) + (sales[location_id].traded_days if location_id in sales else 0)
            self._location(location_id).trade_by_hour[hour] = Trade(net / max(days, 1), *times)
        for location_id, third, net, hours, *times in self.rows(_BY_THIRD):
            if third == 1:
                self._location(location_id).quiet = Trade(net / round(hours), *times)
            elif third == 3:
                self._location(location_id).busy = Trade(net / round(hours), *times)

    def _location(self, location_id: str) -> Location:
        if location_id not in self.locations:
            name = self._tenant.name_of(location_id)
            self.locations[location_id] = Location(location_id, name, self._tenant.day_start_of(location_id).hour)
        return self.locations[location_id]

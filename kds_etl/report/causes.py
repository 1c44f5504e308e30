"""Says why a period was slow, where the data shows it. docs/report.md has the rules."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from math import exp, hypot, log, sqrt
from statistics import fmean, median

from kds_etl.report.findings import ENOUGH
from kds_etl.report.hours import Hour, Sample, Tickets
from kds_etl.report.slow_periods import SlowPeriod, is_beyond, log_seconds
from kds_etl.report.wording import clock, percent

Measure = Callable[[Hour], float | None]

LOAD, STAFF, STATION, SIZE, ITEM, NOT_BUMPED = "load", "staff", "station", "size", "item", "not_bumped"
# How many standard errors chance could hardly give.
_SURE = 3.5
_MORE_ORDERS, _FEWER_STAFF, _LARGER_ORDERS = 1.4, 0.85, 1.35
_LEAST_STAFF_SHORT = 0.75
# How much the sizes of single orders vary, relative to their mean.
_SIZE_SPREAD = 0.7
_HOURS_AT_THAT_LOAD = 15
_ENOUGH_WITH_ITEM = 10


@dataclass(frozen=True)
class Cause:
    kind: str
    # It follows "the likely cause is".
    name: str
    evidence: str
    # What the chart shows beneath the times, if anything.
    unit: str = ""
    measure: Measure | None = None


def causes_of(period: SlowPeriod) -> list[Cause]:
    """Without those of items. Tickets that were not bumped have no true times, so nothing else is claimed of them."""
    if cause := _not_bumped(period):
        return [cause]
    # A queue outlasts what caused it, so the period's first hours are also tried without its last.
    starts = [period.hours[:n] for n in range(len(period.hours), 0, -1)]
    tried = ((test(period, hours) for hours in starts) for test in (_more_orders, _fewer_staff, _larger_orders))
    found = [cause for results in tried if (cause := next(filter(None, results), None))]
    return found or list(filter(None, [_one_station(period)]))


def ruled_out(period: SlowPeriod) -> str:
    """For a period with no cause."""
    orders, usual = _against_usual(period, period.hours, _orders) or (0, 0)
    said = [f"{orders:,.0f} orders came, against a usual {usual:,.0f}."] if usual else []
    if staff := _against_usual(period, period.hours, _staff):
        now, then = (people / len(period.hours) for people in staff)
        return " ".join([*said, f"{now:.1f} {_people(period)} were on the clock, against a usual {then:.1f}."])
    return " ".join([*said, "Staffing cannot be compared, since too few shifts are loaded."])


def item_cause(slow: Tickets, usual: Tickets) -> Cause | None:
    """An item that was slower than the other tickets of that time, or was ordered far more than usual."""
    found = [each for item in slow.by_item for each in _item_causes(item, slow, usual)]
    return max(found, key=lambda each: each[0])[1] if found else None


def _item_causes(item: str, slow: Tickets, usual: Tickets) -> Iterator[tuple[float, Cause]]:
    """Each with its strength, in standard errors."""
    own, before = slow.by_item[item], usual.by_item.get(item, Sample())
    rest, rest_before = slow.whole - own, usual.whole - before
    if own.count < _ENOUGH_WITH_ITEM or not usual.by_item:
        return
    if rest.count >= _ENOUGH_WITH_ITEM:
        usual_gap = before.mean - rest_before.mean if min(before.count, rest_before.count) >= ENOUGH else 0
        gap = own.mean - rest.mean - usual_gap
        if gap >= log(1.5) and (strength := gap / max(hypot(own.error, rest.error), 0.01)) >= _SURE:
            evidence = (
                f"The {own.count} tickets of orders with {item} typically took {clock(exp(own.mean))}, and the other "
                f"{rest.count} took {clock(exp(rest.mean))}."
            )
            yield strength, Cause(ITEM, f"one item, {item}", evidence)
    share, usual_share = own.count / slow.whole.count, before.count / usual.whole.count
    if share - usual_share >= 0.3 and (strength := (share - usual_share) * 2 * sqrt(slow.whole.count)) >= _SURE:
        evidence = f"{percent(share)} of the tickets were for orders with {item}, against {percent(usual_share)}."
        yield strength, Cause(ITEM, f"a run on one item, {item}", evidence)


def _not_bumped(period: SlowPeriod) -> Cause | None:
    def share_left(hours: Sequence[Hour]) -> float:
        own = [hour.stations[name] for hour in hours for name in period.stations if name in hour.stations]
        return sum(each.left_on_screen for each in own) / max(sum(each.timed for each in own), 1)

    share, usual = sum(each.own.left_on_screen for each in period.slow) / period.tickets, share_left(period.peers)
    if share < min(usual + 0.25, 0.6):
        return None
    evidence = (
        f"{percent(share)} of them were cleared from the screen in batches, or long after later tickets, against a "
        f"usual {percent(usual)}. The food may have left on time."
    )
    return Cause(
        NOT_BUMPED, "tickets that were not bumped", evidence, "% not bumped", lambda hour: 100 * share_left([hour])
    )


def _more_orders(period: SlowPeriod, hours: list[Hour]) -> Cause | None:
    marks = [period.history.usual_for_its_weekday(hour, _orders) for hour in hours]
    orders, usual = sum(hour.orders for hour in hours), sum(filter(None, marks))
    if not all(marks) or not _is_many(orders, usual):
        return None
    evidence = f"{orders:,} orders reached the kitchen{_during(period, hours)}, against a usual {usual:,.0f}."
    return Cause(LOAD, "more tickets than usual", evidence, "orders", _orders)


def _fewer_staff(period: SlowPeriod, hours: list[Hour]) -> Cause | None:
    """Fewer than in other hours as busy, and than usual at that time. A surge alone is no fault of the rota."""
    staffed = [hour for hour in period.history.any_hours(period.day) or period.peers if hour.staff is not None]
    if not (compared := _against_usual(period, hours, _staff)) or not staffed:
        return None
    staff, at_that_time = (people / len(hours) for people in compared)
    at_that_load = fmean(median(each.staff or 0 for each in _as_busy(staffed, _orders, hour.orders)) for hour in hours)
    usual = min(at_that_time, at_that_load)
    if not staff or staff > min(usual * _FEWER_STAFF, usual - _LEAST_STAFF_SHORT):
        return None
    evidence = (
        f"{staff:.1f} {_people(period)} were on the clock{_during(period, hours)}, against a usual "
        f"{at_that_load:.1f} in hours with about as many orders."
    )
    return Cause(STAFF, "fewer people than usual at that load", evidence, "people", _staff)


def _larger_orders(period: SlowPeriod, hours: list[Hour]) -> Cause | None:
    """By their items or, where those are unknown, by their net sales."""
    has_items = any(hour.items[0] for hour in hours)

    def size(of: Sequence[Hour]) -> tuple[int, float]:
        known = [hour.items if has_items else hour.bills for hour in of]
        orders = sum(count for count, _ in known)
        return orders, sum(total for _, total in known) / max(orders, 1)

    (orders, now), (usual_orders, usual) = size(hours), size(period.peers)
    if min(orders, usual_orders) < ENOUGH or now < usual * max(_LARGER_ORDERS, 1 + _SURE * _SIZE_SPREAD / sqrt(orders)):
        return None
    mean = f"{now:.1f} items, against a usual {usual:.1f}"
    if not has_items:
        mean = f"net sales of {now:,.2f}, against a usual {usual:,.2f}"
    unit = "items an order" if has_items else "sales an order"
    evidence = f"The mean order{_during(period, hours)} had {mean}."
    return Cause(SIZE, "larger orders", evidence, unit, lambda hour: size([hour])[1] or None)


def _one_station(period: SlowPeriod) -> Cause | None:
    """It alone was slow, and slower than it is with as many tickets."""
    station, *more = period.stations
    others = [
        (own.timed, own.log_mean - usual)
        for hour in period.hours
        for name, own in hour.stations.items()
        if name != station and not own.is_expo and own.timed
        if (usual := period.history.usual(hour, log_seconds(name))) is not None
    ]
    elsewhere = sum(timed for timed, _ in others)
    if more or 2 * elsewhere < ENOUGH or sum(timed * change for timed, change in others) / elsewhere > log(1.2):
        return None

    def tickets(hour: Hour) -> float:
        return hour.stations[station].tickets if station in hour.stations else 0

    own, usual_tickets = _against_usual(period, period.hours, tickets) or (0, 0)
    if _is_many(own, usual_tickets):
        evidence = f"It had {own:,.0f} tickets, against a usual {usual_tickets:,.0f}, while the others kept pace."
        return Cause(LOAD, f"more tickets than usual at {station}", evidence, "tickets", tickets)
    measure, pool = log_seconds(station), period.history.any_hours(period.day) or period.peers
    timed, worst = [hour for hour in pool if measure(hour)], max(period.slow, key=lambda each: each.own.log_mean)
    alike = [measure(hour) or 0 for hour in _as_busy(timed, tickets, worst.own.tickets)]
    if not alike or not is_beyond(worst.own.log_mean - log(1.25), alike):
        return None
    rest = "The prep stations" if worst.own.is_expo else "The other stations"
    evidence = f"{rest} kept their usual pace, and it had {own:,.0f} tickets, against a usual {usual_tickets:,.0f}."
    return Cause(STATION, f"one station, {station}", evidence, "tickets", tickets)


def _is_many(count: float, usual: float) -> bool:
    return bool(usual) and count >= max(usual * _MORE_ORDERS, usual + _SURE * sqrt(usual))


def _as_busy(hours: Sequence[Hour], load: Callable[[Hour], float], wanted: float) -> list[Hour]:
    return sorted(hours, key=lambda hour: abs(load(hour) - wanted))[:_HOURS_AT_THAT_LOAD]


def _against_usual(period: SlowPeriod, hours: list[Hour], measure: Measure) -> tuple[float, float] | None:
    """A measure's sum over the hours, and its usual sum. None unless both are known for each."""
    now, usual = [measure(hour) for hour in hours], [period.history.usual(hour, measure) for hour in hours]
    return None if None in (*now, *usual) else (sum(filter(None, now)), sum(filter(None, usual)))


def _during(period: SlowPeriod, hours: list[Hour]) -> str:
    return "" if hours == period.hours else f" until {hours[-1].hour + 1:02}:00"


def _people(period: SlowPeriod) -> str:
    return "people in all jobs" if period.hours[0].counts_all_jobs else "kitchen staff"


def _orders(hour: Hour) -> float:
    return hour.orders


def _staff(hour: Hour) -> float | None:
    return hour.staff

"""A burger restaurant's trading day. Tickets queue for a station's cooks, so rushes are slower than quiet hours."""

from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from enum import StrEnum
from random import Random
from zoneinfo import ZoneInfo


@dataclass(frozen=True)
class Station:
    id: int
    name: str
    target_seconds: int
    cooks: int
    cook_seconds: int
    is_expo: bool = False


@dataclass(frozen=True)
class MenuItem:
    id: int
    name: str
    price: Decimal
    station: Station


GRILL = Station(1, "Grill", target_seconds=420, cooks=4, cook_seconds=210)
FRY = Station(2, "Fry", target_seconds=300, cooks=3, cook_seconds=140)
COLD = Station(3, "Salads and shakes", target_seconds=240, cooks=2, cook_seconds=100)
EXPO = Station(4, "Expo", target_seconds=540, cooks=2, cook_seconds=35, is_expo=True)
STATIONS = (GRILL, FRY, COLD, EXPO)
# With how often each is ordered.
MENU = {
    MenuItem(101, "Cheeseburger", Decimal("8.50"), GRILL): 5,
    MenuItem(102, "Double bacon burger", Decimal("11.25"), GRILL): 3,
    MenuItem(103, "Grilled chicken sandwich", Decimal("9.75"), GRILL): 2,
    MenuItem(201, "Fries", Decimal("3.50"), FRY): 6,
    MenuItem(202, "Jalapeño poppers", Decimal("5.25"), FRY): 2,
    MenuItem(301, "Caesar salad", Decimal("7.95"), COLD): 2,
    MenuItem(302, "Vanilla shake", Decimal("4.75"), COLD): 2,
}
CHANNELS = {"Dine In": 4, "Drive Thru": 4, "Takeout": 2, "Delivery": 1}

_TRADE_BY_WEEKDAY = (0.8, 0.85, 0.9, 1.0, 1.25, 1.3, 1.05)
_OPENS, _CLOSES = 10.0, 22.0
# The hour of each peak, its spread in hours, and its share of the day's orders.
_RUSHES = ((12.4, 0.7, 0.3), (18.6, 0.9, 0.35))
_SLOW_FACTOR = 1.55
_VOIDED, _RECALLED, _BUMPED_LATE = 0.015, 0.03, 0.02
SLOW_ITEM = next(item for item in MENU if item.id == 102)
_RUSH_FACTOR, _LARGE_FACTOR, _BROKEN_FACTOR, _SLOW_ITEM_FACTOR = 3.2, 4, 2.2, 3
_SWEEP_SECONDS = 1800


class TroubleKind(StrEnum):
    RUSH = "rush"
    SHORT_STAFFED = "short_staffed"
    SLOW_STATION = "slow_station"
    LARGE_ORDERS = "large_orders"
    SLOW_ITEM = "slow_item"
    NOT_BUMPED = "not_bumped"


@dataclass(frozen=True)
class Trouble:
    """Something that goes wrong between two local hours. Those of one station or item happen at the grill."""

    kind: TroubleKind
    day: date
    first_hour: int = 12
    end_hour: int = 14


@dataclass(frozen=True)
class Shift:
    """On the local clock."""

    job_title: str
    starts_at: datetime
    ends_at: datetime


@dataclass(frozen=True)
class Restaurant:
    location_id: str
    timezone: str
    orders_per_day: int = 200
    slow_station: Station | None = None
    troubles: tuple[Trouble, ...] = ()

    def trouble_on(self, day: date) -> Trouble | None:
        return next((trouble for trouble in self.troubles if trouble.day == day), None)


@dataclass
class Ticket:
    """Times are UTC. A recalled ticket has two `bumps`, and a voided one has none."""

    id: int
    station: Station
    items: list[MenuItem]
    fired_at: datetime
    started_at: datetime | None = None
    bumps: list[datetime] = field(default_factory=list)
    voided_at: datetime | None = None


@dataclass(frozen=True)
class Order:
    id: int
    number: int
    channel: str
    opened_at: datetime
    items: list[MenuItem]
    tickets: list[Ticket]

    @property
    def is_voided(self) -> bool:
        return self.tickets[0].voided_at is not None


def simulate_day(restaurant: Restaurant, day: date) -> list[Order]:
    """The same restaurant and day always give the same orders."""
    rng = Random(f"{restaurant.location_id} {day}")
    midnight = datetime.combine(day, time(), ZoneInfo(restaurant.timezone))
    count = round(restaurant.orders_per_day * _TRADE_BY_WEEKDAY[day.weekday()] * rng.uniform(0.92, 1.08))
    trouble, hours = restaurant.trouble_on(day), [_arrival_hour(rng) for _ in range(count)]
    kind, first, end = (trouble.kind, trouble.first_hour, trouble.end_hour) if trouble else (None, 0, 0)
    if kind == TroubleKind.RUSH:
        usual = sum(first <= hour < end for hour in hours)
        hours += [rng.uniform(first, end) for _ in range(round(usual * (_RUSH_FACTOR - 1)))]

    def in_utc(hour: float) -> datetime:
        return (midnight + timedelta(seconds=round(hour * 3600))).astimezone(UTC).replace(tzinfo=None)

    kitchen, orders = _Kitchen(restaurant, rng, kind, in_utc(first), in_utc(end)), []
    for number, hour in enumerate(sorted(hours), 1):
        opened_at = in_utc(hour)
        order_id = int(f"{day:%Y%m%d}{number:04}")
        size = _LARGE_FACTOR if kind == TroubleKind.LARGE_ORDERS and first <= hour < end else 1
        items = rng.choices(list(MENU), list(MENU.values()), k=size * rng.choice((1, 2, 2, 3, 3, 4)))
        [channel] = rng.choices(list(CHANNELS), list(CHANNELS.values()))
        tickets = kitchen.make(order_id, items, opened_at + timedelta(seconds=rng.randint(20, 60)))
        orders.append(Order(order_id, number, channel, opened_at, items, tickets))
    return orders


def simulate_shifts(restaurant: Restaurant, day: date) -> list[Shift]:
    """Each cook's place is filled all day, in two shifts. When the kitchen is short-staffed, some are left empty."""
    trouble, shifts = restaurant.trouble_on(day), []
    places = [("Cook", n >= _cooks_left(s)) for s in STATIONS if not s.is_expo for n in range(s.cooks)]
    for job_title, may_leave in [*places, *[("Cashier", False)] * 2]:
        turn = (16, 16)
        if may_leave and trouble and trouble.kind == TroubleKind.SHORT_STAFFED:
            turn = trouble.first_hour, trouble.end_hour
        for first, end in ((_OPENS - 0.5, turn[0]), (turn[1], _CLOSES + 0.5)):
            midnight = datetime.combine(day, time())
            shifts.append(Shift(job_title, midnight + timedelta(hours=first), midnight + timedelta(hours=end)))
    return shifts


def _cooks_left(station: Station) -> int:
    return max(station.cooks // 3, 1)


def _arrival_hour(rng: Random) -> float:
    for peak, spread, share in _RUSHES:
        if rng.random() < share and _OPENS < (hour := rng.gauss(peak, spread)) < _CLOSES:
            return hour
    return rng.uniform(_OPENS, _CLOSES)


class _Kitchen:
    def __init__(
        self, restaurant: Restaurant, rng: Random, trouble: TroubleKind | None, begins_at: datetime, ends_at: datetime
    ) -> None:
        self._slow_station, self._rng = restaurant.slow_station, rng
        self._trouble, self._begins_at, self._ends_at = trouble, begins_at, ends_at
        self._cooks_free_at: dict[Station, list[datetime]] = {}

    def make(self, order_id: int, items: list[MenuItem], fired_at: datetime) -> list[Ticket]:
        """A ticket for each prep station with work, and one for expo, which waits for them all."""
        routed = {station: [item for item in items if item.station is station] for station in STATIONS}
        tickets = [Ticket(order_id * 10 + s.id, s, own, fired_at) for s, own in routed.items() if own or s.is_expo]
        if self._rng.random() < _VOIDED:
            for ticket in tickets:
                ticket.voided_at = fired_at + timedelta(seconds=45)
            return tickets
        *prep, expo = tickets
        for ticket in prep:
            self._cook(ticket, fired_at)
        self._cook(expo, max(ticket.bumps[-1] for ticket in prep))
        return tickets

    def _cook(self, ticket: Ticket, ready_at: datetime) -> None:
        rng, station = self._rng, ticket.station
        seconds = station.cook_seconds * (0.85 + 0.15 * len(ticket.items)) * rng.lognormvariate(0, 0.25)
        seconds *= _SLOW_FACTOR if station is self._slow_station else 1
        if station is GRILL and self._has(TroubleKind.SLOW_STATION, ready_at):
            seconds *= _BROKEN_FACTOR
        free_at = self._cooks_free_at.setdefault(station, [ready_at] * station.cooks)
        starts = [max(ready_at, at) for at in free_at]
        for n in range(_cooks_left(station), station.cooks):
            starts[n] = self._ends_at if self._has(TroubleKind.SHORT_STAFFED, starts[n]) else starts[n]
        # Expo takes orders as they become ready, not in the order of firing, so it never queues.
        ticket.started_at = ready_at if station.is_expo else min(starts)
        done_at = free_at[starts.index(min(starts))] = ticket.started_at + timedelta(seconds=round(seconds))
        if SLOW_ITEM in ticket.items and not station.is_expo and self._has(TroubleKind.SLOW_ITEM, ready_at):
            # It waits for an ingredient, and keeps no cook from the next ticket.
            done_at += timedelta(seconds=round(seconds * (_SLOW_ITEM_FACTOR - 1)))
        if self._has(TroubleKind.NOT_BUMPED, done_at):
            done_at += timedelta(
                seconds=(self._begins_at - done_at).total_seconds() % _SWEEP_SECONDS + rng.randint(0, 20)
            )
        forgotten = station.is_expo and rng.random() < _BUMPED_LATE
        ticket.bumps.append(done_at + timedelta(seconds=rng.randint(300, 1500) if forgotten else 0))
        if rng.random() < _RECALLED:
            ticket.bumps.append(ticket.bumps[0] + timedelta(seconds=rng.randint(60, 240)))

    def _has(self, trouble: TroubleKind, at: datetime) -> bool:
        return self._trouble == trouble and self._begins_at <= at < self._ends_at

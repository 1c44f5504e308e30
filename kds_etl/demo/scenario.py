"""The demo's tenants and their week."""

from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta

from kds_etl.sources.synthetic_kds.simulation import FRY, GRILL, Order, Restaurant, Trouble, TroubleKind, simulate_day

DAYS = 7
# By tenant, then by name.
RESTAURANTS = {
    "burger-barn": {
        "Downtown": Restaurant("101", "America/Chicago", 210),
        "Airport": Restaurant("102", "America/Chicago", 190, slow_station=GRILL),
        "Lakeside": Restaurant("103", "America/New_York", 140),
    },
    "coast-diner": {
        "Pier": Restaurant("1", "America/Los_Angeles", 170, slow_station=FRY),
        "Old Town": Restaurant("2", "America/Los_Angeles", 130),
    },
}
# The other tenant has no POS feed, since each enables its own sources.
BRINK_TENANT = "burger-barn"
# What goes wrong, by kitchen: its kind, the day of the week from 0, and its hours.
_TROUBLES = {
    "Downtown": [(TroubleKind.SHORT_STAFFED, 4, 12, 14), (TroubleKind.SLOW_ITEM, 1, 17, 20)],
    "Lakeside": [(TroubleKind.NOT_BUMPED, 5, 18, 20)],
}


@dataclass(frozen=True)
class Kitchen:
    tenant_id: str
    name: str
    restaurant: Restaurant
    orders: dict[date, list[Order]]


@dataclass(frozen=True)
class Week:
    days: list[date]
    kitchens: list[Kitchen]

    def kitchens_of(self, tenant_id: str) -> list[Kitchen]:
        return [kitchen for kitchen in self.kitchens if kitchen.tenant_id == tenant_id]


def database_of(tenant_id: str) -> str:
    return f"{tenant_id.replace('-', '_')}_kds"


def simulate_week() -> Week:
    """The last days that have ended in every kitchen."""
    today = (datetime.now(UTC) - timedelta(hours=12)).date()
    days = [today - timedelta(days=days_ago) for days_ago in range(DAYS, 0, -1)]
    kitchens = []
    for tenant_id, restaurants in RESTAURANTS.items():
        for name, calm in restaurants.items():
            troubles = tuple(Trouble(kind, days[n % DAYS], *hours) for kind, n, *hours in _TROUBLES.get(name, ()))
            restaurant = replace(calm, troubles=troubles)
            kitchens.append(Kitchen(tenant_id, name, restaurant, {day: simulate_day(restaurant, day) for day in days}))
    return Week(days, kitchens)

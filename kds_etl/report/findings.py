"""Which locations need attention, and what holds each kitchen up. docs/report.md lists the rules."""

from collections.abc import Iterator

from kds_etl.report.figures import LONG_SECONDS, Figures, Location, Speed, Station
from kds_etl.report.wording import clock, earlier, hour_range, percent

# Fewer tickets or orders than this support no verdict.
ENOUGH = 20
# Nor do fewer than this colour an hour.
ENOUGH_FOR_AN_HOUR = 5
_TOO_MANY_LATE = 0.2
_TOO_MANY_LONG = 0.1
_SLOWER_THAN_BEFORE = 1.15
_SLOWER_THAN_OTHERS = 1.3
_NOTICEABLE_SECONDS = 30


def needing_attention(figures: Figures) -> list[tuple[Location, list[str]]]:
    """Those with the most reasons first."""
    found = [(location, list(_reasons(location, figures))) for location in figures.locations]
    return sorted((item for item in found if item[1]), key=lambda item: -len(item[1]))


def can_judge(locations: list[Location]) -> bool:
    return any(section.speed.timed >= ENOUGH for location in locations for section in location.sections)


def is_often_late(speed: Speed) -> bool:
    return speed.timed_with_target >= ENOUGH and speed.late >= _TOO_MANY_LATE * speed.timed_with_target


def bumps_apart(location: Location) -> bool:
    """In some kitchens one bump clears an order from every prep screen, and then no station is last."""
    return sum(station.finished_last for station in location.stations) >= max(ENOUGH, location.shared_orders / 2)


def bottleneck(location: Location) -> str:
    """Expo finishes last by design, so only a prep station can hold an order up."""
    prep = [station for station in location.stations if not station.is_expo]
    timed = [station for station in prep if station.speed.timed >= ENOUGH]
    if not prep:
        return "Only expo screens report here, so no prep station can be named."
    if not timed:
        return "There are too few timed tickets to name a station."
    last, slowest = max(prep, key=lambda s: s.finished_last), max(timed, key=lambda s: s.speed.p90 or 0)
    if bumps_apart(location):
        share = percent(last.finished_last / location.shared_orders)
        return (
            f"{last.name} holds orders up most: it finished last on {share} of the {location.shared_orders:,} "
            f"orders that needed several prep stations.{_worst_hour(last)}"
        )
    role = "the slowest prep station" if len(prep) > 1 else "the only prep station"
    return f"{slowest.name} is {role}: one ticket in ten took over {clock(slowest.speed.p90)}.{_worst_hour(slowest)}"


def _reasons(location: Location, figures: Figures) -> Iterator[str]:
    before = earlier(figures.period)
    if location.had_tickets_before and not location.sections:
        yield f"No kitchen tickets arrived, though some did {before}."
    for station in location.stations:
        if is_often_late(station.speed):
            late = percent(station.speed.late_share)
            yield f"{station.name} missed its target on {late} of tickets.{_worst_hour(station)}"
    for section in location.sections:
        speed, overall = section.speed, figures.overall.get(section.is_expo)
        median = f"{section.name} took a median of {clock(speed.median)}"
        if section.before and _is_slower(speed, section.before, _SLOWER_THAN_BEFORE):
            yield f"{median}, up from {clock(section.before.median)} {before}."
        if overall and not speed.timed_with_target and _is_slower(speed, overall, _SLOWER_THAN_OTHERS):
            yield f"{median}, against {clock(overall.median)} across all kitchens."
        left, judged = speed.long + speed.abandoned, speed.timed + speed.abandoned
        if judged >= ENOUGH and left >= _TOO_MANY_LONG * judged:
            yield (
                f"{percent(left / judged)} of {section.name.lower()} tickets stayed on screen for over "
                f"{LONG_SECONDS // 60} minutes. Check that they are bumped as the food leaves."
            )


def _is_slower(speed: Speed, other: Speed, factor: float) -> bool:
    if min(speed.timed, other.timed) < ENOUGH or speed.median is None or other.median is None:
        return False
    return speed.median >= max(other.median * factor, other.median + _NOTICEABLE_SECONDS)


def _worst_hour(station: Station) -> str:
    medians = {hour: speed.median or 0 for hour, speed in station.by_hour.items() if speed.timed >= ENOUGH_FOR_AN_HOUR}
    if len(medians) < 2:
        return ""
    hour = max(medians, key=medians.__getitem__)
    return f" It is slowest from {hour_range(hour)}, at a median of {clock(medians[hour])}."

"""How times, dates and shares are written."""

from collections.abc import Sequence
from datetime import date
from decimal import Decimal

from kds_etl.report.figures import Period

NOTHING = "\N{EN DASH}"


def clock(seconds: float | None) -> str:
    return NOTHING if seconds is None else "{}:{:02}".format(*divmod(round(seconds), 60))


def clock_change(seconds: float) -> str:
    return {1: "+", 0: "", -1: "\N{MINUS SIGN}"}[(seconds > 0.5) - (seconds < -0.5)] + clock(abs(seconds))


def percent(share: float | None) -> str:
    return NOTHING if share is None else "<1%" if 0 < share <= 0.005 else f"{share:.0%}"


def percent_change(change: Decimal) -> str:
    return f"{change:+z.0%}".replace("-", "\N{MINUS SIGN}")


def day(value: date) -> str:
    return f"{value:%a} {value.day} {value:%b %Y}"


def span(period: Period) -> str:
    return day(period.first) if period.days == 1 else f"{day(period.first)} to {day(period.last)}"


def some_days(days: Sequence[date]) -> str:
    if len(days) > 4:
        return f"{len(days)} days from {days[0].day} {days[0]:%b} to {days[-1].day} {days[-1]:%b}"
    return listed([f"{each.day} {each:%b}" for each in days])


def listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def money(amount: Decimal | None) -> str:
    return NOTHING if amount is None else f"{amount:,.2f}"


def hour_range(hour: int) -> str:
    return f"{hour:02}:00 to {hour + 1:02}:00"


def earlier(period: Period) -> str:
    return "the week before" if period.weeks == 1 else f"{period.weeks} weeks before"

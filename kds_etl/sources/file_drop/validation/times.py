"""Reads one cell's text as a date, a time of day, a duration or a time zone."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import date
from functools import cache, lru_cache
from zoneinfo import available_timezones

from kds_etl.sources.file_drop.validation.options import DateOrder
from kds_etl.sources.file_drop.validation.values import BadValue


class OtherDateOrder(BadValue):
    """The date is valid only with its day and month swapped, which puts every date of its file in doubt."""


MONTHS = "january february march april may june july august september october november december"
MONTH_NUMBERS = {name[:n]: month for month, name in enumerate(MONTHS.split(), 1) for n in (3, 4, 9)}
DATE_FILLER = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(?:st|nd|rd|th)\b|\bat$")
DOTTED_DATE = re.compile(r"(?<![\d.])(\d\d?)\. ?(\d\d?)\. ?\d{2,4}\b")
DATE_FIX = "Write a date that exists, with its year, such as 2025-09-16."


def read_date(text: str, order: DateOrder) -> date:
    if re.fullmatch(r"\d{5}(?:[.,]\d+)?", text):
        raise BadValue(
            "is a spreadsheet's serial number, which can mean two dates four years apart",
            "Format the column as a date and save the file again.",
        )
    compact = re.fullmatch(r"(\d{4})(\d\d)(\d\d)", text)
    parts = list(compact.groups()) if compact else re.split(r"[-/., ]+", DATE_FILLER.sub("", text.lower()).strip("., "))
    if len(parts) == 3:
        first, second, third = parts
        if first in MONTH_NUMBERS:
            day = _date(third, first, second)
        elif len(first) == 4:
            day = _date(first, second, third)
        elif second in MONTH_NUMBERS:
            day = _date(third, second, first)
        else:
            if order == "by_separator":
                order = "day_first" if DOTTED_DATE.search(text) else "month_first"
            readings = [_date(third, first, second), _date(third, second, first)]
            day, swapped = readings if order == "month_first" else reversed(readings)
            if swapped and not day:
                other = "day_first" if order == "month_first" else "month_first"
                raise OtherDateOrder(
                    f"is a date only when read {other.replace('_', ' ')}, so no date in the file can be trusted",
                    f'Write the dates as 2025-09-16, or set date_order = "{other}" if all files are written so.',
                )
        if day:
            return day
    raise BadValue("is not a date", DATE_FIX)


def depends_on_order(texts: Iterable[str]) -> bool:
    """Whether a column's dates with points would be other dates if read day first, and all still be dates."""
    pairs = [(int(found[1]), int(found[2])) for text in texts if (found := DOTTED_DATE.search(text))]
    return all(max(pair) <= 12 for pair in pairs) and any(first != second for first, second in pairs)


def swapped_dates(texts: Iterable[str], order: DateOrder) -> set[str]:
    """Those of a column's dates whose day and month a spreadsheet set to the other order seems to have swapped.

    It converts each date with a day up to 12, wrongly, and leaves the others as text. A workbook then holds the
    converted ones as dates, which come here year first.
    """
    converted: dict[str, date] = {}
    left: list[date] = []
    for text in texts:
        with suppress(BadValue):
            if re.fullmatch(r"\d{4}-\d\d-\d\d", text):
                converted[text] = read_date(text, order)
            elif re.fullmatch(r"\d\d?[-/.]\d\d?[-/.]\d+", text):
                left.append(read_date(text, order))
    if not left or any(day.day <= 12 for day in left) or any(day.day > 12 for day in converted.values()):
        return set()
    as_read = [*left, *converted.values()]
    restored = [*left, *(date(day.year, day.day, day.month) for day in converted.values())]
    # A few dates that were typed year first by hand fit among the others better as they stand.
    if len(converted) <= 12 and max(as_read) - min(as_read) < max(restored) - min(restored):
        return set()
    return {text for text, day in converted.items() if day.day != day.month}


def _date(year: str, month: str, day: str) -> date | None:
    month = str(MONTH_NUMBERS.get(month, month))
    if not re.fullmatch(r"(?:19|20|21)?\d\d \d\d? \d\d?", f"{year} {month} {day}", re.ASCII):
        return None
    century = 0 if len(year) == 4 else 2000 if int(year) < 69 else 1900
    try:
        return date(century + int(year), int(month), int(day))
    except ValueError:
        return None


# Hours ahead of UTC. Where an abbreviation has several meanings, it has that of North America, Europe or Australia.
ZONE_HOURS = {
    "z": 0,
    "utc": 0,
    "gmt": 0,
    "hst": -10,
    "akst": -9,
    "akdt": -8,
    "pst": -8,
    "pdt": -7,
    "mst": -7,
    "mdt": -6,
    "cst": -6,
    "cdt": -5,
    "est": -5,
    "edt": -4,
    "ast": -4,
    "adt": -3,
    "wet": 0,
    "west": 1,
    "bst": 1,
    "cet": 1,
    "cest": 2,
    "eet": 2,
    "eest": 3,
    "awst": 8,
    "jst": 9,
    "aest": 10,
    "aedt": 11,
    "nzst": 12,
    "nzdt": 13,
}
CLOCK = re.compile(
    r"(\d\d?)(?:[:.h]([0-5]\d)(?:[:.]([0-5]\d)(?:[.,](\d{1,9}))?)?)? ?(?:([ap])(?:\.? ?m\.?)?)?"
    rf" ?(?:({'|'.join(ZONE_HOURS)})|(?:utc|gmt)?([-+])(0?\d|1[0-4]):?([0-5]\d)?"
    # The zone's name may follow its offset.
    r"(?: ?[(\[][^)\]]*[)\]]| [a-z]{3,4})?)?",
    re.ASCII,
)
DAY_MICROS = 86_400 * 10**6
# Microseconds since midnight and, if the text says, the seconds ahead of UTC or else a zone's name.
Clock = tuple[int, int | None, str | None]


@lru_cache(maxsize=4096)
def read_clock(text: str) -> Clock:
    if (named := re.fullmatch(r"(.*\d(?: ?[ap]\.? ?m\.?)?) \(?([a-z].*?)\)?", text.lower())) and (
        named[2] in _zones() and named[2] not in ZONE_HOURS
    ):
        micros, given, _ = read_clock(named[1])
        return micros, given, _zones()[named[2]] if given is None else None
    if clock := CLOCK.fullmatch(re.sub(r"^(\d\d)(\d\d)(\d\d)(?!\d)", r"\1:\2:\3", text.lower())):
        hours, minutes, seconds, fraction, half, zone, sign, offset_hours, offset_minutes = clock.groups("")
        hour = int(hours) % 12 + 12 * (half == "p") if half else int(hours)
        micros = (hour * 3600 + int(minutes or 0) * 60 + int(seconds or 0)) * 10**6 + int(fraction.ljust(6, "0")[:6])
        if int(hours) <= 12 if half else minutes and micros <= DAY_MICROS:
            offset = int(f"{sign}1") * (int(offset_hours or 0) * 3600 + int(offset_minutes or 0) * 60)
            return micros, ZONE_HOURS[zone] * 3600 if zone else offset if sign else None, None
    raise BadValue("has no valid time of day", "Write the time like 6:29 PM or 18:29, and any zone like CDT or -05:00.")


UNIT_SECONDS = {"week": 604800, "day": 86400, "hour": 3600, "hr": 3600, "minute": 60, "min": 60, "second": 1, "sec": 1}
DURATION_PART = rf"(\d{{1,9}}) ?(millisecond|{'|'.join(UNIT_SECONDS)})s?"


@lru_cache(maxsize=4096)
def read_duration(text: str) -> int:
    """Whole seconds."""
    if clock := re.fullmatch(r"(\d{1,5}):([0-5]\d):([0-5]\d)(?:\.\d+)?", text, re.ASCII):
        return int(clock[1]) * 3600 + int(clock[2]) * 60 + int(clock[3])
    if re.fullmatch(rf"{DURATION_PART}(?:,? (?:and )?{DURATION_PART})*\.?", text.lower(), re.ASCII):
        parts = re.findall(DURATION_PART, text.lower())
        seconds = sum(int(n) * UNIT_SECONDS[unit] if unit in UNIT_SECONDS else int(n) // 1000 for n, unit in parts)
        if seconds < 2**31:
            return seconds
    raise BadValue("is not a duration with its units", "Write it like 5 minutes and 39 seconds, or 0:05:39.")


# Square names zones as Ruby on Rails does. Its other names are cities that the IANA database knows.
RAILS_ZONES = {
    "Eastern Time (US & Canada)": "America/New_York",
    "Central Time (US & Canada)": "America/Chicago",
    "Mountain Time (US & Canada)": "America/Denver",
    "Pacific Time (US & Canada)": "America/Los_Angeles",
    "Atlantic Time (Canada)": "America/Halifax",
    "Indiana (East)": "America/Indiana/Indianapolis",
    "Arizona": "America/Phoenix",
    "Alaska": "America/Anchorage",
    "Hawaii": "Pacific/Honolulu",
    "Newfoundland": "America/St_Johns",
    "Saskatchewan": "America/Regina",
    "Edinburgh": "Europe/London",
    "Osaka": "Asia/Tokyo",
    "Sapporo": "Asia/Tokyo",
}


@cache
def _zones() -> dict[str, str]:
    names = sorted(available_timezones())
    regions = ("America/", "Asia/", "Atlantic/", "Australia/", "Europe/", "Pacific/")
    cities = {name.rsplit("/")[-1].replace("_", " "): name for name in names if name.startswith(regions)}
    placed = {name: name for name in names if "/" in name or name == "UTC"}
    fixed = {label: f"Etc/GMT{-hours:+}" for label, hours in ZONE_HOURS.items()}
    regional = {
        label: RAILS_ZONES[f"{region} Time (US & Canada)"]
        for region in ("Eastern", "Central", "Mountain", "Pacific")
        # Windows calls each zone "Standard Time" all year.
        for label in (region, f"{region[0]}T", *(f"{region} {kind}Time" for kind in ("", "Standard ", "Daylight ")))
    }
    return {label.lower(): name for label, name in (cities | fixed | placed | regional | RAILS_ZONES).items()}


def read_time_zone(text: str) -> str:
    # Windows and Rails put the offset before the name.
    name = re.sub(r"^\((?:gmt|utc)[^)]*\) ?(?=.)", "", text.lower())
    if whole_hours := re.fullmatch(r"(?:utc|gmt)? ?([-+](?:0?\d|1[0-2]))(?::?00)?", name):
        # The database's signs are the reverse of everyone else's.
        return f"Etc/GMT{-int(whole_hours[1]):+}"
    if name not in _zones():
        raise BadValue("is not a time zone", "Write a name such as America/Chicago or Central Time (US & Canada).")
    return _zones()[name]

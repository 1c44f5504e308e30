"""Reads one cell's text as a value, in the spellings that people and spreadsheets use. It never guesses or rounds."""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from datetime import date
from decimal import Decimal
from functools import cache
from zoneinfo import available_timezones

from kds_etl.sources.file_drop.validation.options import DateOrder


class BadValue(Exception):
    def __init__(self, problem: str, remediation: str) -> None:
        super().__init__(problem)
        self.problem, self.remediation = problem, remediation


class OtherDateOrder(BadValue):
    """The date is valid only with its day and month swapped, which puts every date of its file in doubt."""


INVISIBLE = re.compile(r"\x1b\[[\d;]*m|[\x00-\x08\x0e-\x1b\x7f\u200b\u200e\u200f\u2060\ufeff]")
MAX_TEXT_BYTES, MAX_ID_BYTES = 1024, 256
# All that a spreadsheet keeps of a number.
SPREADSHEET_DIGITS = 15


def cleanse(text: str) -> str:
    """Trimmed, with one plain space for any run of white space, composed accents and no invisible characters."""
    if not (text.isascii() and text.isprintable()):
        text = unicodedata.normalize("NFC", INVISIBLE.sub("", text))
    return " ".join(text.split())


def read_text(text: str, limit: int = MAX_TEXT_BYTES) -> str:
    if len(text.encode()) > limit:
        raise BadValue(f"is longer than {limit:,} bytes", "Shorten it.")
    return text


NUMERIC_ID = re.compile(r"(\d+|[1-9]\d{0,2}(?:,\d{3})+)(?:\.0+|,00?)?", re.ASCII)
EXPONENT_ID = re.compile(r"(\d)(?:[.,](\d+))?E\+(\d{1,3})", re.ASCII | re.IGNORECASE)


def read_id(text: str) -> str:
    if text.isdecimal():
        return read_text(unicodedata.normalize("NFKC", text), MAX_ID_BYTES)
    if number := NUMERIC_ID.fullmatch(text):
        return read_text(number[1].replace(",", ""), MAX_ID_BYTES)
    if number := EXPONENT_ID.fullmatch(text):
        digits, length = number[1] + (number[2] or ""), int(number[3]) + 1
        if len(digits.rstrip("0")) <= length <= min(len(digits), SPREADSHEET_DIGITS):
            return digits[:length]
        raise BadValue(
            "is an id that a spreadsheet has rounded", "Send the file as it was exported, without saving it again."
        )
    return read_text(text, MAX_ID_BYTES)


CURRENCY = re.compile(r"(?:US|CA|AU|NZ|MX|[ACR])?[$£¥€₹₩₱]|USD|CAD|AUD|NZD|MXN|EUR|GBP|CHF|JPY")
PLAIN_NUMBER = re.compile(r"-?\d+(?:\.\d\d?)?", re.ASCII)
EITHER_MARK = re.compile(r"[1-9]\d{0,2}[.,]\d{3}", re.ASCII)
NUMBER_BY_MARK = {
    mark: re.compile(
        rf"(?=[{mark}]?\d)(\d*|[1-9]\d{{0,2}}(?:[{group} '\u2019]\d{{3}})+)(?:[{mark}](\d*))?([eE][-+]?\d{{1,2}})?",
        re.ASCII,
    )
    for mark, group in ((".", ","), (",", "."))
}
FLOAT_NOISE = Decimal("1e-9")


def _unsigned(text: str) -> tuple[str, str]:
    """The sign, and the digits with their separators."""
    bare = CURRENCY.sub("", text, count=1).replace("\u2212", "-").strip()
    if bare == "-" and bare != text:
        return "", "0"  # The accounting format shows zero as "$ -".
    if bare[:1] + bare[-1:] == "()":
        return "-", bare[1:-1].strip()
    if bare.startswith("-") or bare.endswith("-"):
        return "-", (bare[1:] if bare.startswith("-") else bare[:-1]).strip()
    return "", bare.removeprefix("+")


def decimal_mark(texts: Iterable[str]) -> str | None:
    """The decimal mark that a file's numbers show, unless they show none or both."""
    marks: set[str] = set()
    for text in texts:
        fitting = [mark for mark, shape in NUMBER_BY_MARK.items() if shape.fullmatch(_unsigned(text)[1])]
        marks.update(fitting if len(fitting) == 1 else [])
    return marks.pop() if len(marks) == 1 else None


def needs_decimal_mark(text: str) -> bool:
    return not PLAIN_NUMBER.fullmatch(text) and bool(EITHER_MARK.fullmatch(_unsigned(text)[1]))


def read_number(text: str, scale: int, mark: str | None) -> Decimal:
    number = Decimal(text) if PLAIN_NUMBER.fullmatch(text) else _spelled_number(text, mark)
    if number.adjusted() >= SPREADSHEET_DIGITS - scale:
        raise BadValue(
            "is too large", f"Write a number with at most {SPREADSHEET_DIGITS - scale} digits before the point."
        )
    exact = round(number, scale)
    if abs(exact - number) > FLOAT_NOISE:
        if not scale:
            raise BadValue("is not a whole number", "Write a whole number, such as 12.")
        raise BadValue(f"has more than {scale} decimal places", f"Round it to {scale} decimal places.")
    return exact


def _spelled_number(text: str, mark: str | None) -> Decimal:
    sign, digits = _unsigned(text)
    is_ambiguous = EITHER_MARK.fullmatch(digits)
    if is_ambiguous and not mark:
        raise BadValue(
            f"is ambiguous: nothing in the file shows whether {digits[-4]!r} marks thousands or decimals",
            "Write it without a thousands separator, or with both, as in 1,234.00.",
        )
    for each in mark if is_ambiguous and mark else NUMBER_BY_MARK:
        if parts := NUMBER_BY_MARK[each].fullmatch(digits):
            return Decimal(f"{sign}0{''.join(filter(str.isdigit, parts[1]))}.{parts[2] or 0}{parts[3] or ''}")
    raise BadValue("is not a number", "Write a number, such as 12.50, with no words or units.")


# A spreadsheet saves these in its own language.
TRUE = "true t yes y 1 1.0 wahr vrai verdadero verdadeiro vero waar"
FALSE = "false f no n 0 0.0 falsch faux falso onwaar"
BOOLEANS = dict.fromkeys(TRUE.split(), True) | dict.fromkeys(FALSE.split(), False)


def read_boolean(text: str) -> bool:
    if text.lower() not in BOOLEANS:
        raise BadValue("is neither true nor false", "Write TRUE or FALSE.")
    return BOOLEANS[text.lower()]


MONTHS = "january february march april may june july august september october november december"
MONTH_NUMBERS = {name[:n]: month for month, name in enumerate(MONTHS.split(), 1) for n in (3, 4, 9)}
DATE_FILLER = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(?:st|nd|rd|th)\b|\bat$")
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


CLOCK = re.compile(
    r"(\d\d?):([0-5]\d)(?::([0-5]\d)(?:[.,](\d{1,9}))?)? ?(?:([ap])\.? ?m\.?)?"
    r" ?(?:(z|utc|gmt)|(?:utc|gmt)?([-+])(0\d|1[0-4]):?([0-5]\d)?)?",
    re.ASCII,
)


def read_clock(text: str) -> tuple[int, int | None]:
    """Microseconds since midnight, and the seconds ahead of UTC if the text says."""
    if clock := CLOCK.fullmatch(text.lower()):
        hours, minutes, seconds, fraction, half, utc, sign, offset_hours, offset_minutes = clock.groups("")
        if int(hours) <= (12 if half else 23):
            hour = int(hours) % 12 + 12 * (half == "p") if half else int(hours)
            micros = (hour * 3600 + int(minutes) * 60 + int(seconds or 0)) * 10**6 + int(fraction.ljust(6, "0")[:6])
            offset = int(f"{sign}1") * (int(offset_hours or 0) * 3600 + int(offset_minutes or 0) * 60)
            return micros, offset if utc or sign else None
    raise BadValue("has no valid time of day", "Write the time like 6:29 PM or 18:29.")


UNIT_SECONDS = {"week": 604800, "day": 86400, "hour": 3600, "hr": 3600, "minute": 60, "min": 60, "second": 1, "sec": 1}
DURATION_PART = rf"(\d{{1,9}}) ?(millisecond|{'|'.join(UNIT_SECONDS)})s?"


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
    return {label.lower(): name for label, name in (cities | placed | RAILS_ZONES).items()}


def read_time_zone(text: str) -> str:
    if text.lower() not in _zones():
        raise BadValue("is not a time zone", "Write a name such as America/Chicago or Central Time (US & Canada).")
    return _zones()[text.lower()]

"""Reads one cell's text as a value, in the spellings that people and spreadsheets use. It never guesses or rounds."""

import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal


class BadValue(Exception):
    def __init__(self, problem: str, remediation: str) -> None:
        super().__init__(problem)
        self.problem, self.remediation = problem, remediation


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


def read_number(text: str, scale: int, mark: str | None, *, may_round: bool = False) -> Decimal:
    number = Decimal(text) if PLAIN_NUMBER.fullmatch(text) else _spelled_number(text, mark)
    if number.adjusted() >= SPREADSHEET_DIGITS - scale:
        raise BadValue(
            "is too large", f"Write a number with at most {SPREADSHEET_DIGITS - scale} digits before the point."
        )
    exact = round(number, scale)
    if abs(exact - number) > FLOAT_NOISE and not may_round:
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

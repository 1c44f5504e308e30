"""Typed values from a record's direct children. Nil, empty and absent are alike, and unknown elements are ignored."""

import re
from collections.abc import Callable
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import TYPE_CHECKING, TypeVar

from kds_etl.pipeline.pulls import UnreadableError
from kds_etl.sources.brink_pos.soap import XSI, local_name

if TYPE_CHECKING:
    from lxml.etree import _Element as Element

T = TypeVar("T")

_INTEGER = re.compile(r"[+-]?\d{1,19}", re.ASCII)
_DECIMAL = re.compile(r"[+-]?(\d{1,11}(\.\d*)?|\.\d+)", re.ASCII)
_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\dT")
_FLAGS = {"true": True, "1": True, "false": False, "0": False}
_TYPE = f"{XSI}type"


class Fields:
    def __init__(self, element: "Element") -> None:
        self._element = element
        self._children = {local_name(child.tag): child for child in element}

    @property
    def subtype(self) -> str:
        return self._element.get(_TYPE, "").rpartition(":")[2]

    def each(self, collection: str, record: str) -> list["Fields"]:
        parent = self._children.get(collection)
        return [] if parent is None else [Fields(child) for child in parent if local_name(child.tag) == record]

    def text(self, name: str) -> str | None:
        child = self._children.get(name)
        return None if child is None else (child.text or "").strip() or None

    def id(self, name: str) -> str | None:
        """As text, so that 64 bits stay exact."""
        return self._read(name, "a whole number", lambda text: str(int(text)) if _INTEGER.fullmatch(text) else None)

    def required_id(self, name: str) -> str:
        if (value := self.id(name)) is None:
            raise self._unreadable(name, "is missing")
        return value

    def count(self, name: str) -> int | None:
        return self._read(name, "a count", lambda text: int(text) if re.fullmatch(r"-?[0-9]{1,9}", text) else None)

    def flag(self, name: str) -> bool:
        return bool(self._read(name, "true or false", lambda text: _FLAGS.get(text.lower())))

    def money(self, name: str, places: int) -> Decimal | None:
        """Brink's shares of an amount may have any number of places."""
        return self._read(
            name, "an amount", lambda text: round(Decimal(text), places) if _DECIMAL.fullmatch(text) else None
        )

    def day(self, name: str) -> date | None:
        """It has no zone, so it is never converted."""
        text = self.text(name) or ""
        try:
            return date.fromisoformat(text[:10]) if text and not text.startswith("0001-") else None
        except ValueError:
            raise self._unreadable(name, "is not a date") from None

    def instant(self, name: str) -> datetime | None:
        """In UTC. `DateTime` is UTC already, whatever `OffsetMinutes` says."""
        child = self._children.get(name)
        text = None if child is None else (child.findtext("{*}DateTime") or child.text or "").strip()
        # .NET writes its least value where a time cannot be null.
        if not text or text.startswith("0001-"):
            return None
        try:
            if not _TIMESTAMP.match(text):
                raise ValueError(text)
            moment = datetime.fromisoformat(text)
            return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
        except (ValueError, OverflowError):
            raise self._unreadable(name, "is not a time") from None

    def _read(self, name: str, expected: str, convert: Callable[[str], T | None]) -> T | None:
        if (text := self.text(name)) is None:
            return None
        if (value := convert(text)) is None:
            raise self._unreadable(name, f"is not {expected}")
        return value

    def _unreadable(self, name: str, problem: str) -> UnreadableError:
        return UnreadableError(f"{local_name(self._element.tag)}/{name} {problem}")

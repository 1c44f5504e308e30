"""What the files of one download say of each other, and where a row that names no location belongs."""

from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date

from kds_etl.ledger import Ledger
from kds_etl.ledger.records import RawBatch
from kds_etl.settings.models import Tenant
from kds_etl.sources.file_drop.intake import Receipt
from kds_etl.sources.file_drop.settings import DOWNLOAD_NAME, SOURCE, default_location, listed_location

_SEEN, _FOLDERS = "locations", "folders"


@dataclass
class Download:
    """One folder of a ZIP, or the folder that a browser has unpacked Toast's ZIP into."""

    path: str
    is_unpacked: bool
    # Those that its rows name.
    locations: set[str] = field(default_factory=set)
    # Those that its rows were given, which are the same unless none names any.
    placed_at: set[str] = field(default_factory=set)
    # The days of its daily totals, and those of its other rows, among which there may be strays.
    reported_days: set[date] = field(default_factory=set)
    other_days: set[date] = field(default_factory=set)

    @property
    def day(self) -> date | None:
        """None unless it is of one day."""
        named: set[date] = set()
        with suppress(ValueError, IndexError):
            named = set(map(date.fromisoformat, DOWNLOAD_NAME.findall(self.path)[-1]))
        days = self.reported_days or named or self.other_days
        return next(iter(days)) if len(days) == 1 else None


def download_path(dropped_path: str, path: str) -> str | None:
    """`path` runs through any ZIP. Files that only lie in one folder are no download, since any may be put there."""
    folder = path.rpartition("/")[0]
    return folder if path != dropped_path or DOWNLOAD_NAME.search(folder.rpartition("/")[2]) else None


class _Sightings:
    """Texts, each with the raw batch that first had it, so that reading an old batch again gives the same answer."""

    def __init__(self, stored: dict[str, int], number: int) -> None:
        self._number = number
        self.first = {text: first for text, first in stored.items() if first != number}

    def add(self, text: str) -> None:
        self.first[text] = min(self.first.get(text, self._number), self._number)

    def so_far(self) -> list[str]:
        return [text for text, first in self.first.items() if first <= self._number]


class Locations:
    """For one raw batch. It knows the locations that the tenant's files have had up to that batch."""

    def __init__(self, ledger: Ledger, tenant: Tenant, raw: RawBatch) -> None:
        self._ledger, self._tenant, self._raw = ledger, tenant, raw
        self._stored = {name: ledger.notes.get(SOURCE, name, tenant.id) or {} for name in (_SEEN, _FOLDERS)}
        self._anywhere = _Sightings(self._stored[_SEEN], raw.number)
        self._by_folder = {folder: _Sightings(texts, raw.number) for folder, texts in self._stored[_FOLDERS].items()}

    def named(self, text: str, *, is_counted: bool = True) -> str:
        """The location that a file's text or folder names."""
        if is_counted:
            self._anywhere.add(text)
        return listed_location(self._tenant, [text]) or text

    def note_in_folder(self, receipt: Receipt, text: str) -> None:
        if folder := default_location(self._tenant, receipt.path):
            self._by_folder.setdefault(folder, _Sightings({}, self._raw.number)).add(text)

    def named_in(self, folder: str) -> str | None:
        """The location that all the files of a folder have named, if the folder's own name is no listed location."""
        texts = self._by_folder[folder].so_far() if folder in self._by_folder else []
        return texts[0] if len(texts) == 1 and folder not in self._tenant.location_ids else None

    def knows(self, location_id: str) -> bool:
        return location_id in self._seen() or location_id in self._tenant.location_ids

    def of_folder(self, path: str, receipt: Receipt) -> str | None:
        names = [*path.split("/")[-2::-1], *filter(None, [receipt.location_id])]
        listed = listed_location(self._tenant, names)
        return listed or receipt.location_id or default_location(self._tenant, receipt.path)

    def only_one(self, receipt: Receipt) -> str | None:
        """A tenant that lists no location, and whose files have had at most one, is a single store."""
        if self._tenant.location_ids if receipt.had_listed_locations is None else receipt.had_listed_locations:
            return None
        seen = self._seen() or {self.named(self._raw.taken_as or self._tenant.id)}
        return seen.pop() if len(seen) == 1 else None

    def save(self) -> None:
        by_folder = {folder: texts.first for folder, texts in self._by_folder.items()}
        for name, value in (_SEEN, self._anywhere.first), (_FOLDERS, by_folder):
            if value != self._stored[name]:
                self._ledger.notes.put(SOURCE, name, self._tenant.id, value)

    def _seen(self) -> set[str]:
        return {listed_location(self._tenant, [text]) or text for text in self._anywhere.so_far()}

"""The lake's own record of a tenant and source: a manifest for each raw batch, and each decision that a person made.

Entries are numbered from 1, so one look tells whether the ledger is behind. Whoever appends holds the source's lock,
and has caught up first. Keys are stored without the tenant's id, so that an entry stays true when a tenant is renamed.
"""

from collections.abc import Iterator
from dataclasses import replace
from datetime import date
from typing import Any

from pydantic import BaseModel, ValidationError

from kds_etl.errors import PermanentError
from kds_etl.lake import Lake, layout, packs
from kds_etl.ledger.records import Decision, FailedPackage, RawBatch

_ANY_TENANT = "/tenant_id=*/"
_ENTRIES_AT_ONCE = 256


class Manifest(BaseModel):
    batch_id: str
    number: int
    business_date: date
    size: int
    files: list[str]
    # The tenant's id at the time.
    taken_as: str
    ingestion_mode: str
    company_id: str
    # What extract_raw counted.
    counts: dict[str, int]
    # The databases or locations that the tenant owned.
    claims: list[str] = []
    # Those of them that another tenant had too. Location ids need not be unique, and each then has its own.
    shared_claims: list[str] = []

    @property
    def raw_batch(self) -> RawBatch:
        return RawBatch(self.batch_id, self.number, self.business_date, self.size, tuple(self.files), self.taken_as)


class Entry(BaseModel):
    manifest: Manifest | None = None
    # Input that was set aside before it could be part of a raw batch, and so would not be found by reading raw again.
    packages: list[FailedPackage] = []
    decisions: list[Decision] = []
    # The raw batches that must be read again because of the decisions.
    reread: list[str] = []


class Journal:
    def __init__(self, lake: Lake, source_type: str, tenant_id: str) -> None:
        self._lake, self._folder, self._own = lake, layout.journal(source_type, tenant_id), f"/tenant_id={tenant_id}/"

    def has(self, number: int) -> bool:
        return self._lake.has(self._key(number))

    def after(self, number: int) -> Iterator[tuple[int, Entry]]:
        while self.has(number := number + 1):
            yield number, self._parse(self._key(number), self._lake.get(self._key(number)))

    def numbers(self) -> list[int]:
        return [_number(key) for key in packs.all_keys(self._lake, self._folder)]

    def whole(self, as_tenant: str | None = None) -> Iterator[tuple[int, Entry]]:
        """By listing, so that a lost entry does not hide the later ones. `as_tenant` gives the keys another id."""
        keys = packs.all_keys(self._lake, self._folder)
        for start in range(0, len(keys), _ENTRIES_AT_ONCE):
            with self._lake.reading(chosen := keys[start : start + _ENTRIES_AT_ONCE]) as paths:
                contents = [path.read_bytes() for path in paths]
            for key, content in zip(chosen, contents, strict=True):
                yield _number(key), self._parse(key, content, as_tenant)

    def write(self, number: int, entry: Entry) -> None:
        portable = _with_keys(entry, self._own, _ANY_TENANT)
        self._lake.put(self._key(number), portable.model_dump_json(exclude_defaults=True).encode())

    def _parse(self, key: str, content: bytes, as_tenant: str | None = None) -> Entry:
        try:
            return _with_keys(
                Entry.model_validate_json(content), _ANY_TENANT, f"/tenant_id={as_tenant}/" if as_tenant else self._own
            )
        except ValidationError:
            raise PermanentError(
                f"{self._lake.url(key)} is damaged. Restore it from a backup, or delete it and run `kds-etl recover`."
            ) from None

    def _key(self, number: int) -> str:
        return f"{self._folder}/{number // _ENTRIES_AT_ONCE:08}/{number:010}.json"


def _number(key: str) -> int:
    return int(key.rpartition("/")[2].removesuffix(".json"))


def _with_keys(entry: Entry, old: str, new: str) -> Entry:
    def moved(keys: list[str]) -> list[str]:
        return [key.replace(old, new, 1) for key in keys]

    changes: dict[str, Any] = {"packages": [replace(package, files=moved(package.files)) for package in entry.packages]}
    if entry.manifest:
        changes["manifest"] = entry.manifest.model_copy(update={"files": moved(entry.manifest.files)})
    return entry.model_copy(update=changes)

"""Which days each location has been pulled for, which it lacks, and which are due again."""

from collections.abc import Iterator, Mapping
from datetime import UTC, date, datetime, timedelta
from itertools import groupby

from pydantic import BaseModel

from kds_etl.identity import Stage
from kds_etl.pipeline.adapter import Problem
from kds_etl.pipeline.pulls.replies import RawReply
from kds_etl.pipeline.pulls.source import PulledSource
from kds_etl.pipeline.recovery.decisions import dismissed_subjects
from kds_etl.pipeline.recovery.state import Failure, load_state
from kds_etl.pipeline.workspace import Workspace
from kds_etl.plurals import counted
from kds_etl.settings.models import Tenant

MISSING = "missing"
# The ages in days at which a day is pulled again, so that late corrections arrive.
AGES = (14, 30, 60, 120)
_NOTE = "coverage"
# How long after a day's end the nightly pull has to fetch it.
_GRACE = timedelta(hours=3)
_LONGEST_RETRY_HOURS, _RANGES_SHOWN = 24, 5


class _Note(BaseModel):
    # Raw is the truth. If it has another number of batches, as after a restore, the days are read from it again.
    raw_batches: int = 0
    # By location and day, the day's age when it was last pulled. At 0 it was not over.
    ages: dict[str, dict[date, int]] = {}
    # By day and location, what went wrong in the last pull.
    errors: dict[date, dict[str, list[str]]] = {}


class Coverage:
    def __init__(self, workspace: Workspace, source: PulledSource, tenant: Tenant) -> None:
        self._workspace, self._source, self._tenant = workspace, source, tenant
        self._settings, ledger = source.settings_of(tenant), workspace.ledger
        self._note = _Note.model_validate(ledger.notes.get(source.name, _NOTE, tenant.id) or {})
        if (count := ledger.checkpoints.count(source.name, tenant.id)) != self._note.raw_batches:
            self._note.raw_batches, self._note.ages = count, self._ages_in_raw()

    def _ages_in_raw(self) -> dict[str, dict[date, int]]:
        ages: dict[str, dict[date, int]] = {}
        for raw in self._workspace.ledger.checkpoints.raw_batches(self._source.name, self._tenant.id):
            for reply in map(RawReply.at, raw.files):
                if reply.operation == self._source.main.name:
                    noted = self._note.ages.get(reply.location_id, {}).get(raw.business_date, 0)
                    ages.setdefault(reply.location_id, {})[raw.business_date] = 0 if reply.was_open else max(noted, 1)
        return ages

    def record(self, day: date, ages: Mapping[str, int], errors: Mapping[str, list[str]], *, has_raw: bool) -> None:
        """`errors` has every location that was tried. The caller holds the source's lock."""
        note = self._note
        note.raw_batches += has_raw
        for location_id, age in ages.items():
            note.ages.setdefault(location_id, {})[day] = age
        standing = note.errors.pop(day, {}) | dict(errors)
        if standing := {key: texts for key, texts in standing.items() if texts and key in self._settings.location_ids}:
            note.errors[day] = standing
        self._workspace.ledger.notes.put(self._source.name, _NOTE, self._tenant.id, note.model_dump(mode="json"))

    def errors(self, day: date) -> dict[str, list[str]]:
        return self._note.errors.get(day, {})

    def first_day(self, location_id: str) -> date | None:
        tried = (day for day, errors in self._note.errors.items() if location_id in errors)
        first = self._settings.first_day.get(location_id) or min(
            [*self._note.ages.get(location_id, ()), *tried], default=None
        )
        return first and max(first, self._workspace.settings.first_business_date)

    def missing(self, now: datetime) -> dict[str, list[date]]:
        """By location, the days that are over and not whole, less those that failed or were dismissed."""
        dismissed = dismissed_subjects(self._workspace, self._source.name, self._tenant.id, MISSING)
        latest = max((day for ages in self._note.ages.values() for day in ages), default=date.min)
        failed, found = {failure.day for failure in self._failures()}, {}
        for location_id in self._settings.location_ids:
            last = self._tenant.service_date_at(now - _GRACE, location_id) - timedelta(days=1)
            # With no schedule, nobody has said that the latest days are wanted.
            last = last if self._settings.nightly_days else min(last, latest)
            first, ages = self.first_day(location_id) or date.max, self._note.ages.get(location_id, {})
            days = (first + timedelta(days=n) for n in range((last - first).days + 1))
            found[location_id] = [
                day
                for day in days
                if not ages.get(day)
                and not (day in failed and location_id in self.errors(day))
                and f"{day} {location_id}" not in dismissed
            ]
        return found

    def due(self, now: datetime) -> list[date]:
        """Missing days first, then failed ones whose wait is over, then those that have reached another of AGES."""
        dismissed = dismissed_subjects(self._workspace, self._source.name, self._tenant.id, "incomplete")
        failures = self._failures()
        retries = [
            failure.day
            for failure in sorted(failures, key=lambda failure: failure.at)
            if failure.subject not in dismissed and now >= _next_attempt(failure)
        ]
        missing = {day for days in self.missing(now).values() for day in days}
        today = self._tenant.service_date_at(now)
        aged = {
            day
            for location_id in self._settings.location_ids
            for day, age in self._note.ages.get(location_id, {}).items()
            if any(0 < age < step <= (today - day).days for step in AGES)
            and day >= (self.first_day(location_id) or day)
        }
        waiting = {failure.day for failure in failures}
        days = [*sorted(missing - waiting, reverse=True), *retries, *sorted(aged - waiting, reverse=True)]
        return [day for day in dict.fromkeys(days) if self._workspace.settings.first_business_date <= day < today]

    def _failures(self) -> list[Failure]:
        failures = load_state(self._workspace.ledger, self._source.name, self._tenant.id).failures
        return [failure for failure in failures if failure.step == Stage.EXTRACT_RAW]


def _next_attempt(failure: Failure) -> datetime:
    return failure.at.replace(tzinfo=UTC) + timedelta(
        hours=min(2 ** min(failure.attempts - 1, 5), _LONGEST_RETRY_HOURS)
    )


def problems(source: PulledSource, workspace: Workspace, tenant_id: str | None) -> list[Problem]:
    if not tenant_id:
        return []
    found = []
    missing = Coverage(workspace, source, workspace.settings.tenant(tenant_id)).missing(datetime.now(UTC))
    for location_id, days in missing.items():
        if ranges := list(_ranges(days)):
            shown = ", ".join(ranges[:_RANGES_SHOWN]) + " and more" * (len(ranges) > _RANGES_SHOWN)
            run = f"kds-etl run {source.name} --tenant {tenant_id} --location {location_id} --date {ranges[0]}"
            message = (
                f"Location {location_id} lacks {counted(len(days), 'day')}: {shown}.\n`{run}` pulls the first, "
                f"and `kds-etl dismiss {MISSING} --tenant {tenant_id}` accepts the gaps."
            )
            found.append(Problem(MISSING, message, parts=tuple(f"{day} {location_id}" for day in days)))
    return found


def _ranges(days: list[date]) -> Iterator[str]:
    for _, run in groupby(enumerate(days), key=lambda item: item[1].toordinal() - item[0]):
        first, *rest = (day for _, day in run)
        yield f"{first}..{rest[-1]}" if rest else str(first)

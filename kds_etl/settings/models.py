"""The settings that all sources share. Each source brings the models of its own tables."""

import os
import re
from datetime import date, datetime, time, timedelta
from typing import Annotated, Any, Self, TypeVar
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import AfterValidator, Field, model_validator

from kds_etl.errors import UsageError
from kds_etl.settings.kitchen import WEEKDAYS, ClosedDay, Kitchen
from kds_etl.settings.production import LakeLocation, LedgerLocation, Redshift, Retention, is_s3
from kds_etl.settings.section import Section as Section

EMBEDDED = "duckdb"
# Each run on Redshift costs statements and a task, so input is left to gather.
_REDSHIFT_SECONDS_BETWEEN_RUNS = 300
# Keys of a tenant that the top of the file may give for all.
_INHERITED = ("warehouse", "min_seconds_between_runs")

SectionT = TypeVar("SectionT", bound=Section)


def _known_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError(f"{name!r} is not an IANA time zone, such as America/Chicago") from None
    return name


def checked_tenant_id(tenant_id: str) -> str:
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,39}", tenant_id):
        raise ValueError("a tenant id is up to 40 lower-case letters, digits, '-' and '_'")
    return tenant_id


def _wall_clock(value: time) -> time:
    if value.tzinfo or value.second or value.microsecond:
        raise ValueError('give hours and minutes with no zone, such as "04:00"')
    return value


ZoneName = Annotated[str, AfterValidator(_known_zone)]
WallClock = Annotated[time, AfterValidator(_wall_clock)]
TenantId = Annotated[str, AfterValidator(checked_tenant_id)]


class Location(Section):
    name: str | None = None
    timezone: ZoneName | None = None
    day_starts_at: WallClock | None = None
    aliases: tuple[str, ...] = ()
    closed_on: tuple[ClosedDay, ...] | None = None
    kitchen: Kitchen | None = None


class _WithSources(Section):
    """A table that the loader extends with one optional table per source."""

    def uses(self, source_type: str) -> bool:
        return getattr(self, source_type, None) is not None

    def source(self, source_type: str, model: type[SectionT]) -> SectionT:
        section = getattr(self, source_type, None)
        if not isinstance(section, model):
            raise UsageError(f"kds_etl.toml has no {source_type} table here")
        return section


class Tenant(_WithSources):
    id: str
    company_id: str
    timezone: ZoneName
    day_starts_at: WallClock = time(4)
    locations: dict[str, Location] = Field(default_factory=dict)
    # Weekdays and dates on which no sales are expected.
    closed_on: tuple[ClosedDay, ...] = ()
    kitchen: Kitchen = Field(default_factory=Kitchen)
    warehouse: str = EMBEDDED
    min_seconds_between_runs: float | None = Field(None, ge=0, le=86_400)
    # Whether the webhook is told of stations that are running late.
    kitchen_alerts: bool = False
    # Where each morning's report is written. `{date}` in it stands for the report's last day.
    report: str | None = Field(None, pattern=r"(?i)\.html?$")
    # A DuckDB file that is kept fresh for other programs.
    export: str | None = Field(None, pattern=r"(?i)\.duckdb$")

    def name_of(self, location_id: str) -> str:
        return self.locations.get(location_id, Location()).name or location_id or "No location"

    def timezone_of(self, location_id: str) -> str:
        return self.locations.get(location_id, Location()).timezone or self.timezone

    def day_start_of(self, location_id: str) -> time:
        own = self.locations.get(location_id, Location()).day_starts_at
        return self.day_starts_at if own is None else own

    def closed_days_of(self, location_id: str) -> tuple[ClosedDay, ...]:
        own = self.locations.get(location_id, Location()).closed_on
        return self.closed_on if own is None else own

    def is_closed(self, location_id: str, day: date) -> bool:
        return not {day, WEEKDAYS[day.isoweekday() % 7]}.isdisjoint(self.closed_days_of(location_id))

    def service_date_at(self, moment: datetime, location_id: str = "") -> date:
        """The trading day at an aware moment."""
        start = self.day_start_of(location_id)
        local = moment.astimezone(ZoneInfo(self.timezone_of(location_id)))
        return (local - timedelta(hours=start.hour, minutes=start.minute)).date()

    @property
    def sources(self) -> list[str]:
        return [name for name, section in self if isinstance(section, Section) and name not in Tenant.model_fields]

    @property
    def location_ids(self) -> list[str]:
        """Those that it lists, and those that its sources' tables name."""
        named = (key for _, section in self if isinstance(section, Section) for key in section.location_ids)
        return sorted({*self.locations, *named})

    @property
    def engine(self) -> str:
        """The kind of warehouse, which is also the name of its dbt target."""
        return EMBEDDED if self.warehouse == EMBEDDED else "redshift"

    @property
    def seconds_between_runs(self) -> float:
        default = 0 if self.warehouse == EMBEDDED else _REDSHIFT_SECONDS_BETWEEN_RUNS
        return default if self.min_seconds_between_runs is None else self.min_seconds_between_runs

    @model_validator(mode="after")
    def _aliases_name_one_location(self) -> Self:
        owners = {location_id: location_id for location_id in self.locations}
        for location_id, location in self.locations.items():
            for alias in location.aliases:
                if owners.setdefault(alias, location_id) != location_id:
                    raise ValueError(f"aliases: {alias!r} names both location {owners[alias]} and {location_id}")
        return self


class Settings(_WithSources):
    first_business_date: date
    lake: LakeLocation = "data/lake"
    ledger: LedgerLocation = "data/ledger.sqlite"
    warehouse: str = EMBEDDED
    # Whether each published table is also a Delta Lake table.
    delta: bool = True
    min_seconds_between_runs: float | None = Field(None, ge=0, le=86_400)
    # Each build of the ordinary dbt models takes seconds, and holds the tenant's warehouse meanwhile.
    min_seconds_between_dbt_builds: float = Field(300, ge=0, le=86_400)
    min_seconds_between_exports: float = Field(300, ge=0, le=86_400)
    # How long input may wait before `status` calls it a problem.
    late_after_minutes: float = Field(15, gt=0, le=525_600)
    redshift: dict[str, Redshift] = Field(default_factory=dict)
    retention: Retention = Field(default_factory=Retention)
    tenants: dict[TenantId, Tenant] = Field(default_factory=dict)

    @model_validator(mode="before")
    @classmethod
    def _name_tenants(cls, values: Any) -> Any:
        if not isinstance(tenants := values.get("tenants"), dict):
            return values
        inherited = {name: values[name] for name in _INHERITED if name in values}
        named = {
            key: {"company_id": key, **inherited, **table, "id": key} if isinstance(table, dict) else table
            for key, table in tenants.items()
        }
        return values | {"tenants": named}

    @model_validator(mode="after")
    def _warehouses_are_usable(self) -> Self:
        if EMBEDDED in self.redshift:
            raise ValueError(f"redshift.{EMBEDDED}: that name means the embedded warehouse. Choose another")
        chosen = {f"tenants.{tenant.id}.warehouse": tenant.warehouse for tenant in self.tenants.values()}
        for key, name in ({"warehouse": self.warehouse} | chosen).items():
            if name not in (known := [EMBEDDED, *self.redshift]):
                raise ValueError(f"{key}: give one of {', '.join(known)}, or add a [redshift.NAME] table")
            if name != EMBEDDED and not is_s3(self.lake):
                raise ValueError("lake: Redshift loads from S3, so give s3://BUCKET/PREFIX")
        return self

    @model_validator(mode="after")
    def _exports_are_apart(self) -> Self:
        for key in ("export", "report"):
            paths = [os.path.normpath(path) for tenant in self.tenants.values() if (path := getattr(tenant, key))]
            if shared := [path for path in paths if paths.count(path) > 1]:
                raise ValueError(f"{key}: several tenants give {shared[0]}, so one's readers would see another's rows")
        return self

    def tenant(self, tenant_id: str) -> Tenant:
        if tenant_id not in self.tenants:
            known = ", ".join(self.tenants) or "none"
            raise UsageError(f"kds_etl.toml has no tenant {tenant_id!r}. Its tenants are: {known}")
        return self.tenants[tenant_id]

    def tenants_using(self, source_type: str) -> list[Tenant]:
        return [tenant for tenant in self.tenants.values() if tenant.uses(source_type)]

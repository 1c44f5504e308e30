"""The settings that all sources share. Each source brings the models of its own tables."""

import re
from datetime import date, datetime, time, timedelta
from typing import Annotated, Any, Self, TypeVar
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from kds_etl.errors import UsageError


class Section(BaseModel):
    """A table of `kds_etl.toml`. A key that it does not know is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, defer_build=True)

    @property
    def location_ids(self) -> list[str]:
        """The locations that this table names."""
        return []


SectionT = TypeVar("SectionT", bound=Section)


def _known_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError(f"{name!r} is not an IANA time zone, such as America/Chicago") from None
    return name


def _slug(tenant_id: str) -> str:
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,39}", tenant_id):
        raise ValueError("a tenant id is up to 40 lower-case letters, digits, '-' and '_'")
    return tenant_id


def _wall_clock(value: time) -> time:
    if value.tzinfo or value.second or value.microsecond:
        raise ValueError('give hours and minutes with no zone, such as "04:00"')
    return value


ZoneName = Annotated[str, AfterValidator(_known_zone)]
WallClock = Annotated[time, AfterValidator(_wall_clock)]
TenantId = Annotated[str, AfterValidator(_slug)]


class Location(Section):
    name: str | None = None
    timezone: ZoneName | None = None
    day_starts_at: WallClock | None = None
    aliases: tuple[str, ...] = ()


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
    locations: dict[str, Location] = {}

    def timezone_of(self, location_id: str) -> str:
        return self.locations.get(location_id, Location()).timezone or self.timezone

    def day_start_of(self, location_id: str) -> time:
        own = self.locations.get(location_id, Location()).day_starts_at
        return self.day_starts_at if own is None else own

    def service_date_at(self, moment: datetime, location_id: str = "") -> date:
        """The trading day at an aware moment."""
        start = self.day_start_of(location_id)
        local = moment.astimezone(ZoneInfo(self.timezone_of(location_id)))
        return (local - timedelta(hours=start.hour, minutes=start.minute)).date()

    @property
    def location_ids(self) -> list[str]:
        """Those that it lists, and those that its sources' tables name."""
        named = (key for _, section in self if isinstance(section, Section) for key in section.location_ids)
        return sorted({*self.locations, *named})

    @property
    def engine(self) -> str:
        """The kind of warehouse, which is also the name of its dbt target."""
        return "duckdb"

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
    lake: str = Field("data/lake", min_length=1)
    ledger: str = Field("data/ledger.sqlite", min_length=1)
    tenants: dict[TenantId, Tenant] = {}

    @model_validator(mode="before")
    @classmethod
    def _name_tenants(cls, values: Any) -> Any:
        if not isinstance(tenants := values.get("tenants"), dict):
            return values
        named = {
            key: {"company_id": key, **table, "id": key} if isinstance(table, dict) else table
            for key, table in tenants.items()
        }
        return values | {"tenants": named}

    def tenant(self, tenant_id: str) -> Tenant:
        if tenant_id not in self.tenants:
            known = ", ".join(self.tenants) or "none"
            raise UsageError(f"kds_etl.toml has no tenant {tenant_id!r}. Its tenants are: {known}")
        return self.tenants[tenant_id]

    def tenants_using(self, source_type: str) -> list[Tenant]:
        return [tenant for tenant in self.tenants.values() if tenant.uses(source_type)]

"""`[tenants.T.brink_pos]`."""

import re
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, field_validator, model_validator

from kds_etl.identity import SourceType
from kds_etl.settings.models import Section, Tenant

SOURCE = SourceType.BRINK_POS.value
_LOOPBACK = ("127.0.0.1", "::1", "localhost")


def _variable_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
        raise ValueError("give the name of an environment variable that holds the token, not the token")
    return name


VariableName = Annotated[str, AfterValidator(_variable_name)]
LocationId = Annotated[str, Field(min_length=1, max_length=64)]


class BrinkSettings(Section):
    url: str
    access_token_env: VariableName
    location_token_env: dict[LocationId, VariableName] = Field(min_length=1)
    seconds_between_calls: float = Field(120, ge=0, le=3600)
    timeout_seconds: float = Field(120, gt=0, le=3600)
    # False for an account that has no access to Kitchen.svc.
    kitchen_times: bool = True
    # Zero turns that schedule off.
    poll_minutes: int = Field(15, ge=0)
    nightly_days: int = Field(7, ge=0, le=60)

    @property
    def location_ids(self) -> list[str]:
        return list(self.location_token_env)

    @property
    def is_loopback(self) -> bool:
        return urlsplit(self.url).hostname in _LOOPBACK

    @field_validator("url")
    @classmethod
    def _keeps_tokens_private(cls, url: str) -> str:
        parts = urlsplit(url)
        if not parts.hostname or parts.scheme not in ("https", *["http"] * (parts.hostname in _LOOPBACK)):
            raise ValueError("give the server's https URL, such as https://api2.brinkpos.net")
        if parts.username or parts.query or parts.fragment or parts.path.lower().rstrip("/").endswith(".svc"):
            raise ValueError("give the server alone, with no login, query or service such as /Sales2.svc")
        return url.rstrip("/")

    @field_validator("poll_minutes")
    @classmethod
    def _divides_an_hour(cls, minutes: int) -> int:
        if minutes and 60 % minutes:
            raise ValueError("give a number that divides 60, or 0 for no polling")
        return minutes

    @model_validator(mode="after")
    def _each_location_has_its_own_token(self) -> Self:
        if len(set(self.location_token_env.values())) < len(self.location_token_env):
            raise ValueError("location_token_env: two locations share a variable, so one store would count twice")
        return self


def tenant_settings(tenant: Tenant) -> BrinkSettings:
    return tenant.source(SOURCE, BrinkSettings)

"""What the table of every pulled source has."""

import re
from datetime import date
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, field_validator, model_validator

from kds_etl.settings.section import Section

_LOOPBACK = ("127.0.0.1", "::1", "localhost")


def _variable_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
        raise ValueError("give the name of an environment variable that holds the token, not the token")
    return name


VariableName = Annotated[str, AfterValidator(_variable_name)]
LocationId = Annotated[str, Field(min_length=1, max_length=64)]


class PullSettings(Section):
    url: str
    # One of the two names the locations: with a token for each, or for a source that has one token for all.
    location_token_env: dict[LocationId, VariableName] = Field(default_factory=dict)
    locations: tuple[LocationId, ...] = ()
    # A location that is not here begins with the earliest day that has been pulled.
    first_day: dict[LocationId, date] = Field(default_factory=dict)
    seconds_between_calls: float = Field(0, ge=0, le=3600)
    timeout_seconds: float = Field(120, gt=0, le=3600)
    # Zero turns those schedules off.
    poll_minutes: int = Field(15, ge=0)
    nightly_days: int = Field(7, ge=0, le=60)

    @property
    def location_ids(self) -> list[str]:
        return list(dict.fromkeys([*self.location_token_env, *self.locations]))

    @property
    def first_days(self) -> dict[str, date | None]:
        return {key: self.first_day.get(key) for key in self.location_ids}

    @property
    def is_loopback(self) -> bool:
        return urlsplit(self.url).hostname in _LOOPBACK

    @field_validator("url")
    @classmethod
    def _keeps_tokens_private(cls, url: str) -> str:
        parts = urlsplit(url)
        if not parts.hostname or parts.scheme not in ("https", *["http"] * (parts.hostname in _LOOPBACK)):
            raise ValueError("give the server's https URL")
        if parts.username or parts.query or parts.fragment:
            raise ValueError("give the server alone, with no login or query")
        return url.rstrip("/")

    @field_validator("poll_minutes")
    @classmethod
    def _divides_an_hour(cls, minutes: int) -> int:
        if minutes and 60 % minutes:
            raise ValueError("give a number that divides 60, or 0 for no polling")
        return minutes

    @model_validator(mode="after")
    def _locations_are_usable(self) -> Self:
        if not self.location_ids:
            raise ValueError("give location_token_env, or locations")
        if len(set(self.location_token_env.values())) < len(self.location_token_env):
            raise ValueError("location_token_env: two locations share a variable, so one store would count twice")
        if unknown := sorted(self.first_day.keys() - set(self.location_ids)):
            raise ValueError(f"first_day: {unknown[0]} is none of its locations")
        return self

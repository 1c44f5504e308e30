"""The base of every table of settings."""

from datetime import date

from pydantic import BaseModel, ConfigDict


class Section(BaseModel):
    """A table of `kds_etl.toml`. A key that it does not know is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, defer_build=True)

    @property
    def location_ids(self) -> list[str]:
        """The locations that this table names."""
        return []

    @property
    def first_days(self) -> dict[str, date | None]:
        """The locations from which it expects sales every day, each with its first day if that is set."""
        return {}

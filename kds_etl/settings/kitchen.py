"""`[tenants.T.kitchen]`, and the same table of a location: targets, stations and kitchen jobs."""

from collections.abc import Iterator, Sequence
from datetime import date
from typing import Annotated, Literal, Self, get_args

from pydantic import BeforeValidator, Field, StringConstraints, model_validator

from kds_etl.settings.section import Section

Label = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=250)]
Seconds = Annotated[int, Field(gt=0, le=86_400, strict=True)]
Weekday = Literal["sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday"]
# In the order that SQL numbers them.
WEEKDAYS = get_args(Weekday)
ClosedDay = Annotated[Weekday | date, BeforeValidator(lambda day: day.lower() if isinstance(day, str) else day)]


class Channel(Section):
    target_seconds: Seconds


class Station(Section):
    # What the sources call it. Several names merge their stations.
    aliases: tuple[Label, ...] = ()
    expo: bool | None = None
    target_seconds: Seconds | None = None


class Kitchen(Section):
    target_seconds: Seconds | None = None
    stations: dict[Label, Station] = Field(default_factory=dict)
    channels: dict[Label, Channel] = Field(default_factory=dict)
    # Job titles. One that ends in * stands for all that begin so.
    jobs: tuple[Label, ...] | None = None

    @model_validator(mode="after")
    def _names_are_distinct(self) -> Self:
        stations = [name for key, station in self.stations.items() for name in _lower_case(key, *station.aliases)]
        for kind, names in (("stations", stations), ("channels", [name.lower() for name in self.channels])):
            if repeated := [name for name in names if names.count(name) > 1]:
                raise ValueError(f"{kind}: {repeated[0]!r} names two of them. Case does not matter")
        return self


def kitchen_rows(layers: Sequence[Kitchen], closed_on: Sequence[ClosedDay]) -> Iterator[dict[str, object]]:
    """One location's rows of `settings.kitchen`. What a later layer says wins."""
    target: int | None = None
    jobs: Sequence[str] = ()
    spellings: dict[str, str] = {}
    stations: dict[str, dict[str, object]] = {}
    channels: dict[str, int] = {}
    for layer in layers:
        target = layer.target_seconds or target
        jobs = jobs if layer.jobs is None else layer.jobs
        channels |= {name.lower(): channel.target_seconds for name, channel in layer.channels.items()}
        for name, station in layer.stations.items():
            given = {"station": name, "is_expo": station.expo, "target_seconds": station.target_seconds}
            stations.setdefault(name.lower(), {}).update({k: v for k, v in given.items() if v is not None})
            spellings |= dict.fromkeys(_lower_case(name, *station.aliases), name.lower())
    yield {"kind": "kitchen", "target_seconds": target}
    yield from ({"kind": "station", "name": spelling, **stations[key]} for spelling, key in spellings.items())
    yield from ({"kind": "channel", "name": name, "target_seconds": seconds} for name, seconds in channels.items())
    for job in jobs:
        yield {"kind": "job", "name": job}
    for day in dict.fromkeys(closed_on):
        yield {"kind": "closed", "name": str(day if isinstance(day, date) else WEEKDAYS.index(day))}


def _lower_case(*names: str) -> list[str]:
    return list(dict.fromkeys(name.lower() for name in names))

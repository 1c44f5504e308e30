"""The types of the `verify_` settings."""

import re
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator

_CRON_RANGES = ((0, 59), (0, 23), (1, 31), (1, 12), (0, 7))


def _variables(names: tuple[str, ...]) -> tuple[str, ...]:
    """Messages quote the name, so a URL that was pasted in its place must stop here."""
    if not all(re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name) for name in names):
        raise ValueError("give the name of an environment variable that holds the URL, or a list of such names")
    return names


def _cron(text: str) -> str:
    """One that Dagster refused would keep all the definitions from loading."""
    fields = text.split()
    if text and not (len(fields) == len(_CRON_RANGES) and all(map(_is_cron_field, fields, _CRON_RANGES))):
        raise ValueError('give five cron fields of numbers, such as "30 4 * * *", or "" for no schedule')
    return text


def _is_cron_field(text: str, limits: tuple[int, int]) -> bool:
    parts = [re.fullmatch(r"(?:\*|([0-9]+)(?:-([0-9]+))?)(?:/[1-9][0-9]?)?", part) for part in text.split(",")]
    return all(part and all(limits[0] <= int(n) <= limits[1] for n in part.groups() if n) for part in parts)


VariableNames = Annotated[
    tuple[str, ...],
    BeforeValidator(lambda given: [given] if isinstance(given, str) else given),
    AfterValidator(_variables),
]
Cron = Annotated[str, AfterValidator(_cron)]

"""Reads `kds_etl.toml`, and words its errors so that each names a key."""

import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, Field, ValidationError, create_model
from pydantic_core import ErrorDetails

from kds_etl.errors import UsageError
from kds_etl.settings.models import Section, Settings, Tenant, TenantId

SETTINGS_FILE = "kds_etl.toml"


@dataclass(frozen=True)
class SourceSections:
    """A source's tables: `[tenants.T.<name>]`, which enables it, and optionally `[<name>]` for all tenants."""

    name: str
    tenant: type[Section]
    shared: type[Section] | None = None


def load_settings(root: Path, sources: tuple[SourceSections, ...]) -> Settings:
    path = root / SETTINGS_FILE
    model = _settings_model(sources)
    try:
        return _parsed(model, path.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        raise UsageError(
            f"{root} is not a workspace: it has no {SETTINGS_FILE}. Make one with `kds-etl init DIR`, "
            "or set KDS_ETL_HOME."
        ) from None
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path} is not valid TOML: {error}") from None
    except ValidationError as error:
        faults = "\n".join(f"  {_describe(fault, model)}" for fault in error.errors())
        raise UsageError(f"{path} has wrong settings:\n{faults}") from None


@lru_cache(maxsize=1)
def _parsed(model: type[Settings], text: str) -> Settings:
    """Workers read the file for every batch."""
    return model.model_validate(tomllib.loads(text))


@cache
def _settings_model(sources: tuple[SourceSections, ...]) -> type[Settings]:
    per_tenant: dict[str, Any] = {source.name: (source.tenant | None, None) for source in sources}
    tenant: Any = create_model("TenantWithSources", __base__=Tenant, **per_tenant)
    fields: dict[str, Any] = {s.name: (s.shared, Field(default_factory=s.shared)) for s in sources if s.shared}
    return create_model("SettingsWithSources", __base__=Settings, tenants=(dict[TenantId, tenant], {}), **fields)


def _describe(fault: ErrorDetails, model: type[Settings]) -> str:
    """Values are left out: a secret pasted under the wrong key must not reach a log."""
    key = ".".join(str(part) for part in fault["loc"] if part != "[key]")
    if fault["type"] == "missing":
        return f"{key}: is required"
    if fault["type"] == "extra_forbidden":
        name = str(fault["loc"][-1])
        if not (guess := get_close_matches(name, list(_known_keys(model)), n=1)):
            return f"{key}: unknown setting"
        return f"{key}: " + ("belongs in another table" if guess[0] == name else f"unknown. Did you mean {guess[0]}?")
    return f"{key}: {fault['msg'].removeprefix('Value error, ')}".removeprefix(": ")


def _known_keys(annotation: Any) -> Iterator[str]:
    for argument in get_args(annotation):
        yield from _known_keys(argument)
    if not get_args(annotation) and isinstance(annotation, type) and issubclass(annotation, BaseModel):
        for name, field in annotation.model_fields.items():
            yield name
            yield from _known_keys(field.annotation)

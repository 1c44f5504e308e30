"""Finds the sources that a workspace, or an installed package, adds. See docs/adding-a-source.md."""

import importlib.util
import re
import sys
from collections.abc import Callable
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path

from kds_etl.errors import UsageError
from kds_etl.ledger.records import fingerprint
from kds_etl.pipeline.adapter import Adapter
from kds_etl.settings.loading import SETTINGS_FILE
from kds_etl.settings.models import Settings, Tenant

_GROUP, _FOLDER = "kds_etl.sources", "sources"


def plugin_adapters(root: Path) -> tuple[Adapter, ...]:
    """Each is loaded once in a process."""
    paths = sorted([*root.glob(f"{_FOLDER}/[!._]*.py"), *root.glob(f"{_FOLDER}/[!._]*/__init__.py")])
    own = map(_of_workspace, paths) if paths and (root / SETTINGS_FILE).exists() else ()
    return (*_installed(), *filter(None, own))


@cache
def _installed() -> tuple[Adapter, ...]:
    found = (_loaded(f"The entry point {point.value}", point.load) for point in entry_points(group=_GROUP))
    return tuple(filter(None, found))


@cache
def _of_workspace(path: Path) -> Adapter | None:
    """None for a module that only helps the others."""

    def load() -> object:
        spec = importlib.util.spec_from_file_location(f"kds_etl_source_{fingerprint(str(path))}", path)
        if not (spec and spec.loader):
            raise ImportError(path.name)
        sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return getattr(module, "ADAPTER", None)

    return _loaded(str(path), load)


def _loaded(where: str, load: Callable[[], object]) -> Adapter | None:
    try:
        adapter = load()
    except Exception as error:
        raise UsageError(f"{where} cannot be loaded: {type(error).__name__}: {error}") from error
    if adapter is None:
        return None
    if not isinstance(adapter, Adapter):
        raise UsageError(f"{where} gives a {type(adapter).__name__}, where an Adapter is needed.")
    name = adapter.source_type
    is_taken = hasattr(Tenant, name) or name in (*Tenant.model_fields, *Settings.model_fields, "settings", "dbt")
    if is_taken or not re.fullmatch(r"[a-z][a-z0-9_]{0,31}", name):
        raise UsageError(f"{where}: {name!r} is taken, or is not up to 32 lower-case letters, digits and '_'.")
    return adapter

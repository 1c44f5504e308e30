"""Adapters side by side, selected by `source_type`."""

from collections.abc import Iterator
from pathlib import Path

from kds_etl.errors import UsageError
from kds_etl.pipeline.adapter import Adapter
from kds_etl.pipeline.workspace import Workspace
from kds_etl.settings.loading import load_settings


class Registry:
    def __init__(self, *adapters: Adapter) -> None:
        self._adapters = {adapter.source_type: adapter for adapter in adapters}
        if len(self._adapters) != len(adapters):
            raise ValueError("two adapters have the same source_type")

    def __iter__(self) -> Iterator[Adapter]:
        return iter(self._adapters.values())

    def __getitem__(self, source_type: str) -> Adapter:
        if source_type not in self._adapters:
            raise UsageError(f"There is no source {source_type!r}. The sources are: {', '.join(self._adapters)}")
        return self._adapters[source_type]

    def open(self, root: Path) -> Workspace:
        """The workspace with its settings as they are now."""
        return Workspace(root, load_settings(root, tuple(adapter.sections for adapter in self)))

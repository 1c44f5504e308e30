"""Adapters side by side, selected by `source_type`."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from kds_etl.errors import UsageError
from kds_etl.identity import SourceType
from kds_etl.pipeline.adapter import Adapter
from kds_etl.pipeline.workspace import Workspace, current_root
from kds_etl.settings.loading import load_settings


class Registry:
    """`plugins` gives the further adapters of a workspace: that at `root`, or else the current one."""

    def __init__(
        self,
        *adapters: Adapter,
        plugins: Callable[[Path], Sequence[Adapter]] = lambda root: (),
        root: Path | None = None,
    ) -> None:
        self._own, self._plugins, self._root = adapters, plugins, root
        if len({adapter.source_type for adapter in adapters}) != len(adapters):
            raise ValueError("two adapters have the same source_type")

    def at(self, root: Path) -> "Registry":
        return Registry(*self._own, plugins=self._plugins, root=root)

    def __iter__(self) -> Iterator[Adapter]:
        adapters = (*self._own, *self._plugins(self._root or current_root()))
        names = [adapter.source_type for adapter in adapters]
        if repeated := [name for name in names if names.count(name) > 1]:
            raise UsageError(f"Two sources are called {repeated[0]}. Rename or remove the plug-in.")
        return iter(adapters)

    def __getitem__(self, source_type: str) -> Adapter:
        adapters = {adapter.source_type: adapter for adapter in self}
        if source_type not in adapters:
            raise UsageError(f"There is no source {source_type!r}. The sources are: {', '.join(adapters)}")
        return adapters[source_type]

    @property
    def source_types(self) -> list[str]:
        """Also those that write straight to the warehouse."""
        return sorted({*map(str, SourceType), *(adapter.source_type for adapter in self)})

    def open(self, root: Path) -> Workspace:
        """The workspace with its settings as they are now."""
        return Workspace(root, load_settings(root, tuple(adapter.sections for adapter in self.at(root))))

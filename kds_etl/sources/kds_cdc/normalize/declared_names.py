"""Stops an edit of the declarations that would drop stored values, before reprocessing has changed anything."""

from collections.abc import Iterable, Sequence
from typing import Any

from kds_etl.errors import PermanentError
from kds_etl.pipeline.adapter import StageContext
from kds_etl.sources.kds_cdc.declarations import CapturedTable
from kds_etl.sources.kds_cdc.settings import SOURCE

_NOTE = "declared_names"


class DeclaredNames:
    """The upstream names that each table and column has been read from, in lower case.

    A column's names each list those that have always come with it, any of which could take its place.
    """

    def __init__(self, context: StageContext) -> None:
        self._notes, self._tenant_id = context.workspace.ledger.notes, context.tenant.id
        self._tables: dict[str, Any] = self._notes.get(SOURCE, _NOTE, self._tenant_id) or {}
        self._has_changed = False

    def check(self, tables: Sequence[CapturedTable]) -> None:
        if faults := [fault for table in tables if table.name in self._tables for fault in self._faults(table)]:
            raise PermanentError(f"{' '.join(faults)} Nothing has been changed.")
        for table in (table for table in tables if table.name in self._tables):
            for name in self._undeclared(table):
                del self._tables[table.name]["columns"][name]
                self._has_changed = True

    def saw(self, table: CapturedTable, upstream: str, shapes: Iterable[list[str]]) -> None:
        known = self._tables.setdefault(table.name, {"names": [], "columns": {}})
        if upstream.lower() not in known["names"]:
            known["names"].append(upstream.lower())
            self._has_changed = True
        for keys in shapes:
            sent = {key.lower() for key in keys}
            for column in table.columns:
                if name := next((name for name in map(str.lower, column.upstream_names) if name in sent), None):
                    beside = known["columns"].setdefault(column.name, {})
                    together = sorted(sent.intersection(beside.get(name, sent)))
                    self._has_changed |= beside.get(name) != together
                    beside[name] = together

    def save(self) -> None:
        if self._has_changed:
            self._notes.put(SOURCE, _NOTE, self._tenant_id, self._tables)

    def _undeclared(self, table: CapturedTable) -> list[str]:
        return sorted(self._tables[table.name]["columns"].keys() - {column.name for column in table.columns})

    def _faults(self, table: CapturedTable) -> Iterable[str]:
        known = self._tables[table.name]
        covered = {*map(str.lower, table.upstream_names + table.discarded_names)}
        if lost := [name for name in known["names"] if name not in covered]:
            yield _fault(f"remove the stored rows of {table.name}", table.upstream_names, lost)
        # A column that is new to the declaration as another leaves it may be that one, renamed.
        read = {name.lower() for column in table.columns for name in column.upstream_names + column.meta.discard}
        formers = (known["columns"][name].items() for name in self._undeclared(table))
        dropped = {name: together for sources in formers for name, together in sources if name not in read}
        for column in table.columns:
            names, discarded = {*map(str.lower, column.upstream_names)}, {*map(str.lower, column.meta.discard)}
            sources = known["columns"].get(column.name, dropped).items()
            lost = [name for name, together in sources if names.isdisjoint(together) and name not in discarded]
            if lost and not column.meta.taken_from:
                yield _fault(
                    f"turn stored values of {table.name}.{column.name} into nulls", column.upstream_names, lost
                )


def _fault(effect: str, declared: list[str], lost: list[str]) -> str:
    return (
        f"The dbt sources file would {effect}: they came from {', '.join(lost)}, which it no longer names. "
        f"To keep them, write `upstream: [{', '.join(declared + lost)}]`. "
        f"To do without them, add `discard: [{', '.join(lost)}]` beside it."
    )

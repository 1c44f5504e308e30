"""Gives a tenant's history to its new id. Every step can be repeated, and the old id's data goes last.

The new id may have history of its own, if input was loaded under it first. The two are then joined.
"""

import shutil
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace

from kds_etl.errors import UsageError
from kds_etl.lake import Lake, layout, packs
from kds_etl.pipeline.adapter import Adapter
from kds_etl.pipeline.ordinary.history import copy_model_history
from kds_etl.pipeline.ordinary.last_build import request_build
from kds_etl.pipeline.recovery.actions import Reprocess, Resync
from kds_etl.pipeline.recovery.apply import apply
from kds_etl.pipeline.recovery.journal import Entry, Journal
from kds_etl.pipeline.recovery.lost_raw import keep_staged_rows
from kds_etl.pipeline.recovery.state import load_state
from kds_etl.pipeline.recovery.versions import current_versions
from kds_etl.pipeline.registry import Registry
from kds_etl.pipeline.workspace import Workspace
from kds_etl.plurals import counted
from kds_etl.settings.models import Tenant

_MOVED_LAYERS = ("inbox", "raw", "normalized", "failed")


def copy_history(workspace: Workspace, registry: Registry, old_id: str, new: Tenant) -> Iterator[str]:
    """Yields what it did. The next run of each source reprocesses the new tenant."""
    lake = workspace.lake
    stored = [adapter for adapter in registry if _is_stored(workspace, adapter, old_id)]
    if unused := [adapter.source_type for adapter in stored if not new.uses(adapter.source_type)]:
        raise UsageError(f"{old_id} has data of {unused[0]}. Add [tenants.{new.id}.{unused[0]}] to kds_etl.toml first.")
    for adapter in stored:
        with ExitStack() as stack:
            for tenant_id in sorted((old_id, new.id)):
                stack.enter_context(workspace.source_lock(adapter.source_type, tenant_id))
            old = load_state(workspace.ledger, adapter.source_type, old_id)
            own = workspace.ledger.checkpoints.raw_batches(adapter.source_type, new.id)
            # Then this is a repeat, and the old id's data may be half deleted.
            is_joined = any(raw.taken_as == old_id for raw in own)
            apply(workspace, old, Resync(accept_gaps=is_joined))
            if not (is_joined or old.last_raw_number) and _has_rows(workspace, adapter, old_id):
                raise UsageError(
                    f"{old_id} has rows of {adapter.source_type}, but neither the ledger nor the lake knows their raw "
                    "batches, so they cannot be moved. Restore one of the two first."
                )
            keep_staged_rows(workspace, old, new.model_copy(update={"id": old_id}))
            objects = sum(
                _copy(lake, _folder(name, adapter, old_id), _folder(name, adapter, new.id)) for name in _MOVED_LAYERS
            )
            _join_journals(workspace, adapter, old_id, new)
        yield f"{adapter.source_type}: {counted(objects, 'object')}"
    with workspace.warehouse_lock(new.id):
        models = copy_model_history(lake, old_id, new.id)
    if models:
        request_build(workspace.ledger, new.id)
        yield f"the history of {counted(models, 'dbt model')}"


def move_local_files(workspace: Workspace, old_id: str, new_id: str) -> None:
    """Files that wait in the default dropbox, and diagnostics."""
    old, new = (workspace.data / "dropbox" / tenant_id for tenant_id in (old_id, new_id))
    for path in [path for path in old.rglob("*") if path.is_file()]:
        target = new / path.relative_to(old)
        while target.exists():
            target = target.with_stem(f"{target.stem} ({old_id})")
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(path, target)
    for folder in workspace.diagnostics.glob(f"*.{old_id}"):
        folder.rename(folder.with_suffix(f".{new_id}"))


def _is_stored(workspace: Workspace, adapter: Adapter, tenant_id: str) -> bool:
    has_input = any(workspace.lake.keys(_folder(layer, adapter, tenant_id)) for layer in ("inbox", "raw"))
    return has_input or _has_rows(workspace, adapter, tenant_id)


def _has_rows(workspace: Workspace, adapter: Adapter, tenant_id: str) -> bool:
    published = (
        layout.published(model.name, tenant_id) for model in workspace.project().tables_of(adapter.source_type)
    )
    has_files = any(map(workspace.lake.keys, (_folder("normalized", adapter, tenant_id), *published)))
    return has_files or workspace.ledger.checkpoints.count(adapter.source_type, tenant_id) > 0


def _folder(layer: str, adapter: Adapter, tenant_id: str) -> str:
    return f"{layer}/{adapter.source_type}/tenant_id={tenant_id}"


def _copy(lake: Lake, source: str, target: str) -> int:
    """Packs stay packed, unless both ids have one for the same day."""
    for pack in [key for key in lake.keys(source) if key.endswith(f"/{packs.PACK}")]:
        if lake.has_loose(pack.replace(source, target, 1)):
            packs.unpack(lake, pack.removesuffix(f"/{packs.PACK}"))
    keys = [key for key in lake.keys(source) if not key.startswith(f"{source}/journal/")]
    for key in keys:
        lake.copy(key, key.replace(source, target, 1))
    return len(keys)


def _join_journals(workspace: Workspace, adapter: Adapter, old_id: str, new: Tenant) -> None:
    source_type, ledger = adapter.source_type, workspace.ledger
    state, journal = load_state(ledger, source_type, new.id), Journal(workspace.lake, source_type, new.id)
    # A day that a pull left incomplete is still so, and only the ledger knows it.
    incomplete = (failure for failure in load_state(ledger, source_type, old_id).failures if failure.is_incomplete)
    state.failures += [failure for failure in incomplete if failure not in state.failures]
    apply(workspace, state, Resync())
    # From here on the old id's journal is the only record of its batches, which the new id's ledger may then take.
    ledger.hand_over(source_type, old_id, new.id)
    numbered = dict(journal.whole())
    own = list(numbered.values())
    numbers = {entry.manifest.number for entry in own if entry.manifest}
    known = {_identity(entry) for entry in own}
    position = max(numbered, default=0)
    for _, entry in Journal(workspace.lake, source_type, old_id).whole(as_tenant=new.id):
        if _identity(entry) in known:
            continue
        entry.packages = [replace(package, tenant_id=new.id) for package in entry.packages]
        # Two batches can share a number only if a ledger was lost between them.
        while entry.manifest and entry.manifest.number in numbers:
            entry.manifest.number += 1
        numbers.update([entry.manifest.number] if entry.manifest else ())
        journal.write(position := position + 1, entry)
    apply(workspace, state, Resync())
    versions = current_versions(workspace, adapter, new, workspace.project(new.engine))
    if state.last_raw_number:
        apply(workspace, state, Reprocess(versions, f"it was renamed from {old_id}", is_refill=True))


def _identity(entry: Entry) -> str:
    return entry.manifest.batch_id if entry.manifest else entry.model_dump_json(include={"decisions"})

"""A DuckDB file with a tenant's curated tables and views as of one moment, for other programs to keep open."""

import os
import secrets
import tempfile
import time
from collections.abc import Collection
from contextlib import closing
from datetime import UTC
from pathlib import Path

from kds_etl.errors import KdsEtlError, UsageError
from kds_etl.lake import layout
from kds_etl.pipeline.ordinary.last_build import load_build
from kds_etl.pipeline.other_changes import other_change_at
from kds_etl.pipeline.readers import require_whole
from kds_etl.pipeline.recovery.state import load_states
from kds_etl.pipeline.workspace import Workspace
from kds_etl.settings.models import Tenant
from kds_etl.warehouse import duckdb_file
from kds_etl.warehouse.base import SqlError
from kds_etl.warehouse.local import connect, create_file
from kds_etl.warehouse.sql import parquet_sql, quote

# A BI tool's driver is often older than our DuckDB.
_READABLE_SINCE = "v1.0.0"
_TAKEN_AT = ("workspace", "export_taken_at")


def export(workspace: Workspace, tenant: Tenant, out: Path) -> int:
    """Replaces the file atomically, and returns the number of its tables. Its time is that of its rows."""
    import duckdb

    if duckdb_file(workspace.root, tenant.id).parents[1].resolve() in out.resolve().parents:
        raise UsageError(f"{out} is among the warehouses, which an export must not replace. Choose another folder.")
    require_whole(workspace, tenant)
    lake, folder = workspace.lake, f"{layout.transfers(tenant.id)}/{secrets.token_hex(8)}"
    try:
        # As a writer, so that no run commits between two tables on Redshift either.
        with workspace.warehouse(tenant) as warehouse:
            taken_at, keys = time.time(), dict[str, str]()
            for relation in sorted(r for r in warehouse.relations() if r.startswith("curated.")):
                found = warehouse.describe(relation)
                table = warehouse.storable(warehouse.sql_name(relation), found.columns if found else ())
                try:
                    warehouse.export(table, key := f"{folder}/{len(keys)}.parquet")
                except SqlError as error:
                    raise KdsEtlError(f"{relation} cannot be read, so {out.name} stays as it was: {error}") from error
                keys[relation.removeprefix("curated.")] = key
        out.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=out.parent, prefix=".") as beside, lake.reading([*keys.values()]) as paths:
            _write(new := Path(beside, "export.duckdb"), dict(zip(keys, paths, strict=True)), out.name)
            os.utime(new, (taken_at, taken_at))
            # What a program wrote to the last export must not be replayed into this one.
            out.with_name(f"{out.name}.wal").unlink(missing_ok=True)
            new.replace(out)
    except duckdb.Error as error:
        raise KdsEtlError(f"{out} could not be written: {error}") from error
    finally:
        lake.delete(lake.keys(folder))
    if tenant.export and out.resolve() == _own_path(workspace, tenant).resolve():
        workspace.ledger.notes.put(*_TAKEN_AT, tenant.id, taken_at)
    return len(keys)


def _write(path: Path, tables: dict[str, Path], file_name: str) -> None:
    """Views become tables, since they read staging. A name works with `curated.` and without, as in `query`."""
    create_file(path, _READABLE_SINCE)
    with closing(connect(path)) as db:
        for name, rows in tables.items():
            db.execute(f"create table main.{quote(name)} as from {parquet_sql([rows])}")
        # DuckDB names a database after its file, and cannot tell it from a schema of that name.
        if file_name.lower().partition(".")[0] != "curated":
            db.execute("create schema curated")
            for name in tables:
                db.execute(f"create view curated.{quote(name)} as from main.{quote(name)}")
        db.execute("checkpoint")


def refresh_export(workspace: Workspace, tenant: Tenant) -> None:
    """Writes the file that the tenant's `export` names."""
    export(workspace, tenant, _own_path(workspace, tenant))


def _own_path(workspace: Workspace, tenant: Tenant) -> Path:
    return workspace.root / Path(tenant.export or "").expanduser()


def due_for_export(workspace: Workspace, tenant_ids: Collection[str] | None, *, unattended: bool) -> list[Tenant]:
    """Those whose `export` lacks a change. Unless a person asked, also only once that file is old enough."""
    newest = time.time() - workspace.settings.min_seconds_between_exports * unattended
    tenants = (
        t for t in workspace.settings.tenants.values() if t.export and (tenant_ids is None or t.id in tenant_ids)
    )
    return [t for t in tenants if _written_at(workspace, t) < min(max(_changes(workspace, t)), newest)]


def seconds_overdue(workspace: Workspace, tenant: Tenant) -> float:
    """How long ago a table last changed, of those whose change the tenant's `export` lacks."""
    if not tenant.export:
        return 0
    written_at = _written_at(workspace, tenant)
    return max((time.time() - at for at in _changes(workspace, tenant) if at > written_at), default=0)


def _written_at(workspace: Workspace, tenant: Tenant) -> float:
    """A program that writes to the file makes it look newer than its rows, and a restore older."""
    if not (path := _own_path(workspace, tenant)).exists():
        return 0
    return min(path.stat().st_mtime, float(workspace.ledger.notes.get(*_TAKEN_AT, tenant.id) or 0))


def _changes(workspace: Workspace, tenant: Tenant) -> list[float]:
    states = load_states(workspace.ledger, tenant_id=tenant.id)
    times = [facts.changed_at for state in states for facts in state.table_facts.values()]
    times += [load_build(workspace.ledger, tenant.id).finished_at] * bool(times)
    return [other_change_at(workspace.ledger, tenant.id), *(at.replace(tzinfo=UTC).timestamp() for at in times)]

"""Tries each service that the settings name, and says how to mend what fails. No data is loaded or changed."""

import os
import secrets
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

from kds_etl.errors import KdsEtlError, pass_on_interrupt, root_message
from kds_etl.lake import layout
from kds_etl.pipeline.adapter import Adapter
from kds_etl.pipeline.recovery.assess import Assessment, assess
from kds_etl.pipeline.recovery.observe import Depth, Observer
from kds_etl.pipeline.registry import Registry
from kds_etl.pipeline.workspace import Workspace
from kds_etl.settings.models import EMBEDDED, Tenant
from kds_etl.settings.production import Redshift, is_postgresql, is_s3
from kds_etl.warehouse import duckdb_file
from kds_etl.warehouse.sql import Column, quote
from kds_etl.warehouse.state import stored_state

# No tenant's id starts with an underscore.
_NO_TENANT = "_doctor"
_DISK_FIX = "Check that its folder can be written and that the disk has room."
_WAREHOUSE_FIXES = {
    "duckdb": "Close any program that has the file open. "
    "If it is damaged, delete it. Each source's next run refills it.",
    "redshift": "Check host and database, and log in as the user that owns the tenant's schemas. "
    "If they are lost, run each source with --tenant.",
}


@dataclass(frozen=True)
class Finding:
    check: str
    status: Literal["ok", "warning", "failed"]
    message: str
    fix: str | None = None


def examine(registry: Registry, root: Path, try_dagster: Callable[[Workspace], str]) -> Iterator[Finding]:
    try:
        workspace = registry.open(root)
    except (KdsEtlError, OSError) as error:
        yield Finding("settings", "failed", str(error), "Correct that. The other checks need the settings.")
        return
    settings = workspace.settings
    yield Finding("settings", "ok", f"tenants: {len(settings.tenants)}")
    s3_fix = "Check the bucket's name, the AWS_* variables, and that the role may list, get, put and delete there."
    yield (lake := _try("lake", partial(_lake, workspace), s3_fix if is_s3(settings.lake) else _DISK_FIX))
    server_fix = "Check the `ledger` URL, PGPASSWORD, the network, and that the user may create tables there."
    fix = server_fix if is_postgresql(settings.ledger) else _DISK_FIX
    yield (ledger := _try("ledger", partial(_ledger, workspace), fix))
    if ledger.status == "ok":
        fix = "Check DAGSTER_HOME, its dagster.yaml, and the variables and database that this names."
        yield _try("Dagster", partial(try_dagster, workspace), fix)
    for engine in sorted({"duckdb", *(tenant.engine for tenant in settings.tenants.values())}):
        yield _try(f"models for {engine}", partial(_models, workspace, engine), "Correct the model that dbt names.")
    reachable = {EMBEDDED}
    for name, database in settings.redshift.items():
        login, *others = _redshift(workspace, name, database, has_lake=lake.status == "ok")
        yield from (login, *others)
        reachable |= {name} if login.status == "ok" else set()
    for tenant in settings.tenants.values() if lake.status == ledger.status == "ok" else ():
        fix = "Runs refuse this tenant's input until then. It waits in the lake."
        yield _try(f"history of {tenant.id}", partial(_history, workspace, registry, tenant), fix)
        if tenant.warehouse in reachable:
            probe = partial(_warehouse, workspace, registry, tenant)
            yield _try(f"warehouse of {tenant.id}", probe, _WAREHOUSE_FIXES[tenant.engine])
    local_inputs: list[str] = []
    for adapter in registry:
        yield from _source(workspace, adapter, local_inputs)
    yield from _local_parts(workspace, local_inputs)


def _try(check: str, probe: Callable[[], str], fix: str) -> Finding:
    try:
        return Finding(check, "ok", probe())
    except Exception as error:  # noqa: BLE001 - each library has its own, and the other checks must still run.
        pass_on_interrupt(error)
        return Finding(check, "failed", root_message(error).expandtabs(2), fix)


def _lake(workspace: Workspace) -> str:
    lake, folder = workspace.lake, f"{layout.transfers(_NO_TENANT)}/{secrets.token_hex(8)}"
    lake.put(key := f"{folder}/probe", b"probe")
    seen = lake.keys(folder), lake.get(key)
    lake.delete([key])
    if seen != ([key], b"probe"):
        raise KdsEtlError("An object that was written could not be listed and read back.")
    return f"{lake.url('')} can be written, listed, read and cleared"


def _ledger(workspace: Workspace) -> str:
    ledger = workspace.ledger
    with ledger.locks.hold("doctor"):
        ledger.notes.put(_NO_TENANT, "probe", "", True)
        ledger.notes.delete(_NO_TENANT, "probe")
    return f"{workspace.settings.ledger} can be written and locked"


def _models(workspace: Workspace, engine: str) -> str:
    project = workspace.project(engine)
    project.require_compiled()
    return f"{len(project.models)} models and {len(project.tests)} tests compile"


def _history(workspace: Workspace, registry: Registry, tenant: Tenant) -> str:
    for found in _assessments(workspace, registry, tenant, Depth.JOURNAL).values():
        if found.stop:
            raise KdsEtlError(found.stop)
    return "the ledger and the lake belong together"


def _warehouse(workspace: Workspace, registry: Registry, tenant: Tenant) -> str:
    holds = "its next run will create it"
    if tenant.engine != "duckdb" or duckdb_file(workspace.root, tenant.id).exists():
        with workspace.warehouse(tenant, read_only=True) as warehouse:
            state = stored_state(warehouse)
            holds = f"{len(state.relations if state else warehouse.relations())} tables and views"
    for source_type, found in _assessments(workspace, registry, tenant, Depth.REDSHIFT).items():
        if found.lacks_rows:
            raise KdsEtlError(f"It lacks the rows of {source_type} that the ledger says were loaded.")
    return holds


def _assessments(workspace: Workspace, registry: Registry, tenant: Tenant, depth: Depth) -> dict[str, Assessment]:
    observers = {a.source_type: Observer(workspace, a, tenant.id) for a in registry if tenant.uses(a.source_type)}
    return {name: assess(o.state(tenant.id), o.observe(tenant, None, depth)) for name, o in observers.items()}


def _redshift(workspace: Workspace, name: str, settings: Redshift, *, has_lake: bool) -> Iterator[Finding]:
    from kds_etl.warehouse.redshift.warehouse import RedshiftWarehouse

    def connected() -> closing[RedshiftWarehouse]:
        return closing(RedshiftWarehouse(settings, _NO_TENANT, lambda: workspace.lake))

    user = ""

    def log_in() -> str:
        nonlocal user
        with connected() as warehouse:
            user = warehouse.query("select cast(current_user as varchar(128))")[0][0].strip()
        return f"logged in as {user}"

    def may_create() -> str:
        with connected() as warehouse:
            rights = (f"has_database_privilege(current_database(), '{right}')" for right in ("create", "temp"))
            [(allowed,)] = warehouse.query(f"select {' and '.join(rights)}")
        if not allowed:
            raise KdsEtlError("The user may not create schemas, or temporary tables.")
        return "the user may create schemas and temporary tables"

    def round_trip() -> str:
        # Where runs load from, since Redshift's role is allowed the lake layer by layer.
        key = f"{layout.normalized_days(_NO_TENANT, _NO_TENANT)}/{secrets.token_hex(8)}.parquet"
        with connected() as warehouse:
            try:
                warehouse.export("(select cast(7 as integer) as n) as probe", key)
                warehouse.attach_parquet("etl_probe", [Column("n", "integer")], [key])
            finally:
                workspace.lake.delete([key])
            if warehouse.query("select n from etl_probe") != [(7,)]:
                raise KdsEtlError("A row that was unloaded did not come back.")
        return "a row went to the lake and back"

    login = f"user and {settings.password_env}" if settings.password_env else "the role's right to get credentials"
    yield (found := _try(f"redshift.{name}", log_in, f"Check host, port, database, the network, and {login}."))
    if found.status == "ok":
        grant = f"Run: grant create, temp on database {quote(settings.database)} to {quote(user)}"
        yield _try(f"redshift.{name} privileges", may_create, grant)
    if found.status == "ok" and has_lake:
        fix = "Attach `iam_role` to Redshift, let it read and write the lake, and keep the bucket in Redshift's region."
        yield _try(f"redshift.{name} UNLOAD and COPY", round_trip, fix)


def _source(workspace: Workspace, adapter: Adapter, local_inputs: list[str]) -> Iterator[Finding]:
    tenants, name = workspace.settings.tenants_using(adapter.source_type), adapter.source_type
    if tenants and (backlog := adapter.backlog):

        def waiting() -> str:
            if (found := backlog(workspace)).is_local:
                local_inputs.append(f"the input of {name}")
            return f"{found.count:,} waiting"

        fix = f"Check the queue or folder that the {name} settings name, and the right to read it."
        yield _try(f"{name} input", waiting, fix)
    for tenant in tenants:
        for probe in adapter.probes(workspace, tenant):
            yield _try(f"{name} of {tenant.id}, {probe.subject}", probe.run, probe.fix)


def _local_parts(workspace: Workspace, local_inputs: list[str]) -> Iterator[Finding]:
    """Mixing shared and local stores is right on one machine, and splits the data on two."""
    settings = workspace.settings
    if not is_postgresql(settings.ledger):
        local = ["the ledger and its locks"] * is_s3(settings.lake)
    else:
        local = local_inputs + ["the lake"] * (not is_s3(settings.lake))
        local += [f"the warehouse of {t.id}" for t in settings.tenants.values() if t.engine == "duckdb"]
        local += ["Dagster's runs"] * (not os.environ.get("DAGSTER_HOME"))
    if local:
        fix = "Stay on one machine, or move each of these to a shared service, as docs/deployment.md describes."
        yield Finding("several machines", "warning", f"Only this machine has {', '.join(local)}.", fix)

"""Runs the sample in two scratch workspaces with the shipped models, compares them, and removes what it made."""

import json
import secrets
import shutil
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any

from kds_etl.demo import brink
from kds_etl.demo.scenario import Kitchen
from kds_etl.errors import KdsEtlError, pass_on_interrupt, root_message
from kds_etl.identity import Trigger
from kds_etl.lake import Lake, layout
from kds_etl.lake.delta import Delta
from kds_etl.ledger.records import Partition
from kds_etl.operations.doctor import Finding
from kds_etl.operations.export import export
from kds_etl.operations.template import create_workspace
from kds_etl.pipeline.adapter import Adapter, IntakeRequest
from kds_etl.pipeline.intake.attempts import run_intake
from kds_etl.pipeline.readers import read_rows, reading
from kds_etl.pipeline.recovery.planning import pending_partitions
from kds_etl.pipeline.runner import PartitionRun, RunRequest
from kds_etl.pipeline.trace import Ticket
from kds_etl.pipeline.workspace import Workspace
from kds_etl.proof import sample
from kds_etl.report.page import write_report
from kds_etl.settings.loading import SETTINGS_FILE
from kds_etl.sources.kds_cdc.scaffold import declare_table
from kds_etl.sources.registry import REGISTRY
from kds_etl.warehouse.base import failed_statement
from kds_etl.warehouse.local import workbench
from kds_etl.warehouse.redshift.warehouse import RedshiftWarehouse
from kds_etl.warehouse.sql import names, parquet_sql

Step = tuple[str, Callable[[], str]]
_FIX = "If a right is missing, grant it. Otherwise this release cannot run on this cluster: report the text above."


def prove(workspace: Workspace, name: str) -> Iterator[Finding]:
    """For the database of `[redshift.NAME]`. It stops at the first step that fails."""
    own = sample.kitchen(f"doctor-{secrets.token_hex(4)}")
    # Redshift's role may read and write there.
    prefix = layout.transfers(own.tenant_id)
    with tempfile.TemporaryDirectory() as folder, brink.serving([own]) as brink_url:
        trial = _Trial(workspace, name, own, Path(folder), sample.tenant_settings(own, brink_url), prefix)
        try:
            for step in trial.steps():
                yield (finding := _attempt(name, step))
                if finding.status != "ok":
                    break
        finally:
            cleared = _attempt(name, ("cleaning up", trial.clean_up))
    yield cleared


def _attempt(name: str, step: Step) -> Finding:
    check = f"redshift.{name} proof, {step[0]}"
    try:
        return Finding(check, "ok", step[1]())
    except Exception as error:  # noqa: BLE001 - whatever it is, it is the result.
        pass_on_interrupt(error)
        statement = f"\nThe statement:\n{sql}" if (sql := failed_statement(error)) else ""
        return Finding(check, "failed", (str(error) or root_message(error)) + statement, _FIX)


class _Trial:
    def __init__(self, workspace: Workspace, name: str, own: Kitchen, folder: Path, tenant: str, prefix: str) -> None:
        self._real, self._database, self._own, self._prefix = workspace, workspace.settings.redshift[name], own, prefix
        self._folder, self._tenant_settings, self._id = folder, tenant, own.tenant_id

    def steps(self) -> Iterator[Step]:
        yield "compiling", self._compile
        for day in self._own.orders:
            for workspace in self._both:
                sample.drop_input(workspace, self._own, day)
            for source in "kds_cdc", "file_drop", "brink_pos":
                yield f"{source} on {day}", partial(self._load, REGISTRY[source], day)
        yield "tables and views", self._compare_models
        yield "published files", partial(self._compare_files, "files", self._published_keys)
        yield "Delta tables", partial(self._compare_files, "Delta table", self._delta_keys)
        yield "trace, export, the Python call and the report", self._compare_readers

    def clean_up(self) -> str:
        lake = self._real.lake
        lake.delete(lake.keys(self._prefix))
        with closing(RedshiftWarehouse(self._database, self._id, lambda: lake)) as warehouse:
            return f"removed {', '.join([*warehouse.drop_schemas(), lake.url(self._prefix)])}"

    def _compile(self) -> str:
        create_workspace(root := self._folder / "local")
        first = f"first_business_date = {min(self._own.orders)}\n"
        (root / SETTINGS_FILE).write_text(first + self._tenant_settings, encoding="utf-8")
        declare_table(
            local := REGISTRY.open(root), sample.TYPES_TABLE, sample.TYPES_TABLE, ["id"], sample.TYPED_COLUMNS
        )
        values = {f"redshift.main.{key}": value for key, value in self._database.model_dump(exclude_none=True).items()}
        values |= {"lake": self._real.lake.url(self._prefix), "warehouse": "main"}
        on_redshift = "".join(f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in values.items())
        root = Path(shutil.copytree(root, self._folder / "remote"))
        (root / SETTINGS_FILE).write_text(first + on_redshift + self._tenant_settings, encoding="utf-8")
        self._both = (local, remote := REGISTRY.open(root))
        remote.project("redshift").require_compiled()
        return f"the shipped models, for the scratch tenant {self._id}"

    def _load(self, adapter: Adapter, day: date) -> str:
        for workspace in self._both:
            run_intake(workspace, adapter, IntakeRequest())
            pulled = [Partition(adapter.source_type, self._id, day)]
            for partition in pending_partitions(workspace, adapter) if adapter.intake else pulled:
                run = PartitionRun(workspace, adapter, partition, RunRequest(Trigger.CLI, "doctor", pull=True))
                run.run_all()
                if faults := run.errors + [package.reason for package in workspace.ledger.packages.unresolved()]:
                    raise KdsEtlError(faults[0])
        return "all five stages"

    def _compare_models(self) -> str:
        models = self._both[0].project().models
        for model in models:
            select = f"select {names(c.name for c in model.columns if c.name != '_etl_batch_id')} from {model.name}"
            _require_same(select, *(read_rows(w, w.settings.tenant(self._id), select)[1] for w in self._both))
        return f"{len(models)} have the same rows as on DuckDB"

    def _compare_files(self, kind: str, keys_of: Callable[[Lake, str], list[str]]) -> str:
        tables = [model.name for model in self._both[0].project().models if not model.is_view]
        for table in tables:
            both = (_rows_in(workspace.lake, keys_of(workspace.lake, table)) for workspace in self._both)
            _require_same(f"the {kind} of {table}", *both)
        return f"{len(tables)} tables have the same rows as from DuckDB"

    def _published_keys(self, lake: Lake, table: str) -> list[str]:
        return lake.keys(layout.published(table, self._id))

    def _delta_keys(self, lake: Lake, table: str) -> list[str]:
        """Those that its newest version lists."""
        delta = Delta(lake, layout.delta(table, self._id), self._real.settings.retention.keep_delta_hours)
        return [f"{delta.folder}/{path}" for path in delta.paths()]

    def _compare_readers(self) -> str:
        ticket_id = str(next(t.id for orders in self._own.orders.values() for o in orders for t in o.tickets))
        found = []
        for workspace in self._both:
            tenant = workspace.settings.tenant(self._id)
            steps = REGISTRY["kds_cdc"].trace(Ticket(workspace, tenant, ticket_id, None))
            figures = write_report(workspace, tenant, None, workspace.root / "report.html")
            tables = export(workspace, tenant, workspace.root / "export.duckdb")
            with reading(workspace, tenant) as warehouse:
                tickets = warehouse.read_arrow("select ticket_id, fired_at, ticket_seconds from kds_tickets")
            rows = (tuple(row.values()) for row in tickets.to_pylist())
            found.append([*((step.summary,) for step in steps), (figures.days_with_data, tables), *rows])
        _require_same("what they read", *found)
        return "they work"


def _rows_in(lake: Lake, keys: list[str]) -> list[tuple[Any, ...]]:
    """As text, since a time is published so from Redshift."""
    with workbench(lake) as db, lake.reading(keys) as paths:
        select = f"select columns(* exclude (_etl_batch_id))::varchar from {parquet_sql(paths)}"
        return db.execute(select).fetchall() if paths else []


def _require_same(subject: str, *both: Iterable[Sequence[Any]]) -> None:
    """The engines round a percentile differently."""
    local, remote = (
        Counter(tuple(f"{value:.9g}" if isinstance(value, float) else value for value in row) for row in rows)
        for rows in both
    )
    if local != remote:
        only_local, only_remote = next(iter(local - remote), None), next(iter(remote - local), None)
        raise KdsEtlError(f"The engines differ on {subject}\nOnly DuckDB: {only_local}\nOnly Redshift: {only_remote}")

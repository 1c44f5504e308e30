"""The long-lived processes of `run --follow`, and what each of them can be asked to do. Tasks return lines to show."""

import gc
import multiprocessing
import os
import time
from concurrent.futures import ProcessPoolExecutor
from datetime import date
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from kds_etl.identity import Trigger
from kds_etl.lake import delta
from kds_etl.ledger.records import Batch, Counts, Partition
from kds_etl.operations.export import refresh_export
from kds_etl.pipeline.adapter import StageResult
from kds_etl.pipeline.runner import RunRequest
from kds_etl.sources.registry import REGISTRY
from kds_etl.warehouse.local import workbench
from kds_etl.workers.children import exit_with_parent
from kds_etl.workers.launcher import run_partition, user_name

if TYPE_CHECKING:
    from kds_etl.workers.dagster_link import DagsterLink

# A process is then replaced, which bounds whatever a library may leak.
_TASKS_PER_PROCESS = 5000


def new_pool(size: int) -> ProcessPoolExecutor:
    return ProcessPoolExecutor(
        size, multiprocessing.get_context("spawn"), _start, max_tasks_per_child=_TASKS_PER_PROCESS
    )


def _start() -> None:
    """A signal to the whole group is left to the parent, and the process never outlives it."""
    os.setsid()
    exit_with_parent()
    collect_seldom()


def collect_seldom() -> None:
    """What was imported never becomes garbage, and a run makes little."""
    gc.freeze()
    gc.set_threshold(50_000)


def warm_up(root: Path) -> None:
    import pyarrow.compute
    import pyarrow.parquet  # noqa: F401

    workspace = REGISTRY.open(root)
    workspace.project()
    delta.warm_up()
    with workbench(workspace.lake):
        pass


def load(root: Path, partition: Partition) -> tuple[list[str], str | None]:
    """Also returns the error, if the run failed."""
    counts, lines, started = Counts(), list[str](), time.monotonic()

    def observe(batch: Batch, result: StageResult) -> None:
        nonlocal counts
        counts = sum(result.counts.values(), counts)
        lines.extend(f"Warning ({batch.tenant_id}): {warning}" for warning in result.warnings)

    request, subject = RunRequest(Trigger.CLI, user_name()), f"{partition.tenant_id} {partition.business_date}"
    if error := run_partition(REGISTRY.open(root), REGISTRY[partition.source_type], partition, request, observe):
        return [*lines, f"Error: {subject}: {error}"], error
    return [*lines, f"{subject}: {str(counts) or 'done'} in {time.monotonic() - started:.1f} s"], None


@cache
def _dagster(root: Path) -> "DagsterLink":
    from kds_etl.workers.dagster_link import DagsterLink

    return DagsterLink(REGISTRY, REGISTRY.open(root))


def report(root: Path, source_type: str, tenant_id: str, ran: set[date]) -> list[str]:
    _dagster(root).report(REGISTRY.open(root), source_type, tenant_id, ran)
    return []


def build_models(root: Path, tenant_id: str) -> list[str]:
    error = _dagster(root).build_models(REGISTRY.open(root), tenant_id, user_name())
    return [f"Error: {tenant_id} dbt: {error}" if error else f"{tenant_id}: dbt built the ordinary models"]


def write_export(root: Path, tenant_id: str) -> list[str]:
    workspace = REGISTRY.open(root)
    refresh_export(workspace, workspace.settings.tenant(tenant_id))
    return []


def keep_in_bounds(root: Path) -> list[str]:
    from kds_etl.orchestration.retention import apply_retention

    workspace, lines = REGISTRY.open(root), list[str]()
    apply_retention(workspace, REGISTRY, _dagster(root).instance, workspace.settings.retention, None, lines.append)
    return lines

"""What batches of 20 changes cost in CPU, on disk, and when they are reprocessed."""

import time
from datetime import timedelta
from pathlib import Path
from statistics import median
from unittest import mock

from benchmarks.harness import KDS_ETL, measure, new_workspace, run_chosen, run_product
from benchmarks.workload import change_lines
from kds_etl.ledger.records import utc_now
from kds_etl.operations import compaction
from kds_etl.orchestration.definitions import build_definitions
from kds_etl.orchestration.instance import open_instance
from kds_etl.orchestration.partitions import partition_key, sync_tenants
from kds_etl.pipeline.adapter import IntakeRequest
from kds_etl.pipeline.intake.attempts import run_intake
from kds_etl.pipeline.recovery.planning import pending_partitions
from kds_etl.sources.registry import REGISTRY
from kds_etl.workers import processes

BATCHES, CHANGES, REPORTED_TOGETHER = 300, 20, 100
CDC = REGISTRY["kds_cdc"]


def kilobytes(folder: Path) -> float:
    """As the disk counts them. SQLite's logs are of a bounded size."""
    paths = (path for path in folder.rglob("*") if not path.name.endswith(("-wal", "-shm")))
    return sum(path.lstat().st_blocks for path in paths) / 2


def take_in(root: Path, lines: list[str]) -> None:
    (root / "data/queue").mkdir(exist_ok=True)
    (root / "data/queue/changes").write_text("\n".join(lines))
    run_intake(REGISTRY.open(root), CDC, IntakeRequest())


def stream(root: Path, lines: list[str]) -> list[float]:
    """What the processes of `--follow` do, all in this one. Returns the CPU seconds of each stretch, for a batch."""
    stretch, seconds = CHANGES * REPORTED_TOGETHER, []
    processes.collect_seldom()
    for first in range(0, len(lines), stretch):
        started = time.process_time()
        for start in range(first, first + stretch, CHANGES):
            take_in(root, lines[start : start + CHANGES])
            [partition] = pending_partitions(REGISTRY.open(root), CDC)
            if error := processes.load(root, partition)[1]:
                raise SystemExit(error)
        processes.report(root, "kds_cdc", "acme", set())
        seconds.append((time.process_time() - started) / REPORTED_TOGETHER)
    return seconds


def reprocess(root: Path) -> float:
    return median(measure([KDS_ETL, "run", "kds_cdc", "--reset"], root).seconds for _ in range(3))


def follow(scratch: Path) -> None:
    lines = change_lines(BATCHES * CHANGES, "acme")[: BATCHES * CHANGES]
    (scratch / "all").mkdir()
    (scratch / "all/changes").write_text("\n".join(lines))
    run_product(one := new_workspace(scratch), scratch / "all")
    print(f"A warm batch of {CHANGES} changes: {median(stream(many := new_workspace(scratch), lines)):.2f} CPU s")
    seconds = reprocess(many)
    print(
        f"Reprocessing {BATCHES} of them: {seconds:.1f} s, {seconds / reprocess(one):.1f} times one batch of them all"
    )
    with mock.patch.object(compaction, "utc_now", return_value=utc_now() + timedelta(days=3)):
        list(compaction.compact(REGISTRY.open(many), "kds_cdc", "acme", 2))
    for root in one, many:
        compaction.clear_delta_versions(REGISTRY.open(root), "acme", keep_hours=0)
    parts = {part.name: kilobytes(part) - kilobytes(one / "data" / part.name) for part in (many / "data").glob("*/")}
    parts["ledger"] = kilobytes(many / "data") - kilobytes(one / "data") - sum(parts.values())
    listed = ", ".join(f"{name} {size / BATCHES:.1f}" for name, size in parts.items() if size > BATCHES / 10)
    print(f"What each leaves once compacted: {sum(parts.values()) / BATCHES:.0f} KB ({listed})")


def sensor_run(scratch: Path) -> None:
    root, lines, sizes = new_workspace(scratch), change_lines(21 * CHANGES, "acme"), []
    job, workspace = build_definitions(root, REGISTRY).resolve_job_def("kds_cdc"), REGISTRY.open(root)
    for start in range(0, 21 * CHANGES, CHANGES):
        take_in(root, lines[start : start + CHANGES])
        [partition] = pending_partitions(workspace, CDC)
        with open_instance(workspace) as instance:
            sync_tenants(instance, workspace, ["kds_cdc"])
            quiet = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}
            job.execute_in_process(quiet, instance, partition_key(partition))
        sizes.append(kilobytes(root / "data/dagster"))
    print(f"What a run of the source's job leaves in Dagster: {(sizes[-1] - sizes[0]) / 20:.0f} KB")


if __name__ == "__main__":
    run_chosen(follow, sensor_run)

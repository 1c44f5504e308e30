"""How soon a queued change is published, what an idle sensor tick costs, and how fast the small commands are."""

import argparse
import os
import tempfile
import time
from collections.abc import Sequence
from datetime import UTC, timedelta
from pathlib import Path
from statistics import median, quantiles

import dagster as dg
import sqlalchemy as sa

from benchmarks.harness import KDS_ETL, free_port, measure, middle, new_workspace, started, wait_until
from benchmarks.workload import change_lines
from kds_etl.identity import Stage
from kds_etl.ledger import tables
from kds_etl.ledger.records import utc_now
from kds_etl.orchestration.definitions import build_definitions
from kds_etl.orchestration.instance import open_instance
from kds_etl.pipeline.recovery.planning import pending_partitions
from kds_etl.pipeline.recovery.state import SourceState, save_state
from kds_etl.pipeline.recovery.versions import current_versions
from kds_etl.sources.kds_cdc import messages
from kds_etl.sources.registry import REGISTRY

FILES_PER_SECOND, CHANGES_PER_FILE = 10, 20
CDC = REGISTRY["kds_cdc"]


def resident_mb(pid: int) -> float:
    """Of a process and its children."""
    try:
        tasks = Path(f"/proc/{pid}/task").iterdir()
        children = [child for task in tasks for child in (task / "children").read_text().split()]
        pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
    except (FileNotFoundError, ProcessLookupError):
        # A thread or a run ended meanwhile. Only medians of the samples are used.
        return 0
    return pages * os.sysconf("SC_PAGE_SIZE") / 2**20 + sum(resident_mb(int(child)) for child in children)


def stream(scratch: Path, tenants: Sequence[str], command: Sequence[str], seconds: int) -> str:
    """200 changes a second, in turn to each tenant. A change is published when its last batch has finished."""
    root = new_workspace(scratch, tenants)
    workspace, queue, files = REGISTRY.open(root), root / "data/queue", seconds * FILES_PER_SECOND
    each = [change_lines(files * CHANGES_PER_FILE // len(tenants) + 1, tenant) for tenant in tenants]
    lines = [line for turn in zip(*each, strict=True) for line in turn]
    queue.mkdir()

    def send(name: str, chosen: Sequence[str]) -> None:
        (queue / f"{name}.part").write_text("\n".join(chosen))
        (queue / f"{name}.part").rename(queue / name)

    def caught_up() -> bool:
        return not any(queue.iterdir()) and not pending_partitions(workspace, CDC)

    queued_at, memory = {}, []
    with started(root, *command) as pid:
        send("warm-up", lines[: len(tenants)])
        wait_until(caught_up)
        begin, lines = time.time(), lines[len(tenants) :]
        for n in range(files):
            time.sleep(max(0, begin + n / FILES_PER_SECOND - time.time()))
            queued_at[str(n)] = time.time()
            send(str(n), lines[n * CHANGES_PER_FILE : (n + 1) * CHANGES_PER_FILE])
            if n % FILES_PER_SECOND == 0:
                memory.append(resident_mb(pid))
        wait_until(caught_up)
    delays = []
    for tenant in tenants:
        published = workspace.ledger.batches(tenant, stage=Stage.CURATED_TO_S3, status="succeeded")
        done = {
            raw: batch.finished_at.replace(tzinfo=UTC).timestamp()
            for batch in published
            for raw in batch.details["raw_batches"]
        }
        for raw in workspace.ledger.checkpoints.raw_batches("kds_cdc", tenant):
            names = [name for key in raw.files for name in messages.read(workspace.lake, key)["origin"].to_pylist()]
            delays += [done[raw.batch_id] - queued_at[name] for name in names if name in queued_at]
    if len(delays) != files * CHANGES_PER_FILE:
        raise SystemExit(f"{len(delays)} of {files * CHANGES_PER_FILE} changes arrived.")
    quarter = len(memory) // 4
    early, late = median(memory[quarter : 2 * quarter]), median(memory[-quarter:])
    growth = f"{early:,.0f} MB in the second quarter of the stream, {late:,.0f} MB in the last"
    return f"median {median(delays):.1f} s, p95 {quantiles(delays, n=20)[-1]:.1f} s; {growth}"


def with_a_year_of_history(scratch: Path, tenants: Sequence[str]) -> Path:
    """The ledger has a finished batch of each stage for each tenant and day."""
    now = utc_now()
    root = new_workspace(scratch, tenants, str(now.date() - timedelta(days=365)))
    workspace, raw_batches, batches = REGISTRY.open(root), [], []
    for tenant in workspace.settings.tenants.values():
        versions = current_versions(workspace, CDC, tenant, workspace.project())
        save_state(workspace.ledger, SourceState(source_type="kds_cdc", tenant_id=tenant.id, versions=versions))
        for at in (now - timedelta(days=n) for n in range(364, -1, -1)):
            shared = {"source_type": "kds_cdc", "tenant_id": tenant.id, "business_date": at.date()}
            raw_batches.append(shared | {"batch_id": f"{tenant.id}{at}", "number": len(batches), "size": 1})
            shared |= dict.fromkeys(("ingestion_mode", "company_id", "trigger", "requested_by"), "benchmark")
            shared |= {"status": "succeeded", "started_at": at, "finished_at": at, "counts": {}, "details": {}}
            batches += [shared | {"batch_id": f"{tenant.id}{at}{stage}", "stage": stage} for stage in Stage]
    with workspace.ledger.engine.begin() as connection:
        connection.execute(sa.insert(tables.raw_batches), raw_batches)
        connection.execute(sa.insert(tables.batches), batches)
    return root


def idle_tick(root: Path) -> float:
    definitions, times = build_definitions(root, REGISTRY), []
    sensor = definitions.resolve_sensor_def("kds_cdc_sensor")
    with open_instance(REGISTRY.open(root)) as instance:
        for _ in range(6):
            with dg.build_sensor_context(
                instance=instance, definitions=definitions, resources={"queue": definitions.resources["queue"]}
            ) as context:
                begin = time.perf_counter()
                if sensor.evaluate_tick(context).run_requests:
                    raise SystemExit("The sensor was not idle.")
                times.append(time.perf_counter() - begin)
    return median(times[1:])


def main(scratch: Path, seconds: int) -> None:
    follow = ("run", "kds_cdc", "--follow")
    for count in 1, 40, 200:
        print(
            f"--follow, {count} tenants:", stream(scratch, [f"t{n}" for n in range(count)], follow, seconds), flush=True
        )
    print("The sensor, one tenant:", stream(scratch, ["acme"], ("dev", "--port", free_port()), seconds), flush=True)
    root = with_a_year_of_history(scratch, [f"t{n}" for n in range(200)])
    print(f"An idle sensor tick, 200 tenants and a year: {idle_tick(root):.2f} s")
    for command in (["--help"], ["status"], ["query", "--tenant", "t0", "select count(*) from station_performance"]):
        print(f"{command[0]}, there:", middle([measure([KDS_ETL, *command], root, (0, 1)) for _ in range(5)]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=60, help="how long each stream lasts")
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder), parser.parse_args().seconds)

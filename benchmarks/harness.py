"""What the benchmarks share: timing whole processes, and workspaces whose models are compiled."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import median

KDS_ETL = str(Path(sys.executable).with_name("kds-etl"))
NO_TELEMETRY = {"DO_NOT_TRACK": "1", "DAGSTER_DISABLE_TELEMETRY": "1", "RUNTIME__DLTHUB_TELEMETRY": "false"}

# A process starts with its parent's peak memory, so the parent must be a small one.
_TIMER = """
import os, sys, time
started = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[2], sys.argv[2:], os.environ), 0)
print(time.perf_counter() - started, usage.ru_maxrss, file=open(sys.argv[1], "w"))
sys.exit(os.waitstatus_to_exitcode(status))
"""


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_mb: float
    output: str = ""

    def __add__(self, later: "Run") -> "Run":
        return Run(self.seconds + later.seconds, max(self.peak_mb, later.peak_mb))

    def __str__(self) -> str:
        return f"{self.seconds:6.2f} s {self.peak_mb:6,.0f} MB"


def measure(command: Sequence[str | Path], folder: Path, statuses: Sequence[int] = (0,)) -> Run:
    # Or what the last command left unwritten would be flushed in this one's time.
    os.sync()
    with tempfile.NamedTemporaryFile("r") as figures:
        timed = [sys.executable, "-S", "-c", _TIMER, figures.name, *command]
        done = subprocess.run(timed, cwd=folder, capture_output=True, text=True, env=os.environ | NO_TELEMETRY)
        if done.returncode not in statuses:
            raise SystemExit(f"{command} failed:\n{done.stdout}{done.stderr}")
        seconds, peak_kb = map(float, figures.read().split())
    return Run(seconds, peak_kb / 1024, done.stdout)


def middle(runs: Sequence[Run]) -> Run:
    """The median time, and the highest peak."""
    return Run(median(run.seconds for run in runs), max(run.peak_mb for run in runs))


def new_workspace(scratch: Path, tenants: Sequence[str] = ("acme",), first_date: str = "2026-01-01") -> Path:
    """Each tenant owns the database of its name. The peer's dbt project is parsed beforehand too."""
    if not (template := scratch / "template").exists():
        measure([KDS_ETL, "init", template], scratch)
        measure([KDS_ETL, "compile"], template)
    folder = shutil.copytree(template, Path(tempfile.mkdtemp(dir=scratch), "workspace"))
    tables = (f'[tenants.{t}]\ntimezone = "America/Chicago"\nkds_cdc.databases = ["{t}"]\n' for t in tenants)
    (folder / "kds_etl.toml").write_text(f"first_business_date = {first_date}\n" + "".join(tables))
    return folder


def run_product(workspace: Path, changes: Path) -> Run:
    shutil.copytree(changes, workspace / "data/queue", copy_function=os.link, dirs_exist_ok=True)
    return measure([KDS_ETL, "run", "kds_cdc"], workspace)


def run_chosen(*measures: Callable[[Path], None]) -> None:
    """Those that the command line names, or all. Each gets an empty folder."""
    by_name = {function.__name__: function for function in measures}
    for name in sys.argv[1:] or by_name:
        with tempfile.TemporaryDirectory() as folder:
            by_name[name](Path(folder))
        sys.stdout.flush()


def wait_until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + 300
    while not condition():
        if time.monotonic() > deadline:
            raise SystemExit("The pipeline did not catch up.")
        time.sleep(0.5)


@contextmanager
def started(root: Path, *arguments: str) -> Iterator[int]:
    with (root / "log").open("w") as log:
        process = subprocess.Popen(
            [KDS_ETL, *arguments], cwd=root, stdout=log, stderr=log, env=os.environ | NO_TELEMETRY
        )
    try:
        yield process.pid
    finally:
        process.terminate()
        process.wait()


def free_port() -> str:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return str(server.getsockname()[1])

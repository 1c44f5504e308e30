"""What the benchmarks share: timing whole processes, and workspaces whose models are compiled."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median

KDS_ETL = str(Path(sys.executable).with_name("kds-etl"))
NO_TELEMETRY = {"DO_NOT_TRACK": "1", "DAGSTER_DISABLE_TELEMETRY": "1", "RUNTIME__DLTHUB_TELEMETRY": "false"}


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
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        started = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, stdout=output, stderr=errors, env=os.environ | NO_TELEMETRY)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        output.seek(0)
        errors.seek(0)
        if os.waitstatus_to_exitcode(status) not in statuses:
            raise SystemExit(f"{command} failed:\n{output.read()}{errors.read()}")
        return Run(seconds, usage.ru_maxrss / 1024, output.read())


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

"""Times normalize_load on one 20 MB GetOrders reply, against lxml parsing it and doing nothing more.

Each runs in a process of its own. Seconds are of CPU, on all threads, so that other work on the machine matters less.
Exits with 1 beyond 5 s or 500 MB.
"""

import multiprocessing
import resource
import sys
import tempfile
import time
from datetime import date
from pathlib import Path

from kds_etl.demo import brink
from kds_etl.demo.scenario import Kitchen
from kds_etl.identity import Stage, Trigger
from kds_etl.ledger.records import Partition
from kds_etl.operations.template import create_workspace
from kds_etl.pipeline.runner import PartitionRun, RunRequest
from kds_etl.sources.registry import REGISTRY
from kds_etl.sources.synthetic_kds.simulation import Restaurant, simulate_day

DAY = date(2026, 3, 5)
# Order ids allow 9,999 a day, so the reply holds two simulated days.
SIMULATED_DAYS, ORDERS_PER_DAY = (DAY, date(2026, 3, 12)), 7700
MOST_SECONDS, MOST_MEGABYTES = 5, 500
SETTINGS = """first_business_date = 2026-01-01
[tenants.acme]
timezone = "UTC"
[tenants.acme.brink_pos]
url = "{url}"
access_token_env = "{access}"
location_token_env = {{ 1 = "{location}" }}
kitchen_times = false
"""


def partition_run(root: Path) -> PartitionRun:
    request = RunRequest(Trigger.CLI, "benchmark", pull=True)
    return PartitionRun(REGISTRY.open(root), REGISTRY["brink_pos"], Partition("brink_pos", "acme", DAY), request)


def pull(root: Path) -> None:
    restaurant = Restaurant("1", "UTC", ORDERS_PER_DAY)
    orders = [order for day in SIMULATED_DAYS for order in simulate_day(restaurant, day)]
    kitchen = Kitchen("acme", "Busy", restaurant, {DAY: orders})
    create_workspace(root)
    with brink.serving([kitchen]) as url:
        variables = {"access": brink.ACCESS_VARIABLE, "location": brink.location_variable(kitchen)}
        (root / "kds_etl.toml").write_text(SETTINGS.format(url=url, **variables))
        partition_run(root).run(Stage.EXTRACT_RAW)


def reply_in(root: Path) -> Path:
    return next(root.glob("data/lake/raw/**/GetOrders-*.xml"))


def parse_only(root: Path) -> tuple[float, float, str]:
    from lxml import etree

    started = time.process_time()
    etree.parse(reply_in(root))
    return time.process_time() - started, peak_megabytes(), "a tree"


def normalize(root: Path) -> tuple[float, float, str]:
    run = partition_run(root)
    started = time.process_time()
    [(_, result)] = run.run(Stage.NORMALIZE_LOAD)
    return time.process_time() - started, peak_megabytes(), f"{sum(result.rows.values()):,} rows"


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool,
    ):
        root = Path(folder)
        pool.apply(pull, [root])
        print(f"A reply of {reply_in(root).stat().st_size / 1e6:.1f} MB")
        measured = {work.__name__: pool.apply(work, [root]) for work in (parse_only, normalize)}
    for name, (seconds, megabytes, made) in measured.items():
        print(f"{name:<11}{seconds:5.2f} s {seconds / measured['parse_only'][0]:5.1f}x {megabytes:5.0f} MB  {made}")
    seconds, megabytes, _ = measured["normalize"]
    sys.exit(seconds > MOST_SECONDS or megabytes > MOST_MEGABYTES)


if __name__ == "__main__":
    main()

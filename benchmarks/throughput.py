"""A million changes through the product, dlt plus dbt, and the floor."""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

import duckdb

from benchmarks.harness import Run, measure, middle, new_workspace, run_product
from benchmarks.workload import MILLION, write_changes

HERE = Path(__file__).parent.resolve()
# For each curated table, the columns on which the product and the peer must agree.
COMPARED = {
    "kds_stations": "location_id, station_id, name, kind, target_seconds",
    "kds_tickets": "location_id, ticket_id, station_id, fired_at, bumped_at, service_date, status, ticket_seconds",
    "kds_ticket_items": "location_id, ticket_item_id, name, quantity, unit_price, note, done_at, service_date",
    "kds_ticket_history": "location_id, ticket_id, version, is_deleted, changed_at, service_date",
}
FLOOR_COMPARED = "location_id, {id}, fired_at, bumped_at"


def digest(database: Path | None, relation: str, columns: str) -> tuple[int, int]:
    as_text = ", ".join(f"{name}::varchar" for name in columns.split(", "))
    with duckdb.connect(database or ":memory:") as db:
        return db.execute(f"select count(*), sum(hash({as_text})) from {relation}").fetchall()[0]


def published(workspace: Path, table: str) -> str:
    return f"read_parquet('{workspace}/data/lake/curated/{table}/**/*.parquet', hive_partitioning = false)"


def compare(scratch: Path, peer_bin: Path, repeats: int) -> None:
    write_changes(changes := scratch / "million", MILLION)
    shutil.copytree(HERE / "peer", parsed := scratch / "peer")
    measure([peer_bin / "dbt", "parse"], parsed)
    runs: dict[str, list[Run]] = {"kds_etl": [], "dlt": [], "dbt": [], "floor": []}
    for _ in range(repeats):
        workspace, other = new_workspace(scratch), shutil.copytree(parsed, scratch / "other")
        (other / "queue").symlink_to(changes)
        runs["kds_etl"].append(run_product(workspace, changes))
        runs["dlt"].append(measure([peer_bin / "python", "load.py"], other))
        runs["dbt"].append(measure([peer_bin / "dbt", "build"], other))
        runs["floor"].append(measure([sys.executable, HERE / "floor.py"], other))
        pairs = [(table, columns, "peer", f"curated.{table}", columns) for table, columns in COMPARED.items()]
        pairs.append(
            ("kds_tickets", FLOOR_COMPARED.format(id="ticket_id"), "floor", "tickets", FLOOR_COMPARED.format(id="id"))
        )
        for table, ours, name, relation, theirs in pairs:
            if digest(None, published(workspace, table), ours) != digest(other / f"{name}.duckdb", relation, theirs):
                raise SystemExit(f"The product and the {name} disagree on {table}.")
        shutil.rmtree(other)
        shutil.rmtree(workspace)
        print("  ".join(f"{name} {measured[-1].seconds:.2f}" for name, measured in runs.items()), flush=True)
    runs["dlt + dbt"] = [load + build for load, build in zip(runs["dlt"], runs["dbt"], strict=True)]
    ours = middle(runs["kds_etl"])
    print(f"A million changes, median of {repeats}. The answers agree.")
    for name, measured in runs.items():
        print(f"  {name:<10} {middle(measured)}  {middle(measured).seconds / ours.seconds:.2f} times kds_etl")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer_bin", type=Path, help="the bin folder of an environment with requirements-dlt.txt")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        compare(Path(folder), arguments.peer_bin.absolute(), arguments.repeats)

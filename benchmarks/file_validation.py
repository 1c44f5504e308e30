"""Times `kds-etl validate` against Frictionless on one file of Toast orders, with the same rules."""

import argparse
import json
import random
import sys
import tempfile
from datetime import datetime, timedelta
from pathlib import Path

from benchmarks.harness import KDS_ETL, measure

HEADER = "Location,Order #,Opened,# of Guests,Server,Table,Discount Amount,Amount,Tax,Tip,Gratuity"
BAD_ROW_EVERY = 10_000
REQUIRED = {"required": True}
# The rules of the shipped toast_orders contract.
SCHEMA = {
    "fields": [
        {"name": "Location", "type": "string"},
        {"name": "Order #", "type": "string", "constraints": REQUIRED},
        {"name": "Opened", "type": "datetime", "format": "%m/%d/%y %I:%M %p", "constraints": REQUIRED},
        {"name": "# of Guests", "type": "integer", "constraints": {"minimum": 0}},
        {"name": "Server", "type": "any"},
        {"name": "Table", "type": "any"},
        {"name": "Discount Amount", "type": "number"},
        {"name": "Amount", "type": "number", "constraints": REQUIRED},
        *({"name": name, "type": "number"} for name in ("Tax", "Tip", "Gratuity")),
    ],
    "primaryKey": ["Location", "Order #", "Opened"],
}


def write_orders(path: Path, rows: int) -> list[int]:
    """Ten stores with 300 orders a day each. Returns the lines that were given a bad amount."""
    rng, opening = random.Random(1), datetime.fromisoformat("2025-01-01 06:00")
    bad_lines = range(BAD_ROW_EVERY, rows + 2, BAD_ROW_EVERY)
    with path.open("w") as file:
        print(HEADER, file=file)
        for n in range(rows):
            opened = opening + timedelta(days=n // 3000, minutes=rng.randrange(960))
            cents = rng.randrange(100, 20_000)
            amount = "lots" if n + 2 in bad_lines else f"{cents / 100:.2f}"
            print(
                f"Store {n % 10},{n % 3000 // 10 + 1},{opened:%m/%d/%y %I:%M %p},{rng.randint(1, 6)},Employee {n % 40},"
                f"{n % 25},0.00,{amount},{cents * 0.000825:.2f},{rng.randrange(2000) / 100:.2f},0.00",
                file=file,
            )
    return list(bad_lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("frictionless", type=Path)
    parser.add_argument("--rows", type=int, default=1_000_000)
    arguments = parser.parse_args()
    validate = [KDS_ETL, "validate", "orders.csv", "--json", "--out", "diagnostics"]
    with tempfile.TemporaryDirectory() as name:
        folder, ours = Path(name), []
        for rows in (arguments.rows // 10, arguments.rows):
            bad_lines = write_orders(folder / "orders.csv", rows)
            ours.append(run := measure(validate, folder, statuses=[1]))
            if [issue["line"] for issue in json.loads(run.output)] != bad_lines:
                sys.exit("kds-etl did not find exactly the bad rows")
            print(f"kds-etl       {rows:>9,} rows  {run.seconds:6.2f} s  {run.peak_mb:5.0f} MB")
        (folder / "schema.json").write_text(json.dumps(SCHEMA))
        command = [arguments.frictionless.absolute(), "validate", "orders.csv", "--schema", "schema.json", "--json"]
        peer = measure(command, folder, statuses=[1])
        if [error["rowNumber"] for error in json.loads(peer.output)["tasks"][0]["errors"]] != bad_lines:
            sys.exit("Frictionless did not find exactly the bad rows")
        print(f"Frictionless  {rows:>9,} rows  {peer.seconds:6.2f} s  {peer.peak_mb:5.0f} MB")
    speedup, growth = peer.seconds / ours[1].seconds, ours[1].seconds / ours[0].seconds
    print(f"{speedup:.1f} times as fast as Frictionless; ten times the rows take {growth:.1f} times as long")
    if speedup < 3 or growth > 12 or ours[1].peak_mb > 1500:
        sys.exit("The targets are 3 times as fast, 12 times as long and 1,500 MB.")


if __name__ == "__main__":
    main()

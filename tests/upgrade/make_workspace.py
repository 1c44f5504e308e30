"""Writes a workspace as a release leaves it, which every later release must open whole.

With that release's `kds-etl` first on the PATH, and faketime installed:

    python -m tests.upgrade.make_workspace tests/upgrade/workspace-0.1.0.tar.xz
"""

import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from tests.support.changes import committed, debezium, snapshot, ticket
from tests.support.exports import order, orders_csv

SETTINGS = """first_business_date = 2025-01-01
[tenants.acme]
timezone = "America/Chicago"
[tenants.acme.kds_cdc]
databases = ["acme"]
[tenants.acme.file_drop]
"""
_READ_BEFORE_A_COMMIT = {"schema": "public", "snapshot": "incremental", "sequence": '["6000","6100"]'}
# Release 0.1.0 keeps ticket 3, which the snapshot lacks, and takes the wrong one of ticket 1's last two changes.
CHANGES = [
    [ticket("c", n, n, guests=n) for n in (1, 2, 3)],
    [ticket("c", 4, 4, fired_at="soon"), ticket("c", 5, 5, fired_at="later"), ticket("c", 1, 1, db="stranger")],
    snapshot([1, 2]),
    [
        debezium("r", 1, _READ_BEFORE_A_COMMIT, table="tickets", at=901, guests=1),
        committed(ticket("u", 1, 5900, at=900, guests=9), 6200),
    ],
]
FILES = {
    "first.csv": orders_csv(order(1), order(2)),
    "mistake.csv": orders_csv(order(3, "500.00")),
    "fewer.csv": orders_csv(order(1, "7.00")),
    "bad.csv": orders_csv(order(4, "lots"), order(5, "5.00")),
}


def make(root):
    def kds(*arguments, day="2026-03-10"):
        clock = {"FAKETIME_DONT_FAKE_MONOTONIC": "1", "NO_FAKE_STAT": "1"}
        command = ["faketime", f"{day} 12:00:{len(started):02}", "kds-etl", *arguments]
        started.append(arguments)
        return subprocess.run(command, cwd=root, env=os.environ | clock, check=True, stdout=subprocess.PIPE).stdout

    started = []
    kds("init")
    (root / "kds_etl.toml").write_text(SETTINGS)
    sources, last = (
        root / "dbt_project/models/kds_cdc/_sources.yml",
        "          - {name: recall_count, data_type: integer}\n",
    )
    sources.write_text(sources.read_text().replace(last, last + "          - {name: guests, data_type: integer}\n"))
    for n, (messages, name) in enumerate(zip(CHANGES, FILES, strict=True)):
        for path, content in (
            (root / "data/queue/changes.jsonl", "\n".join(map(json.dumps, messages)).encode()),
            (root / "data/dropbox/acme" / name, FILES[name]),
        ):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        for source in ("kds_cdc", "file_drop"):
            kds("run", source, day=f"2026-03-0{4 + n // 2}")
    kds("withdraw", "mistake.csv")
    packages = json.loads(kds("failed", "list", "--json"))
    kds("failed", "replay", next(p["id"] for p in packages if "fewer.csv" in p["reason"]), "--replace")
    kds("failed", "dismiss", next(p["id"] for p in packages if "bad.csv" in p["reason"]))
    kds("compact")
    for cache in ("compiled", "dagster", "locks"):
        shutil.rmtree(root / "data" / cache)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        make(Path(folder))
        with tarfile.open(sys.argv[1], "w:xz") as archive:
            archive.add(folder, ".")

"""`kds-etl verify` on a table of a million tickets in PostgreSQL: equal, with a few rows wrong, and with all wrong."""

import argparse
import os
import tempfile
from contextlib import closing
from pathlib import Path

from benchmarks.harness import KDS_ETL, measure, new_workspace
from tests.support import postgresql
from tests.support.source_database import SourceDatabase

TICKETS = """
    insert into tickets
    select n % 40, n, 'order-' || n, 1, n % 6, 'counter', at, at + interval '1 min', at + interval '5 min', null, 0
    from generate_series(1, {rows}) as n, lateral (select timestamptz '2026-01-01' + n * interval '2 s') as fired (at);
    analyze tickets"""
CHANGES = """
    copy (
        select json_build_object('op', 'c', 'after', to_json(t), 'source', json_build_object(
            'connector', 'postgresql', 'db', current_database(), 'schema', 'public', 'table', 'tickets', 'lsn', id))
        from tickets as t where id > {start} and id <= {end}
    ) to stdout"""
ROWS_PER_FILE = 100_000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    rows = parser.parse_args().rows
    with tempfile.TemporaryDirectory() as scratch, postgresql.started() as server:
        source, workspace = SourceDatabase(server), new_workspace(Path(scratch))
        source.run(TICKETS.format(rows=rows))
        settings, os.environ["KDS_URL"] = workspace / "kds_etl.toml", source.url
        own = f'["{source.name}"]\nkds_cdc.verify_url_env = "KDS_URL"'
        settings.write_text(settings.read_text().replace('["acme"]', own))
        (queue := workspace / "data/queue").mkdir(exist_ok=True)
        with closing(server.connect(source.name)) as connection:
            for start in range(0, rows, ROWS_PER_FILE):
                with (queue / f"{start:012}.jsonl").open("wb") as file:
                    connection.cursor().copy_expert(CHANGES.format(start=start, end=start + ROWS_PER_FILE), file)
        measure([KDS_ETL, "run", "kds_cdc"], workspace)
        for name, wrong in (("equal", "false"), ("100 rows differ", f"id % {rows // 100} = 0"), ("all differ", "true")):
            source.run(f"update tickets set channel = 'web' where {wrong}")
            run = measure([KDS_ETL, "verify", "--tenant", "acme"], workspace, [int(name != "equal")])
            print(f"{name:<16} {run}  {run.output.splitlines()[-1]}")


if __name__ == "__main__":
    main()

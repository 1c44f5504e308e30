"""A workspace for tests, driven through its stages or its command line."""

import json
import os
import sys
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass, replace
from functools import cache
from io import StringIO
from itertools import count
from pathlib import Path
from unittest import mock

import duckdb
import pytest

from kds_etl.cli.main import main
from kds_etl.identity import Stage, Trigger
from kds_etl.operations.status import source_status
from kds_etl.pipeline.adapter import IntakeRequest
from kds_etl.pipeline.intake.attempts import run_intake
from kds_etl.pipeline.readers import read_rows
from kds_etl.pipeline.recovery.observe import Depth
from kds_etl.pipeline.recovery.planning import pending_partitions
from kds_etl.pipeline.runner import PartitionRun, RunRequest
from kds_etl.sources.kds_cdc.messages import read as read_messages

COMMAND = str(Path(sys.executable).with_name("kds-etl"))
# With a run id, so that a later command does not spend time reporting this work to Dagster.
_REQUEST = RunRequest(Trigger.CLI, "test", run_id="test")


@cache
def _reader():
    """Starting DuckDB takes longer than most tests' queries."""
    return duckdb.connect()


def tenant(name="acme", source="kds_cdc", settings=None, timezone="America/Chicago"):
    """A tenant with one source. For CDC it owns the database of its own name."""
    settings = (f'databases = ["{name}"]' if source == "kds_cdc" else "") if settings is None else settings
    return f'[tenants.{name}]\ntimezone = "{timezone}"\n[tenants.{name}.{source}]\n{settings}\n'


@dataclass
class Said:
    out: str
    err: str

    @property
    def text(self):
        return self.out + self.err

    @property
    def json(self):
        return json.loads(self.out)


class Site:
    def __init__(self, root, settings, registry):
        self.root, self.registry, self._files = root, registry, count()
        self.configure(settings)

    def configure(self, settings):
        (self.root / "kds_etl.toml").write_text("first_business_date = 2025-01-01\n" + settings)

    @property
    def workspace(self):
        return self.registry.open(self.root)

    def send(self, messages, name=None):
        """Queue one file, with a line for each message: an object, text or bytes."""
        texts = (m if isinstance(m, bytes | str) else json.dumps(m) for m in messages)
        path = self.root / "data/queue" / (name or f"{next(self._files):06}.jsonl")
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(".part")
        partial.write_bytes(b"".join((t if isinstance(t, bytes) else t.encode()) + b"\n" for t in texts))
        return partial.rename(path)

    def intake(self, source="kds_cdc"):
        return run_intake(self.workspace, self.registry[source], IntakeRequest())

    def run(self, source="kds_cdc"):
        """Intake and every pending stage, without Dagster, which is several times quicker. Returns the results."""
        self.intake(source)
        results = []
        while partitions := pending_partitions(self.workspace, self.registry[source], depth=Depth.FILES):
            for partition in partitions:
                run = PartitionRun(self.workspace, self.registry[source], partition, _REQUEST)
                run.observe = lambda batch, result: results.append(result)
                run.run_all()
        return results

    def run_stages(self, partition, stages=Stage, **request):
        adapter = self.registry[partition.source_type]
        run = PartitionRun(self.workspace, adapter, partition, replace(_REQUEST, **request))
        return [result for stage in stages for _, result in run.run(stage)]

    def cli(self, *arguments, status=0):
        """The command line, in this process."""
        out, err = StringIO(), StringIO()
        with (
            mock.patch.object(sys, "argv", ["kds-etl", *map(str, arguments)]),
            mock.patch.dict(os.environ, KDS_ETL_HOME=str(self.root)),
            redirect_stdout(out),
            redirect_stderr(err),
            pytest.raises(SystemExit) as exited,
        ):
            main()
        said = Said(out.getvalue(), err.getvalue())
        assert exited.value.code == status, said.text
        return said

    def rows(self, sql, tenant_id="acme"):
        """Tuples of Python values."""
        workspace = self.workspace
        return read_rows(workspace, workspace.settings.tenant(tenant_id), sql)[1]

    def published(self, table, columns="*", tenant_id="acme"):
        lake, select = self.workspace.lake, f"select {columns} from read_parquet(?, hive_partitioning = false)"
        with lake.reading(lake.keys(f"curated/{table}/tenant_id={tenant_id}")) as paths:
            return _reader().cursor().execute(select, [list(map(str, paths))]).fetchall() if paths else []

    def failed(self):
        return self.workspace.ledger.packages.unresolved()

    def problems(self, source="kds_cdc"):
        return [problem for row in source_status(self.workspace, self.registry[source]) for problem in row.problems]

    def bodies(self, key):
        return read_messages(self.workspace.lake, key)["body"].to_pylist()

    def edit(self, relative_path, old, new):
        path = self.root / relative_path
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new, 1))

"""Checks that a source keeps the pipeline's promises. Call `check_source` from a test. See docs/adding-a-source.md."""

import os
import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from pathlib import Path

from kds_etl.identity import Trigger
from kds_etl.ledger.records import Partition
from kds_etl.operations.status import source_status
from kds_etl.pipeline.adapter import IntakeRequest
from kds_etl.pipeline.intake.attempts import run_intake
from kds_etl.pipeline.readers import read_rows
from kds_etl.pipeline.recovery.decisions import request_reprocessing
from kds_etl.pipeline.recovery.observe import Depth
from kds_etl.pipeline.recovery.planning import pending_partitions
from kds_etl.pipeline.runner import RunRequest
from kds_etl.pipeline.workspace import Workspace
from kds_etl.sources.registry import REGISTRY
from kds_etl.workers.launcher import run_partition

# Amounts by id. None stands for a value that cannot be read.
Records = Mapping[str, Decimal | None]


@dataclass(frozen=True)
class Subject:
    """A scratch workspace on DuckDB, in which one tenant uses the source. The checks delete some of its data."""

    root: Path
    source: str
    tenant: str
    # Gives each loaded record's id and amount.
    query: str
    # Makes these the records of one location's day: by setting a mock's reply, or by sending or dropping them.
    # Given None, a source that is pulled must fail until it is next called.
    offer: Callable[[Records | None], None]
    # A day that is over.
    day: date


def check_source(subject: Subject) -> list[str]:
    """Raises AssertionError at the first promise that is broken. Gives the promises that it checked."""
    trial = _Trial(subject)
    checks = [trial.loads, trial.repeats, trial.corrects, trial.bears_a_bad_value]
    if not trial.adapter.intake:
        checks += [trial.has_dates, trial.drops_what_vanished, trial.holds_an_empty_day, trial.reports_a_failure]
    checks += [trial.reprocesses, trial.recovers, trial.keeps_secrets]
    for check in checks:
        if not check():
            said = f" The last run said: {trial.errors[0]}" if trial.errors else ""
            raise AssertionError(f"{subject.source} fails this: {check.__doc__}{said}")
    return [str(check.__doc__) for check in checks]


class _Trial:
    def __init__(self, subject: Subject) -> None:
        self._subject, self.adapter = subject, REGISTRY.at(subject.root)[subject.source]
        self._expected: dict[str, Decimal | None] = {}
        self.errors: list[str] = []

    def loads(self) -> bool:
        """Records are loaded, and their counts reconcile."""
        return self._offer(one=10, two=20) and not self._set_aside()

    def repeats(self) -> bool:
        """The same input again changes nothing."""
        return self._offer(one=10, two=20)

    def corrects(self) -> bool:
        """A corrected record takes the place of the earlier one."""
        return self._offer(one=11, two=20, three=30)

    def bears_a_bad_value(self) -> bool:
        """A value that cannot be read is set aside, and blocks neither its neighbours nor its own correction."""
        is_apart = self._offer(one=12, two=20, three=30, four=None) and self._set_aside() > 0
        return is_apart and self._offer(one=12, two=20, three=30, four=40)

    def has_dates(self) -> bool:
        """`kds-etl run` has dates to pull when it is given none."""
        workspace = self._open()
        return bool(self.adapter.default_dates(workspace, workspace.settings.tenant(self._subject.tenant)))

    def drops_what_vanished(self) -> bool:
        """A record that the latest pull lacks is gone."""
        return self._offer(one=12, two=20)

    def holds_an_empty_day(self) -> bool:
        """An empty reply does not erase a day that is over, and is set aside."""
        earlier = self._set_aside()
        self._subject.offer({})
        return self._run(pull=True) and self._set_aside() > earlier and self._offer(one=13, two=20)

    def reports_a_failure(self) -> bool:
        """A failed pull leaves the day as it was, and is a problem until a pull succeeds."""
        self._subject.offer(None)
        self._run(pull=True)
        is_reported = bool(self.errors) and self._has_rows() and "incomplete" in self._problems()
        return is_reported and self._offer(one=13, two=20) and "incomplete" not in self._problems()

    def reprocesses(self) -> bool:
        """Raw alone gives the same rows."""
        workspace = self._open()
        if not self.adapter.intake:
            self._subject.offer(None)
        request_reprocessing(workspace, self.adapter, workspace.settings.tenant(self._subject.tenant), "it is checked")
        return self._run()

    def recovers(self) -> bool:
        """The lake's raw layer is enough to refill a lost warehouse."""
        for folder in ("warehouse", "lake/normalized"):
            shutil.rmtree(self._subject.root / "data" / folder)
        return self._run()

    def keeps_secrets(self) -> bool:
        """No variable that its settings name has its value stored."""
        settings = getattr(self._open().settings.tenant(self._subject.tenant), self._subject.source)
        named = [value for key, value in settings if key.endswith("_env") and value]
        variables = [name for value in named for name in (value.values() if isinstance(value, dict) else [value])]
        secrets = [os.environ[name].encode() for name in variables if os.environ.get(name)]
        stored = (path.read_bytes() for path in (self._subject.root / "data").rglob("*") if path.is_file())
        return not any(secret in content for content in stored for secret in secrets)

    def _offer(self, **amounts: int | None) -> bool:
        ids = {"one": "1", "two": "2", "three": "3", "four": "4"}
        records = {ids[name]: None if amount is None else Decimal(amount) for name, amount in amounts.items()}
        self._subject.offer(records)
        self._expected = {key: amount for key, amount in records.items() if amount is not None}
        return self._run(pull=True)

    def _run(self, *, pull: bool = False) -> bool:
        subject, workspace, self.errors = self._subject, self._open(), []

        def run(partition: Partition, *, pull: bool = False) -> None:
            request = RunRequest(Trigger.CLI, "conformance", run_id="conformance", pull=pull)
            error = run_partition(self._open(), self.adapter, partition, request, lambda batch, result: None)
            self.errors += [error] if error else []

        if self.adapter.intake:
            run_intake(workspace, self.adapter, IntakeRequest())
        elif pull:
            run(Partition(subject.source, subject.tenant, subject.day), pull=True)
        while not self.errors and (pending := pending_partitions(self._open(), self.adapter, depth=Depth.FILES)):
            run(pending[0])
        return not self.errors and self._has_rows()

    def _has_rows(self) -> bool:
        workspace = self._open()
        rows = read_rows(workspace, workspace.settings.tenant(self._subject.tenant), self._subject.query)[1]
        return sorted((str(key), amount) for key, amount in rows) == sorted(self._expected.items())

    def _set_aside(self) -> int:
        return len(self._open().ledger.packages.unresolved(source_type=self._subject.source))

    def _problems(self) -> set[str]:
        return {problem.kind for row in source_status(self._open(), self.adapter) for problem in row.problems}

    def _open(self) -> Workspace:
        return REGISTRY.open(self._subject.root)

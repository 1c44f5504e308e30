"""The curated executor: all targets and their tests in one transaction. It holds no SQL of any source."""

import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from datetime import date
from typing import Any

from kds_etl.errors import KdsEtlError, PermanentError
from kds_etl.ledger.records import utc_now
from kds_etl.plurals import counted
from kds_etl.warehouse import Warehouse
from kds_etl.warehouse.sql import Statement
from kds_etl.warehouse.state import run_all


@dataclass(frozen=True)
class Target:
    """Its SQL may use `${tenant_id}` and `${business_date}`. `temp_tables` are made first, then `before` runs."""

    name: str
    template_id: str
    delete_sql: str
    write_sql: str
    temp_tables: tuple[tuple[str, str], ...] = ()
    before: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for sql in (self.delete_sql, self.write_sql, *self.before):
            # TRUNCATE commits the open transaction on Redshift.
            if re.match(r"\s*(truncate|begin|start|commit|end|rollback|abort)\b", sql, re.IGNORECASE):
                raise PermanentError(f"The SQL of {self.name} would end the transaction: {sql[:60]}")


@dataclass(frozen=True)
class Check:
    """Tests that share a query, which gives for each its index, its failures, and whether it warns and errs."""

    names: tuple[str, ...]
    sql: str


@dataclass
class TargetReport:
    name: str
    template_id: str
    # One of succeeded, failed, rolled_back, not_run and skipped.
    status: str = "not_run"
    rows_deleted: int = 0
    rows_written: int = 0
    started_at: str | None = None
    finished_at: str | None = None


@dataclass(frozen=True)
class CheckReport:
    name: str
    # One of pass, warn and error.
    status: str
    failures: int


@dataclass
class ExecutorReport:
    targets: list[TargetReport] = field(default_factory=list)
    tests: list[CheckReport] = field(default_factory=list)

    def as_details(self) -> dict[str, Any]:
        return asdict(self)


class RolledBackError(KdsEtlError):
    """Nothing was committed. `__cause__` is the reason, and `report` says how far each target got."""

    def __init__(self, message: str, report: ExecutorReport) -> None:
        super().__init__(message)
        self.report = report


class CuratedExecutor:
    def execute(
        self,
        warehouse: Warehouse,
        tenant_id: str,
        business_date: date,
        targets: Sequence[Target],
        checks: Sequence[Check] = (),
        *,
        setup: Sequence[Statement] = (),
        locking: Sequence[str] = (),
    ) -> ExecutorReport:
        """Run `setup`, each target's delete and write in order, and the checks. Commit only if all succeed."""
        parameters = {"tenant_id": tenant_id, "business_date": business_date}
        report, step = ExecutorReport(), ""

        def work() -> None:
            nonlocal step
            report.targets = [TargetReport(target.name, target.template_id) for target in targets]
            report.tests = []
            step = "Updating tables and views"
            run_all(warehouse, setup)
            for target, outcome in zip(targets, report.targets, strict=True):
                step = f"The model {target.name}"
                _replace(warehouse, target, outcome, parameters)
            for check in checks:
                step = f"The dbt test {' or '.join(check.names)}"
                for index, failures, warns, errs in sorted(warehouse.query(check.sql, parameters)):
                    status = "error" if errs else "warn" if warns else "pass"
                    report.tests.append(CheckReport(check.names[index], status, int(failures or 0)))
            if failed := [test for test in report.tests if test.status == "error"]:
                step = "A dbt test"
                raise PermanentError("; ".join(f"{t.name} found {counted(t.failures, 'row')}" for t in failed))
            step = "The commit"

        try:
            warehouse.transact(work, locking)
        except KdsEtlError as error:
            for outcome in report.targets:
                outcome.status = "rolled_back" if outcome.status == "succeeded" else outcome.status
            raise RolledBackError(f"{step} failed, so no curated table was changed: {error}", report) from error
        return report


def _replace(warehouse: Warehouse, target: Target, outcome: TargetReport, parameters: dict[str, object]) -> None:
    outcome.status, outcome.started_at = "failed", utc_now().isoformat()
    try:
        for name, select in target.temp_tables:
            warehouse.create_temp_table(name, select, parameters)
        for sql in target.before:
            warehouse.execute(sql, parameters)
        outcome.rows_deleted = warehouse.execute(target.delete_sql, parameters)
        outcome.rows_written = warehouse.execute(target.write_sql, parameters)
        outcome.status = "succeeded"
    finally:
        outcome.finished_at = utc_now().isoformat()

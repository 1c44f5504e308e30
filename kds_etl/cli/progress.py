"""Tells a person how a run is going, and what it did."""

import time
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager

import click

from kds_etl.cli.output import printable
from kds_etl.errors import KdsEtlError
from kds_etl.ledger.records import Batch, Counts, utc_now
from kds_etl.operations.export import due_for_export, refresh_export
from kds_etl.operations.webhook import notify
from kds_etl.pipeline.adapter import Adapter, IntakeReport, IntakeRequest, StageResult
from kds_etl.pipeline.intake.attempts import run_intake
from kds_etl.pipeline.ordinary.last_build import DBT, load_build
from kds_etl.pipeline.recovery.planning import pending_partitions
from kds_etl.pipeline.workspace import Workspace
from kds_etl.plurals import counted
from kds_etl.sources.registry import REGISTRY
from kds_etl.workers.launcher import Launcher


class Progress:
    """Steps go to standard error, and the summary to standard output."""

    def __init__(self, workspace: Workspace, *, show_batches: bool = True) -> None:
        self._workspace, self._show_batches = workspace, show_batches
        self._counts = Counts()
        self._batches: Counter[str] = Counter()
        self._last_said = time.monotonic()
        self._failed = False
        self._adapter: Adapter | None = None
        self._launcher: Launcher | None = None

    @contextmanager
    def launching(self, tenant_ids: Collection[str] | None = None) -> Iterator[Launcher]:
        """Afterwards dbt builds the ordinary models of these tenants, or of all, and their exports are written."""
        with Launcher(REGISTRY, self._workspace, self._batch_done, self.error) as self._launcher:
            yield self._launcher
            for tenant_id, obstacle in self._launcher.build_models(tenant_ids).items():
                if obstacle:
                    self.say(f"Warning ({tenant_id}): {obstacle}")
                else:
                    self.models_built(tenant_id)
            for tenant in due_for_export(self._workspace, tenant_ids, unattended=False):
                try:
                    refresh_export(self._workspace, tenant)
                except (KdsEtlError, OSError) as error:
                    self.error(f"{tenant.id} export: {error}")

    def intake(self, adapter: Adapter) -> None:
        self._adapter = adapter
        request = IntakeRequest(progress=self._receiving, expect_rows=self._expect_rows)
        report = run_intake(self._workspace, adapter, request)
        if report.received and self._show_batches:
            self.say(
                f"intake: {report.received:,} received, {report.routed:,} for tenants, "
                f"{report.ignored:,} ignored, {report.set_aside:,} set aside"
            )
        unrouted = report.ignored + report.set_aside
        self._counts += Counts(received=unrouted, ignored=report.ignored, set_aside=report.set_aside)
        for error in report.errors:
            self.error(error)

    def announce_compile(self, engines: set[str]) -> None:
        if not all(map(self._workspace.compiler.is_compiled, engines)):
            self.say("Compiling the dbt project, which is done once for each change to it.")

    def say(self, text: str) -> None:
        click.echo(printable(text), err=True)

    def error(self, text: str) -> None:
        self._failed = True
        self.say(f"Error: {text}")

    def finish(self) -> None:
        """Exits with 1 if anything failed."""
        left = self._left_waiting()
        if str(self._counts):
            click.echo(f"{'Ended' if self._failed else 'Done'}: {self._counts}.")
        elif not self._failed:
            click.echo("Done." if self._batches else "Nothing ran." if left else "Nothing was waiting.")
        if left:
            click.echo(left)
        if waiting := sum(package.count for package in self._workspace.ledger.packages.unresolved()):
            click.echo(f"{waiting:,} set aside in all. `kds-etl failed list` says why.")
        for unsent in {notify(self._workspace, adapter) for adapter in REGISTRY} - {None}:
            self.say(f"Warning: {unsent}")
        if self._failed:
            raise SystemExit(1)

    def _left_waiting(self) -> str:
        """`--date` and `--tenant` pass over work."""
        if self._failed or not self._adapter:
            return ""
        tenant_ids = sorted({partition.tenant_id for partition in pending_partitions(self._workspace, self._adapter)})
        command = f"kds-etl run {self._adapter.source_type}"
        return f"Not yet up to date: {', '.join(tenant_ids)}. `{command}` does what still waits." if tenant_ids else ""

    def _expect_rows(self) -> None:
        if self._launcher:
            self._launcher.expect_work()

    def _receiving(self, report: IntakeReport) -> None:
        if report.routed:
            self._expect_rows()
        if time.monotonic() > self._last_said + 2:
            self._last_said = time.monotonic()
            self.say(f"intake: {report.received:,} so far")

    def _batch_done(self, batch: Batch, result: StageResult) -> None:
        self._counts = sum(result.counts.values(), self._counts)
        self._batches[batch.stage] += 1
        written = counted(result.raw_rows or sum(result.rows.values()), "row")
        if result.raw_files and not result.raw_rows:
            written = counted(len(result.raw_files), "file")
        if self._show_batches:
            seconds = (utc_now() - batch.started_at).total_seconds()
            line = f"{batch.tenant_id} {batch.business_date} {batch.stage:<18} {written:>16} {seconds:6.1f} s"
            left = result.details.get("left")
            self.say(line if left is None else f"{line}  reprocessing, raw batches left: {left:,}")
        for warning in result.warnings:
            self.say(f"Warning ({batch.tenant_id}): {warning}")

    def models_built(self, tenant_id: str) -> None:
        self._batches[DBT] += 1
        project = self._workspace.project(self._workspace.settings.tenant(tenant_id).engine)
        self.say(f"{tenant_id} dbt built {counted(len(project.ordinary.built), 'ordinary model')}")
        for finding in load_build(self._workspace.ledger, tenant_id).current_findings(project):
            if not finding.is_error:
                self.say(f"Warning ({tenant_id}): {finding.text}")

"""The entry point, which turns expected errors into a message and an exit status."""

import atexit
import gc
import os
import sys

import click

from kds_etl.cli import (
    add_contract,
    add_table,
    batches,
    compact,
    compile,
    dbt,
    demo,
    dev,
    dismiss,
    doctor,
    export,
    failed,
    forget,
    init,
    query,
    rebuild,
    recover,
    remove_tenant,
    rename_tenant,
    report,
    run,
    settle,
    status,
    synthetic,
    trace,
    validate,
    verify,
    withdraw,
)
from kds_etl.errors import KdsEtlError, UsageError, pass_on_interrupt, root_message


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except RuntimeError as error:
            pass_on_interrupt(error)
            raise


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
def cli() -> None:
    """A pipeline for kitchen display, POS and export data.

    Commands act on the workspace in KDS_ETL_HOME, or else the current folder.
    """


for command in (
    init.init,
    demo.demo,
    synthetic.synthetic,
    dev.dev,
    dbt.dbt,
    add_table.add_table,
    compile.compile_models,
    run.run,
    rebuild.rebuild,
    status.status,
    trace.trace,
    verify.verify,
    query.query,
    export.export,
    batches.batches,
    report.report,
    failed.failed,
    settle.settle,
    dismiss.dismiss,
    recover.recover,
    rename_tenant.rename_tenant,
    add_contract.add_contract,
    validate.validate,
    withdraw.withdraw,
    doctor.doctor,
    compact.compact,
    forget.forget,
    remove_tenant.remove_tenant,
):
    cli.add_command(command)


def main() -> None:
    # Imports make many objects and little garbage. Collecting less often, and not at exit, saves half a second.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    # DuckDB's allocator gives freed memory back after one second, and the next stage then faults it in again.
    os.environ.setdefault("DUCKDB_JE_MALLOC_CONF", "dirty_decay_ms:10000")
    # Arrow's allocator asks for huge pages, which are slow to get in a virtual machine that returns its free memory.
    os.environ.setdefault("MIMALLOC_ALLOW_THP", "0")
    try:
        cli(prog_name="kds-etl")
    except (KdsEtlError, OSError) as error:
        click.echo(f"Error: {error}", err=True)
        sys.exit(2 if isinstance(error, UsageError) else 1)
    except Exception as error:
        from sqlalchemy.exc import DBAPIError

        if not any(isinstance(link, DBAPIError) for link in (error, error.__cause__)):
            raise
        click.echo(f"Error: the ledger or Dagster's storage cannot be used: {root_message(error)}", err=True)
        sys.exit(1)

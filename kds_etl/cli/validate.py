"""The `validate` command."""

import tempfile
from datetime import UTC, datetime
from pathlib import Path

import click

from kds_etl.cli.options import json_option, open_workspace
from kds_etl.cli.output import print_json, printable
from kds_etl.errors import UsageError
from kds_etl.plurals import counted
from kds_etl.private_files import private_folder

_ISSUES_SHOWN = 100


@click.command()
@click.argument("paths", metavar="FILE...", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--tenant", "tenant_id", help="Use this tenant's date order and limits.")
@click.option(
    "--date-order", type=click.Choice(["by_separator", "month_first", "day_first"]), help="How to read 03/04/2025."
)
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), help="The folder for the diagnostics.")
@json_option
def validate(
    paths: tuple[Path, ...], tenant_id: str | None, date_order: str | None, out: Path | None, as_json: bool
) -> None:
    """Check files, or the files in folders, against their contracts. Nothing is loaded.

    Exits with 1 if there is an error. It needs no workspace, but uses the contracts/ of one.
    """
    from kds_etl.pipeline.workspace import current_root
    from kds_etl.settings.loading import SETTINGS_FILE
    from kds_etl.sources.file_drop.settings import CONTRACTS_FOLDER, tenant_settings
    from kds_etl.sources.file_drop.validation.contracts import load_catalog
    from kds_etl.sources.file_drop.validation.issues import describe
    from kds_etl.sources.file_drop.validation.options import ReadOptions
    from kds_etl.sources.file_drop.validation.session import Session, Status, walk

    root = current_root()
    catalog = load_catalog(root / CONTRACTS_FOLDER)
    options = tenant_settings(open_workspace().settings.tenant(tenant_id)) if tenant_id else ReadOptions()
    if date_order:
        options = options.model_copy(update={"date_order": date_order})
    if not (documents := list(walk(paths))):
        raise UsageError(f"There are no files in {', '.join(map(str, paths))}.")
    if not out and (root / SETTINGS_FILE).exists():
        owner = f".{tenant_id}" if tenant_id else ""
        out = private_folder(root / "data/diagnostics") / f"{datetime.now(UTC):%Y%m%dT%H%M%S%f}{owner}"
    with Session(catalog, options, out or Path(tempfile.mkdtemp(prefix="kds-etl-diagnostics-"))) as session:
        session.run(documents)
        errors, warnings = session.count("error"), session.count("warning")
        if as_json:
            print_json(session.issues())
        else:
            for issue in session.issues(limit=_ISSUES_SHOWN):
                click.echo(printable(describe(issue)))
            if errors + warnings > _ISSUES_SHOWN:
                click.echo(f"... and {errors + warnings - _ISSUES_SHOWN:,} more, in the diagnostics.")
            for entry in session.entries:
                read = counted(entry.rows_read, "row")
                rows = f"{read} read, {entry.rows_passed:,} good, {entry.rows_set_aside:,} set aside"
                outcome = (
                    f"{entry.contract.title}, {rows}"
                    if entry.contract and entry.status == Status.CHECKED
                    else entry.status
                )
                click.echo(printable(f"{entry.file}: {outcome}"))
    click.echo(f"Errors: {errors:,}. Warnings: {warnings:,}. Diagnostics: {session.folder}", err=True)
    if errors:
        raise SystemExit(1)

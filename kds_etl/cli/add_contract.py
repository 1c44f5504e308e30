"""The `add-contract` command."""

import re
from pathlib import Path

import click

from kds_etl.cli.options import open_workspace
from kds_etl.cli.output import printable
from kds_etl.errors import UsageError


@click.command("add-contract")
@click.argument("name")
@click.argument("sample", metavar="FILE", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option(
    "--shape",
    type=click.Choice(["orders", "tickets", "shifts", "totals"]),
    help="What its rows are.  [default: as its columns suggest]",
)
def add_contract(name: str, sample: Path, shape: str | None) -> None:
    """Draft contracts/NAME.yml from a sample export, so that files like it reach the views and the report."""
    from kds_etl.sources.file_drop.draft import draft_contract
    from kds_etl.sources.file_drop.settings import CONTRACTS_FOLDER
    from kds_etl.sources.file_drop.validation.contracts import load_catalog, read_contract
    from kds_etl.sources.file_drop.validation.options import ReadOptions

    folder = open_workspace().root / CONTRACTS_FOLDER
    if not re.fullmatch(r"[a-z][a-z0-9_]{0,47}", name):
        raise UsageError("NAME is up to 48 lower-case letters, digits and '_', and begins with a letter.")
    catalog = load_catalog(folder)
    if name in (*catalog.contracts, *(kind.name for kind in catalog.ignored)):
        raise UsageError(f"There is a contract called {name} already. Edit it, or choose another name.")
    text = draft_contract(sample, shape, ReadOptions())
    click.echo(printable(text))
    # Not yet under its name, since an incomplete contract would stop every file.
    folder.mkdir(exist_ok=True)
    (draft := folder / f"{name}.yml.draft").write_text(text, encoding="utf-8")
    try:
        read_contract(draft)
    except UsageError as error:
        raise UsageError(f"{error}\nComplete the draft, and rename it to {name}.yml.") from None
    path = draft.rename(folder / f"{name}.yml")
    click.echo(f"Wrote {path}. Check it, then try it: kds-etl validate FILE")

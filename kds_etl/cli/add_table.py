"""The `add-table` command."""

import click

from kds_etl.cli.options import open_workspace


@click.command("add-table")
@click.argument("name")
@click.option("--key", required=True, metavar="COL[,COL]", help="The table's primary key upstream.")
def add_table(name: str, key: str) -> None:
    """Declare a captured table from the changes seen so far, and write its model."""
    from kds_etl.sources.kds_cdc.scaffold import add_table as scaffold

    for path in scaffold(open_workspace(), name, [column.strip() for column in key.split(",")]):
        click.echo(f"Wrote {path}")
    click.echo("Check the column types, then load what was set aside: kds-etl failed replay")

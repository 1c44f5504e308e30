"""The `export` command."""

from pathlib import Path

import click

from kds_etl.cli.options import open_workspace, tenant_option
from kds_etl.errors import UsageError
from kds_etl.plurals import counted


@click.command()
@tenant_option
@click.option("--out", required=True, metavar="FILE.duckdb", type=click.Path(dir_okay=False, path_type=Path))
def export(tenant_id: str, out: Path) -> None:
    """Copy a tenant's curated tables and views to a DuckDB file, for other programs."""
    from kds_etl.operations import export as exporting

    if out.suffix.lower() != ".duckdb":
        raise UsageError(f"--out must name a .duckdb file, not {out}.")
    workspace = open_workspace()
    tables = exporting.export(workspace, workspace.settings.tenant(tenant_id), out.absolute())
    click.echo(f"Wrote {counted(tables, 'table')} to {out}.")

"""The `init` command."""

from pathlib import Path

import click


@click.command()
@click.argument("folder", metavar="[DIR]", required=False, type=click.Path(file_okay=False, path_type=Path))
@click.option("--upgrade", is_flag=True, help="Refresh an existing workspace's unedited files, and list the rest.")
def init(folder: Path | None, upgrade: bool) -> None:
    """Make a workspace: settings, the dbt project and Dagster's files."""
    from kds_etl.operations.template import create_workspace, upgrade_workspace
    from kds_etl.pipeline.workspace import current_root

    folder = folder or current_root()
    if not upgrade:
        create_workspace(folder)
        click.echo(
            f"Made a workspace in {folder}. Describe your tenants in kds_etl.toml, then run `kds-etl dev` there."
        )
        return
    from kds_etl.pipeline.recovery.start import write_first_journals
    from kds_etl.sources.registry import REGISTRY

    outcomes = upgrade_workspace(folder)
    if (folder / "data").is_dir():
        write_first_journals(REGISTRY.open(folder.resolve()))
    for name, outcome in outcomes.items():
        click.echo(f"{name}: {outcome}")
    if not outcomes:
        click.echo("The workspace is up to date.")

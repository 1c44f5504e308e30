"""The `compile` command."""

import click

from kds_etl.cli.options import open_workspace


@click.command("compile")
def compile_models() -> None:
    """Compile the dbt project now, and show its errors. Runs do this themselves when it has changed."""
    from kds_etl.orchestration.documentation import Documentation

    workspace = open_workspace()
    for engine in sorted({"duckdb", *(tenant.engine for tenant in workspace.settings.tenants.values())}):
        project = workspace.project(engine)
        project.require_compiled()
        click.echo(f"Compiled {len(project.models)} models and {len(project.tests)} tests for {engine}.")
    # An image then has all that its processes would otherwise write on starting.
    Documentation(workspace.project())

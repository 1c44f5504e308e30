"""The `compile` command."""

from concurrent.futures import ThreadPoolExecutor
from importlib import import_module

import click

from kds_etl.cli.options import open_workspace
from kds_etl.cli.output import printable


@click.command("compile")
def compile_models() -> None:
    """Compile the dbt project now, and show its errors. Runs do this themselves when it has changed."""
    workspace = open_workspace()
    engines = sorted({"duckdb", *(tenant.engine for tenant in workspace.settings.tenants.values())})
    with ThreadPoolExecutor(1) as background:
        compiling = background.submit(lambda: [workspace.project(engine) for engine in engines])
        if not workspace.compiler.is_compiled("duckdb"):
            # It takes as long as dbt does, which has a process of its own.
            import_module("kds_etl.orchestration.translator")
        from kds_etl.orchestration.table_assets import TableAssets
    for engine, project in zip(engines, compiling.result(), strict=True):
        project.require_compiled()
        click.echo(f"Compiled {len(project.models)} models and {len(project.tests)} tests for {engine}.")
    # An image then has all that its processes would otherwise write on starting.
    TableAssets(project := workspace.project())
    for source in sorted({model.source for model in project.models if model.source}):
        click.echo(f"Owned by {source}: {', '.join(model.name for model in project.tables_of(source))}")
    click.echo(f"Views: {', '.join(view.name for view in project.views)}")
    if project.ordinary.nodes:
        click.echo("Ordinary, so run by dbt after the commit:")
    for node in project.ordinary.nodes:
        if node.kind != "test" or not any(other.relation in node.shown_on for other in project.ordinary.built):
            click.echo(printable(f"  {node.name} {node.reason or 'is source-owned, but for its hooks and the like'}"))

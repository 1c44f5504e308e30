"""Commands for input that was set aside."""

from dataclasses import asdict

import click

from kds_etl.cli.options import any_tenant_option, json_option, open_workspace
from kds_etl.cli.output import print_json, printable
from kds_etl.errors import UsageError


@click.group()
def failed() -> None:
    """See, replay or dismiss input that was set aside."""


@failed.command("list")
@any_tenant_option
@json_option
def list_packages(tenant_id: str | None, as_json: bool) -> None:
    """List what is set aside, and why."""
    workspace = open_workspace()
    chosen = {"tenant_id": workspace.settings.tenant(tenant_id).id} if tenant_id else {}
    packages = workspace.ledger.packages.unresolved(**chosen)
    if as_json:
        print_json(map(asdict, packages))
        return
    causes: dict[tuple[str, str, str], list[int]] = {}
    for n, package in enumerate(packages):
        causes.setdefault((package.tenant_id or "no tenant", package.source_type, package.reason), []).append(n)
    for (tenant, source, reason), indexes in causes.items():
        ids = ", ".join(packages[n].id for n in indexes[:5]) + (f" and {len(indexes) - 5} more" * (len(indexes) > 5))
        count = sum(packages[n].count for n in indexes)
        click.echo(printable(f"{ids}  {tenant}, {source}: {count:,} set aside\n  {reason}\n"))
    click.echo("`kds-etl failed show ID` shows the input." if packages else "Nothing is set aside.")


@failed.command()
@click.argument("package_id", metavar="ID")
def show(package_id: str) -> None:
    """Show a package's input, and how to fix it."""
    from kds_etl.sources.registry import REGISTRY

    workspace = open_workspace()
    package = workspace.ledger.packages.get(package_id)
    lines = [
        f"Package   {package.id} ({package.resolution or 'unresolved'})",
        f"Source    {package.source_type}, tenant {package.tenant_id or 'unknown'}",
        f"Set aside {package.count:,} at {package.stage or 'intake'}, {package.created_at:%Y-%m-%d %H:%M} UTC",
        f"Reason    {package.reason}",
        *(f"Bytes     {workspace.lake.url(key)}" for key in package.files),
        "",
        *REGISTRY[package.source_type].preview(workspace, package),
        "",
        f"Once the cause is fixed: kds-etl failed replay {package.id}",
        f"To do without it:        kds-etl failed dismiss {package.id}",
    ]
    click.echo(printable("\n".join(lines)))


@failed.command()
@click.argument("package_id", metavar="[ID]", required=False)
@click.option("--replace", is_flag=True, help="Load a held export or reply in place of what it would take away.")
@click.option("--add", is_flag=True, help="Load a held export beside the earlier ones. Rows in both count once.")
def replay(package_id: str | None, replace: bool, add: bool) -> None:
    """Try everything again, or one package, and run what succeeds through to the end."""
    from kds_etl.cli.progress import Progress
    from kds_etl.pipeline.recovery import decisions
    from kds_etl.sources.registry import REGISTRY

    workspace = open_workspace()
    packages = [workspace.ledger.packages.get(package_id)] if package_id else workspace.ledger.packages.unresolved()
    if package_id and packages[0].resolution:
        raise UsageError(f"The package {package_id} is {packages[0].resolution} already.")
    if replace or add:
        if not package_id or (replace and add):
            raise UsageError("Give one package's ID, and either --replace or --add.")
        if not (decide := REGISTRY[packages[0].source_type].decide):
            raise UsageError(f"The package {package_id} waits for no decision. Replay it without --replace or --add.")
        decide(workspace, packages[0], "replace" if replace else "add")
    for package in packages:
        decisions.replay(workspace, REGISTRY[package.source_type], package)
    progress = Progress(workspace)
    with progress.launching() as launcher:
        for source_type in sorted({package.source_type for package in packages}):
            launcher.finish_pending(REGISTRY[source_type])
    progress.finish()


@failed.command()
@click.argument("package_ids", metavar="ID...", nargs=-1, required=True)
def dismiss(package_ids: tuple[str, ...]) -> None:
    """Take packages off the list without loading them. Their bytes stay in the lake."""
    from kds_etl.ledger.packages import DISMISSED
    from kds_etl.pipeline.recovery.decisions import dismiss_package

    workspace = open_workspace()
    for package in [workspace.ledger.packages.get(package_id) for package_id in package_ids]:
        if not package.resolution:
            dismiss_package(workspace, package)
        click.echo(f"{package.id} is {package.resolution or DISMISSED}.")

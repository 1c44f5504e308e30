"""The command that writes the kitchen report."""

from datetime import date
from pathlib import Path

import click

from kds_etl.cli.options import Dates, open_workspace, tenant_option
from kds_etl.errors import UsageError


@click.command()
@tenant_option
@click.option("--date", "dates", type=Dates(), help="Service dates.  [default: the last seven, up to the newest data]")
@click.option("--out", required=True, metavar="FILE.html", type=click.Path(dir_okay=False, path_type=Path))
def report(tenant_id: str, dates: list[date] | None, out: Path) -> None:
    """Write the kitchen report: one HTML file that opens offline."""
    if out.suffix.lower() not in {".html", ".htm"}:
        raise UsageError(f"--out must name an .html file, not {out}. For a PDF, print that from a browser.")
    if dates and (dates[0].year < 1900 or dates[-1].year > 2200):
        raise UsageError("--date must lie within the years 1900 to 2200.")
    workspace = open_workspace()
    tenant = workspace.settings.tenant(tenant_id)

    from kds_etl.report.figures import Period
    from kds_etl.report.page import write_report

    figures = write_report(workspace, tenant, Period(dates[0], dates[-1]) if dates else None, out)
    period = figures.period
    click.echo(f"Wrote {out}, for {period.first}..{period.last}. Days with data: {figures.days_with_data}.")
    if figures.dates and figures.days_with_data < min(period.days, len(figures.dates)):
        click.echo(f"For all the data there is: --date {figures.dates[0]}..{figures.dates[-1]}")

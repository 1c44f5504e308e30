"""Puts the report together as one HTML file."""

import os
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import jinja2

from kds_etl.identity import Stage
from kds_etl.pipeline.intake import inbox
from kds_etl.pipeline.readers import reading
from kds_etl.pipeline.workspace import Workspace
from kds_etl.plurals import counted
from kds_etl.report import charts, findings, wording
from kds_etl.report.explanations import explain
from kds_etl.report.figures import LONG_SECONDS, Figures, Period
from kds_etl.report.queries import read_figures
from kds_etl.settings.models import Tenant
from kds_etl.sources.registry import REGISTRY

# Every location gets its tables. Charts for hundreds would take minutes to draw.
_MOST_CHARTED = 40


@dataclass(frozen=True)
class Feed:
    """The state of one of the tenant's sources."""

    name: str
    loaded_at: datetime | None
    is_behind: bool
    set_aside: int


def write_report(workspace: Workspace, tenant: Tenant, period: Period | None, out: Path, notice: str = "") -> Figures:
    """`notice` stands at the top of the page."""
    now, zone = datetime.now(UTC), ZoneInfo(tenant.timezone)
    today = max(tenant.service_date_at(now, location_id) for location_id in ("", *tenant.locations))
    with reading(workspace, tenant) as warehouse:
        figures = read_figures(warehouse, tenant, period, today)
        explanations, unexplained = explain(warehouse, figures)

    def moment(utc: datetime) -> str:
        local = utc.replace(tzinfo=UTC).astimezone(zone)
        return f"{wording.day(local)}, {local:%H:%M %Z}"

    attention = findings.needing_attention(figures)
    flagged = {location.id for location, _ in attention}
    ordered = [location for location, _ in attention] + [item for item in figures.locations if item.id not in flagged]
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("kds_etl.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    html = pages.get_template("page.html").render(
        {
            "charts": charts,
            "findings": findings,
            "say": wording,
            "moment": moment,
            "counted": counted,
            "long_minutes": LONG_SECONDS // 60,
        },
        tenant=tenant,
        figures=figures,
        attention=attention,
        explanations=explanations,
        unexplained=unexplained,
        detailed=[location for location in ordered if location.sections or location.sales],
        most_charted=_MOST_CHARTED,
        feeds=[_feed(workspace, tenant, item.source_type) for item in REGISTRY if tenant.uses(item.source_type)],
        now=now,
        today=today,
        notice=notice,
    )
    out.parent.mkdir(parents=True, exist_ok=True)
    # A schedule may replace it while someone reads it.
    partial = out.with_name(f".{out.name}.{os.getpid()}")
    partial.write_text(html, encoding="utf-8")
    partial.replace(out)
    return figures


def _feed(workspace: Workspace, tenant: Tenant, source_type: str) -> Feed:
    ledger, stage = workspace.ledger, Stage.STAGING_TO_CURATED
    loads = ledger.batches(tenant.id, last=1, source_type=source_type, stage=stage, status="succeeded")
    unloaded = [item for item in ledger.checkpoints.waiting(source_type, tenant.id) if item.stage not in stage.later]
    return Feed(
        name=source_type,
        loaded_at=loads[0].finished_at if loads else None,
        is_behind=bool(unloaded or inbox.arrivals(workspace.lake, source_type, tenant.id)),
        set_aside=sum(item.count for item in ledger.packages.unresolved(source_type=source_type, tenant_id=tenant.id)),
    )

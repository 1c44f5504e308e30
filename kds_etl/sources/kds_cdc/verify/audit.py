"""Verification as an audit that Dagster can schedule."""

from kds_etl.pipeline.adapter import Audit, AuditResult, CatchUp
from kds_etl.pipeline.workspace import Workspace
from kds_etl.settings.models import Tenant
from kds_etl.sources.kds_cdc.settings import tenant_settings


def audit_of(tenant: Tenant) -> Audit | None:
    settings = tenant_settings(tenant)
    return Audit(settings.verify_cron or None, _run) if settings.verify_url_env else None


def _run(workspace: Workspace, tenant: Tenant, catch_up: CatchUp) -> AuditResult:
    # Every command loads the adapter, and few need the drivers or sqlglot.
    from kds_etl.sources.kds_cdc.verify.verification import verification

    with verification(workspace, tenant, catch_up) as report:
        summary, counts = report.summary(), report.counts()
        details = {
            "tables": {c.name: {"rows": c.rows, **counts[c.name]} for c in report.comparisons},
            "not_compared": [str(gap) for gap in report.gaps],
            "fixes": [f"{fix.table}: {fix.advice}" for fix in report.fixes],
            "snapshots": report.decisions,
        }
        listed = f"{summary}. `kds-etl verify --tenant {tenant.id}` lists the keys."
        return AuditResult(not summary, listed if summary else report.agreement(), details)

"""One verification of a tenant, from its settings to the report."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

import duckdb

from kds_etl.errors import KdsEtlError, UsageError
from kds_etl.pipeline.adapter import CatchUp
from kds_etl.pipeline.readers import reading
from kds_etl.pipeline.workspace import Workspace
from kds_etl.plurals import counted
from kds_etl.settings.models import Tenant
from kds_etl.sources.kds_cdc.declarations import CapturedTable, captured_tables
from kds_etl.sources.kds_cdc.origins import Origin
from kds_etl.sources.kds_cdc.settings import SOURCE, is_ignored, shared_settings, tenant_settings
from kds_etl.sources.kds_cdc.verify import fixes, last_result, values
from kds_etl.sources.kds_cdc.verify.comparison import Comparison
from kds_etl.sources.kds_cdc.verify.database import Database
from kds_etl.sources.kds_cdc.verify.doubt_answers import settle_doubts
from kds_etl.sources.kds_cdc.verify.local_copies import Bench
from kds_etl.sources.kds_cdc.verify.logins import Login, login_from
from kds_etl.sources.kds_cdc.verify.mysql import MySql
from kds_etl.sources.kds_cdc.verify.plans import Gap, plan_for
from kds_etl.sources.kds_cdc.verify.postgresql import PostgreSql
from kds_etl.sources.kds_cdc.verify.recent_changes import Progress, wait_for_stability
from kds_etl.sources.kds_cdc.verify.report import KINDS, Fix, Report
from kds_etl.sources.kds_cdc.verify.scope import Scope
from kds_etl.warehouse.local import workbench


@contextmanager
def verification(workspace: Workspace, tenant: Tenant, catch_up: CatchUp) -> Iterator[Report]:
    logins = _logins(tenant)
    with ExitStack() as stack:
        servers = [stack.enter_context(closing(_open(login))) for login in logins]
        scope = Scope(workspace.settings, tenant, servers)
        workspace.project(tenant.engine).require_compiled()
        folder = stack.enter_context(workspace.lake.scratch())
        try:
            db = stack.enter_context(workbench(workspace.lake, values.MACROS))
            report = _verify(workspace, tenant, Bench(workspace, tenant, db, folder), scope, servers, catch_up)
            last_result.record(workspace, tenant.id, report.summary())
            yield report
        except duckdb.Error as error:
            # Later lines may quote rows.
            raise KdsEtlError(f"The rows could not be compared: {str(error).splitlines()[0]}") from None


def _logins(tenant: Tenant) -> list[Login]:
    if not (tenant.uses(SOURCE) and (variables := tenant_settings(tenant).verify_url_env)):
        raise UsageError(
            f"Set verify_url_env in [tenants.{tenant.id}.{SOURCE}] to the name of an environment variable that holds "
            "the source database's URL."
        )
    return [login_from(variable) for variable in dict.fromkeys(variables)]


def _open(login: Login) -> Database:
    return PostgreSql(login) if login.engine == "postgresql" else MySql(login)


def _verify(
    workspace: Workspace, tenant: Tenant, bench: Bench, scope: Scope, servers: list[Database], catch_up: CatchUp
) -> Report:
    project, shared, own = (
        workspace.project(tenant.engine),
        shared_settings(workspace.settings),
        tenant_settings(tenant),
    )
    tables = captured_tables(project.staging_of(SOURCE))
    catch_up()
    before = _progress(workspace, tenant, tables)
    report = Report([], [])
    for table in tables:
        if is_ignored(table.upstream, (*shared.ignore_tables, *own.ignore_tables)):
            report.gaps.append(Gap(table.name, "It is in ignore_tables."))
            continue
        origins = [Origin.parse(origin) for name, origin in before if name == table.name]
        plan, gaps = plan_for(table, project, tenant, scope, origins)
        report.gaps += gaps
        if plan:
            report.comparisons.append(Comparison(bench, plan, tenant, shared.location_column))
    if not report.comparisons:
        reasons = "".join(f"\n  {gap.table}: {gap.reason}" for gap in report.gaps)
        raise UsageError(f"None of the captured tables of {tenant.id} can be compared.{reasons}")
    for comparison in report.comparisons:
        comparison.compare_all()
    wait_for_stability(
        report.comparisons,
        servers,
        catch_up,
        lambda: _progress(workspace, tenant, tables),
        before,
        own.verify_wait_seconds,
    )
    report.decisions = settle_doubts(workspace, tenant, report.comparisons, scope, catch_up)
    for comparison in report.comparisons:
        report.gaps += comparison.gaps
        if comparison.changing:
            report.gaps.append(Gap(comparison.name, f"{counted(comparison.changing, 'row')} kept changing upstream."))
        if comparison.count():
            comparison.consult_log()
            report.fixes += _fixes(comparison, scope, tenant)
    return report


def _progress(workspace: Workspace, tenant: Tenant, tables: list[CapturedTable]) -> Progress:
    newest = "max(case when _cdc_op in ('c', 'u', 'd') then _cdc_committed_at end)"
    with reading(workspace, tenant) as warehouse:
        return {
            (table.name, origin): (count, committed_at)
            for table in tables
            for origin, count, committed_at in warehouse.query(
                f"select _cdc_origin, count(*), {newest} from {table.staging.sql_name} group by _cdc_origin"
            )
        }


def _fixes(comparison: Comparison, scope: Scope, tenant: Tenant) -> Iterator[Fix]:
    if comparison.count("is_right_in_log"):
        yield Fix(comparison.name, KINDS, True, fixes.rebuild_advice(tenant.id))
    if comparison.count("not is_right_in_log and kind <> 'extra'"):
        advice = fixes.snapshot_advice(scope, comparison.plan.upstreams)
        yield Fix(comparison.name, ("missing", "differing"), False, advice)
    if comparison.count("not is_right_in_log and kind = 'extra'"):
        yield Fix(comparison.name, ("extra",), False, fixes.START_UP_SNAPSHOT)

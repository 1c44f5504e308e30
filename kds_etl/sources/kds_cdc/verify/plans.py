"""Decides what can be compared for a captured table, and says what cannot."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from kds_etl.dbt.project import Project
from kds_etl.settings.models import Tenant
from kds_etl.sources.kds_cdc.declarations import CapturedColumn, CapturedTable
from kds_etl.sources.kds_cdc.origins import Origin
from kds_etl.sources.kds_cdc.settings import tenant_settings
from kds_etl.sources.kds_cdc.verify.copies import Copy, copies_of
from kds_etl.sources.kds_cdc.verify.scope import Scope, Upstream, unreached
from kds_etl.sources.kds_cdc.verify.values import Forms, forms


@dataclass(frozen=True)
class Gap:
    """Something that was not compared."""

    table: str
    reason: str
    columns: tuple[str, ...] = ()

    def __str__(self) -> str:
        columns = f" ({', '.join(self.columns)})" if self.columns else ""
        return f"{self.table}{columns}: {self.reason}"


@dataclass
class Plan:
    table: CapturedTable
    upstreams: list[Upstream]
    curated: Copy | None
    log: Copy
    # The origins of its rows that no URL leads to.
    unreached: list[Origin]
    # For each column that is compared, the key's included.
    forms: dict[str, Forms] = field(default_factory=dict)

    @property
    def columns(self) -> list[CapturedColumn]:
        return [column for column in self.table.columns if column.name in self.forms]

    @property
    def copies(self) -> list[Copy]:
        """The log is read only for what the curated table cannot answer."""
        if not self.curated:
            return [self.log]
        is_enough = self.curated.has_every_row and self.forms.keys() <= self.curated.columns.keys()
        return [self.curated] if is_enough else [self.curated, self.log]


def plan_for(
    table: CapturedTable, project: Project, tenant: Tenant, scope: Scope, origins: Sequence[Origin]
) -> tuple[Plan | None, list[Gap]]:
    curated, log = copies_of(table, project, tenant.engine)
    if not log:
        return None, [Gap(table.name, "No model reads its rows with cdc_current_rows, in SQL that can be followed.")]
    if not (upstreams := scope.upstreams(table, origins)):
        return None, [Gap(table.name, f"The source has no table {table.upstream} that its user may see.")]
    if tenant_settings(tenant).locations and not all(upstream.location for upstream in upstreams):
        return None, [Gap(table.name, "It has no location column upstream, so no row of it is this tenant's.")]
    plan, gaps = Plan(table, upstreams, curated, log, unreached(origins, upstreams)), []
    for column in table.columns:
        found = _forms(column, plan)
        if isinstance(found, Forms):
            plan.forms[column.name] = found
        elif column.is_key:
            return None, [Gap(table.name, f"Its key {column.name} cannot be matched. {found}")]
        else:
            gaps.append(Gap(table.name, found, (column.name,)))
    return plan, gaps + _left_to_the_log(plan)


def _forms(column: CapturedColumn, plan: Plan) -> Forms | str:
    """Or the reason why there are none."""
    if column.name not in plan.log.columns:
        return "No model reads it."
    found = set()
    for upstream in plan.upstreams:
        if not (source := upstream.columns.get(column.name)):
            return f"{upstream.table} has no column {column.upstream}."
        if not (own := forms(column, source.family, has_zero_dates=upstream.table.server.has_zero_dates)):
            return f"The source's {source.type_name} cannot be compared exactly with a {column.data_type}."
        found.add(own)
    return found.pop() if len(found) == 1 else "Its type differs between the source's databases or schemas."


def _left_to_the_log(plan: Plan) -> list[Gap]:
    name, instead = plan.table.name, "The log's current rows were compared instead."
    if not plan.curated:
        return [Gap(name, f"No curated table keeps its rows under their key. {instead}")]
    gaps = []
    if not plan.curated.has_every_row:
        gaps.append(Gap(name, f"{plan.curated.name} may leave rows out, so none is missed there. {instead}"))
    if changed := tuple(column for column in plan.forms if column not in plan.curated.columns):
        gaps.append(Gap(name, f"Not passed on unchanged by {plan.curated.name}. {instead}", changed))
    return gaps

"""What the commands share: the workspace, and options that several take."""

from datetime import date, timedelta
from typing import TYPE_CHECKING, Any

import click

from kds_etl.errors import UsageError

if TYPE_CHECKING:
    from kds_etl.pipeline.workspace import Workspace
    from kds_etl.settings.models import Tenant


def open_workspace() -> "Workspace":
    from kds_etl.pipeline.workspace import current_root
    from kds_etl.sources.registry import REGISTRY

    return REGISTRY.open(current_root())


def checked_tenant_id(context: click.Context, parameter: click.Parameter, tenant_id: str) -> str:
    """For an id that the settings may no longer have."""
    from kds_etl.settings import models

    try:
        return models.checked_tenant_id(tenant_id)
    except ValueError as error:
        raise UsageError(f"{tenant_id!r} is no tenant: {error}.") from None


def tenants_using(workspace: "Workspace", source: str, tenant_id: str | None) -> list["Tenant"]:
    if tenant_id:
        tenants = [tenant for tenant in [workspace.settings.tenant(tenant_id)] if tenant.uses(source)]
    else:
        tenants = workspace.settings.tenants_using(source)
    if not tenants:
        raise UsageError(f"{source} is not enabled. Add [tenants.{tenant_id or 'TENANT'}.{source}] to kds_etl.toml.")
    return tenants


class Dates(click.ParamType[list[date]]):
    name = "D[..D]"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> list[date]:
        start, dots, end = str(value).partition("..")
        try:
            first, last = date.fromisoformat(start), date.fromisoformat(end if dots else start)
        except ValueError:
            self.fail(f"{value!r} is not YYYY-MM-DD or YYYY-MM-DD..YYYY-MM-DD", param, ctx)
        if last < first:
            self.fail(f"{value!r} ends before it starts", param, ctx)
        return [first + timedelta(days=n) for n in range((last - first).days + 1)]


tenant_option = click.option("--tenant", "tenant_id", required=True, help="A tenant id from kds_etl.toml.")
any_tenant_option = click.option("--tenant", "tenant_id", help="Only this tenant.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON array.")

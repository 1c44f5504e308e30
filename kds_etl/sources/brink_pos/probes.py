"""What `doctor` tries: one small call for each location, within Brink's limits."""

from functools import partial

from kds_etl.ledger.records import utc_now
from kds_etl.pipeline.adapter import Probe
from kds_etl.pipeline.workspace import Workspace
from kds_etl.settings.models import Tenant
from kds_etl.sources.brink_pos.pacing import Pacer
from kds_etl.sources.brink_pos.settings import tenant_settings
from kds_etl.sources.brink_pos.soap import DESTINATIONS


def probes(workspace: Workspace, tenant: Tenant) -> list[Probe]:
    settings = tenant_settings(tenant)

    def call(location_id: str) -> str:
        from kds_etl.sources.brink_pos.client import Client

        client = Client(settings, location_id, Pacer(workspace.ledger, tenant.id, settings))
        client.call(DESTINATIONS, utc_now().date(), retry=False)
        return "Brink accepts its tokens"

    return [
        Probe(
            f"location {location_id}",
            partial(call, location_id),
            f"Check `url`, and set {settings.access_token_env} and {variable} to the tokens that PAR gave you.",
        )
        for location_id, variable in settings.location_token_env.items()
    ]

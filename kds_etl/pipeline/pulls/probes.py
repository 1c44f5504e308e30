"""What `doctor` tries: one call for each location, within the source's limits."""

from datetime import UTC, datetime, timedelta
from functools import partial

from kds_etl.errors import KdsEtlError
from kds_etl.pipeline.adapter import Probe
from kds_etl.pipeline.pulls import twins
from kds_etl.pipeline.pulls.calls import Call
from kds_etl.pipeline.pulls.pacing import Pacer
from kds_etl.pipeline.pulls.source import PulledSource
from kds_etl.pipeline.workspace import Workspace
from kds_etl.settings.models import Tenant


def probes(source: PulledSource, workspace: Workspace, tenant: Tenant) -> list[Probe]:
    settings, yesterday = source.settings_of(tenant), tenant.service_date_at(datetime.now(UTC)) - timedelta(days=1)
    marks: dict[str, list[int]] = {}

    def call(location_id: str) -> str:
        if reason := twins.with_one_token(settings).get(location_id):
            raise KdsEtlError(reason)
        pacer = Pacer(workspace.ledger, source.name, tenant.id, settings)
        marks[location_id] = Call(settings, location_id, yesterday, source.main, pacer).make(retry=False).marks
        if reason := twins.with_the_same_records(marks).get(location_id):
            raise KdsEtlError(reason)
        return "its tokens are accepted"

    def fix(location_id: str) -> str:
        shared = [str(value) for key, value in settings if key.endswith("_env") and isinstance(value, str)]
        variables = [*shared, *filter(None, [settings.location_token_env.get(location_id)])]
        return f"Check `url`, and that {' and '.join(variables) or 'the environment'} hold this location's own tokens."

    return [Probe(f"location {key}", partial(call, key), fix(key)) for key in settings.location_ids]

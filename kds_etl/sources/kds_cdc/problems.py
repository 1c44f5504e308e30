"""What `status` says of CDC, beyond late and failed work."""

from collections.abc import Iterator
from datetime import datetime

from kds_etl.errors import KdsEtlError
from kds_etl.pipeline.adapter import Problem
from kds_etl.pipeline.workspace import Workspace
from kds_etl.plurals import counted
from kds_etl.sources.kds_cdc import heartbeats
from kds_etl.sources.kds_cdc.doubts import FINDINGS_NOTE, Doubt
from kds_etl.sources.kds_cdc.intake.drain_queue import backlog
from kds_etl.sources.kds_cdc.settings import SOURCE
from kds_etl.sources.kds_cdc.verify.last_result import standing_differences


def problems(workspace: Workspace, tenant_id: str | None) -> list[Problem]:
    return list(_of_tenant(workspace, tenant_id) if tenant_id else _of_connectors(workspace))


def forget_silent(workspace: Workspace) -> None:
    heartbeats.forget(workspace, {connector for connector, _ in _silent_connectors(workspace)})


def _of_tenant(workspace: Workspace, tenant_id: str) -> Iterator[Problem]:
    findings = workspace.ledger.notes.get(SOURCE, FINDINGS_NOTE, tenant_id) or {}
    if restart := findings.get("restart"):
        yield Problem(
            "restarted",
            f"The log positions of {', '.join(restart['origins'][:5])} started again by "
            f"{datetime.fromisoformat(restart['at']):%Y-%m-%dT%H:%M:%S}Z, so new rows lose to old changes. If the "
            "source was restored, reloaded or failed over, add the time of that to "
            f"tenants.{tenant_id}.kds_cdc.epochs.",
        )
    for pair in findings.get("rivals", ()):
        yield Problem(
            "shared_keys",
            f"The connectors {pair} both run, and have changed rows with the same keys. If they read two servers, each "
            "overwrites the other's rows: give their locations distinct ids. If they read one, or once that is "
            f"mended, run `kds-etl dismiss shared_keys --tenant {tenant_id}`.",
            subject=pair,
        )
    if columns := findings.get("without_unit"):
        yield Problem(
            "no_unit",
            f"{', '.join(columns)} is null where it was sent as a number that is no time from 1980 to 2200 in any "
            "unit. Declare its `encoding` in the dbt sources file, and the next run fills it in.",
        )
    for doubt in (Doubt(**fields) for fields in findings.get("doubts", ())):
        yield Problem(
            "in_doubt",
            f"{counted(doubt.rows, 'row')} of {doubt.table} may be gone from the source. {doubt.reason}.\n"
            f"`kds-etl verify --tenant {tenant_id}` asks the database. Or decide with "
            f"`kds-etl settle --tenant {tenant_id} --table {doubt.table} --remove`, or `--keep`.",
        )
    if differences := standing_differences(workspace, tenant_id):
        yield Problem("differs", differences)


def _of_connectors(workspace: Workspace) -> Iterator[Problem]:
    silent = dict(_silent_connectors(workspace))
    if len(silent) > 1:
        # Those were the heartbeats of one that is named.
        silent.pop(heartbeats.UNNAMED, None)
    for connector, at in silent.items():
        who = f"The connector {connector}" if connector else "The connector"
        yield Problem(
            "no_heartbeat",
            f"{who} has sent no heartbeat since {at:%Y-%m-%d %H:%M} UTC, so changes are not arriving. Start it again "
            "or, if it or its heartbeats were stopped for good, run `kds-etl status --forget-silent`.",
        )


def _silent_connectors(workspace: Workspace) -> Iterator[tuple[str, datetime]]:
    def is_queue_empty() -> bool:
        try:
            return not backlog(workspace).count
        except (KdsEtlError, OSError):
            # That is a problem of its own.
            return False

    return heartbeats.silent_connectors(workspace, is_queue_empty)

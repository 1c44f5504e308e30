"""Rows that a snapshot or a truncate would remove, and that are kept until a person or `verify` decides."""

from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import md5

from kds_etl.dbt.project import StagingTable
from kds_etl.ledger.records import fingerprint
from kds_etl.pipeline.workspace import Workspace
from kds_etl.settings.models import Tenant
from kds_etl.sources.kds_cdc.control import send_control
from kds_etl.sources.kds_cdc.formats.positions import EPOCH_DIGITS
from kds_etl.sources.kds_cdc.marks import Kind
from kds_etl.sources.kds_cdc.settings import SOURCE
from kds_etl.sources.kds_cdc.staging.ordering import ORDER
from kds_etl.warehouse.sql import literal, literals, names

# A ledger note for each tenant, with what its marks said when they were last read.
FINDINGS_NOTE = "log_findings"


@dataclass(frozen=True)
class Doubt:
    """`rows` live rows of a table would go: those last changed in `origins`, from `floor` to before `position`."""

    table: str
    origins: list[str]
    floor: str
    position: str
    # When the snapshot began or the truncate committed, and when it was sent, in ISO 8601.
    at: str | None
    sent_at: str | None
    reason: str = ""
    rows: int = 0

    @property
    def id(self) -> str:
        """The same after reprocessing, even with another epoch."""
        return fingerprint(self.table, self.origins, self.position[EPOCH_DIGITS:])


def doubts(workspace: Workspace, tenant_id: str) -> list[Doubt]:
    findings = workspace.ledger.notes.get(SOURCE, FINDINGS_NOTE, tenant_id) or {}
    return [Doubt(**doubt) for doubt in findings.get("doubts", ())]


def settle(workspace: Workspace, tenant_id: str, settled: Sequence[Doubt], remove: bool) -> None:
    """The decision joins the tenant's log, and the next run applies it."""
    if settled:
        send_control(workspace.lake, tenant_id, Kind.REMOVE if remove else Kind.KEEP, [doubt.id for doubt in settled])


def doubted_keys_sql(workspace: Workspace, tenant: Tenant, doubt: Doubt) -> str:
    table = workspace.project(tenant.engine).staging_table(SOURCE, doubt.table)
    return f"select {names(table.key)} from ({earlier_rows_sql(table, doubt)}) as earlier where _cdc_is_lacking = 1"


def earlier_rows_sql(table: StagingTable, doubt: Doubt) -> str:
    """The keys of the live rows that are older than the position, each with `_cdc_is_lacking`."""
    # Digests, since these names are users' text and warehouses quote differently.
    digests = (md5(origin.encode(), usedforsecurity=False).hexdigest() for origin in doubt.origins)
    in_origins = f"md5(_cdc_origin) in ({literals(digests)})"
    is_unchanged = " and ".join(
        f"coalesce(max({column}) <= cast({literal(moment) if moment else 'null'} as timestamp), true)"
        for column, moment in (("_cdc_committed_at", doubt.at), ("_cdc_seen_at", doubt.sent_at))
    )
    key = names(table.key)
    return f"""
        select {key},
            case when max({ORDER}) < {literal(doubt.position)} and {is_unchanged} then 1 else 0 end as _cdc_is_lacking
        from {table.sql_name}
        where _cdc_left_out is null or _cdc_op = 'k'
        group by {key}
        having max({ORDER}) = max(case when _cdc_op <> 'd' and {in_origins} then {ORDER} end)
            and min(case when {ORDER} >= {literal(doubt.floor)} then {ORDER} end) < {literal(doubt.position)}"""

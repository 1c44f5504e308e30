"""One build of a tenant's ordinary models: restores what they remember, runs dbt, then saves and publishes."""

from collections.abc import Collection, Iterable
from contextlib import closing, suppress
from dataclasses import dataclass, field

from kds_etl.dbt.project import OrdinaryNode
from kds_etl.errors import KdsEtlError, UsageError
from kds_etl.ledger.locks import LockTakenError
from kds_etl.ledger.records import utc_now
from kds_etl.pipeline.adapter import Adapter
from kds_etl.pipeline.executor.schema import ensure_schema
from kds_etl.pipeline.ordinary.history import History
from kds_etl.pipeline.ordinary.invocation import Answer, RunDbt, invoke
from kds_etl.pipeline.ordinary.last_build import DBT, Build, Finding, load_build, save_build
from kds_etl.pipeline.ordinary.planning import inputs_of, obstacle, waiting_for
from kds_etl.pipeline.published_table import PublishedTable, unpublish
from kds_etl.pipeline.recovery.backoff import describe_error
from kds_etl.pipeline.recovery.restore_detection import file_signature, is_stale, read_stamps
from kds_etl.pipeline.recovery.state import Phase, SourceState, changing_state, load_states
from kds_etl.pipeline.workspace import Workspace
from kds_etl.settings.models import Tenant
from kds_etl.warehouse import Warehouse
from kds_etl.warehouse.sql import Column
from kds_etl.warehouse.state import WarehouseState, run_all, stored_state


class NotReadyError(KdsEtlError):
    """dbt was not started, since a source's tables are not whole."""


@dataclass
class Built:
    seconds: float
    columns: list[Column]
    # Views are not counted.
    rows: int | None = None


@dataclass
class ModelsBuild:
    workspace: Workspace
    adapters: Iterable[Adapter]
    tenant: Tenant
    run_dbt: RunDbt
    # By relation, once it has run.
    built: dict[str, Built] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._project = self.workspace.project(self.tenant.engine)

    def run(self, relations: Collection[str] | None = None, refreshed: Collection[str] = ()) -> list[Finding]:
        """Builds these relations or all, and `refreshed` incremental models from scratch. Returns what went wrong."""
        self._project.require_compiled()
        workspace, tenant, chosen = self.workspace, self.tenant, self._chosen(relations)
        if kept := [node.name for node in chosen if node.name in refreshed and not node.may_refresh]:
            raise UsageError(f"{kept[0]} has `full_refresh: false`. Remove that to build it anew.")
        if reason := obstacle(workspace, self.adapters, tenant):
            raise NotReadyError(reason)
        with workspace.warehouse_lock(tenant.id):
            states = load_states(workspace.ledger, tenant_id=tenant.id)
            try:
                with closing(workspace.open_warehouse(tenant)) as warehouse:
                    self._require_whole(warehouse, states)
                    self._prepare(warehouse)
                answer = invoke(workspace, tenant, self.run_dbt, chosen, refreshed) if chosen else Answer()
                with closing(workspace.open_warehouse(tenant)) as warehouse:
                    self._keep(warehouse, chosen, answer)
            except NotReadyError:
                raise
            except (KdsEtlError, OSError) as error:
                answer = Answer(findings={DBT: Finding(text=describe_error(error))})
            self._record(chosen, answer, states)
            signature = file_signature(workspace, tenant)
        self._vouch_for_file(states, signature)
        return list(answer.findings.values())

    def _chosen(self, relations: Collection[str] | None) -> list[OrdinaryNode]:
        """A test goes with the relations that it reads, and hooks of source-owned models with a whole build."""
        nodes = self._project.ordinary.nodes
        return [n for n in nodes if relations is None or (n.reason and not set(n.shown_on).isdisjoint(relations))]

    def _require_whole(self, warehouse: Warehouse, states: list[SourceState]) -> None:
        """Asked again under the lock, which a reprocessing needs for each of its commits."""
        stamps = read_stamps(stored_state(warehouse))
        for state in (state for state in states if self.tenant.uses(state.source_type)):
            if state.phase != Phase.LOADING or is_stale(state, stamps):
                raise NotReadyError(waiting_for(state))

    def _prepare(self, warehouse: Warehouse) -> None:
        ordinary = self._project.ordinary
        ensure_schema(self.workspace, self.tenant, warehouse, also=ordinary.sources)
        state = WarehouseState(warehouse)
        for node in ordinary.built:
            state[f"dbt:{node.relation}"] = True
        if statements := state.save():
            warehouse.transact(lambda: run_all(warehouse, statements))
        for node in ordinary.built:
            if node.remembers:
                History(self.workspace.lake, warehouse, self.tenant, node).restore_if_lost()

    def _keep(self, warehouse: Warehouse, chosen: list[OrdinaryNode], answer: Answer) -> None:
        failing = [node for node in chosen if (f := answer.findings.get(node.unique_id)) and f.is_error]
        for node in (node for node in chosen if node.is_built):
            try:
                # Also after a failure, since a hook or a later batch can fail once rows are committed.
                if node.remembers:
                    History(self.workspace.lake, warehouse, self.tenant, node).save()
                if node.unique_id in answer.succeeded:
                    is_sound = not any(node.relation in other.shown_on for other in failing)
                    self._publish(warehouse, str(node.relation), answer.seconds[node.unique_id], is_sound=is_sound)
            except (KdsEtlError, OSError) as error:
                answer.findings[node.unique_id] = Finding(text=f"{node.name} could not be written to the lake: {error}")

    def _publish(self, warehouse: Warehouse, relation: str, seconds: float, *, is_sound: bool) -> None:
        if not (found := warehouse.describe(relation)):
            return
        made, table, (schema, name) = (
            Built(seconds, found.columns),
            warehouse.sql_name(relation),
            relation.split(".", 1),
        )
        if not found.is_view:
            [(made.rows,)] = warehouse.query(f"select count(*) from {table}")
        if schema == "curated" and found.is_view:
            unpublish(self.workspace.lake, name, self.tenant.id)
        elif schema == "curated" and is_sound:
            by_day = any((c.name, c.data_type.lower()) == ("service_date", "date") for c in found.columns)
            PublishedTable(self.workspace, warehouse, self.tenant.id, name, table, found.columns).write_all(
                by_day=by_day
            )
        self.built[relation] = made

    def _record(self, chosen: list[OrdinaryNode], answer: Answer, states: list[SourceState]) -> None:
        last = load_build(self.workspace.ledger, self.tenant.id)
        others = {node.unique_id for node in self._project.ordinary.nodes if node not in chosen}
        findings = {i: finding for i, finding in last.findings.items() if i in others} | answer.findings
        build = Build(
            project=self._project.fingerprint,
            # After a part, whatever reads that part is out of date.
            inputs="" if others else inputs_of(self.workspace, self.tenant, self._project, states),
            finished_at=utc_now(),
            attempts=last.attempts + 1 if any(finding.is_error for finding in findings.values()) else 0,
            findings=findings,
        )
        save_build(self.workspace.ledger, self.tenant.id, build)

    def _vouch_for_file(self, states: list[SourceState], signature: tuple[int, int] | None) -> None:
        """Or every look at an idle tenant would open its warehouse, to see whether it is an older copy."""
        for seen in (state for state in states if signature and state.stamp.commits):
            lock = self.workspace.source_lock(*seen.scope, wait=False)
            with suppress(LockTakenError), lock, changing_state(self.workspace.ledger, *seen.scope) as state:
                if state == seen and self.built:
                    state.file = signature

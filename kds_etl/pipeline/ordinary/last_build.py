"""How dbt's last build for each tenant ended. If this record is lost, dbt only builds again."""

from collections.abc import Iterator
from datetime import datetime

from pydantic import BaseModel

from kds_etl.dbt.project import Project
from kds_etl.ledger import Ledger

# In place of a source's name, in the ledger, the lake and Dagster.
DBT = "dbt"
_NOTE = "last_build"


class Finding(BaseModel):
    text: str
    is_error: bool = True


class Build(BaseModel):
    # Fingerprints of the project, and of the rows that it read.
    project: str = ""
    inputs: str = ""
    finished_at: datetime = datetime.min  # noqa: DTZ901
    # How many builds in a row have failed.
    attempts: int = 0
    # What failed or warned, by dbt's unique id. The key `DBT` is for the build as a whole.
    findings: dict[str, Finding] = {}

    def current_findings(self, project: Project, relation: str | None = None) -> Iterator[Finding]:
        """Those of nodes that the project still has: all of them, or those that a relation's check shows."""
        nodes = {node.unique_id: node for node in project.ordinary.nodes}
        for unique_id, finding in self.findings.items():
            if node := nodes.get(unique_id):
                if relation in (None, *node.shown_on):
                    yield finding
            elif unique_id == DBT and nodes and relation in (None, *(n.relation for n in project.ordinary.built)):
                yield finding


def load_builds(ledger: Ledger) -> dict[str, Build]:
    """By tenant."""
    return {tenant_id: Build(**stored) for tenant_id, stored in ledger.notes.by_tenant(DBT, _NOTE).items()}


def load_build(ledger: Ledger, tenant_id: str) -> Build:
    return Build(**ledger.notes.get(DBT, _NOTE, tenant_id) or {})


def save_build(ledger: Ledger, tenant_id: str, build: Build) -> None:
    ledger.notes.put(DBT, _NOTE, tenant_id, build.model_dump(mode="json"))


def request_build(ledger: Ledger, tenant_id: str) -> None:
    """For whatever changes a tenant's rows outside a source's run."""
    if (build := load_build(ledger, tenant_id)).inputs:
        save_build(ledger, tenant_id, build.model_copy(update={"inputs": ""}))

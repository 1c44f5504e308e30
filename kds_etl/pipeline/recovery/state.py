"""What the ledger knows of one tenant and source. Whoever changes it holds the source's lock."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date, datetime
from enum import StrEnum
from typing import Any

from pydantic import BaseModel

from kds_etl.ledger import Ledger

# In place of a tenant's id, for the input that intake could give to no tenant.
NO_TENANT = ""


class Phase(StrEnum):
    LOADING = "loading"
    # Every raw batch is being read again. Curated keeps its old rows until one commit, which ends this phase.
    REPROCESSING = "reprocessing"
    # That commit is yet to be published.
    PUBLISHING = "publishing"


class Versions(BaseModel, frozen=True):
    """Fingerprints of what decides the rows, besides raw."""

    # Settings, and the source's own code.
    inputs: str
    # Each staging table's declaration.
    tables: dict[str, str]
    # Whatever else decides the curated tables.
    models: str


class Failure(BaseModel):
    """A step that failed on a business date, whole or in part. It lasts until that succeeds, or it is dismissed."""

    step: str
    day: date
    error: str
    at: datetime
    attempts: int = 1
    # How many attempts in a row have failed as the one before them did.
    repeats: int = 0
    is_permanent: bool = False
    # Whether it left no work waiting, so that only another pull or a reset can mend it.
    is_incomplete: bool = False
    # A fingerprint of the versions that failed.
    versions: str = ""

    @property
    def subject(self) -> str:
        """With its time, so that dismissing it does not hide the next failure of that day."""
        return f"{self.day} {self.step} {self.at}"


class RunWarning(BaseModel):
    text: str
    at: datetime
    stage: str = ""


class FailingTest(BaseModel):
    rows: int
    # Whether it rolled the last run back. Otherwise it warns, and is run on the whole table until it passes.
    is_error: bool = False
    findings: list[str] = []


class TableFacts(BaseModel):
    rows: int
    changed_at: datetime
    # The newest raw batch and the model that have written to it, which tell a change from the same work done again.
    raw_number: int
    version: str


class Stamp(BaseModel, frozen=True):
    """What a warehouse says of a source. A crash can leave it ahead of the ledger, and only a restore behind."""

    commits: int = 0
    generation: str | None = None


class SourceState(BaseModel):
    source_type: str
    tenant_id: str

    # How many entries of the lake's journal the ledger holds. None if the two have never been compared.
    journal: int | None = 0
    last_raw_number: int = 0
    # The databases or locations that it alone owned when it took a raw batch, by `Adapter.claims`.
    claims: list[str] = []

    versions: Versions | None = None
    phase: Phase = Phase.LOADING
    # New with each reprocessing. Staging is emptied when the warehouse has another.
    generation: str | None = None
    # Why it is being reprocessed, and which staging tables. None stands for all.
    cause: str = ""
    tables: list[str] | None = None
    # Whether the warehouse was lost, and has no old rows to show meanwhile.
    is_refilling: bool = False

    # The warehouse as this source last left it: its own stamp and, to spare opening it, every source's and the file's.
    stamp: Stamp = Stamp()
    stamps: dict[str, Stamp] = {}
    file: tuple[int, int] | None = None
    # The version of each model at its last whole build.
    built: dict[str, str | None] = {}
    # By relation.
    table_facts: dict[str, TableFacts] = {}

    # Each table's published days, as ranges of `published_days.number`, and those whose files must be written again.
    published: dict[str, list[tuple[int, int]]] = {}
    unpublished: dict[str, list[int]] = {}
    delta_versions: dict[str, int] = {}
    # The days that lack raw files, each with the raw batches whose earlier rows were carried through a reprocessing.
    lost_raw: dict[date, list[str]] = {}
    # Those of them for which no earlier rows could be found either.
    lost_rows: list[date] = []

    failures: list[Failure] = []
    warnings: list[RunWarning] = []
    failing_tests: dict[str, FailingTest] = {}

    @property
    def scope(self) -> tuple[str, str]:
        return self.source_type, self.tenant_id

    def as_stored(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude={"source_type", "tenant_id"}, exclude_defaults=True)


def load_state(ledger: Ledger, source_type: str, tenant_id: str) -> SourceState:
    stored = ledger.states.get(source_type, tenant_id) or {}
    return SourceState.model_validate(stored | {"source_type": source_type, "tenant_id": tenant_id})


def load_states(ledger: Ledger, **equal: str) -> list[SourceState]:
    return [
        SourceState.model_validate(stored | {"source_type": source_type, "tenant_id": tenant_id})
        for source_type, tenant_id, stored in ledger.states.find(**equal)
    ]


def save_state(ledger: Ledger, state: SourceState) -> None:
    ledger.states.put(*state.scope, state.as_stored())


@contextmanager
def changing_state(ledger: Ledger, source_type: str, tenant_id: str) -> Iterator[SourceState]:
    state = load_state(ledger, source_type, tenant_id)
    yield state
    save_state(ledger, state)

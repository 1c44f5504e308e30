"""What a source gives the framework, and what its stages get and return."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from enum import StrEnum
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from kds_etl.dbt.project import Project, StagingTable
from kds_etl.identity import Stage
from kds_etl.lake import Lake
from kds_etl.ledger.records import Batch, Counts, FailedPackage, Partition, RawBatch
from kds_etl.pipeline.executor.transaction import CuratedExecutor
from kds_etl.pipeline.intake.inbox import Arrival
from kds_etl.pipeline.recovery.state import SourceState
from kds_etl.pipeline.trace import Ticket, TraceStep
from kds_etl.pipeline.workspace import Workspace
from kds_etl.settings.loading import SourceSections
from kds_etl.settings.models import Tenant
from kds_etl.warehouse import Warehouse

# About how many rows a stage works on at once. A larger backlog is taken in pieces.
PIECE_SIZE = 1_200_000


@dataclass(frozen=True)
class SourceDescriptor:
    source_type: str
    identity: StrEnum
    ingestion_mode: StrEnum
    description: str

    def __post_init__(self) -> None:
        if self.source_type != self.identity.value:
            raise ValueError(f"source_type {self.source_type!r} is not the value of {self.identity!r}")


@dataclass(frozen=True)
class StageContext:
    """One batch's work. extract_raw gets `arrivals` if its source has an intake; later stages get `raw_batches`."""

    workspace: Workspace
    tenant: Tenant
    partition: Partition
    batch: Batch
    project: Project
    executor: CuratedExecutor
    # The runner saves it with the batch.
    state: SourceState
    # Makes a stage take some raw batches again.
    redo: Callable[[Stage, Iterable[str]], None]
    recompute: bool = False
    arrivals: Sequence[Arrival] = ()
    raw_batches: Sequence[RawBatch] = ()
    # The only ones to pull, if any are given.
    locations: Collection[str] = ()

    @property
    def lake(self) -> Lake:
        return self.workspace.lake

    @property
    def raw_batch_ids(self) -> list[str]:
        return [raw.batch_id for raw in self.raw_batches]

    @property
    def only_tables(self) -> list[str] | None:
        """The staging tables whose declarations changed, if those are all that these batches are read again for."""
        return self.state.tables if self.raw_batches and self.raw_batches[0].is_partial else None

    @property
    def staging_tables(self) -> list[StagingTable]:
        return self.project.staging_of(self.partition.source_type)

    def warehouse(self) -> AbstractContextManager[Warehouse]:
        return self.workspace.warehouse(self.tenant)


@dataclass(frozen=True)
class SetAside:
    """Input that a stage could not load. The same raw batch, stage and `cause` always give the same package id.

    `reason` says what to do, and stands in for an empty `cause`. `files` are the lake objects that hold the bytes.
    """

    raw_batch_id: str
    reason: str
    count: int
    files: Sequence[str]
    details: Mapping[str, Any] = field(default_factory=dict)
    cause: str = ""


@dataclass
class StageResult:
    # By raw batch. The runner adds the counts of `set_aside`.
    counts: defaultdict[str, Counts] = field(default_factory=lambda: defaultdict(Counts))
    set_aside: list[SetAside] = field(default_factory=list)
    # Rows written, by table.
    rows: dict[str, int] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    # Parts that failed while the rest loaded. The later stages go on, and the run then ends as failed.
    errors: list[str] = field(default_factory=list)
    # Those of an earlier batch that this one did not try to mend. They stay a problem, and do not fail this run.
    earlier_errors: list[str] = field(default_factory=list)
    details: dict[str, Any] = field(default_factory=dict)
    # From extract_raw alone: the objects of the new raw batch, and roughly its rows. Without files, nothing follows.
    raw_files: list[str] = field(default_factory=list)
    raw_size: int = 0
    # From a stage that can redo single tables: the part of `counts` that is each table's.
    table_counts: dict[str, defaultdict[str, Counts]] = field(default_factory=dict)
    # The tables whose earlier counts and packages this replaces. None stands for all.
    only_tables: list[str] | None = None

    @property
    def raw_rows(self) -> int:
        """The rows in `raw_files`, for a source that can count them before they are read. Otherwise 0."""
        return sum(counts.received for counts in self.counts.values()) if self.raw_files else 0


@dataclass
class IntakeReport:
    """received = routed + ignored + set_aside. `errors` name input that could not be taken, and still waits."""

    received: int = 0
    routed: int = 0
    ignored: int = 0
    set_aside: int = 0
    errors: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class IntakeRequest:
    # None takes all that waits.
    max_seconds: float | None = None
    # How long to wait for the first input.
    wait_seconds: float = 0
    # False when a person asked, and so vouches that uploads have finished.
    unattended: bool = False
    # Whether it asks again so soon that it would rather miss input than wait. A short poll of SQS can miss some.
    is_hurried: bool = False
    progress: Callable[[IntakeReport], None] = lambda report: None
    # Called before a long read, so that the caller can get ready for the rows meanwhile.
    expect_rows: Callable[[], None] = lambda: None


@dataclass(frozen=True)
class Backlog:
    """What waits before intake. `oldest_seconds` is null if the source cannot tell."""

    count: int
    oldest_seconds: float | None
    # Whether any of it waits on this machine's disk, where no other machine could take it.
    is_local: bool = False


@dataclass(frozen=True)
class PullSchedule:
    """`cron` is read in the tenant's time zone. `dates` gives the business dates to pull at a tick, in order."""

    name: str
    cron: str
    description: str
    dates: Callable[[Tenant, datetime], Sequence[date]] = lambda tenant, now: ()
    # The longest time between two ticks. A day has 25 hours when the clocks go back.
    apart: timedelta = timedelta(hours=25)
    # Further dates, which depend on what has been pulled.
    due: Callable[[Workspace, Tenant, datetime], Sequence[date]] = lambda workspace, tenant, now: ()


@dataclass(frozen=True)
class Probe:
    """A check for `doctor`. `run` says what it found, or raises a KdsEtlError."""

    subject: str
    run: Callable[[], str]
    fix: str


@dataclass(frozen=True)
class Problem:
    """`kind` names a row of the runbook, and stays the same while the message's figures change."""

    kind: str
    message: str
    # What exactly it is about, if it is one that a person may dismiss.
    subject: str = ""
    # In its place, subjects that can be dismissed one by one. Whoever reports the problem leaves those out.
    parts: tuple[str, ...] = ()


# Loads the tenant's input that waits, and returns whether it got to the end of the queue.
CatchUp = Callable[[], bool]


@dataclass(frozen=True)
class AuditResult:
    passed: bool
    description: str
    details: Mapping[str, Any]


@dataclass(frozen=True)
class Audit:
    """A comparison of a tenant's curated rows with the system that they came from. `cron` is in the tenant's zone."""

    cron: str | None
    run: Callable[[Workspace, Tenant, CatchUp], AuditResult]


BeforeRewrite = Callable[[Workspace, str, bytes], None]
ReadTexts = Callable[[Workspace, str, bytes], Iterable[str]]
StageFunction = Callable[[StageContext], StageResult]


@dataclass(frozen=True)
class Adapter:
    """A source. Input is either pushed to it, and taken by `intake`, or pulled by its extract_raw stage."""

    descriptor: SourceDescriptor
    sections: SourceSections
    stages: Mapping[Stage, StageFunction]
    # Moves waiting input into tenants' inboxes. It uses neither the warehouse nor dbt.
    intake: Callable[[Workspace, IntakeRequest], IntakeReport] | None = None
    # Feeds a package that intake set aside to intake again. Returns the ids of the packages that this leaves.
    replay_intake: Callable[[Workspace, FailedPackage], set[str]] | None = None
    # Records a person's choice, `replace` or `add`, for a package that waits for one. A replay then applies it.
    decide: Callable[[Workspace, FailedPackage, str], None] | None = None
    backlog: Callable[[Workspace], Backlog] | None = None
    arrivals_per_batch: int = 1000
    # Dagster shows it as an asset check.
    audit: Callable[[Tenant], Audit | None] = lambda tenant: None
    # The dates that `kds-etl run` pulls when it is given none.
    default_dates: Callable[[Workspace, Tenant], list[date]] = lambda workspace, tenant: []
    # Those that `kds-etl run --location` may name.
    pulled_locations: Callable[[Tenant], Sequence[str]] = lambda tenant: ()
    schedules: Callable[[Tenant], Sequence[PullSchedule]] = lambda tenant: ()
    # Whatever decides the normalized rows, besides the tenant's calendar and the staging declarations.
    # When it changes, the tenant is reprocessed from raw.
    parsing_inputs: Callable[[Workspace, Tenant], object] = lambda workspace, tenant: None
    # The keys of a declaration's `meta` that it reads. A change to any other reprocesses nothing. None stands for all.
    meta_keys: frozenset[str] | None = None
    reads_aliases: bool = True
    # Whether a staging table's declaration can alter no other table's rows.
    has_independent_tables: bool = False
    # The databases or locations that a tenant owns, each as a query string. See `recovery.ownership`.
    claims: Callable[[Tenant], list[str]] = lambda tenant: [urlencode({"location": key}) for key in tenant.location_ids]
    # What `doctor` tries for each tenant, such as its credentials.
    probes: Callable[[Workspace, Tenant], list[Probe]] = lambda workspace, tenant: []
    # What needs attention besides late and failed work: for a tenant or, with None, in what its tenants share.
    problems: Callable[[Workspace, str | None], list[Problem]] = lambda workspace, tenant_id: []
    # What the webhook should say of a tenant's business now, by subject, given the subjects that it has been told of.
    # None if that cannot be known just now.
    alerts: Callable[[Workspace, Tenant, Collection[str]], Mapping[str, str] | None] = lambda *_: {}
    # Stops expecting the producers that have gone silent.
    forget_silent: Callable[[Workspace], None] = lambda workspace: None
    # Lines that show a person the input in a package.
    preview: Callable[[Workspace, FailedPackage], list[str]] = lambda workspace, package: []
    # A ticket's curated row and the raw input behind it. Empty if the ticket is not this source's.
    trace: Callable[[Ticket], Iterable[TraceStep]] = lambda ticket: ()
    # The fields of its raw input that are about people: JSON keys, XML elements or columns. Retention empties them.
    personal_fields: Sequence[str] = ()
    # Given a raw object's key, some fields and its bytes, blanks those fields. The default knows JSON and XML.
    strip_fields: Callable[[str, Collection[str], bytes], bytes] | None = None
    # Told of a raw object's key and bytes before names are taken out of it.
    before_rewrite: BeforeRewrite | None = None
    # The headers and the like by which its input is read, which must never be blanked.
    vocabulary: Callable[[Workspace], Iterable[str]] = lambda workspace: ()
    # Given a raw object's key and bytes, the texts in it that its rows are made of. A forgotten name stays in those.
    read_texts: ReadTexts = lambda workspace, key, content: ()
    # The folder of its dbt models, if it is a plug-in. `kds-etl init --upgrade` copies them into the workspace.
    models: Path | None = None

    def __post_init__(self) -> None:
        if list(self.stages) != list(Stage):
            raise ValueError(f"{self.source_type} must have these stages, in order: {', '.join(Stage)}")

    @property
    def source_type(self) -> str:
        return self.descriptor.source_type

"""The file_drop adapter. What reads files is imported when a stage needs it, so that other commands start quickly."""

import hashlib
import json
from contextlib import suppress
from functools import lru_cache
from importlib import import_module
from pathlib import Path
from types import ModuleType

import yaml

from kds_etl.identity import IngestionMode, SourceType, Stage
from kds_etl.ledger.records import FailedPackage, fingerprint
from kds_etl.pipeline.adapter import Adapter, Probe, Problem, SourceDescriptor, StageContext, StageResult
from kds_etl.pipeline.curated import staging_to_curated
from kds_etl.pipeline.losses import decide
from kds_etl.pipeline.publishing import curated_to_s3
from kds_etl.pipeline.raw import take_arrivals
from kds_etl.pipeline.workspace import Workspace
from kds_etl.settings.loading import SourceSections
from kds_etl.settings.models import Tenant
from kds_etl.sources.file_drop import date_order, twin_locations
from kds_etl.sources.file_drop.intake import backlog, intake
from kds_etl.sources.file_drop.settings import CONTRACTS_FOLDER, SOURCE, FileDropSettings, tenant_settings
from kds_etl.sources.file_drop.trace import trace
from kds_etl.sources.file_drop.validation.issues import describe

# Raise this when a release reads the same raw bytes differently, so that tenants are reprocessed.
_READER_VERSION = 2
_ISSUES_SHOWN = 50


def normalize_load(context: StageContext) -> StageResult:
    from kds_etl.sources.file_drop import normalize

    return normalize.normalize_load(context)


def load_to_staging(context: StageContext) -> StageResult:
    from kds_etl.sources.file_drop import staging

    return staging.load_to_staging(context)


def _parsing_inputs(workspace: Workspace, tenant: Tenant) -> object:
    folders = (Path(__file__).parent / CONTRACTS_FOLDER, workspace.root / CONTRACTS_FOLDER)
    paths = [path for folder in folders for path in sorted(folder.rglob("[!.]*")) if path.is_file()]
    return _READER_VERSION, tenant_settings(tenant).date_order, [(p.name, _substance(p.read_bytes())) for p in paths]


@lru_cache(maxsize=256)
def _substance(content: bytes) -> str:
    """A contract's comments, layout and descriptions alter no row."""

    def without_descriptions(node: object) -> object:
        if isinstance(node, dict):
            items = ((str(key), value) for key, value in node.items())
            return [(k, without_descriptions(v)) for k, v in items if k != "description" or not isinstance(v, str)]
        return list(map(without_descriptions, node)) if isinstance(node, list) else node

    with suppress(yaml.YAMLError):
        if isinstance(parsed := yaml.safe_load(content), dict):
            return fingerprint(without_descriptions(parsed))
    return hashlib.sha256(content).hexdigest()


def _preview(workspace: Workspace, package: FailedPackage) -> list[str]:
    if held := package.details.get("held"):
        return [*held.values(), "", f"To decide: kds-etl failed replay {package.id} --replace, or --add"]
    folder = package.details["diagnostics"]
    issues = json.loads(workspace.lake.get(f"{folder}/diagnostics.json"))["issues"]
    own = [issue for issue in issues if issue["file"] == package.details["file"] and issue["severity"] == "error"]
    workbook = workspace.lake.url(f"{folder}/diagnostics.xlsx")
    return [*map(describe, own[:_ISSUES_SHOWN]), "", f"A workbook of the issues, for the sender: {workbook}"]


def _problems(workspace: Workspace, tenant_id: str | None) -> list[Problem]:
    return (
        date_order.problems(workspace, tenant_id) + twin_locations.problems(workspace, tenant_id) if tenant_id else []
    )


def _probes(workspace: Workspace, tenant: Tenant) -> list[Probe]:
    from kds_etl.sources.file_drop.validation.contracts import load_catalog

    def read() -> str:
        return f"{len(load_catalog(workspace.root / CONTRACTS_FOLDER).contracts)} can be read"

    return [Probe("contracts", read, "Correct that contract, as docs/contracts.md describes.")]


def _personal_columns() -> ModuleType:
    return import_module("kds_etl.sources.file_drop.personal_columns")


FILE_DROP = Adapter(
    descriptor=SourceDescriptor(SOURCE, SourceType.FILE_DROP, IngestionMode.FILE_DROP, "Exports dropped in a folder."),
    sections=SourceSections(SOURCE, tenant=FileDropSettings),
    stages={
        Stage.EXTRACT_RAW: take_arrivals,
        Stage.NORMALIZE_LOAD: normalize_load,
        Stage.LOAD_TO_STAGING: load_to_staging,
        Stage.STAGING_TO_CURATED: staging_to_curated,
        Stage.CURATED_TO_S3: curated_to_s3,
    },
    intake=intake,
    decide=decide,
    backlog=backlog,
    arrivals_per_batch=200,
    parsing_inputs=_parsing_inputs,
    meta_keys=frozenset({"key", "counted"}),
    has_independent_tables=True,
    problems=_problems,
    preview=_preview,
    probes=_probes,
    trace=trace,
    personal_fields=(
        *("Fulfilled By", "Approver", "Employee 2", "Employee ID", "Staff ID", "Comment", "Notes", "Fulfillment Note"),
        *("Tab Names", "Customer ID", "Customer Reference ID", "PAN Suffix", "Tender Note", "Other Tender Note"),
    ),
    strip_fields=lambda key, fields, content: _personal_columns().strip_columns(fields, content),
    before_rewrite=lambda *arguments: _personal_columns().keep_digests(*arguments),
    read_texts=lambda *arguments: _personal_columns().read_texts(*arguments),
    vocabulary=lambda workspace: _personal_columns().vocabulary(workspace),
)

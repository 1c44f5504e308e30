"""Takes names out of what is stored: one name on request, or all personal fields once they are old."""

import re
from calendar import day_abbr, day_name, month_abbr, month_name
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import timedelta
from functools import partial

from kds_etl.errors import UsageError
from kds_etl.lake import layout, packs
from kds_etl.ledger.records import fingerprint, utc_now
from kds_etl.pipeline.adapter import Adapter, BeforeRewrite
from kds_etl.pipeline.personal.fields import USUAL_FIELDS, blank_fields, field_key, is_about_people
from kds_etl.pipeline.personal.forgotten import Change, remember, rewrite_object, without_names
from kds_etl.pipeline.personal.names import blank_names, words_of
from kds_etl.pipeline.personal.rewriting import UnreachableError, rewrite
from kds_etl.pipeline.registry import Registry
from kds_etl.pipeline.workspace import Workspace
from kds_etl.settings.models import Tenant
from kds_etl.warehouse.sql import quote
from kds_etl.warehouse.state import stored_state

_STRIPPED = "stripped"
# Input is read by these, as dates, durations, flags and the words of its formats.
_FORMAT_WORDS = (
    *(*month_name, *month_abbr, *day_name, *day_abbr, "sept", "true", "false", "null", "yes", "utc", "gmt", "total"),
    *("second", "seconds", "minute", "minutes", "hour", "hours", "and", "xml", "xmlns", "http", "www", "com", "org"),
)


@dataclass
class Outcome:
    changed: int = 0
    # Where the objects are that could not be opened.
    unreached: list[str] = field(default_factory=list)


def forget(workspace: Workspace, registry: Registry, tenant: Tenant, name: str) -> Outcome:
    """It is noted first, so that nothing that arrives meanwhile keeps it. After a failure it can be run again."""
    names, outcome, lake = [remember(workspace, tenant, name)], Outcome(), workspace.lake
    everywhere = partial(rewrite, edit=partial(blank_names, names))
    for adapter in registry:
        scope, in_input = (adapter.source_type, tenant.id), partial(without_names, workspace, names, adapter.read_texts)
        for folder in (folder for folder in lake.folders(layout.raw_days(*scope)) if packs.folder_of(f"{folder}/")):
            with workspace.source_lock(*scope), _unpacked(workspace, folder):
                raw = workspace.ledger.checkpoints.taken(keys := lake.keys(folder))
                # A receipt says where its file was dropped, which decides its rows.
                others = [key for key in keys if key not in raw and "/receipts/" not in key]
                _rewrite(workspace, [key for key in keys if key in raw], in_input, adapter.before_rewrite, outcome)
                _rewrite(workspace, others, lambda key, content: everywhere(content), None, outcome)
        with workspace.source_lock(*scope):
            _rewrite(workspace, lake.keys(layout.failed(*scope)), in_input, None, outcome)
        shared = (layout.failed(adapter.source_type, None), layout.unassigned_raw(adapter.source_type))
        keys = [key for folder in shared for key in lake.keys(folder) if "/journal/" not in key]
        _rewrite(workspace, keys, in_input, None, outcome)
    for path in (path for path in workspace.diagnostics.rglob("*") if path.is_file()):
        try:
            if (new := everywhere(old := path.read_bytes())) != old:
                path.write_bytes(new)
                outcome.changed += 1
        except UnreachableError:
            outcome.unreached.append(str(path))
    return outcome


def check_name(workspace: Workspace, registry: Registry, tenant: Tenant, name: str) -> list[str]:
    """Refuses a name whose blanking would harm rows. Gives the loaded columns about people that hold it."""
    words = words_of(name)
    if not tenant.sources:
        raise UsageError(f"{tenant.id} has no source in kds_etl.toml. Enable those whose input holds the name.")
    if sum(letter.isalpha() for word in words for letter in word) < (3 if name.isascii() else 2):
        raise UsageError("Give a name of three letters or more.")
    needed = (text for source in tenant.sources for text in _vocabulary(workspace, registry[source], tenant))
    if any(_has(text, words) for text in (*needed, *_FORMAT_WORDS, str(tenant.model_dump()))):
        raise UsageError("Input is read by that text, as a header, a date or a setting. Give the full name.")
    columns = _loaded_columns(workspace, tenant, words)
    if others := [column for column in columns if not is_about_people(column.rpartition(".")[2])]:
        raise UsageError(f"That text is also in {', '.join(others)}, whose rows it would change. Give the full name.")
    return columns


def strip_old_fields(workspace: Workspace, adapter: Adapter, tenant: Tenant, after_days: int) -> Outcome:
    """A column that is loaded, or that a contract reads, is never stripped."""
    scope, ledger, lake = (adapter.source_type, tenant.id), workspace.ledger, workspace.lake
    newest, outcome = utc_now().date() - timedelta(days=after_days), Outcome()
    if not (days := [day for day in ledger.checkpoints.business_dates(*scope) if day <= newest]):
        return outcome
    named = (*USUAL_FIELDS, *adapter.personal_fields, *workspace.settings.retention.personal_fields)
    needed = set(map(field_key, _vocabulary(workspace, adapter, tenant)))
    # A source's own are personal even if one of its tables has a column of that name, unless a header is read by it.
    needed -= set(map(field_key, adapter.personal_fields)) - set(map(field_key, adapter.vocabulary(workspace)))
    fields = sorted(set(map(field_key, named)) - needed - {""})
    done: dict[str, str] = ledger.notes.get(adapter.source_type, _STRIPPED, tenant.id) or {}

    def in_text(key: str, content: bytes) -> bytes:
        return rewrite(content, partial(blank_fields, fields))

    def in_raw(key: str, content: bytes) -> bytes:
        return adapter.strip_fields(key, fields, content) if adapter.strip_fields else in_text(key, content)

    for day in days:
        # A day that is pulled again has new replies.
        version = fingerprint(fields, ledger.checkpoints.count(*scope, business_date=day))
        if done.get(str(day)) == version:
            continue
        with workspace.source_lock(*scope), _unpacked(workspace, layout.raw(*scope, day)):
            for raw in ledger.checkpoints.raw_batches(*scope, business_date=day):
                _rewrite(workspace, filter(lake.has_loose, raw.files), in_raw, adapter.before_rewrite, outcome)
        ledger.notes.put(adapter.source_type, _STRIPPED, tenant.id, done := done | {str(day): version})
    # Each is named after its raw batch, whose id begins with its date. A replay may have written it lately.
    with workspace.source_lock(*scope):
        copies = lake.keys(layout.failed(*scope))
        old = [key for key in copies if key.rpartition("/")[2][:8] <= f"{newest:%Y%m%d}"]
        _rewrite(workspace, old, in_text, None, outcome)
    return outcome


def _rewrite(
    workspace: Workspace,
    keys: Iterable[str],
    change: Change,
    before: BeforeRewrite | None,
    outcome: Outcome,
) -> None:
    for key in keys:
        try:
            outcome.changed += rewrite_object(workspace, key, change, before)
        except UnreachableError:
            outcome.unreached.append(workspace.lake.url(key))


@contextmanager
def _unpacked(workspace: Workspace, folder: str) -> Iterator[None]:
    """A failure leaves the objects loose, and so leaves no old copy of one in a pack."""
    lake = workspace.lake
    loose = set(lake.keys(folder))
    packs.unpack(lake, folder)
    packed = sorted(set(lake.keys(folder)) - loose)
    yield
    if packed:
        packs.pack(lake, folder, packed, workspace.ledger.locks.confirm)


def _vocabulary(workspace: Workspace, adapter: Adapter, tenant: Tenant) -> Iterator[str]:
    project = workspace.project(tenant.engine)
    project.require_compiled()
    yield from adapter.vocabulary(workspace)
    for table in project.staging_of(adapter.source_type):
        for name, meta in ((table.name, table.meta), *((column.name, column.meta) for column in table.declared)):
            upstream = meta.get("upstream") or []
            yield from (name, *([upstream] if isinstance(upstream, str) else upstream))


def _loaded_columns(workspace: Workspace, tenant: Tenant, words: list[str]) -> list[str]:
    found = []
    tables = workspace.project(tenant.engine).staging_of(*tenant.sources)
    # Accents may differ, so SQL only narrows the search, by letters that seldom have one.
    pattern = "%" + re.sub(r"[^bfhjkmpqvwx\d]+", "%", max(words, key=len)) + "%"
    with workspace.warehouse(tenant) as warehouse:
        stored = stored_state(warehouse)
        for table in tables:
            present = {column.name for column in stored.columns(table.relation)} if stored else set()
            texts = (c.name for c in table.declared if c.max_bytes and c.name in present)
            for name in (name for name in texts if name not in ("file_name", "raw_key")):
                select = (
                    f"select distinct {quote(name)} from {table.sql_name} where lower({quote(name)}) like ${{like}}"
                )
                if any(_has(text, words) for (text,) in warehouse.query(select, {"like": pattern})):
                    found.append(f"{table.source}.{table.name}.{name}")
    return found


def _has(text: str, words: list[str]) -> bool:
    return f" {' '.join(words)} " in f" {' '.join(words_of(text))} "

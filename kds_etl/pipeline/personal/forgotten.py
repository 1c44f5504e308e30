"""The names that have been forgotten, which are blanked in all that arrives."""

import secrets
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict
from functools import partial

from kds_etl.ledger.records import Decision
from kds_etl.pipeline.adapter import BeforeRewrite, ReadTexts
from kds_etl.pipeline.personal.names import Forgotten, blank_names
from kds_etl.pipeline.personal.rewriting import UnreachableError, rewrite
from kds_etl.pipeline.recovery.decisions import decide
from kds_etl.pipeline.workspace import Workspace
from kds_etl.settings.models import Tenant

# Given an object's key and bytes, gives its new bytes.
Change = Callable[[str, bytes], bytes]

_KIND = "forgotten"


def forgotten_names(workspace: Workspace, tenant_id: str | None) -> list[Forgotten]:
    """With None, those of every tenant."""
    found = {decision.key: decision.value for decision in workspace.ledger.decisions.of_kind(_KIND, tenant_id)}
    return [Forgotten(**value) for value in found.values()]


def remember(workspace: Workspace, tenant: Tenant, name: str) -> Forgotten:
    """In the journal of each source, so that it outlasts the ledger."""
    earlier = forgotten_names(workspace, tenant.id)
    hashed = Forgotten.of(name, earlier[0].salt if earlier else secrets.token_hex(16))
    for source_type in tenant.sources:
        decide(workspace, source_type, tenant.id, [Decision(_KIND, hashed.digest, asdict(hashed))])
    return hashed


def blank_on_arrival(
    workspace: Workspace,
    tenant_id: str | None,
    keys: Sequence[str],
    read_texts: ReadTexts,
    before: BeforeRewrite | None = None,
) -> None:
    if keys and (names := forgotten_names(workspace, tenant_id)):
        for key in keys:
            with suppress(UnreachableError):
                rewrite_object(workspace, key, partial(without_names, workspace, names, read_texts), before)


def without_names(
    workspace: Workspace, names: Sequence[Forgotten], read_texts: ReadTexts, key: str, content: bytes
) -> bytes:
    """A store or a dish may be called as a person is, so the texts that rows are made of stay."""
    if (blanked := rewrite(content, partial(blank_names, names))) == content:
        return content
    needed = list(set(read_texts(workspace, key, content)))
    spared = [text for text, after in zip(needed, blank_names(names, needed), strict=True) if after != text]
    return rewrite(content, partial(blank_names, names, spared=spared)) if spared else blanked


def rewrite_object(workspace: Workspace, key: str, change: Change, before: BeforeRewrite | None = None) -> bool:
    """Returns whether it changed."""
    if (new := change(key, old := workspace.lake.get(key))) != old:
        if before:
            before(workspace, key, old)
        workspace.lake.put(key, new)
    return new != old

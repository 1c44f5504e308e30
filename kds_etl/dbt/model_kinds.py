"""Tells the source-owned models, which the executor runs from compiled SQL, from the ordinary ones that need dbt."""

import re
from collections.abc import Iterator
from graphlib import TopologicalSorter
from typing import Any

from kds_etl.dbt.jinja_use import JinjaUse
from kds_etl.errors import PermanentError
from kds_etl.identity import SETTINGS_SOURCE

Node = dict[str, Any]

# dbt can apply these to a table that the executor has built.
_AFTERWARDS = ("pre-hook", "post-hook", "grants", "persist_docs")
# What the executor honours, and what means nothing to dbt either on a table or view.
_UNDERSTOOD = frozenset(
    {"enabled", "materialized", "alias", "schema", "contract", "meta", "tags", "docs", "group", "access", "bind"}
    | {"on_schema_change", "on_configuration_change", "full_refresh", "unique_key", "incremental_strategy"}
    | {"event_time", "lookback", "begin", "batch_size", "concurrent_batches", "freshness", "packages", "column_types"}
)
_CHANGES_ROWS = re.compile(
    r"\b(delete\s+from|update|(insert|merge)\s+into|truncate(\s+table)?|(alter|drop)\s+table)\s+\{\{-?\s*this\s*-?\}\}",
    re.IGNORECASE,
)


class ModelKinds:
    """It reads a manifest that is parsed, and need not be compiled."""

    def __init__(self, manifest: Node) -> None:
        self.nodes: dict[str, Node] = manifest["nodes"] | manifest["sources"] | manifest.get("functions", {})
        self.jinja = JinjaUse(manifest["macros"])
        self._schema = target_schema(manifest)
        graph = {unique_id: self.parents(node) for unique_id, node in sorted(self.nodes.items())}
        self._order = [i for i in TopologicalSorter(graph).static_order() if not _is_left_out(self.nodes[i])]
        self._sources = {node["source_name"] for node in self.nodes.values() if self._is_staging(node)}
        self._sources.discard(SETTINGS_SOURCE)
        kept = self._kept_in_transaction(self._reasons(kept=set(self.nodes)))
        # Why the executor cannot run a node, or does not fill a source.
        self.reasons = self._reasons(kept)
        # Source-owned nodes for which dbt has work too: hooks, grants, comments, or a test's stored failures.
        self.finished_by_dbt = [i for i in self._order if i not in self.reasons and _afterwards(self.nodes[i])]
        if any(node["resource_type"] == "operation" for node in self.nodes.values()) and not self.finished_by_dbt:
            # dbt skips on-run-start and on-run-end unless it has some node to run.
            self.finished_by_dbt = [i for i in self._order if self._is_sources_own(self.nodes[i])][:1]

    def compiled_ahead(self) -> list[Node]:
        """Those whose SQL the executor needs, and the ephemeral models within it, parents first."""
        chosen = (self.nodes[i] for i in self._order if i not in self.reasons)
        return [node for node in chosen if node["resource_type"] != "source"]

    def parents(self, node: Node) -> list[str]:
        return sorted({i for i in node.get("depends_on", {}).get("nodes", ()) if i in self.nodes})

    def ancestors(self, node: Node) -> set[str]:
        found = self.parents(node)
        for unique_id in found:
            found += [i for i in self.parents(self.nodes[unique_id]) if i not in found]
        return set(found)

    def owner(self, table: Node) -> str | None:
        """The source whose runs would build it."""
        read = {self.nodes[i].get("source_name") for i in self.ancestors(table)} & self._sources
        named = meta_of(table).get("source")
        if named and named not in list(self._sources):
            raise fault(table, f"has a `meta.source` that is none of {', '.join(sorted(self._sources))}")
        return named or (read.pop() if len(read) == 1 else None)

    def _kept_in_transaction(self, reasons: dict[str, str]) -> set[str]:
        """The tables that name their source, and all that they read. A hook or grant does not move these."""
        kept = set()
        for unique_id in self._order:
            node, reason = self.nodes[unique_id], reasons.get(unique_id)
            if reason and self._is_sources_own(node):
                cure = "Move that to a model of its own downstream, or limit the config to other folders"
                raise fault(node, f"is built in its source's transaction, which cannot be since it {reason}. {cure}")
            if not reason and (self._is_sources_own(node) or (is_table(node) and "source" in meta_of(node))):
                kept |= {unique_id, *self.ancestors(node)}
        return kept

    def _reasons(self, kept: set[str]) -> dict[str, str]:
        reasons: dict[str, str] = {}
        for unique_id in self._order:
            node = self.nodes[unique_id]
            found = list(self._own_reasons(node))
            if node["resource_type"] == "model" and unique_id not in kept:
                found += [f"has `{name}`" for name in _afterwards(node)]
            found += [f"reads {self.nodes[i]['name']}" for i in self.parents(node) if i in reasons]
            if not found and is_table(node) and not self.owner(node):
                found.append("reads no source or several, and has no `meta.source`")
            if found:
                reasons[unique_id] = found[0]
        return reasons

    def _own_reasons(self, node: Node) -> Iterator[str]:
        kind, config = node["resource_type"], node["config"]
        if kind == "source":
            if not self._is_staging(node):
                yield "lies outside staging"
        elif kind not in ("model", "test", "analysis"):
            yield f"is a {kind}"
        elif node["language"] != "sql":
            yield "is a Python model"
        elif kind == "model" and config["materialized"] not in ("table", "view", "ephemeral"):
            yield f"is {config['materialized']}"
        elif reason := self.jinja.needs_dbt(node):
            yield reason
        elif kind == "model" and config["materialized"] != "ephemeral":
            yield from self._config_reasons(node)

    def _config_reasons(self, model: Node) -> Iterator[str]:
        config = model["config"]
        if model["schema"] != self._schema:
            yield "names another schema"
        for name, value in config.items():
            if value not in (None, {}, [], "") and name not in _UNDERSTOOD and name not in _AFTERWARDS:
                yield f"has `{name}`"
        if any(_CHANGES_ROWS.search(hook["sql"]) for hook in config["pre-hook"] + config["post-hook"]):
            yield "has a hook that changes it"
        if is_table(model) and config["contract"]["enforced"]:
            of_columns = [c for column in model["columns"].values() for c in column["constraints"]]
            for constraint in model["constraints"] + [c for c in of_columns if c["type"] != "not_null"]:
                yield f"has a {constraint['type']} constraint"

    def _is_staging(self, node: Node) -> bool:
        return "source_name" in node and node["schema"] == f"{self._schema}_{node['source_name']}"

    def _is_sources_own(self, node: Node) -> bool:
        """Runs, `trace` and `verify` count on these."""
        meta, reads_staging = meta_of(node), any(self._is_staging(self.nodes[i]) for i in self.parents(node))
        return is_table(node) and (meta.get("replace_by", "table") != "table" or ("source" in meta and reads_staging))


def target_schema(manifest: Node) -> str:
    """The profile's, which the manifest shows only in the schemas of sources."""
    for source in manifest["sources"].values():
        if source["source_name"] == SETTINGS_SOURCE:
            return str(source["schema"].removesuffix(f"_{SETTINGS_SOURCE}"))
    raise PermanentError("The dbt project lacks models/_settings.yml. Try `kds-etl init --upgrade`.")


def meta_of(node: Node) -> dict[str, Any]:
    return {**node.get("source_meta", {}), **node.get("meta", {}), **(node.get("config", {}).get("meta") or {})}


def fault(node: Node, problem: str) -> PermanentError:
    return PermanentError(f"The {node['resource_type']} {node['name']} ({node['original_file_path']}) {problem}.")


def is_table(node: Node) -> bool:
    return (node["resource_type"], node["config"].get("materialized")) == ("model", "table")


def _is_left_out(node: Node) -> bool:
    kind = node["resource_type"]
    is_unused_analysis = kind == "analysis" and not node["name"].endswith("_keys")
    return kind == "operation" or is_unused_analysis or (kind == "test" and "development" in node["tags"])


def _afterwards(node: Node) -> list[str]:
    if node["resource_type"] == "test":
        return ["store_failures"] if node["config"].get("store_failures") else []
    if node["resource_type"] != "model" or node["config"]["materialized"] == "ephemeral":
        return []
    return [name for name in _AFTERWARDS if node["config"].get(name)]

"""Turns dbt's manifest into a `Project`, and refuses what the executor could not run."""

import re
from collections.abc import Iterator
from graphlib import TopologicalSorter
from typing import Any

from kds_etl.dbt.project import (
    SETTINGS_SOURCE,
    DataTest,
    Model,
    StagingColumn,
    StagingTable,
    relation_sql,
)
from kds_etl.errors import PermanentError
from kds_etl.ledger.records import fingerprint
from kds_etl.warehouse.sql import Column, fill, quote

Node = dict[str, Any]

# The markers that dbt_project/macros/executor.sql leaves in compiled SQL.
_SCOPE = re.compile(r"/\*<scope\*/(.*?)/\*scope>\*/", re.DOTALL)
_WRITTEN = re.compile(r'/\*written\*/\$\{curated\}\."([^"]+)"')
_COLUMN_LISTS = ("shared_columns", "loader_columns")
_TYPE_NAMES = {
    "int": "integer",
    "int4": "integer",
    "int8": "bigint",
    "bool": "boolean",
    "double": "double precision",
    "numeric": "decimal",
    "string": "varchar",
    "character varying": "varchar",
    "timestamp without time zone": "timestamp",
}


class Manifest:
    def __init__(self, manifest: Node) -> None:
        self._nodes: dict[str, Node] = manifest["nodes"] | manifest["sources"]
        self._relations = {i: relation for i, node in self._nodes.items() if (relation := relation_of(node))}

    def staging_tables(self) -> Iterator[StagingTable]:
        # The file that declares these is the loader's own, and they hold for the tables that people declare elsewhere.
        of_loader = {n["source_name"]: c for n in self._of_type("source") if (c := _meta(n).get("loader_columns"))}
        for node in self._of_type("source"):
            shared = of_loader.get(node["source_name"]) or _meta(node).get("shared_columns", ())
            table = StagingTable(
                source=node["source_name"],
                name=node["name"],
                declared=tuple(
                    StagingColumn(column["name"], _data_type(node, column), _meta(column))
                    for column in node["columns"].values()
                ),
                shared=tuple(Column(column["name"], _data_type(node, column)) for column in shared),
                meta={name: value for name, value in _meta(node).items() if name not in _COLUMN_LISTS},
            )
            names = [column.name.lower() for column in table.columns]
            if not re.fullmatch(r"[a-z0-9_]{1,50}", table.relation.removeprefix("staging.")):
                raise _fault(node, "needs a short name of lower-case letters, digits and '_'; see `upstream`")
            if repeated := {name for name in names if names.count(name) > 1}:
                raise _fault(node, f"has a column whose name is taken: {', '.join(repeated)}. Rename it")
            if not isinstance(table.meta.get("key", []), list) or set(table.key) - {c.name for c in table.declared}:
                raise _fault(node, "has a `key` that is not a list of its declared columns")
            yield table

    def models(self) -> list[Model]:
        graph = {node["unique_id"]: node["depends_on"]["nodes"] for node in self._of_type("model")}
        models: dict[str, Model] = {}
        for unique_id in TopologicalSorter(dict(sorted(graph.items()))).static_order():
            if unique_id in graph and unique_id in self._relations:
                models[self._relations[unique_id]] = self._model(self._nodes[unique_id], models)
        return list(models.values())

    def tests(self, models: list[Model]) -> Iterator[DataTest]:
        by_name = {model.name: model for model in models}
        for node in self._of_type("test"):
            if "development" in node["tags"]:
                continue
            sql, config = self._sql(node), node["config"]
            scoped = set(_WRITTEN.findall(sql))
            model = by_name[scoped.pop()] if len(scoped) == 1 else None
            if model and (model.is_view or _needs_whole_table(node, model)):
                model = None
            yield DataTest(
                name=node["name"],
                sql=_WRITTEN.sub("${written}", sql) if model else sql,
                reads=self._reads(node),
                scoped_to=model.name if model else None,
                is_generic="test_metadata" in node,
                fail_calc=config["fail_calc"],
                warn_if=config["warn_if"],
                error_if=config["error_if"] if config["severity"].lower() == "error" else None,
            )
        for node in self._of_type("model"):
            yield from self._not_null_constraints(node, by_name)

    def _not_null_constraints(self, node: Node, models: dict[str, Model]) -> Iterator[DataTest]:
        """Checked as tests, so that adding one needs no migration."""
        model = models.get(node["alias"])
        for name, column in node["columns"].items():
            if model and not model.is_view and any(c["type"] == "not_null" for c in column["constraints"]):
                sql = f"select 1 as failure from ${{written}} where {quote(name)} is null"
                scope = ((model.relation,), model.name)
                yield DataTest(f"{model.name}.{name} not null", sql, *scope, True, "count(*)", "!= 0", "!= 0")

    def _model(self, node: Node, earlier: dict[str, Model]) -> Model:
        materialized = node["config"]["materialized"]
        if materialized not in ("table", "view"):
            raise _fault(node, f"is {materialized!r}. Make it a table, with `replace_by` to be incremental, or a view")
        sql, reads, replace_by = self._sql(node), self._reads(node), _meta(node).get("replace_by", "table")
        if not isinstance(replace_by, list) and replace_by not in ("table", "partition"):
            raise _fault(node, "has a `replace_by` that is not `table`, `partition` or a list of key columns")
        key = tuple(replace_by) if isinstance(replace_by, list) else ()
        has_contract = node["config"]["contract"]["enforced"]
        columns = tuple(Column(c["name"], _data_type(node, c)) for c in node["columns"].values() if has_contract)
        whole = _SCOPE.sub("", sql)
        upstream = [earlier[relation].version for relation in reads if relation in earlier]
        return Model(
            name=node["alias"],
            source=None if materialized == "view" else self._owner(node, reads),
            is_view=materialized == "view",
            columns=columns,
            sql=whole,
            scoped_sql=fill(_SCOPE.sub(r"\1", sql), {"keys": quote(f"etl_keys_{node['alias']}")}),
            replace_by="key" if key else replace_by,
            key=key,
            keys_sql=self._keys_sql(node) if key else "",
            parents=tuple(sorted(self._parents(node))),
            reads=reads,
            template_id=f"{node['unique_id']}@{fingerprint(sql)[:8]}",
            version=fingerprint(re.sub(r"^\s*--.*$", "", whole, flags=re.MULTILINE).split(), columns, upstream),
        )

    def _owner(self, node: Node, reads: tuple[str, ...]) -> str:
        sources = {source["source_name"] for source in self._of_type("source")} - {SETTINGS_SOURCE}
        upstream = {s for s in sources if any(relation.startswith(f"staging.{s}__") for relation in reads)}
        named = _meta(node).get("source") or (upstream.pop() if len(upstream) == 1 else None)
        if named not in sources:
            choices = ", ".join(sorted(sources))
            raise _fault(node, f"is a table, so `meta.source` must name the source whose runs build it: {choices}")
        return str(named)

    def _keys_sql(self, model: Node) -> str:
        for node in self._of_type("analysis"):
            if node["name"] == f"{model['name']}_keys":
                return self._sql(node)
        raise _fault(model, f"is replaced by key, so it needs the query analyses/{model['name']}_keys.sql")

    def _parents(self, node: Node) -> set[str]:
        """Looks through ephemeral models."""
        return {
            relation
            for i in node["depends_on"]["nodes"]
            for relation in ([self._relations[i]] if i in self._relations else self._parents(self._nodes[i]))
        }

    def _reads(self, node: Node) -> tuple[str, ...]:
        found: set[str] = set()
        for unique_id in node.get("depends_on", {}).get("nodes", ()):
            upstream = self._nodes[unique_id]
            if upstream["resource_type"] not in ("model", "source"):
                raise _fault(node, f"reads the {upstream['resource_type']} {upstream['name']}, which runs do not load")
            found.update(self._reads(upstream))
            if unique_id in self._relations:
                found.add(self._relations[unique_id])
        return tuple(sorted(found))

    def _sql(self, node: Node) -> str:
        sql: str = node["compiled_code"]
        for unique_id, relation in self._relations.items():
            sql = sql.replace(self._nodes[unique_id]["relation_name"], relation_sql(relation))
        return sql.strip().removesuffix(";")

    def _of_type(self, resource_type: str) -> list[Node]:
        return [node for node in self._nodes.values() if node["resource_type"] == resource_type]


def relation_of(node: Node) -> str | None:
    """Where a source table or a model lies in a tenant's warehouse."""
    if node["resource_type"] == "source":
        return f"staging.{node['source_name']}__{node['name']}"
    if node["resource_type"] == "model" and node["config"]["materialized"] != "ephemeral":
        return f"curated.{node['alias']}"
    return None


def _needs_whole_table(test: Node, model: Model) -> bool:
    """A new row can clash with an old one unless the unique columns include all that the run replaces by."""
    generic = test.get("test_metadata", {})
    if not generic.get("name", "").startswith("unique"):
        return bool(_meta(test).get("whole_table"))
    unique = generic["kwargs"].get("columns") or [generic["kwargs"].get("column_name")]
    return not set(model.key or ["business_date"]) <= {str(name).strip('"') for name in unique}


def _meta(node: Node) -> dict[str, Any]:
    return {**node.get("source_meta", {}), **node.get("meta", {}), **(node.get("config", {}).get("meta") or {})}


def _data_type(node: Node, column: Node) -> str:
    match = re.fullmatch(r"([a-z][a-z0-9 ]*?) *(\([\d, ]+\))?", (column.get("data_type") or "").lower().strip())
    if not match:
        raise _fault(node, f"needs a `data_type` for its column {column['name']}")
    return _TYPE_NAMES.get(match[1], match[1]) + (match[2] or "").replace(" ", "")


def _fault(node: Node, problem: str) -> PermanentError:
    return PermanentError(f"The {node['resource_type']} {node['name']} ({node['original_file_path']}) {problem}.")

"""Turns dbt's manifest into a `Project`."""

import re
from collections.abc import Iterator

from kds_etl.dbt.model_kinds import ModelKinds, Node, fault, is_table, meta_of, target_schema
from kds_etl.dbt.project import (
    DataTest,
    Model,
    Ordinary,
    OrdinaryNode,
    StagingColumn,
    StagingTable,
    relation_sql,
)
from kds_etl.identity import SETTINGS_SOURCE
from kds_etl.ledger.records import fingerprint
from kds_etl.warehouse.sql import Column, declared_type, fill, quote

# The markers that dbt_project/macros/executor.sql leaves in compiled SQL.
_SCOPE = re.compile(r"/\*<scope\*/(.*?)/\*scope>\*/", re.DOTALL)
_WRITTEN = re.compile(r'/\*written\*/\$\{curated\}\."([^"]+)"')
_COLUMN_LISTS = ("shared_columns", "loader_columns")


class Manifest:
    def __init__(self, manifest: Node) -> None:
        self.kinds, self._schema = ModelKinds(manifest), target_schema(manifest)
        self._nodes = self.kinds.nodes
        self._owned = [*self.kinds.compiled_ahead(), *manifest["sources"].values()]
        self._owned = [node for node in self._owned if node["unique_id"] not in self.kinds.reasons]
        # Of staging tables, seeds, snapshots and models, by unique id.
        self.relations = {i: self._place(node) for i, node in self._nodes.items() if self._is_relation(node)}

    def ordinary(self) -> Ordinary:
        reasons, nodes, read = self.kinds.reasons, [], set[str]()
        for unique_id in [*reasons, *self.kinds.finished_by_dbt]:
            node, relation = self._nodes[unique_id], self.relations.get(unique_id)
            kind = "test" if node["resource_type"] == "test" else node["config"].get("materialized")
            if node["resource_type"] in ("source", "analysis") or kind == "ephemeral":
                continue
            if relation and relation.startswith("staging."):
                raise fault(node, "names the schema `staging`, which is the loader's own")
            if kind == "external":
                raise fault(
                    node, "is `external`, so all tenants would write one file. Make it a table, which is published"
                )
            shown_on = (relation,) if relation else tuple(sorted(self._parents(node)))
            may_refresh = node["config"].get("full_refresh") is not False
            nodes.append(
                OrdinaryNode(unique_id, node["name"], kind, relation, shown_on, reasons.get(unique_id), may_refresh)
            )
            read |= {unique_id, *self.kinds.parents(node), *self.kinds.ancestors(node)}
        tables = [node for node in self._owned if node["unique_id"] in read]
        sources = {n.get("source_name") for n in tables} | {self.kinds.owner(n) for n in tables if is_table(n)}
        placed = (n for i, n in self._nodes.items() if n["resource_type"] != "source" or i in self.relations)
        places = {node["unique_id"]: self._place(node) for node in placed} if nodes else {}
        reads_outside = any(i in reasons and "source_name" in self._nodes[i] for i in read)
        own = tuple(sorted(source for source in sources if source and source != SETTINGS_SOURCE))
        return Ordinary(tuple(nodes), own, reads_outside, places)

    def _is_relation(self, node: Node) -> bool:
        if node["resource_type"] == "source":
            return node["unique_id"] not in self.kinds.reasons
        return node["resource_type"] in ("model", "seed", "snapshot") and node["config"]["materialized"] != "ephemeral"

    def _place(self, node: Node) -> str:
        """The target's schema is `curated`, and those that dbt names after it follow."""
        if node["resource_type"] == "source":
            return f"staging.{node['source_name']}__{node['name']}"
        schema = re.sub(rf"^{re.escape(self._schema)}(?=_|$)", "curated", node["schema"])
        if not re.fullmatch(r"[\w -]+", schema):
            raise fault(node, "needs a schema whose name has only letters, digits, '_' and '-'")
        return f"{schema}.{node['alias']}"

    def staging_tables(self) -> Iterator[StagingTable]:
        # The file that declares these is the loader's own, and they hold for the tables that people declare elsewhere.
        of_loader = {n["source_name"]: c for n in self._of_type("source") if (c := meta_of(n).get("loader_columns"))}
        for node in self._of_type("source"):
            shared = of_loader.get(node["source_name"]) or meta_of(node).get("shared_columns", ())
            table = StagingTable(
                source=node["source_name"],
                name=node["name"],
                declared=tuple(
                    StagingColumn(column["name"], _data_type(node, column), meta_of(column))
                    for column in node["columns"].values()
                ),
                shared=tuple(Column(column["name"], _data_type(node, column)) for column in shared),
                meta={name: value for name, value in meta_of(node).items() if name not in _COLUMN_LISTS},
            )
            names = [column.name.lower() for column in table.columns]
            if not re.fullmatch(r"[a-z0-9_]{1,50}", table.relation.removeprefix("staging.")):
                raise fault(node, "needs a short name of lower-case letters, digits and '_'; see `upstream`")
            if repeated := {name for name in names if names.count(name) > 1}:
                raise fault(node, f"has a column whose name is taken: {', '.join(repeated)}. Rename it")
            if not isinstance(table.meta.get("key", []), list) or set(table.key) - {c.name for c in table.declared}:
                raise fault(node, "has a `key` that is not a list of its declared columns")
            yield table

    def models(self) -> list[Model]:
        models: dict[str, Model] = {}
        for node in self._of_type("model"):
            if relation := self.relations.get(node["unique_id"]):
                models[relation] = self._model(node, models)
        return list(models.values())

    def tests(self, models: list[Model]) -> Iterator[DataTest]:
        by_name = {model.name: model for model in models}
        for node in self._of_type("test"):
            sql, config = self._sql(node), node["config"]
            if config["limit"] is not None:
                sql = f"select * from (\n{sql}\n) as limited limit {int(config['limit'])}"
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
                shown_column=meta_of(node).get("show"),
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
        sql, reads, replace_by = self._sql(node), self._reads(node), meta_of(node).get("replace_by", "table")
        if not isinstance(replace_by, list) and replace_by not in ("table", "partition"):
            raise fault(node, "has a `replace_by` that is not `table`, `partition` or a list of key columns")
        key = tuple(replace_by) if isinstance(replace_by, list) else ()
        has_contract = node["config"]["contract"]["enforced"]
        columns = tuple(Column(c["name"], _data_type(node, c)) for c in node["columns"].values() if has_contract)
        whole = _SCOPE.sub("", sql)
        upstream = [earlier[relation].version for relation in reads if relation in earlier]
        return Model(
            name=node["alias"],
            source=None if materialized == "view" else self.kinds.owner(node),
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

    def _keys_sql(self, model: Node) -> str:
        for node in self._of_type("analysis"):
            if node["name"] == f"{model['name']}_keys":
                return self._sql(node)
        raise fault(
            model, f"is replaced by key, so it needs analyses/{model['name']}_keys.sql, which reads no ordinary model"
        )

    def _parents(self, node: Node) -> set[str]:
        """Looks through ephemeral models."""
        return {
            relation
            for i in self.kinds.parents(node)
            for relation in ([self.relations[i]] if i in self.relations else self._parents(self._nodes[i]))
        }

    def _reads(self, node: Node) -> tuple[str, ...]:
        return tuple(sorted(self.relations[i] for i in self.kinds.ancestors(node) if i in self.relations))

    def _sql(self, node: Node) -> str:
        sql: str = node["compiled_code"]
        for unique_id, relation in self.relations.items():
            sql = sql.replace(self._nodes[unique_id]["relation_name"], relation_sql(relation))
        return sql.strip().removesuffix(";")

    def _of_type(self, resource_type: str) -> list[Node]:
        """Only the source-owned."""
        return [node for node in self._owned if node["resource_type"] == resource_type]


def _needs_whole_table(test: Node, model: Model) -> bool:
    """A new row can clash with an old one unless the unique columns include all that the run replaces by."""
    generic = test.get("test_metadata", {})
    if not generic.get("name", "").startswith("unique"):
        return bool(meta_of(test).get("whole_table"))
    unique = generic["kwargs"].get("columns") or [generic["kwargs"].get("column_name")]
    return not set(model.key or ["business_date"]) <= {str(name).strip('"') for name in unique}


def _data_type(node: Node, column: Node) -> str:
    if not re.fullmatch(r"[a-z][a-z0-9 ]*(\([\d, ]+\))?", text := (column.get("data_type") or "").lower().strip()):
        raise fault(node, f"needs a `data_type` for its column {column['name']}")
    return declared_type(text)

"""The keys, groups and lineage of dbt's tables."""

import re
from collections.abc import Mapping
from typing import Any

import dagster as dg
from dagster_dbt import DagsterDbtTranslator, DbtProject

from kds_etl.dbt.manifest import Manifest
from kds_etl.dbt.model_kinds import meta_of
from kds_etl.dbt.project import Model, Project
from kds_etl.identity import SETTINGS_SOURCE
from kds_etl.orchestration.table_assets import asset_key
from kds_etl.pipeline.ordinary.last_build import DBT

Node = Mapping[str, Any]


class Translator(DagsterDbtTranslator):
    """An asset's key is its schema and name in a tenant's warehouse."""

    def __init__(self, project: Project, manifest: Manifest) -> None:
        super().__init__()
        self._project, self._relations = project, manifest.relations

    def get_asset_key(self, dbt_resource_props: Node) -> dg.AssetKey:
        if relation := self._relations.get(dbt_resource_props["unique_id"]):
            return asset_key(relation)
        return super().get_asset_key(dbt_resource_props)

    def get_group_name(self, dbt_resource_props: Node) -> str:
        item = self._project.relations.get(self._relations.get(dbt_resource_props["unique_id"], ""))
        if chosen := meta_of(dict(dbt_resource_props)).get("dagster", {}).get("group"):
            return re.sub(r"\W", "_", str(chosen), flags=re.ASCII)
        if not item:
            return f"ordinary_{DBT}"
        return f"{item.relation.partition('.')[0]}_{item.source}" if item.source else "views"

    def get_description(self, dbt_resource_props: Node) -> str:
        # The pipeline fills a source, which has no SQL to show.
        is_source = dbt_resource_props["resource_type"] == "source"
        return dbt_resource_props["description"] if is_source else super().get_description(dbt_resource_props)

    def get_code_version(self, dbt_resource_props: Node) -> str | None:
        model = self._project.relations.get(self._relations.get(dbt_resource_props["unique_id"], ""))
        return model.version if isinstance(model, Model) else super().get_code_version(dbt_resource_props)

    def get_asset_spec(self, manifest: Node, unique_id: str, project: DbtProject | None) -> dg.AssetSpec:
        spec = super().get_asset_spec(manifest, unique_id, project)
        parents = [".".join(dep.asset_key.path) for dep in spec.deps]
        parents = [parent for parent in parents if self._source_of(parent) != SETTINGS_SOURCE]
        item = self._project.relations.get(self._relations.get(unique_id, ""))
        if not item:
            return spec.replace_attributes(deps=self._deps_of_ordinary(spec))
        if not isinstance(item, Model):
            return spec.replace_attributes(deps=[["normalized", item.source]], kinds=set())
        return spec.replace_attributes(deps=map(asset_key, parents) if item.is_view else self._deps_of(item, parents))

    def _deps_of(self, table: Model, parents: list[str]) -> list[dg.AssetDep]:
        source, deps = str(table.source), []
        for parent in parents:
            if (other := self._source_of(parent)) in (source, None):
                deps.append(dg.AssetDep(asset_key(parent)))
            # A layer is one step, and Dagster refuses all definitions if two steps wait for each other.
            elif source not in self._sources_below(str(other)):
                deps.append(dg.AssetDep(asset_key(parent), partition_mapping=dg.AllPartitionMapping()))
        # A backfill must reach each table of a layer from the layer before, and it does not look through views.
        if source not in map(self._source_of, parents):
            below = {relation for relation in table.reads if self._source_of(relation) == source}
            below = below or {staged.relation for staged in self._project.staging_of(source)}
            nearest = {relation for relation in below if relation.startswith("curated.")} or below
            deps += [dg.AssetDep(asset_key(relation)) for relation in sorted(nearest)]
        return deps

    def _deps_of_ordinary(self, spec: dg.AssetSpec) -> list[dg.AssetDep]:
        """A build reads all of a source's dates. For backfills it depends on the tables behind its views too."""
        keys = [dep.asset_key for dep in spec.deps]
        for key in keys:
            if isinstance(view := self._project.relations.get(".".join(key.path)), Model) and view.is_view:
                keys += [asset_key(parent) for parent in view.parents if asset_key(parent) not in keys]
        direct, deps = {dep.asset_key for dep in spec.deps}, []
        for key in keys:
            source = self._source_of(".".join(key.path))
            if source != SETTINGS_SOURCE and (source or key in direct):
                deps.append(dg.AssetDep(key, partition_mapping=dg.AllPartitionMapping() if source else None))
        return deps

    def _source_of(self, relation: str) -> str | None:
        return item.source if (item := self._project.relations.get(relation)) else None

    def _sources_below(self, source: str) -> set[str]:
        """The source, and all whose tables its own read without a view between, however far down."""
        found = [source]
        for each in found:
            parents = (self._source_of(name) for model in self._project.tables_of(each) for name in model.parents)
            found += {parent for parent in parents if parent and parent not in found}
        return set(found)

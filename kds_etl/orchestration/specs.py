"""The lineage graph: which assets each stage of a source makes, and what they read."""

import warnings

import dagster as dg

from kds_etl.dbt.project import SETTINGS_SOURCE, Model, Project
from kds_etl.identity import Stage
from kds_etl.ledger.records import fingerprint
from kds_etl.pipeline.adapter import Adapter

LAYERS = dict(zip(Stage, ("raw", "normalized", "staging", "curated", "published"), strict=True))


def accept_previews() -> None:
    """Dagster is pinned because of this feature, and would repeat its warning for each asset in every process."""
    warnings.filterwarnings("ignore", "Virtual assets", dg.PreviewWarning)


def asset_key(relation: str) -> dg.AssetKey:
    return dg.AssetKey(relation.split(".", 1))


def stage_specs(adapter: Adapter, project: Project) -> dict[Stage, list[dg.AssetSpec]]:
    source = adapter.source_type
    declarations = fingerprint(versions) if (versions := project.table_versions(source, adapter.meta_keys)) else None
    staging = [
        dg.AssetSpec(asset_key(table.relation), deps=[["normalized", source]], code_version=declarations)
        for table in project.staging_of(source)
    ]
    # Until the dbt project first compiles there are no tables to show, and one asset stands for each layer.
    staging = staging or [dg.AssetSpec(["staging", source], deps=[["normalized", source]])]
    curated = [_table_spec(model, project) for model in project.tables_of(source)]
    curated = curated or [dg.AssetSpec(["curated", source], deps=[spec.key for spec in staging])]
    specs = {
        Stage.EXTRACT_RAW: [
            dg.AssetSpec(
                ["raw", source],
                description=f"{adapter.descriptor.description} As received, in the lake.",
                kinds={"python", "file"},
            )
        ],
        Stage.NORMALIZE_LOAD: [
            dg.AssetSpec(
                ["normalized", source],
                deps=[["raw", source]],
                description="Typed rows as Parquet, for each staging table. Bad input is set aside here.",
                kinds={"duckdb", "parquet"},
                code_version=declarations,
            )
        ],
        Stage.LOAD_TO_STAGING: staging,
        Stage.STAGING_TO_CURATED: curated,
        Stage.CURATED_TO_S3: [
            dg.AssetSpec(
                ["published", source],
                deps=[spec.key for spec in curated],
                description="The curated tables as Parquet in the lake, facts in one file for each service date.",
                kinds={"parquet"},
            )
        ],
    }
    return {
        stage: [spec.replace_attributes(group_name=f"{LAYERS[stage]}_{source}") for spec in layer]
        for stage, layer in specs.items()
    }


def unscheduled_specs(project: Project, adapter_sources: set[str]) -> list[dg.AssetSpec]:
    """Views, which are never stale, and the tables of sources that write straight to the warehouse."""
    others = {table.source for table in project.staging_tables} - adapter_sources - {SETTINGS_SOURCE}
    return [
        *(dg.AssetSpec(asset_key(t.relation), group_name=f"staging_{t.source}") for t in project.staging_of(*others)),
        *(_model_spec(m).replace_attributes(group_name=f"curated_{m.source}") for m in project.tables_of(*others)),
        *(_model_spec(view).replace_attributes(group_name="views") for view in project.views),
    ]


def _table_spec(model: Model, project: Project) -> dg.AssetSpec:
    source = str(model.source)
    own = {relation for relation, item in project.relations.items() if item.source == source}
    deps = []
    for relation in model.parents:
        other = project.relations[relation].source
        if other in (source, None):
            deps.append(dg.AssetDep(asset_key(relation)))
        # A layer is one step, and Dagster refuses all definitions if two steps wait for each other.
        elif other != SETTINGS_SOURCE and source not in _sources_below(str(other), project):
            deps.append(dg.AssetDep(asset_key(relation), partition_mapping=dg.AllPartitionMapping()))
    # A backfill must reach each table of a layer from the layer before, and it does not look through views.
    if own.isdisjoint(model.parents):
        below = own.intersection(model.reads) or {table.relation for table in project.staging_of(source)}
        nearest = {relation for relation in below if relation.startswith("curated.")} or below
        deps += [dg.AssetDep(asset_key(relation)) for relation in sorted(nearest)]
    return dg.AssetSpec(asset_key(model.relation), deps=deps, code_version=model.version)


def _sources_below(source: str, project: Project) -> set[str]:
    """The source, and all whose tables its own read without a view between, however far down."""
    found = [source]
    for each in found:
        parents = (project.relations[name] for model in project.tables_of(each) for name in model.parents)
        found += {parent.source for parent in parents if parent.source and parent.source not in found}
    return set(found)


def _model_spec(model: Model) -> dg.AssetSpec:
    parents = [relation for relation in model.parents if not relation.startswith(f"staging.{SETTINGS_SOURCE}__")]
    return dg.AssetSpec(
        asset_key(model.relation), deps=map(asset_key, parents), code_version=model.version, is_virtual=model.is_view
    )

"""The lineage graph: which assets each stage of a source makes, and what they read."""

import dagster as dg

from kds_etl.dbt.project import Project
from kds_etl.identity import SETTINGS_SOURCE, Stage
from kds_etl.ledger.records import fingerprint
from kds_etl.orchestration.table_assets import TableAssets, asset_key
from kds_etl.pipeline.adapter import Adapter

LAYERS = dict(zip(Stage, ("raw", "normalized", "staging", "curated", "published"), strict=True))


def stage_keys(source: str, stage: Stage, project: Project) -> list[dg.AssetKey]:
    """Until the dbt project first compiles there are no tables to show, and one asset stands for each layer."""
    own = (relation for relation, item in project.relations.items() if item.source == source)
    return [asset_key(r) for r in own if r.startswith(f"{LAYERS[stage]}.")] or [dg.AssetKey([LAYERS[stage], source])]


def stage_specs(adapter: Adapter, tables: TableAssets) -> dict[Stage, list[dg.AssetSpec]]:
    source, project = adapter.source_type, tables.project
    declarations = fingerprint(versions) if (versions := project.table_versions(source, adapter.meta_keys)) else None
    described = {
        Stage.EXTRACT_RAW: (f"{adapter.descriptor.description} As received, in the lake.", {"python", "file"}),
        Stage.NORMALIZE_LOAD: (
            "Typed rows as Parquet, for each staging table. Bad input is set aside here.",
            {"duckdb", "parquet"},
        ),
        Stage.CURATED_TO_S3: (
            "The curated tables as Parquet in the lake, facts in one file for each service date.",
            {"parquet"},
        ),
    }

    def spec(stage: Stage, key: dg.AssetKey) -> dg.AssetSpec:
        if (relation := ".".join(key.path)) in project.relations:
            made = tables.spec(relation)
        else:
            description, kinds = described.get(stage, (None, None))
            deps = stage_keys(source, stage.earlier[-1], project) if stage.earlier else []
            group = f"{LAYERS[stage]}_{source}"
            made = dg.AssetSpec(key, deps=deps, description=description, kinds=kinds, group_name=group)
        is_declared = stage in (Stage.NORMALIZE_LOAD, Stage.LOAD_TO_STAGING)
        return made.replace_attributes(code_version=declarations) if is_declared else made

    return {stage: [spec(stage, key) for key in stage_keys(source, stage, project)] for stage in Stage}


def unscheduled_specs(tables: TableAssets, adapter_sources: set[str]) -> list[dg.AssetSpec]:
    """Views, which are never stale, and the tables of sources that write straight to the warehouse."""
    project = tables.project
    others = {table.source for table in project.staging_tables} - adapter_sources - {SETTINGS_SOURCE}
    return [
        *(tables.spec(table.relation).replace_attributes(deps=[]) for table in project.staging_of(*others)),
        *(tables.spec(model.relation) for model in (*project.tables_of(*others), *project.views)),
    ]

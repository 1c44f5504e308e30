"""What the UI shows of dbt's tables, taken from dagster-dbt.

Importing dagster-dbt takes longer than a small run does, so the result is kept beside the compiled project.
"""

import json
import os
from pathlib import Path
from typing import Any

import dagster as dg

from kds_etl.orchestration.specs import accept_previews, asset_key
from kds_etl.pipeline.dbt.manifest import relation_of
from kds_etl.pipeline.dbt.project import Project


class Documentation:
    def __init__(self, project: Project) -> None:
        self._assets: dict[str, dict[str, Any]] = {}
        if project.folder:
            path = project.folder / "assets.json"
            if not path.exists():
                partial = path.with_suffix(f".{os.getpid()}")
                partial.write_text(json.dumps(_describe(project, project.folder / "manifest.json")))
                partial.replace(path)
            self._assets = json.loads(path.read_bytes())

    def add_to(self, spec: dg.AssetSpec) -> dg.AssetSpec:
        if not (asset := self._assets.get(".".join(spec.key.path))):
            return spec
        metadata: dict[str, Any] = {
            "dagster/table_name": ".".join(spec.key.path),
            "dagster/column_schema": dg.TableSchema([dg.TableColumn(*column) for column in asset["columns"]]),
        }
        if lineage := asset["lineage"]:
            metadata["dagster/column_lineage"] = dg.TableColumnLineage(
                {
                    column: [dg.TableColumnDep(asset_key(relation), name) for relation, name in parents]
                    for column, parents in lineage.items()
                }
            )
        documented = spec.replace_attributes(description=asset["description"], kinds=set(asset["kinds"]))
        return documented.merge_attributes(metadata=metadata, owners=asset["owners"])


def _describe(project: Project, manifest_path: Path) -> dict[str, dict[str, Any]]:
    from dagster_dbt import DagsterDbtTranslator, DagsterDbtTranslatorSettings

    from kds_etl.pipeline.dbt.lineage import column_lineage

    accept_previews()
    manifest, lineage = json.loads(manifest_path.read_bytes()), column_lineage(project)
    translator = DagsterDbtTranslator(DagsterDbtTranslatorSettings(enable_dbt_views_as_virtual_assets=True))
    described = {}
    for unique_id, node in (manifest["sources"] | manifest["nodes"]).items():
        if relation := relation_of(node):
            spec = translator.get_asset_spec(manifest, unique_id, None)
            described[relation] = {
                "description": spec.description,
                "kinds": sorted(spec.kinds),
                "owners": list(spec.owners),
                "columns": [
                    (column.name, column.data_type, node["columns"].get(column.name, {}).get("description"))
                    for column in project.relations[relation].columns
                ],
                "lineage": lineage.get(relation),
            }
    return described

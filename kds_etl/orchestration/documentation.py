"""What the UI shows of dbt's tables, taken from dagster-dbt.

Importing dagster-dbt takes longer than a small run does, so the result is kept beside the compiled project.
"""

import json
import os
from collections.abc import Collection, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import dagster as dg

from kds_etl.dbt.manifest import relation_of
from kds_etl.dbt.project import Project
from kds_etl.orchestration.specs import accept_previews, asset_key


class Documentation:
    def __init__(self, project: Project, engines: Collection[str] = ()) -> None:
        """`engines` are the tenants' kinds of warehouse."""
        self._engines = set(engines) or {"duckdb"}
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
        lineage = asset["lineage"] or {}
        columns = [
            dg.TableColumn(name, data_type, _with_origins(description, lineage.get(name, ())))
            for name, data_type, description in asset["columns"]
        ]
        metadata: dict[str, Any] = {
            "dagster/table_name": ".".join(spec.key.path),
            "dagster/column_schema": dg.TableSchema(columns),
        }
        if lineage:
            metadata["dagster/column_lineage"] = dg.TableColumnLineage(
                {
                    column: [dg.TableColumnDep(asset_key(relation), name) for relation, name in parents]
                    for column, parents in lineage.items()
                }
            )
        documented = spec.replace_attributes(description=asset["description"], kinds={*asset["kinds"], *self._engines})
        return documented.merge_attributes(metadata=metadata, owners=asset["owners"])


def _with_origins(description: str | None, parents: Sequence[Sequence[str]]) -> str | None:
    """Only Dagster+ draws `dagster/column_lineage`, so each column also says in words where it comes from."""
    origins = [
        f"[{relation}](/assets/{asset_key(relation).to_user_string()}) ({', '.join(f'`{name}`' for _, name in own)})"
        for relation, own in groupby(parents, lambda parent: parent[0])
    ]
    return f"{description or ''}\n\nFrom {', '.join(origins)}.".strip() if origins else description


def _describe(project: Project, manifest_path: Path) -> dict[str, dict[str, Any]]:
    from dagster_dbt import DagsterDbtTranslator

    from kds_etl.dbt.lineage import column_lineage

    accept_previews()
    manifest, lineage = json.loads(manifest_path.read_bytes()), column_lineage(project)
    translator = DagsterDbtTranslator()
    described = {}
    for unique_id, node in (manifest["sources"] | manifest["nodes"]).items():
        if relation := relation_of(node):
            spec = translator.get_asset_spec(manifest, unique_id, None)
            # The pipeline fills a source, which has no SQL to show.
            is_source = unique_id in manifest["sources"]
            described[relation] = {
                "description": node["description"] if is_source else spec.description,
                "kinds": [] if is_source else sorted(spec.kinds - {"duckdb"}),
                "owners": list(spec.owners),
                "columns": [
                    (column.name, column.data_type, node["columns"].get(column.name, {}).get("description"))
                    for column in project.relations[relation].columns
                ],
                "lineage": lineage.get(relation),
            }
    return described

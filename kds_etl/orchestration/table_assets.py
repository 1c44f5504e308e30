"""The asset of each of dbt's tables, as the translator gives it.

Importing dagster-dbt takes longer than a small run does, so its answers are kept beside the compiled project.
"""

import hashlib
import json
import os
import warnings
from collections.abc import Collection, Sequence
from functools import cache, lru_cache
from itertools import groupby
from pathlib import Path
from typing import Any

import dagster as dg

from kds_etl.dbt.project import Project

Described = dict[str, Any]


def asset_key(relation: str) -> dg.AssetKey:
    return dg.AssetKey(relation.split(".", 1))


def accept_previews() -> None:
    """Dagster is pinned because of this feature, and would repeat its warning for each asset in every process."""
    warnings.filterwarnings("ignore", "Virtual assets", dg.PreviewWarning)


class TableAssets:
    def __init__(self, project: Project, engines: Collection[str] = ()) -> None:
        """`engines` are the tenants' kinds of warehouse."""
        accept_previews()
        self.project, self._engines = project, set(engines) or {"duckdb"}
        self._assets: dict[str, Described] = {}
        if project.folder:
            path = project.folder / f"assets-{_translator_version()}.json"
            if not path.exists():
                partial = path.with_suffix(f".{os.getpid()}")
                partial.write_text(json.dumps(_translate(project, project.folder)))
                partial.replace(path)
            self._assets = _load(path)

    def spec(self, relation: str) -> dg.AssetSpec:
        asset, every_date = self._assets[relation], dg.AllPartitionMapping()
        return dg.AssetSpec(
            asset_key(relation),
            deps=[dg.AssetDep(key, partition_mapping=every_date if is_all else None) for key, is_all in asset["deps"]],
            group_name=asset["group"],
            code_version=asset["code_version"],
            is_virtual=any(view.relation == relation for view in self.project.views),
            description=asset["description"],
            kinds={*asset["kinds"], *self._engines},
            owners=asset["owners"],
            tags=asset["tags"],
            metadata=_metadata(relation, asset),
        )


def _metadata(relation: str, asset: Described) -> dict[str, Any]:
    lineage: dict[str, list[list[str]]] = asset["lineage"]
    columns = [
        dg.TableColumn(name, data_type or "unknown", _with_origins(description, lineage.get(name, ())))
        for name, data_type, description in asset["columns"]
    ]
    metadata: dict[str, Any] = {"dagster/table_name": relation}
    if columns:
        metadata["dagster/column_schema"] = dg.TableSchema(columns)
    if lineage:
        origins = {c: [dg.TableColumnDep(asset_key(r), name) for r, name in parents] for c, parents in lineage.items()}
        metadata["dagster/column_lineage"] = dg.TableColumnLineage(origins)
    return metadata


def _with_origins(description: str | None, parents: Sequence[Sequence[str]]) -> str | None:
    """Only Dagster+ draws `dagster/column_lineage`, so each column also says in words where it comes from."""
    origins = [
        f"[{relation}](/assets/{asset_key(relation).to_user_string()}) ({', '.join(f'`{name}`' for _, name in own)})"
        for relation, own in groupby(parents, lambda parent: parent[0])
    ]
    return f"{description or ''}\n\nFrom {', '.join(origins)}.".strip() if origins else description


def _translate(project: Project, folder: Path) -> dict[str, Described]:
    from kds_etl.dbt.lineage import column_lineage
    from kds_etl.dbt.manifest import Manifest
    from kds_etl.orchestration.translator import Translator

    nodes = json.loads((folder / "manifest.json").read_bytes())
    manifest, lineage = Manifest(nodes), column_lineage(project, folder.with_name("lineage.json"))
    translator, described = Translator(project, manifest), {}
    for unique_id, relation in manifest.relations.items():
        spec, columns = translator.get_asset_spec(nodes, unique_id, None), manifest.kinds.nodes[unique_id]["columns"]
        typed = {name: column["data_type"] for name, column in columns.items()}
        if relation in project.relations:
            typed = {column.name: column.data_type for column in project.relations[relation].columns}
        described[relation] = {
            "deps": [(dep.asset_key.path, dep.partition_mapping is not None) for dep in spec.deps],
            "group": spec.group_name,
            "code_version": spec.code_version,
            "description": spec.description,
            "kinds": sorted(spec.kinds - {"duckdb"}),
            "owners": list(spec.owners),
            "tags": {name: value for name, value in spec.tags.items() if not name.startswith("dagster/")},
            "columns": [(name, kind, columns.get(name, {}).get("description")) for name, kind in typed.items()],
            "lineage": lineage.get(relation, {}),
        }
    return described


@lru_cache(maxsize=4)
def _load(path: Path) -> dict[str, Described]:
    return dict(json.loads(path.read_bytes()))


@cache
def _translator_version() -> str:
    sources = (Path(__file__), Path(__file__).with_name("translator.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:8]

"""Writes a manifest with the SQL that the executor needs, compiling only the nodes that may have changed.

Arguments: the folder that is kept between compiles, and a fingerprint of what all nodes depend on.
"""

import hashlib
import json
import os
import sys
from pathlib import Path

from kds_etl.dbt.model_kinds import ModelKinds, Node
from kds_etl.dbt.programs.session import Session, run_program

_OPTIONS = ["--log-level", "none", "--log-level-file", "none", "--vars", "{kds_etl_executor: true}"]
_COMPILE = ["compile", "--no-introspect", "--no-populate-cache", "--no-write-json"]
_DECIDE_THE_SQL = ("raw_code", "config", "columns", "test_metadata", "relation_name", "fqn", "description", "tags")
_DECIDE_A_REF = ("unique_id", "relation_name", "latest_version")


def main() -> None:
    work, shared = Path(sys.argv[1]), sys.argv[2]
    session = Session(_OPTIONS)
    manifest = session.manifest.writable_manifest().to_dict(omit_none=False)
    kinds = ModelKinds(manifest)
    keys = _keys(kinds, _digest(shared, sorted(macro["macro_sql"] for macro in manifest["macros"].values())))
    kept = work / "compiled_sql.json"
    earlier = json.loads(kept.read_bytes()) if kept.exists() else {}
    if outdated := [unique_id for unique_id, key in keys.items() if key not in earlier]:
        for result in session.run(_COMPILE, outdated).result:
            earlier[keys[result.node.unique_id]] = result.node.compiled_code
    for unique_id, key in keys.items():
        manifest["nodes"][unique_id]["compiled_code"] = earlier[key]
    _write(kept, {key: earlier[key] for key in keys.values()})
    # Nodes that were not compiled this time still read theirs.
    variables = work / "variables.json"
    _write(
        variables,
        sorted({*session.manifest.env_vars, *(json.loads(variables.read_bytes()) if variables.exists() else ())}),
    )
    _write(work / "manifest.json", manifest)


def _keys(kinds: ModelKinds, shared: str) -> dict[str, str]:
    """For each node to compile, a name that changes whenever its SQL might."""
    of_graph = _digest([[node.get(name) for name in _DECIDE_THE_SQL] for _, node in sorted(kinds.nodes.items())])
    keys: dict[str, str] = {}
    for node in kinds.compiled_ahead():
        parents = [
            keys[i] if _is_ephemeral(kinds.nodes[i]) else [kinds.nodes[i].get(name) for name in _DECIDE_A_REF]
            for i in kinds.parents(node)
        ]
        own = [node.get(name) for name in _DECIDE_THE_SQL]
        keys[node["unique_id"]] = _digest(shared, own, parents, kinds.jinja.reads_graph(node) and of_graph)
    return {unique_id: key for unique_id, key in keys.items() if not _is_ephemeral(kinds.nodes[unique_id])}


def _is_ephemeral(node: Node) -> bool:
    return bool(node["config"].get("materialized") == "ephemeral")


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()


def _write(path: Path, value: object) -> None:
    partial = path.with_suffix(f".{os.getpid()}")
    partial.write_text(json.dumps(value, default=str))
    partial.replace(path)


if __name__ == "__main__":
    run_program(main)

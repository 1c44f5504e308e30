"""dbt, on the nodes and in the schemas that a plan names. The plan's file is the first argument, and dbt's follow."""

import json
import os
import sys
from importlib.metadata import version
from pathlib import Path
from typing import Any

from kds_etl.dbt.programs.session import Session, run_program

# In dbt_project/macros/source_owned.sql.
_ONLY_HOOKS_AND_GRANTS = "source_owned"


def main() -> None:
    plan_path, *arguments = sys.argv[1:]
    if arguments == ["--version"]:
        # dagster-dbt asks, and dbt would look up its newest release on the internet.
        print(version("dbt-core"))
        return
    plan = json.loads(Path(plan_path).read_bytes())
    os.environ.update(plan["variables"])
    if name := plan["password_variable"]:
        # dbt scrubs variables with this prefix from its logs.
        os.environ["DBT_ENV_SECRET_REDSHIFT_PASSWORD"] = os.environ.get(name, "")
    session = Session(arguments[1:])
    _adjust(session.manifest, plan)
    if not session.run(arguments[:1], plan["chosen"]).success:
        sys.exit(1)


def _adjust(manifest: Any, plan: dict[str, Any]) -> None:
    nodes = manifest.nodes | manifest.functions
    for unique_id, (schema, name) in plan["places"].items():
        node = nodes.get(unique_id) or manifest.sources[unique_id]
        node.schema = schema
        if unique_id in manifest.sources:
            node.identifier = name
        if node.relation_name:
            node.relation_name = ".".join(f'"{part}"' for part in (node.database, schema, name))
    for unique_id in plan["source_owned"]:
        nodes[unique_id].config.materialized = _ONLY_HOOKS_AND_GRANTS
    for unique_id in plan["refreshed"]:
        if nodes[unique_id].config.full_refresh is None:
            nodes[unique_id].config.full_refresh = True
    manifest.build_flat_graph()


if __name__ == "__main__":
    run_program(main)

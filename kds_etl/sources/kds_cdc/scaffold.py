"""`add-table`: writes the declaration, the model and the keys query of a newly captured table."""

import re
from pathlib import Path
from typing import Any

import yaml

from kds_etl.dbt.project import LINEAGE_COLUMNS
from kds_etl.errors import PermanentError, UsageError
from kds_etl.pipeline.workspace import Workspace
from kds_etl.sources.kds_cdc.column_inference import DIGITS, TEXT, seen_columns
from kds_etl.sources.kds_cdc.declarations import captured_tables, tables_by_upstream_name
from kds_etl.sources.kds_cdc.settings import SOURCE

_SHARED_COLUMNS = re.compile(r"_cdc_|_etl_|tenant_id$|business_date$", re.IGNORECASE)


def add_table(workspace: Workspace, upstream: str, key: list[str]) -> list[Path]:
    """Returns the files written. If the result does not compile, nothing is left changed."""
    project = workspace.project()
    project.require_compiled()
    name, declared = _plain_name(upstream).lower(), captured_tables(project.staging_of(SOURCE))
    if upstream.lower() in tables_by_upstream_name(declared):
        raise UsageError(f"The table {upstream} is declared already.")
    if name in {table.name for table in project.staging_of(SOURCE)} or f"curated.kds_{name}" in project.relations:
        name += "_table"
    if not (types := seen_columns(workspace, upstream)):
        raise UsageError(
            f"No change to a table {upstream!r} has been seen. Queue some, and `kds-etl run {SOURCE}` first."
        )
    key = [_key_column(name, upstream, list(types)) for name in key]
    columns = _columns(types, key)
    key = [columns[column]["name"] for column in dict.fromkeys(key)]
    return declare_table(workspace, name, upstream, key, list(columns.values()))


def declare_table(
    workspace: Workspace, name: str, upstream: str, key: list[str], columns: list[dict[str, Any]]
) -> list[Path]:
    folder, model = workspace.dbt_dir / "models" / SOURCE, f"kds_{name}"
    sources = _sources_file(workspace)
    files = {
        folder / f"{model}.sql": _model_sql(name, key, [column["name"] for column in columns]),
        folder / f"{model}.yml": _dump(_model_properties(model, upstream, key, columns)),
        workspace.dbt_dir / "analyses" / f"{model}_keys.sql": f"{{{{ cdc_changed_keys('{name}', {key}) }}}}\n",
    }
    if taken := [path for path in files if path.exists()]:
        raise UsageError(f"{taken[0]} exists already.")
    meta = {"key": key} | ({"upstream": upstream} if upstream != name else {})
    before = sources.read_bytes()
    files[sources] = _with_table(
        before.decode("utf-8-sig"), {"name": name, "config": {"meta": meta}, "columns": columns}
    )
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8", newline="")
    if error := workspace.compiler.project("duckdb").error:
        for path in files.keys() - {sources}:
            path.unlink()
        sources.write_bytes(before)
        raise PermanentError(f"The new table does not compile, so nothing was changed:\n{error}")
    return list(files)


def _key_column(given: str, table: str, columns: list[str]) -> str:
    alike = [given] if given in columns else [column for column in columns if column.lower() == given.lower()]
    if not alike:
        raise UsageError(f"{table} has no column {given!r}. Its columns are: {', '.join(columns)}")
    if len(alike) > 1:
        raise UsageError(f"{given!r} could be the column {' or '.join(alike)} of {table}. Spell it as one of those.")
    return alike[0]


def _plain_name(upstream: str) -> str:
    return re.sub(r"\W", "_", upstream, flags=re.ASCII)[:40]


def _columns(types: dict[str, str], key: list[str]) -> dict[str, dict[str, Any]]:
    """By upstream name, which they keep unless SQL or our own columns forbid it."""
    columns: dict[str, dict[str, Any]] = {}
    for upstream, data_type in types.items():
        name = re.sub(r"\W", "_", upstream)[:60] or "_"
        name = f"upstream_{name}" if _SHARED_COLUMNS.match(name) else name
        while name.lower() in {column["name"].lower() for column in columns.values()}:
            name += "_"
        meta = {"upstream": upstream} if name != upstream else {}
        if data_type == DIGITS:
            data_type, meta = TEXT, meta | {"encoding": "string"}
        # Ids are text everywhere else, and joins need them to match.
        if upstream.lower() == "location_id" or (upstream in key and data_type == TEXT):
            data_type = "varchar(256)"
        columns[upstream] = {"name": name, "data_type": data_type}
        if meta:
            columns[upstream]["config"] = {"meta": meta}
    return columns


def _model_sql(table: str, key: list[str], columns: list[str]) -> str:
    selected = [f'"{name}"' for name in columns] + [column.name for column in LINEAGE_COLUMNS]
    values = [name for name in columns if name not in key]
    return (
        f"with live_rows as (\n    {{{{ cdc_current_rows('{table}', key={key}, columns={values}) }}}}\n)\n\n"
        "select\n    " + ",\n    ".join(selected) + "\nfrom live_rows\n"
    )


def _model_properties(model: str, upstream: str, key: list[str], columns: list[dict[str, Any]]) -> dict[str, Any]:
    contract = [{"name": column["name"], "data_type": column["data_type"], "quote": True} for column in columns]
    return {
        "models": [
            {
                "name": model,
                "description": f"One row per live row of {_plain_name(upstream)}.",
                "config": {
                    "materialized": "table",
                    "meta": {"source": SOURCE, "replace_by": key},
                    "contract": {"enforced": True},
                },
                "data_tests": [
                    {"unique_combination": {"name": f"{model}_has_its_grain", "arguments": {"columns": [*key]}}}
                ],
                "columns": contract
                + [{"name": column.name, "data_type": column.data_type} for column in LINEAGE_COLUMNS],
            }
        ]
    }


def _sources_file(workspace: Workspace) -> Path:
    for path in sorted((workspace.dbt_dir / "models").rglob("*.y*ml")):
        if path.name != "_loader.yml" and _tables_node(path.read_text(encoding="utf-8-sig")):
            return path
    raise UsageError(f"No file in {workspace.dbt_dir / 'models'} declares the source {SOURCE} with a list of tables.")


def _tables_node(text: str) -> yaml.Node | None:
    def child(node: yaml.Node | None, name: str) -> Any:
        pairs = node.value if isinstance(node, yaml.MappingNode) else ()
        return next((value for key, value in pairs if key.value == name), None)

    sources = child(yaml.compose(text, yaml.SafeLoader), "sources")
    return next((child(s, "tables") for s in getattr(sources, "value", ()) if child(s, "name").value == SOURCE), None)


def _with_table(text: str, table: dict[str, Any]) -> str:
    """Added as text at the end of the list, so that the file keeps its comments and layout."""
    tables = _tables_node(text)
    assert tables is not None
    lines, end = text.splitlines(), tables.end_mark
    # The mark is on whatever follows the list, which at the end of the file may be its last line.
    at = len(lines) if end.index >= len(text) else end.line
    entry = [" " * tables.start_mark.column + line for line in _dump([table]).splitlines()]
    return ("\r\n" if "\r\n" in text else "\n").join([*lines[:at], "", *entry, *lines[at:], ""])


class _Dumper(yaml.SafeDumper):
    """dbt renders YAML values as Jinja, so an upstream name with braces is written as a string expression."""

    def represent_str(self, data: str) -> yaml.ScalarNode:
        return super().represent_str(f"{{{{ {data!r} }}}}" if "{" in data else data)


_Dumper.add_representer(str, _Dumper.represent_str)


def _dump(value: object) -> str:
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, default_flow_style=None, width=120, allow_unicode=True)

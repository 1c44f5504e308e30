"""Starts dbt, always as a process of its own so that runs never import it."""

import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from kds_etl.settings.production import Redshift

_ONLY_WITH = re.compile(r"^-- only with: (\w+)", re.MULTILINE)


def dbt_command(arguments: Sequence[str]) -> list[str]:
    return [sys.executable, "-P", "-c", "from dbt.cli.main import cli; cli(prog_name='dbt')", *arguments]


def program_command(name: str, *arguments: object) -> list[str]:
    """One of `kds_etl.dbt.programs`."""
    return [sys.executable, "-P", "-m", f"kds_etl.dbt.programs.{name}", *map(str, arguments)]


def dbt_variables(project_dir: Path, output_dir: Path, engine: str) -> dict[str, str]:
    return {
        "DBT_PROJECT_DIR": str(project_dir),
        "DBT_PROFILES_DIR": str(project_dir),
        "DBT_TARGET": engine,
        "KDS_ETL_DBT_VENDORS": " ".join(_vendor_models(project_dir)),
        "DBT_TARGET_PATH": str(output_dir / "target"),
        "DBT_LOG_PATH": str(output_dir / "logs"),
        "DBT_SEND_ANONYMOUS_USAGE_STATS": "false",
        "DO_NOT_TRACK": "1",
    }


def _vendor_models(project_dir: Path) -> list[str]:
    """dbt must know a model's parents before it has parsed the others, so the marts cannot look for these."""
    paths = {path.stem: path for path in project_dir.glob("models/**/*.sql")}
    return sorted(
        name.removeprefix("vendor_")
        for name, path in paths.items()
        # A KDS may have no table of items, and its model is then removed.
        if re.fullmatch(r"vendor_\w+__\w+", name)
        and set(_ONLY_WITH.findall(path.read_text(errors="replace"))) <= paths.keys()
    )


def connection_variables(warehouse: Path | Redshift, schema: str) -> dict[str, str]:
    """What profiles.yml reads, but for the password."""
    values: dict[str, object] = {"duckdb": warehouse}
    if isinstance(warehouse, Redshift):
        method = "database" if warehouse.password_env else "iam" if warehouse.cluster else "iam_role"
        values = warehouse.model_dump(exclude_none=True) | {"method": method}
    return {f"KDS_ETL_DBT_{name.upper()}": str(value) for name, value in (values | {"schema": schema}).items()}


def dbt_environment(project_dir: Path, output_dir: Path, engine: str) -> dict[str, str]:
    return os.environ | dbt_variables(project_dir, output_dir, engine)

"""Starts dbt, always as a process of its own so that runs never import it."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path


def dbt_command(arguments: Sequence[str]) -> list[str]:
    return [sys.executable, "-c", "from dbt.cli.main import cli; cli(prog_name='dbt')", *arguments]


def dbt_environment(project_dir: Path, output_dir: Path, engine: str) -> dict[str, str]:
    return os.environ | {
        "DBT_PROJECT_DIR": str(project_dir),
        "DBT_PROFILES_DIR": str(project_dir),
        "DBT_TARGET": engine,
        "DBT_TARGET_PATH": str(output_dir / "target"),
        "DBT_LOG_PATH": str(output_dir / "logs"),
        "DBT_SEND_ANONYMOUS_USAGE_STATS": "false",
        "DO_NOT_TRACK": "1",
    }

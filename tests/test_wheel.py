"""The wheel, built from a copy of the project in which dbt has left its output."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder

ROOT = Path(__file__).parents[1]
LITTER = ("target/manifest.json", "logs/dbt.log", ".user.yml")


def files(folder):
    found = (path for path in folder.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    return {path.relative_to(folder).as_posix() for path in found}


def test_the_wheel_has_every_file_and_makes_a_workspace_without_the_clone(tmp_path, template):
    source, installed, workspace = tmp_path / "source", tmp_path / "installed", tmp_path / "workspace"
    for name in ("kds_etl", "dbt_project"):
        shutil.copytree(ROOT / name, source / name)
    for name in ("pyproject.toml", "README.md", ".gitignore", "dagster.yaml", "workspace.yaml", "kds_etl.toml"):
        shutil.copy(ROOT / name, source)
    for path in (source / "dbt_project" / name for name in LITTER):
        path.parent.mkdir(exist_ok=True)
        path.touch()
    [wheel] = WheelBuilder(str(source)).build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(installed)
    shipped = installed / "kds_etl/_workspace"
    assert files(ROOT / "kds_etl") <= files(installed / "kds_etl")
    assert files(shipped / "dbt_project") == files(template / "dbt_project") - set(LITTER)

    (shipped / "dbt_project/only_in_the_wheel.md").touch()
    command = [sys.executable, "-c", "from kds_etl.cli.main import main; main()"]
    environment = os.environ | {"PYTHONPATH": str(installed), "KDS_ETL_HOME": str(workspace)}
    for arguments in (["init"], ["status"]):
        subprocess.run([*command, *arguments], cwd=tmp_path, env=environment, check=True)
    assert files(shipped) <= files(workspace)

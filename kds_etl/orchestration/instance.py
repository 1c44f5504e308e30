"""The Dagster instance that the CLI and `kds-etl dev` share."""

import os
from pathlib import Path

import dagster as dg

from kds_etl.errors import UsageError
from kds_etl.pipeline.workspace import Workspace


def dagster_home(workspace: Workspace) -> Path:
    """`DAGSTER_HOME` if that is set, or else `data/dagster` with the workspace's `dagster.yaml`."""
    if chosen := os.environ.get("DAGSTER_HOME"):
        return Path(chosen).expanduser()
    home, settings = workspace.data / "dagster", workspace.root / "dagster.yaml"
    if not settings.exists():
        raise UsageError(f"{settings} is missing. `kds-etl init --upgrade` restores it.")
    home.mkdir(parents=True, exist_ok=True)
    if not (home / "dagster.yaml").is_symlink():
        (home / f"{os.getpid()}.link").symlink_to(os.path.relpath(settings, home.resolve()))
        (home / f"{os.getpid()}.link").replace(home / "dagster.yaml")
    return home


def open_instance(workspace: Workspace) -> dg.DagsterInstance:
    home = dagster_home(workspace)
    # Dagster creates its SQLite files on first use, which two processes must not do at once.
    with workspace.ledger.locks.hold("dagster-instance"):
        instance = dg.DagsterInstance.from_config(str(home))
        instance.get_runs_count()
        instance.get_dynamic_partitions("")
    return instance

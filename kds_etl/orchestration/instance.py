"""The Dagster instance that the CLI and `kds-etl dev` share."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import dagster as dg
import yaml

from kds_etl.errors import UsageError, root_message
from kds_etl.pipeline.workspace import Workspace

# Stages print nothing, and capturing that would start two processes for each run.
_NO_COMPUTE_LOGS = {"module": "dagster.core.storage.noop_compute_log_manager", "class": "NoOpComputeLogManager"}


def dagster_home(workspace: Workspace) -> Path:
    """`DAGSTER_HOME` if that is set, or else `data/dagster` with the workspace's `dagster.yaml`."""
    if chosen := os.environ.get("DAGSTER_HOME"):
        if not (home := Path(chosen).expanduser().absolute()).is_dir():
            raise UsageError(f"DAGSTER_HOME is {chosen}, which is not a folder. Create it, or unset the variable.")
        return home
    home, settings = workspace.data / "dagster", workspace.root / "dagster.yaml"
    if not settings.exists():
        raise UsageError(f"{settings} is missing. `kds-etl init --upgrade` restores it.")
    home.mkdir(parents=True, exist_ok=True)
    if not (home / "dagster.yaml").is_symlink():
        (home / f"{os.getpid()}.link").symlink_to(os.path.relpath(settings, home.resolve()))
        (home / f"{os.getpid()}.link").replace(home / "dagster.yaml")
    return home


@contextmanager
def _created_whole(home: Path) -> Iterator[None]:
    """Dagster never finishes SQLite files that a kill left half made. They hold no run yet, so they are made again."""
    if (unfinished := home / ".unfinished").exists():
        # Each run has a file. Dagster's own commands may have got further than ours did.
        if all(path.stem == "index" for path in (home / "history/runs").glob("*.db")):
            for name in ("history", "schedules"):
                shutil.rmtree(home / name, ignore_errors=True)
    elif not (home / "history").exists() and not os.environ.get("DAGSTER_HOME"):
        unfinished.touch()
    yield
    unfinished.unlink(missing_ok=True)


def open_instance(workspace: Workspace) -> dg.DagsterInstance:
    home = dagster_home(workspace)
    # Dagster creates its SQLite files on first use, which two processes must not do at once.
    with workspace.ledger.locks.hold("dagster-instance"), _created_whole(home):
        try:
            instance = dg.DagsterInstance.local_temp(str(home), overrides={"compute_logs": _NO_COMPUTE_LOGS})
            instance.get_runs_count()
        # The last is a class or a database driver that the settings name and that is not installed.
        except (yaml.YAMLError, dg.DagsterInvalidConfigError, ImportError) as error:
            advice = " Start a PostgreSQL URL with postgresql+psycopg2://." * ("psycopg" in str(error))
            raise UsageError(f"{home / 'dagster.yaml'} cannot be used: {root_message(error)}{advice}") from None
        instance.get_dynamic_partitions("")
    return instance

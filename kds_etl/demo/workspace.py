"""The demo's workspace, which each run of the demo makes anew."""

import shutil
from pathlib import Path

from kds_etl.demo.brink import ACCESS_VARIABLE, location_variable
from kds_etl.demo.scenario import BRINK_TENANT, RESTAURANTS, Week, database_of
from kds_etl.demo.time_entries import time_entries
from kds_etl.errors import UsageError
from kds_etl.operations.template import create_workspace
from kds_etl.pipeline.workspace import current_root
from kds_etl.settings.loading import SETTINGS_FILE

# Only a folder that has this file is ever emptied.
_MARKER = ".kds_etl_demo"
_REPLACED = (SETTINGS_FILE, "dagster.yaml", "workspace.yaml", "dbt_project")


def default_folder() -> Path:
    root = current_root()
    if (root / _MARKER).exists():
        return root
    return root / "data" / "demo" if (root / SETTINGS_FILE).exists() else Path("kds-etl-demo")


def make_workspace(folder: Path, week: Week, brink_url: str) -> None:
    if not (folder / _MARKER).exists() and folder.exists() and any(folder.iterdir()):
        raise UsageError(f"{folder} has files that are not the demo's. Choose an empty or new folder with --dir.")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _MARKER).write_text("`kds-etl demo` replaces this workspace's settings, models and data.\n")
    # The compiled dbt project is kept, which saves the next demo several seconds.
    stored = [path for path in folder.glob("data/*") if path.name != "compiled"]
    for path in (*stored, *(folder / name for name in _REPLACED)):
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)
    create_workspace(folder)
    (folder / SETTINGS_FILE).write_text(_settings(week, brink_url))
    (dropbox := folder / "data/dropbox" / BRINK_TENANT).mkdir(parents=True)
    for kitchen in week.kitchens_of(BRINK_TENANT):
        (dropbox / f"TimeEntries {kitchen.name}.csv").write_text(time_entries(kitchen.restaurant, week.days))


def _settings(week: Week, brink_url: str) -> str:
    lines = [f"first_business_date = {week.days[0]}"]
    for tenant_id in RESTAURANTS:
        kitchens, table = week.kitchens_of(tenant_id), f"tenants.{tenant_id}"
        lines += [f"\n[{table}]", f'timezone = "{kitchens[0].restaurant.timezone}"', f"\n[{table}.locations]"]
        lines += [
            f'{k.restaurant.location_id} = {{ name = "{k.name}", timezone = "{k.restaurant.timezone}" }}'
            for k in kitchens
        ]
        lines += [f"\n[{table}.kds_cdc]", f'databases = ["{database_of(tenant_id)}"]']
    variables = (f'{k.restaurant.location_id} = "{location_variable(k)}"' for k in week.kitchens_of(BRINK_TENANT))
    lines += [
        f"\n[tenants.{BRINK_TENANT}.kitchen]",
        'jobs = ["Cook"]',
        f"\n[tenants.{BRINK_TENANT}.file_drop]",
        "\n# The simulator ends with the demo, so nothing is scheduled. `run brink_pos --reset` works without it.",
        f"[tenants.{BRINK_TENANT}.brink_pos]",
        f'url = "{brink_url}"',
        f'access_token_env = "{ACCESS_VARIABLE}"',
        f"location_token_env = {{ {', '.join(variables)} }}",
        "seconds_between_calls = 0",
        "poll_minutes = 0",
        "nightly_days = 0",
    ]
    return "\n".join(lines) + "\n"

"""Shared fixtures. Nothing that a test starts can reach beyond this machine."""

import gc
import os
import shutil
import subprocess
import time

import pytest
from filelock import FileLock

from kds_etl.operations.template import create_workspace
from kds_etl.sources.registry import REGISTRY
from kds_etl.workers.reporter import Reporter
from tests.support.site import COMMAND, Site
from tests.support.warm_dbt import WarmDbt

pytest_plugins = ["tests.support.browser", "tests.support.production"]
# For the tests that can be pointed at a real Redshift.
OUTSIDE_ENVIRONMENT = dict(os.environ)

# Tests hold Dagster, dbt and moto in memory, and each full collection walks them all.
gc.set_threshold(200_000)

_LONGEST_MODULE_SECONDS = 300
_CLEARED = ("AWS_", "DAGSTER_", "DBT_", "KDS_ETL_HOME", "KDS_ETL_WEBHOOK_URL")
for name in [name for name in os.environ if name.startswith(_CLEARED)]:
    os.environ.pop(name, None)
os.environ.update(
    AWS_ACCESS_KEY_ID="test",
    AWS_SECRET_ACCESS_KEY="test",
    AWS_DEFAULT_REGION="us-east-1",
    AWS_ENDPOINT_URL="http://127.0.0.1:9",
    AWS_EC2_METADATA_DISABLED="true",
    DAGSTER_DISABLE_TELEMETRY="1",
    DO_NOT_TRACK="1",
)


def pytest_collection_modifyitems(items):
    """The longest modules start first, or one of them would run alone at the end."""
    longest = ["test_daemon", "test_ordinary_models", "test_workloads", "test_crashes", "test_same_rows", "test_proof"]
    items.sort(key=lambda item: longest.index(item.path.stem) if item.path.stem in longest else len(longest))


def pytest_make_parametrize_id(val, argname):
    """Workers must agree on the tests' names, and the bytes of a gzip, ZIP or XLSX file hold the time of day."""
    return argname if isinstance(val, bytes) else None


@pytest.fixture(scope="module", autouse=True)
def one_business_date():
    """Waits out UTC midnight, which would split a module's input over two partitions.

    A frozen clock would not reach the daemons, workers and databases that the tests start.
    """
    if (seconds_left := -time.time() % 86_400) < _LONGEST_MODULE_SECONDS:
        time.sleep(seconds_left + 1)


@pytest.fixture(scope="session", autouse=True)
def warm_dbt():
    with WarmDbt() as dbt, pytest.MonkeyPatch.context() as patch:
        for module in "dbt.compiler", "pipeline.ordinary.invocation":
            patch.setattr(f"kds_etl.{module}.program_command", dbt.program_command)
        yield


@pytest.fixture(scope="module")
def without_reports():
    """For modules that never look at Dagster. Telling it of a run takes longer than the run."""
    with pytest.MonkeyPatch.context() as patch:
        for method in "start", "connect", "report":
            patch.setattr(Reporter, method, lambda *_: None)
        yield


@pytest.fixture(scope="session")
def outside_environment():
    return OUTSIDE_ENVIRONMENT


@pytest.fixture(scope="session")
def shared_folder(tmp_path_factory):
    """One for the whole test run, however many workers it has."""
    base = tmp_path_factory.getbasetemp()
    return base.parent if "PYTEST_XDIST_WORKER" in os.environ else base


@pytest.fixture(scope="session")
def template(shared_folder):
    """A new workspace whose dbt project is compiled, which takes seconds."""
    folder = shared_folder / "template"
    with FileLock(shared_folder / "template.lock"):
        if not folder.exists():
            create_workspace(folder)
            subprocess.run([COMMAND, "compile"], cwd=folder, check=True)
    return folder


@pytest.fixture(scope="session")
def new_site(template, tmp_path_factory):
    """Makes a workspace from the text of its settings."""

    def make(settings, registry=REGISTRY, like=template):
        root = tmp_path_factory.mktemp("site") / "workspace"
        shutil.copytree(like, root, symlinks=True)
        return Site(root, settings, registry)

    return make


@pytest.fixture(scope="session")
def moto_endpoint():
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", port=0, verbose=False)
    server.start()
    yield f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    server.stop()


@pytest.fixture
def aws(moto_endpoint, monkeypatch):
    """Points boto3 at moto, and gives `boto3.client`."""
    import boto3

    monkeypatch.setenv("AWS_ENDPOINT_URL", moto_endpoint)
    return boto3.client

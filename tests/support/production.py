"""Fixtures that stand in for production: PostgreSQL, a Redshift double, and moto's S3."""

import os
import secrets
import shutil
from dataclasses import dataclass

import pytest
from filelock import FileLock

from kds_etl.sources.registry import REGISTRY
from tests.support import postgresql as servers
from tests.support.iam import DEPLOY


@pytest.fixture(scope="session")
def postgresql():
    if not servers.programs():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("PostgreSQL is not installed")
    with servers.started() as server:
        yield server


@pytest.fixture(scope="session")
def redshift_template(template, shared_folder):
    """A new workspace whose dbt project is compiled for both engines."""
    folder = shared_folder / "redshift_template"
    with FileLock(shared_folder / "redshift_template.lock"):
        if not folder.exists():
            shutil.copytree(template, folder)
            REGISTRY.open(folder).project("redshift").require_compiled()
    return folder


@dataclass
class Cloud:
    """The services of one deployment. `settings` must come before any table of kds_etl.toml."""

    redshift: object
    s3: object
    bucket: str
    ledger_database: str

    @property
    def settings(self):
        return f"""
            lake = "s3://{self.bucket}/lake"
            ledger = "{self.redshift.server.url(self.ledger_database)}"
            warehouse = "main"
            [redshift.main]
            host = "127.0.0.1"
            port = {self.redshift.port}
            database = "{self.redshift.database}"
            user = "{servers.USER}"
            password_env = "REDSHIFT_PASSWORD"
            sslmode = "disable"
        """


@pytest.fixture(scope="module")
def cloud_environment(moto_endpoint):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_ENDPOINT_URL", moto_endpoint)
        patch.setenv("PGPASSWORD", servers.PASSWORD)
        patch.setenv("REDSHIFT_PASSWORD", servers.PASSWORD)
        yield


@pytest.fixture(scope="module")
def new_cloud(postgresql, cloud_environment):
    """Makes empty services. The tests fail if any statement sent to them would have been refused by Redshift."""
    import boto3

    from tests.support.redshift.double import RedshiftDouble

    s3, clouds = boto3.client("s3"), []

    def make():
        bucket = f"lake-{secrets.token_hex(4)}"
        s3.create_bucket(Bucket=bucket)
        clouds.append(Cloud(RedshiftDouble(postgresql, s3), s3, bucket, postgresql.new_database()))
        return clouds[-1]

    yield make
    for cloud in clouds:
        cloud.redshift.close()
    assert not [refusal for cloud in clouds for refusal in cloud.redshift.refusals]


@pytest.fixture
def cloud(new_cloud):
    return new_cloud()


@pytest.fixture(scope="session")
def new_cloud_site(new_site, redshift_template):
    """Makes a workspace on a `Cloud`, from the text of its other settings."""
    return lambda cloud, settings: new_site(cloud.settings + settings, like=redshift_template)


@pytest.fixture
def production_dagster(postgresql, cloud_environment, tmp_path, monkeypatch):
    """Makes deploy/dagster.yaml, on an empty database, the instance of this test and the commands that it starts."""
    shutil.copy(DEPLOY / "dagster.yaml", tmp_path)
    url = postgresql.url(postgresql.new_database()).replace("postgresql", "postgresql+psycopg2")
    monkeypatch.setenv("DAGSTER_HOME", str(tmp_path))
    monkeypatch.setenv("DAGSTER_POSTGRES_URL", url)
    monkeypatch.setenv("KDS_ETL_RUN_TASK_DEFINITION", "kds-etl-run")

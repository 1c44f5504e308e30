"""Settings that name Redshift, S3 and PostgreSQL."""

import pytest

from kds_etl.errors import UsageError
from kds_etl.settings.loading import load_settings

LAKE = 'lake = "s3://bucket/lake"\n'
REDSHIFT = '[redshift.main]\nhost = "h"\ndatabase = "d"\n'
TENANT = '[tenants.{}]\ntimezone = "UTC"\n'


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "kds_etl.toml").write_text(f"first_business_date = 2026-01-01\n{text}")
        return load_settings(tmp_path, ())

    return load


def test_each_tenant_chooses_its_warehouse_and_so_its_pace(load):
    own = {"a": "", "b": 'warehouse = "duckdb"\n', "c": "min_seconds_between_runs = 0\n"}
    tenants = "".join(TENANT.format(name) + keys for name, keys in own.items())
    settings = load(f'{LAKE}warehouse = "main"\n{REDSHIFT}workgroup = "w"\n{tenants}')
    found = [(tenant.engine, tenant.seconds_between_runs) for tenant in settings.tenants.values()]
    assert found == [("redshift", 300), ("duckdb", 0), ("redshift", 0)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('ledger = "postgresql://etl:hunter2@db/kds"', "ledger: leave the password out"),
        ('ledger = "postgresql://etl:a/hunter2@db/kds"', "ledger: leave the password out"),
        ('ledger = "postgres://db/kds?password=hunter2"', "ledger: leave the password out"),
        ('ledger = "postgresql://etl@corp:hunter2@db/kds"', "ledger: leave the password out"),
        ('ledger = "postgresql://db/kds?sslpassword=hunter2"', "ledger: leave the password out"),
        ('ledger = "host=db dbname=kds password=hunter2"', "ledger: give a file, or postgresql"),
        ('ledger = "postgresql://db:port/kds"', "ledger: the URL's host or port"),
        ('ledger = "mysql://db/kds"', "ledger: give a file, or postgresql"),
        ('lake = "gs://bucket"', "lake: give a folder, or s3"),
        ('lake = "s3://bucket/it\'s"', "lake: give a folder, or s3"),
        (TENANT.format("a") + 'warehouse = "main"', "tenants.a.warehouse: give one of duckdb"),
        (f'warehouse = "main"\n{REDSHIFT}workgroup = "w"', "lake: Redshift loads from S3"),
        (LAKE + REDSHIFT, "redshift.main: give one of password_env"),
        (f'{LAKE}{REDSHIFT}cluster = "c"', "redshift.main: give user"),
        (f'{LAKE}{REDSHIFT}user = "u"\npassword_env = "hunter2"', "redshift.main.password_env"),
        (f'{LAKE}{REDSHIFT}user = "u"\npassword = "hunter2"', "Did you mean password_env"),
        (f'{LAKE}{REDSHIFT}workgroup = "w"\nsslmode = "disable"', "needs TLS"),
        (f'{LAKE}{REDSHIFT}workgroup = "w"\niam_role = "x\' --"', "redshift.main.iam_role"),
    ],
)
def test_a_wrong_setting_is_named_and_a_password_is_never_repeated(load, text, message):
    with pytest.raises(UsageError, match=message) as raised:
        load(text)
    assert "hunter2" not in str(raised.value)

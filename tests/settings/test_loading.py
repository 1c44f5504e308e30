import pytest

from kds_etl.errors import UsageError
from kds_etl.sources.registry import REGISTRY
from tests.support.site import tenant

WRONG = [
    (tenant().replace("timezone", "timezon"), "tenants.acme.timezon: unknown. Did you mean timezone?"),
    (tenant(timezone="Chicago"), "tenants.acme.timezone: 'Chicago' is not an IANA time zone"),
    (tenant(source="kds_cdcc"), "tenants.acme.kds_cdcc: unknown. Did you mean kds_cdc?"),
    (tenant(settings=""), "tenants.acme.kds_cdc: give at least one of databases"),
    (tenant(settings='databases = "acme"'), "tenants.acme.kds_cdc.databases: Input should be"),
    (tenant('"../up"', settings='schemas = ["a"]'), "a tenant id is up to 40 lower-case letters"),
    ('[kds_cdc]\ndecimals = "double"', "kds_cdc.decimals: Input should be 'base64' or 'string'"),
    ('[kds_cdc]\ntimezone = "UTC"', "kds_cdc.timezone: belongs in another table"),
    (tenant() + "".join(f'[tenants.acme.locations.{n}]\naliases = ["Main"]\n' for n in (1, 2)), "names both location"),
    ("[tenants", "is not valid TOML"),
]


@pytest.mark.parametrize(("settings", "message"), WRONG)
def test_a_wrong_setting_is_named(tmp_path, settings, message):
    (tmp_path / "kds_etl.toml").write_text("first_business_date = 2025-01-01\n" + settings)
    with pytest.raises(UsageError) as raised:
        REGISTRY.open(tmp_path)
    assert message in str(raised.value)


def test_a_location_takes_what_it_does_not_set_from_its_tenant(tmp_path):
    text = "first_business_date = 2025-01-01\n" + tenant() + '[tenants.acme.locations.0101]\nday_starts_at = "00:00"'
    (tmp_path / "kds_etl.toml").write_text(text.replace("\n", "\r\n"), encoding="utf-8-sig")
    acme = REGISTRY.open(tmp_path).settings.tenant("acme")
    assert (acme.company_id, acme.timezone_of("0101")) == ("acme", "America/Chicago")
    assert (acme.day_start_of("0101").hour, acme.day_start_of("101").hour) == (0, 4)

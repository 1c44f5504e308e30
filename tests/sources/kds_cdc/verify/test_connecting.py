"""Wrong settings and logins are named, and the URL never is."""

import pytest

from kds_etl.errors import KdsEtlError
from kds_etl.orchestration.definitions import build_definitions
from kds_etl.sources.kds_cdc.verify.logins import login_from
from kds_etl.sources.kds_cdc.verify.postgresql import PostgreSql
from tests.support.site import tenant


def test_no_fault_of_a_url_shows_a_part_of_it(new_site, source, settings, monkeypatch):
    site, at = new_site(settings()), f"127.0.0.1:{source.server.port}"
    for url, status, cause in [
        ("", 2, "Set the variable KDS_URL"),
        ("s3cret", 2, "does not hold a URL"),
        (f"oracle://u:s3cret@{at}/db", 2, "does not hold a URL"),
        (f"postgresql://127.0.0.1:1/s3cret@{at}/db", 2, "Percent-encode"),
        (f"postgresql://u:s3cret#1@{at}/db", 2, "Percent-encode"),
        (f"postgresql://u:[s3cret@{at}/db", 2, "Percent-encode"),
        (f"postgresql://s3cret:s3cret@{at}/db", 2, "refused the user or the password"),
        (source.url.rpartition("/")[0] + "/s3cret", 2, "database does not exist"),
        (source.url.rpartition("/")[0] + "/postgres", 2, "shows no table"),
        (f"{source.url}?s3cret=1", 2, "option"),
        (f"{source.url}?sslmode=s3cret", 2, "option"),
        ("jdbc:postgresql://127.0.0.1:9/db?user=u&password=s3cret", 1, "cannot be reached"),
        ("mariadb+pymysql://u:s3cret@127.0.0.1:9/db?ssl-mode=REQUIRED", 1, "cannot be reached"),
        ("mysql://u:s3cret@127.0.0.1:9/db?s3cret=1", 2, "option"),
    ]:
        monkeypatch.setenv("KDS_URL", url)
        said = site.cli("verify", "--tenant", "acme", "--json", status=status)
        assert (said.out, cause in said.err, "s3cret" in said.err) == ("", True, False), url


def test_a_failed_dagster_check_stores_no_part_of_the_url(new_site, source, settings, monkeypatch):
    monkeypatch.setenv("KDS_URL", f"postgresql://s3cret:s3cret@127.0.0.1:{source.server.port}/db")
    site = new_site(settings())
    job = build_definitions(site.root, site.registry).resolve_job_def("kds_cdc_acme_verify")
    events = repr(job.execute_in_process(raise_on_error=False).all_events)
    assert ("refused the user" in events, "s3cret" in events) == (True, False)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("", "Set verify_url_env"),
        ('verify_url_env = "postgresql://u:s3cret@127.0.0.1/db"', "the name of an environment variable"),
        ('verify_cron = "61 4 * * *"', "five cron fields"),
    ],
)
def test_wrong_settings(new_site, line, cause):
    said = new_site(tenant() + line).cli("verify", "--tenant", "acme", status=2)
    assert (cause in said.err, "s3cret" in said.err) == (True, False)


def test_rows_that_the_user_may_not_see_are_not_taken_for_deleted(new_site, source, settings):
    source.run("alter table stations enable row level security")
    assert "row-level security" in new_site(settings()).cli("verify", "--tenant", "acme", status=2).err


def test_the_connection_cannot_write_even_where_its_role_could(source, tmp_path):
    source.run(f"create sequence numbers; grant all on sequence numbers to {source.role}")
    server = PostgreSql(login_from("KDS_URL"))
    with pytest.raises(KdsEtlError, match="read-only transaction"):
        server.write_csv(server.tables()[0], ["nextval('numbers')"], "true", tmp_path / "rows.csv")
    server.close()

"""What only Redshift needs: locks, retries, logins, and care with UNLOAD and with text."""

import secrets
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, date, datetime, timedelta
from threading import Barrier
from unittest import mock

import pyarrow.parquet as pq
import pytest
import redshift_connector
from botocore.exceptions import ClientError

from kds_etl.errors import KdsEtlError, PermanentError
from kds_etl.lake import open_lake
from kds_etl.pipeline.executor.transaction import CuratedExecutor, RolledBackError, Target
from kds_etl.pipeline.recovery import backoff
from kds_etl.pipeline.recovery.state import SourceState
from kds_etl.settings.production import Redshift
from kds_etl.warehouse.base import RefusedError, SqlError, WarehouseUnavailableError
from kds_etl.warehouse.redshift import warehouse as module
from kds_etl.warehouse.redshift.connection import connect as log_in
from kds_etl.warehouse.redshift.warehouse import ATTEMPTS, RedshiftWarehouse
from kds_etl.warehouse.sql import Column, casts, insert_rows
from tests.support import iam
from tests.support.postgresql import USER

DAY = date(2026, 3, 3)
COLUMNS = [Column("id", "varchar(3)"), Column("service_date", "date")]
A, B = "${curated}.a", "${curated}.b"
TARGET = Target(
    "a", "a@1", f"delete from {A}", f"insert into {A} select 'x', date '{DAY}' union all select 'y', date '{DAY}'"
)


@pytest.fixture(scope="module")
def cloud(new_cloud):
    return new_cloud()


@pytest.fixture
def settings(cloud):
    place = {"host": "127.0.0.1", "port": cloud.redshift.port, "database": cloud.redshift.database}
    return Redshift(**place, user=USER, password_env="REDSHIFT_PASSWORD", sslmode="disable")


@pytest.fixture
def lake(cloud, tmp_path):
    return open_lake(f"s3://{cloud.bucket}/{secrets.token_hex(4)}", tmp_path)


@pytest.fixture
def connect(settings, lake, monkeypatch):
    monkeypatch.setattr(module, "_FIRST_DELAY_SECONDS", 0.001)
    tenant_id = secrets.token_hex(4)
    return lambda *confirm: closing(RedshiftWarehouse(settings, tenant_id, lambda: lake, *confirm))


@pytest.fixture
def warehouse(connect):
    with connect() as warehouse:
        warehouse.execute("create schema ${curated}")
        for table in A, B:
            warehouse.execute(warehouse.create_table_sql(table, COLUMNS))
        yield warehouse


def execute(warehouse, locking=(A,)):
    return CuratedExecutor().execute(warehouse, "t", DAY, [TARGET], locking=locking).targets[0]


def count(warehouse):
    return warehouse.query(f"select count(*) from {A}")[0][0]


def test_targets_are_locked_first_and_in_one_order(warehouse, cloud):
    cloud.redshift.statements.clear()
    execute(warehouse, [B, A])
    begin, lock, *_ = cloud.redshift.statements
    assert (begin, [table[-1] for table in lock.removeprefix("lock ").split(", ")]) == ("begin", ["a", "b"])


def test_simultaneous_replacements_of_an_empty_table_leave_one_copy(warehouse, connect):
    together = Barrier(4)

    def replace(_):
        with connect() as own:
            together.wait()
            return execute(own).rows_deleted

    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(replace, range(4))) == [0, 2, 2, 2]
    assert count(warehouse) == 2


def test_a_real_serialization_failure_is_retried_from_the_start(warehouse, connect):
    execute(warehouse)
    seen = []

    def work():
        seen.append(count(warehouse))
        if len(seen) == 1:
            with connect() as other:
                other.execute(f"delete from {A} where id = 'x'")
        return warehouse.execute(f"delete from {A}")

    assert (warehouse.transact(work), seen) == (1, [2, 1])


@pytest.mark.parametrize(("state", "message"), [("XX000", "1023"), ("XX000", "1018"), ("40P01", "deadlock detected")])
def test_redshifts_own_conflicts_are_retried_and_counted_once(warehouse, cloud, state, message):
    execute(warehouse)
    cloud.redshift.fail_next("insert into", state, message, times=ATTEMPTS - 1)
    report = execute(warehouse)
    assert (report.status, report.rows_deleted, report.rows_written, count(warehouse)) == ("succeeded", 2, 2, 2)


@pytest.mark.parametrize(
    ("state", "message", "times", "is_permanent"),
    [
        ("XX000", "1023", ATTEMPTS, False),
        ("42501", "permission denied", 1, False),
        ("22001", "1023 too long", 1, True),
        ("XX000", "Value too long for character type", 1, True),
    ],
)
def test_other_errors_and_endless_conflicts_roll_back(warehouse, cloud, state, message, times, is_permanent):
    execute(warehouse)
    cloud.redshift.fail_next("insert into", state, message, times)
    with pytest.raises(RolledBackError, match=message) as raised:
        execute(warehouse)
    assert (isinstance(raised.value.__cause__, PermanentError), count(warehouse)) == (is_permanent, 2)


@pytest.mark.parametrize(("state", "last"), [("XX000", True), ("42501", True), ("57P03", False)])
def test_an_error_that_repeats_becomes_permanent_unless_it_is_an_outage(warehouse, cloud, state, last):
    recorded, seen = SourceState(source_type="kds_cdc", tenant_id="acme"), []
    for attempt in range(5):
        cloud.redshift.fail_next("insert into", state, f"Assert, query: {attempt}")
        with pytest.raises(RolledBackError) as raised:
            execute(warehouse)
        backoff.record_failure(recorded, "staging_to_curated", DAY, raised.value)
        seen.append(recorded.failures[0].is_permanent)
    assert seen == [False] * 4 + [last]


def test_nothing_is_committed_or_published_once_the_tenants_lock_is_lost(warehouse, connect, lake):
    with connect(mock.Mock(side_effect=KdsEtlError("lock lost"))) as unlocked:
        with pytest.raises(RolledBackError, match="lock lost"):
            execute(unlocked)
        assert count(warehouse) == 0
        execute(warehouse)
        with pytest.raises(KdsEtlError, match="lock lost"):
            unlocked.export_days(A, {DAY: "curated/day"})
    assert lake.keys("curated") == []


def test_a_read_leaves_no_transaction_open(warehouse, cloud):
    warehouse.read("select * from a")
    count(warehouse)
    assert cloud.redshift.server.run("postgres", "select 1 from pg_stat_activity where state ~ 'in transaction'") == []


def test_text_that_does_not_fit_fails_and_is_never_cut_short(warehouse):
    insert = insert_rows(A, COLUMNS, [("abcdefghij", DAY)])
    with pytest.raises(SqlError, match="too long"):
        warehouse.execute(insert.sql, insert.parameters)
    with pytest.raises(SqlError, match="too long"):
        warehouse.execute(f"insert into {A} (id) select {casts(COLUMNS[:1])} from (select 'abcd' as id) as model")


def test_a_temporary_table_never_drops_a_lasting_one_of_its_name(warehouse):
    warehouse.execute("create table public.etl_lasting as select 1 as n")
    assert warehouse.temp_table("etl_lasting", f"select id from {A}") == 0
    assert warehouse.query("select n from public.etl_lasting") == [(1,)]


def test_a_day_that_is_unloaded_in_several_files_is_published_as_one(warehouse, cloud, lake, monkeypatch):
    execute(warehouse)
    monkeypatch.setattr(cloud.redshift, "rows_per_file", 1)
    assert warehouse.export_days(A, {DAY: "curated/day"}) == {DAY: 2}
    with lake.reading(lake.keys("curated")) as [path]:
        assert sorted(pq.read_table(path)["id"].to_pylist()) == ["x", "y"]


def test_an_unload_whose_files_are_missing_is_not_taken_for_an_empty_day(warehouse, cloud):
    cloud.redshift.replace_next("unload", "set double.unloaded = 2")
    with pytest.raises(WarehouseUnavailableError, match="wrote 2 rows"):
        warehouse.export_days(A, {DAY: "curated/day"})


def test_a_wrong_or_missing_password_is_named_and_never_shown(settings, monkeypatch):
    monkeypatch.setenv("REDSHIFT_PASSWORD", "wrong-secret")
    with pytest.raises(RefusedError, match="authentication failed") as raised:
        log_in(settings)
    assert "wrong-secret" not in str(raised.value)
    monkeypatch.delenv("REDSHIFT_PASSWORD")
    with pytest.raises(RefusedError, match="Set the variable REDSHIFT_PASSWORD"):
        log_in(settings)


@pytest.mark.parametrize(("code", "is_refused"), [("AccessDeniedException", True), ("ThrottlingException", False)])
def test_an_iam_login_that_is_denied_is_a_refusal_and_one_that_is_throttled_is_not(
    settings, monkeypatch, code, is_refused
):
    answer = ClientError({"Error": {"Code": code}}, "GetCredentials")
    monkeypatch.setattr(redshift_connector, "connect", mock.Mock(side_effect=answer))
    with pytest.raises(WarehouseUnavailableError, match=code) as raised:
        log_in(settings)
    assert isinstance(raised.value, RefusedError) == is_refused


def test_a_silent_server_fails_the_login_soon_and_a_statement_may_take_longer(settings, monkeypatch):
    monkeypatch.setattr("kds_etl.warehouse.redshift.connection._LOGIN_SECONDS", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(WarehouseUnavailableError, match="timed out"):
        log_in(settings.model_copy(update={"port": silent.getsockname()[1]}))
    monkeypatch.undo()
    with closing(log_in(settings)) as connection:
        assert connection._usock.gettimeout() > 3600


@pytest.mark.parametrize(
    ("login", "action", "reply"),
    [
        ({"cluster": "c1", "user": "etl"}, "redshift:GetClusterCredentials", ("DbUser", "DbPassword", "Expiration")),
        ({"workgroup": "w1"}, "redshift-serverless:GetCredentials", ("dbUser", "dbPassword", "expiration")),
    ],
)
def test_an_iam_login_asks_for_credentials_and_nothing_else(aws, login, action, reply):
    """The driver's own code runs up to the socket, since IAM needs TLS and the double has none."""
    replies = {
        action: dict(zip(reply, ("IAM:etl", "temporary", datetime.now(UTC) + timedelta(minutes=15)), strict=True))
    }
    with iam.recording(replies) as actions, mock.patch.object(redshift_connector, "Connection") as connection:
        log_in(Redshift(host="127.0.0.1", database="kds", region="us-east-1", **login))
    used = connection.call_args.kwargs
    assert (used["host"], used["user"], used["password"]) == ("127.0.0.1", "IAM:etl", "temporary")
    assert (used["ssl"], used["sslmode"]) == (True, "verify-full")
    # The driver looks up a host that is not of AWS's naming, and goes on if it may not.
    assert actions - {"redshift:DescribeCustomDomainAssociations"} == {action} <= iam.allowed("pipeline")

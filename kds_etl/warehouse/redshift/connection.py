"""Logs in to Redshift, and sorts its errors by what can be done about them."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import redshift_connector
from botocore.exceptions import BotoCoreError, ClientError

from kds_etl.settings.production import Redshift
from kds_etl.warehouse.base import RefusedError, SqlError, WarehouseUnavailableError

# A security group that is closed answers nothing. Serverless may take half a minute to wake.
_LOGIN_SECONDS = 60
# The longest silence from the server, and so the longest statement.
_TIMEOUT_SECONDS = 2 * 3600
# The classes of SQLSTATE that blame the statement or its data. A missing privilege is cured by a grant, so is retried.
_STATEMENT_FAULT = re.compile(r"0A|21|22|23|25|2B|3F|42(?!501)|54")
# Redshift reports a serialization failure (1023) and a table outside the snapshot (1018) as internal errors.
_CONFLICT = re.compile(r"40001|40P01|XX000 (?:10(?:18|23)\b|.*(?:isolation violation|concurrent transaction))")
# So it does these, which blame the statement or its data.
_INTERNAL_STATEMENT_FAULT = re.compile(
    r"XX000 .*(value too long|numeric data overflow|not supported|invalid digit|incompatible parquet schema)",
    re.IGNORECASE | re.DOTALL,
)
# A lost connection, or a server that is stopping or starting.
_OUTAGE = re.compile(r"$|08|57P")
# A wrong user, password or database, or a missing right to connect.
_REFUSED_LOGIN = re.compile(r"28|3D|42")


class ConflictError(WarehouseUnavailableError):
    """A concurrent transaction got in the way. The whole transaction may be tried again."""


def connect(settings: Redshift) -> Any:
    """In autocommit, so that a read leaves no transaction, snapshot or lock behind."""
    login: dict[str, object] = {"iam": True, "region": settings.region}
    if settings.password_env:
        login = {"user": settings.user, "password": password(settings)}
    elif settings.cluster:
        login |= {"cluster_identifier": settings.cluster, "db_user": settings.user}
    else:
        login |= {"is_serverless": True, "serverless_work_group": settings.workgroup}
    login["ssl"] = settings.sslmode != "disable"
    if login["ssl"]:
        login["sslmode"] = settings.sslmode
    try:
        connection = redshift_connector.connect(
            host=settings.host,
            port=settings.port,
            database=settings.database,
            application_name="kds_etl",
            timeout=_LOGIN_SECONDS,
            # A NAT gateway or load balancer forgets a connection that is silent for 350 s, as in a long statement.
            tcp_keepalive_idle=60,
            # Hardly a statement is sent twice, and each kept one costs a round trip at the next DDL.
            max_prepared_statements=0,
            **login,
        )
    except (redshift_connector.Error, BotoCoreError, ClientError, OSError) as error:
        place = f"{settings.host}:{settings.port}/{settings.database}"
        state, message = _read(error)
        is_refused = bool(_REFUSED_LOGIN.match(state)) or _is_denied(error)
        kind = RefusedError if is_refused else WarehouseUnavailableError
        raise kind(f"Could not log in to Redshift at {place}: {message}") from None
    # The driver has one timeout for logging in and for statements, and no public way to change it.
    connection._usock.settimeout(_TIMEOUT_SECONDS)
    connection.autocommit = True
    return connection


def _is_denied(error: Exception) -> bool:
    """Whether AWS refused the credentials for an IAM login. The driver passes that error on as it is."""
    code = error.response.get("Error", {}).get("Code") if isinstance(error, ClientError) else None
    return str(code).startswith("AccessDenied")


def password(settings: Redshift) -> str:
    if not (value := os.environ.get(settings.password_env or "")):
        raise RefusedError(f"Set the variable {settings.password_env} to Redshift's password.")
    return value


@contextmanager
def explained(statement: str | None = None) -> Iterator[None]:
    try:
        yield
    except (redshift_connector.Error, OSError) as error:
        state, message = _read(error)
        vars(error)["statement"] = statement
        if _CONFLICT.match(f"{state} {message}"):
            raise ConflictError(message) from error
        if _STATEMENT_FAULT.match(state) or _INTERNAL_STATEMENT_FAULT.match(f"{state} {message}"):
            raise SqlError(message) from error
        raise (WarehouseUnavailableError if _OUTAGE.match(state) else RefusedError)(message) from error


def _read(error: Exception) -> tuple[str, str]:
    """The SQLSTATE, if the server sent one, and the message. The driver's classes of error tell nothing."""
    if error.args and isinstance(fields := error.args[0], dict):
        return fields.get("C", ""), " ".join(fields[part] for part in "MDH" if fields.get(part))
    return "", ": ".join(map(str, error.args))

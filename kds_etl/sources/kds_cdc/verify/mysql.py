"""MySQL or MariaDB as a source database."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Any

import pymysql
from pymysql.cursors import SSCursor

from kds_etl.errors import KdsEtlError, UsageError
from kds_etl.sources.kds_cdc.verify.database import (
    CONNECT_SECONDS,
    LOCK_SECONDS,
    Database,
    Family,
    LoginFault,
    SourceColumn,
    SourceTable,
)
from kds_etl.sources.kds_cdc.verify.logins import Login

_TEXTS = ("char", "varchar", "tinytext", "text", "mediumtext", "longtext", "enum", "set", "uuid")
_TYPES = {
    **dict.fromkeys(_TEXTS, (Family.TEXT, "{}")),
    # Adding 0 drops the padding of ZEROFILL.
    **dict.fromkeys(("tinyint", "smallint", "mediumint", "int", "bigint", "year"), (Family.INTEGER, "{} + 0")),
    **dict.fromkeys(("binary", "varbinary", "tinyblob", "blob", "mediumblob", "longblob"), (Family.BYTES, "hex({})")),
    "decimal": (Family.DECIMAL, "{} + 0"),
    # As a double, since a FLOAT is printed with only six digits.
    "float": (Family.FLOAT, "{} + 0e0"),
    "double": (Family.DOUBLE, "{} + 0e0"),
    "bit(1)": (Family.BOOLEAN, "{} + 0"),
    "date": (Family.DATE, "{}"),
    "datetime": (Family.TIMESTAMP, "{}"),
    "timestamp": (Family.INSTANT, "{}"),
    "time": (Family.TIME, "{}"),
    "json": (Family.JSON, "{}"),
}
_OPTIONS = ("host", "user", "password", "database", "unix_socket", "ssl_ca", "ssl_cert", "ssl_key")
_TLS_MODES: dict[str, dict[str, Any]] = {
    "disabled": {"ssl_disabled": True},
    "preferred": {},
    "required": {"ssl": {"verify_mode": False}},
    "verify_ca": {"ssl_verify_cert": True},
    "verify_identity": {"ssl_verify_cert": True, "ssl_verify_identity": True},
}
_FAULTS = {
    **dict.fromkeys((1045, 1130, 1698, 1862, 3118), LoginFault.LOGIN),
    **dict.fromkeys((1044, 1049), LoginFault.DATABASE),
    **dict.fromkeys((2026, 3159), LoginFault.TLS),
}
_DENIED = (1142, 1143)


class MySql(Database):
    has_schemas, has_zero_dates, row_version = False, True, "0"

    def __init__(self, login: Login) -> None:
        self.variable, self.name = login.variable, login.parts.get("database", "")
        connection = _connect(login)
        if isinstance(connection, LoginFault):
            raise connection.error(login.variable)
        self._connection = connection
        self._rows("set session transaction read only")
        self._rows(f"set time_zone = '+00:00', sql_mode = '', lock_wait_timeout = {LOCK_SECONDS}")

    def tables(self) -> list[SourceTable]:
        rows = self._rows(
            """select table_schema, table_name from information_schema.tables
               where table_type in ('BASE TABLE', 'SYSTEM VERSIONED') order by 1, 2"""
        )
        return [SourceTable(self, database, "", name) for database, name in rows]

    def columns(self, table: SourceTable) -> list[SourceColumn]:
        columns = []
        for name, type_name, *_ in self._rows(f"show columns from {self.sql_name(table)}"):
            base = re.split(r"\W", type_name)[0]
            family, sql = _TYPES.get(type_name) or _TYPES.get(base, (Family.OTHER, "{}"))
            columns.append(SourceColumn(name, type_name, family, sql.format(self.quote(name))))
        return columns

    def now(self) -> datetime:
        moment: datetime = self._rows("select utc_timestamp(6)")[0][0]
        return moment

    def quote(self, identifier: str) -> str:
        return "`" + identifier.replace("`", "``") + "`"

    def literal(self, value: Any) -> str:
        text = str(self._connection.cursor().mogrify("%s", (value,)))
        # A double quote needs no escape, and people read the statements of the advice.
        return text.replace('\\"', '"') if isinstance(value, str) else text

    def is_among(self, column: SourceColumn, values: Sequence[str]) -> str:
        if column.family in (Family.INTEGER, Family.DECIMAL):
            listed = [value for value in values if re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", value)]
        else:
            listed = [self.literal(value) for value in values]
        return f"{self.quote(column.name)} in ({', '.join(listed) or 'null'})"

    def write_csv(self, table: SourceTable, expressions: Sequence[str], condition: str, path: Path) -> None:
        # The server writes each line. The driver is pure Python, and would spend most of the time on the fields.
        fields = [
            f"""ifnull(concat('"', replace(convert({e} using utf8mb4), '"', '""'), '"'), '')""" for e in expressions
        ]
        line = f"convert(concat_ws(',', {', '.join(fields)}) using binary)"
        with path.open("wb") as file, self._cursor() as cursor:
            cursor.execute(f"select {line} from {self.sql_name(table)} where {condition}")
            file.writelines(text + b"\n" for (text,) in cursor if text)
            if cursor.warning_count:
                # Text past the limit becomes null, with only a warning.
                self._refuse_cut_rows(table)

    def close(self) -> None:
        with suppress(pymysql.Error):
            self._connection.close()

    def _refuse_cut_rows(self, table: SourceTable) -> None:
        if any(code == 1301 for _, code, _ in self._rows("show warnings")):
            raise KdsEtlError(f"A row of {table} is too long to read. Raise the server's max_allowed_packet.")

    def _primary_key(self, table: SourceTable) -> list[str]:
        return [row[4] for row in self._rows(f"show keys from {self.sql_name(table)} where key_name = 'PRIMARY'")]

    def _key_at(self, table: SourceTable, key: list[str], condition: str, offset: int) -> list[str] | None:
        columns = ", ".join(key)
        rows = self._rows(
            f"select {columns} from {self.sql_name(table)} where {condition} order by {columns} limit 1 offset {offset}"
        )
        bound = [self.literal(value) for value in rows[0]] if rows else None
        # A FLOAT is printed rounded, and its row would be found again for ever.
        return None if bound and condition == self._after(key, bound) else bound

    def _rows(self, sql: str) -> list[tuple[Any, ...]]:
        with self._cursor() as cursor:
            cursor.execute(sql)
            return list(cursor.fetchall())

    @contextmanager
    def _cursor(self) -> Iterator[Any]:
        try:
            with self._connection.cursor(SSCursor) as cursor:
                yield cursor
        except pymysql.Error as error:
            code, cause = (*error.args, "", "")[:2]
            if code in _DENIED:
                raise UsageError(f"The user in {self.variable} needs SELECT on the captured tables.") from None
            cause = cause or "the connection was lost"
            raise KdsEtlError(f"The database in {self.variable} cannot be read: {cause}.") from None


def _connect(login: Login) -> Any:
    """The fault is returned, since an error raised here would carry the driver's as its context."""
    parts = {name.lower().replace("-", "_"): value for name, value in login.parts.items()}
    mode = parts.pop("ssl_mode", None) or parts.pop("sslmode", "verify_ca" if "ssl_ca" in parts else "preferred")
    tls = _TLS_MODES.get(mode.lower().replace("-", "_"))
    if tls is None or parts.keys() - {*_OPTIONS, "port", "charset"}:
        return LoginFault.OPTION
    options: dict[str, Any] = {name: parts[name] for name in _OPTIONS if name in parts} | tls
    # The driver would encode text as Latin-1.
    options["password"] = parts.get("password", "").encode()
    try:
        return pymysql.connect(
            port=int(parts.get("port", 3306)),
            charset="utf8mb4",
            autocommit=True,
            connect_timeout=CONNECT_SECONDS,
            read_timeout=10 * LOCK_SECONDS,
            **options,
        )
    except pymysql.Error as error:
        return LoginFault.TLS if "[SSL" in str(error) else _FAULTS.get(error.args[0], LoginFault.UNREACHABLE)
    except (OSError, ValueError):
        return LoginFault.OPTION

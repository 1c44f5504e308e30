"""A stand-in for Redshift: PostgreSQL behind a relay that checks each statement and performs COPY and UNLOAD."""

import re
import uuid
from contextlib import closing

from tests.support.redshift import rules, transfers
from tests.support.redshift.relay import Relay
from tests.support.redshift.transfers import RefusedError

_SETUP = """
alter database {database} set default_transaction_isolation = 'repeatable read';
alter database {database} set standard_conforming_strings = off;
alter database {database} set escape_string_warning = off;
alter database {database} set deadlock_timeout = '100ms';
alter database {database} set client_connection_check_interval = '200ms';
set allow_system_table_mods = on;
create view pg_catalog.svv_external_columns as select null::int as columnnum, null::text as schemaname,
    null::text as tablename, null::text as columnname, null::text as external_type where false;
create function pg_get_late_binding_view_cols() returns setof record language plpgsql as 'begin return; end';
create function pg_last_unload_count() returns bigint language sql
    return current_setting('double.unloaded')::bigint;
create function convert_timezone(text, text, timestamp) returns timestamp language sql immutable
    return ($3 at time zone $1) at time zone $2;
create function dateadd(text, bigint, timestamp) returns timestamp language sql immutable
    return $3 + $2 * ('1 ' || $1)::interval;
create function datediff(text, timestamp, timestamp) returns bigint language sql immutable
    return extract(epoch from date_trunc($1, $3) - date_trunc($1, $2)) / extract(epoch from ('1 ' || $1)::interval);
"""
_TABLE_KEYS = re.compile(r' diststyle (?:auto|key distkey \(("\w+")\)) (?:sortkey auto|compound sortkey \(("\w+")\))$')
_LATE_BINDING = re.compile(r"\bwith no schema binding\b")
_DBT_MARK = '/* {"app": "dbt"'


class RedshiftDouble:
    def __init__(self, server, s3):
        self.server, self.s3, self.database = server, s3, server.new_database()
        server.run(self.database, _SETUP.format(database=self.database))
        # What was executed, as it was sent, and what Redshift would have refused.
        self.statements, self.refusals = [], []
        self.rows_per_file = None
        self._replacements = []
        self._relay = Relay(server.port, lambda: _Session(self))
        self.port = self._relay.port

    def close(self):
        self._relay.close()

    def replace_next(self, pattern, sql, times=1):
        """Run other SQL in place of the next statements that match."""
        self._replacements += [(pattern, sql)] * times

    def fail_next(self, pattern, state, message, times=1):
        self.replace_next(pattern, f"do $$ begin raise '{message}' using errcode = '{state}'; end $$", times)

    def replacement(self, sql):
        for entry in self._replacements:
            if re.match(entry[0], sql):
                self._replacements.remove(entry)
                return entry[1]
        return None


class _Session:
    def __init__(self, double):
        self._double, self._temporary, self._is_in_transaction = double, {}, False

    def prepare(self, sql, has_parameters):
        try:
            return self._double.replacement(sql) or self._translate(sql, has_parameters)
        except RefusedError as error:
            self._double.refusals.append(f"{error}: {sql[:2000]}")
            # This fails as it is parsed, with the text in its message.
            return f"select cast($why$Redshift would refuse this: {error}$why$ as integer)"

    def executed(self, sql):
        self._double.statements.append(sql)
        self._is_in_transaction = sql.startswith("begin") or (
            self._is_in_transaction and sql not in ("commit", "rollback")
        )

    def _translate(self, sql, has_parameters):
        if sql.startswith(("copy ", "unload ")):
            if has_parameters:
                raise RefusedError(rules.UTILITY_PARAMETERS)
            with closing(self._double.server.connect(self._double.database)) as connection:
                return (self._copy if sql.startswith("copy ") else self._unload)(sql, connection.cursor())
        if keys := _TABLE_KEYS.search(sql):
            sql = sql[: keys.start()]
            if missing := [key for key in keys.groups() if key and key not in sql]:
                raise RefusedError(f"the key {missing[0]} is not a column")
        if table := re.fullmatch(r"create temp table (\S+) \((.*)\)", sql):
            self._temporary[table[1]] = [column.rpartition('" ')[2] for column in table[2].split(", ")]
        sql = _LATE_BINDING.sub("", sql)
        # The adapter's own queries of the catalog are written for Redshift already.
        if not (_DBT_MARK in sql and re.search(r"information_schema|pg_", sql)):
            self._check(sql, has_parameters)
        if dropped := re.fullmatch(r"drop table (?:if exists )?(\S+\.\S+)", sql):
            # A late-binding view lets its table go. Here it keeps the old one, out of sight, until it is made again.
            away, schema = f"dropped_{uuid.uuid4().hex}", dropped[1].partition(".")[0]
            hide = f"alter table {dropped[1]} rename to {away}; alter table {schema}.{away} set schema public"
            return f"do $$ begin {sql}; exception when dependent_objects_still_exist then {hide}; end $$"
        return sql

    def _check(self, sql, has_parameters=False):
        if broken := rules.violations(sql, has_parameters):
            raise RefusedError("; ".join(broken))

    def _copy(self, sql, cursor):
        table, rows = transfers.copy(sql, self._temporary, self._double.s3)
        values = ", ".join(cursor.mogrify("%s", [row]).decode() for row in rows)
        return f"insert into {table} values {values}" if rows else "select"

    def _unload(self, sql, cursor):
        if self._is_in_transaction:
            raise RefusedError("UNLOAD in a transaction, whose rollback could not take the files back")
        self._check(transfers.unloaded_query(sql))
        rows = transfers.unload(sql, cursor, self._double.s3, self._double.rows_per_file)
        return f"set double.unloaded = {rows}"

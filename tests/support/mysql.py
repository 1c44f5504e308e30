"""A MySQL server of the tests' own, with a binary log, on a free port of the loopback address."""

import getpass
import os
import shutil
import subprocess
import tempfile
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import pymysql

from tests.support.processes import eventually, free_port

_SETTINGS = [
    "--bind-address=127.0.0.1",
    "--mysqlx=OFF",
    "--skip-name-resolve",
    "--server-id=1",
    "--log-bin=binlog",
    "--binlog-format=ROW",
    "--character-set-server=utf8mb4",
    "--default-time-zone=+00:00",
    "--sync-binlog=0",
    "--innodb-flush-log-at-trx-commit=0",
]
_ADMINISTRATOR = "create user etl@'127.0.0.1';\ngrant all on *.* to etl@'127.0.0.1' with grant option;\n"


def program():
    """MySQL's server, if it is on the path. Debian's mysqld is a link to MariaDB, which the connector refuses."""
    found = (shutil.which("mysqld", path=folder) for folder in os.get_exec_path())
    return next((path for path in found if path and Path(path).resolve().name == "mysqld"), None)


@dataclass
class Server:
    port: int

    def connect(self, database):
        return pymysql.connect(host="127.0.0.1", port=self.port, user="etl", database=database, autocommit=True)

    def run(self, database, sql, parameters=None):
        with closing(self.connect(database)) as connection, connection.cursor() as cursor:
            cursor.execute(sql, parameters)
            return list(cursor.fetchall())


@contextmanager
def started(*settings):
    with tempfile.TemporaryDirectory(prefix="kds_etl-mysql-") as folder:
        mysqld = [program(), "--no-defaults", f"--user={getpass.getuser()}", f"--datadir={folder}/data"]
        done = subprocess.run([*mysqld, "--initialize-insecure"], capture_output=True, text=True)
        assert not done.returncode, done.stdout + done.stderr

        server, log = Server(free_port()), Path(folder, "log")
        Path(folder, "init.sql").write_text(_ADMINISTRATOR)
        files = [f"--socket={folder}/socket", f"--log-error={log}", f"--init-file={folder}/init.sql"]
        with subprocess.Popen([*mysqld, *files, f"--port={server.port}", *_SETTINGS, *settings]) as process:
            try:
                eventually(lambda: process.poll() is not None or _answers(server))
                assert process.poll() is None, log.read_text()
                yield server
            finally:
                process.kill()


def _answers(server):
    try:
        return server.run(None, "select 1")
    except pymysql.OperationalError:
        return False

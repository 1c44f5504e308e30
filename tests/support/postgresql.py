"""A PostgreSQL server of the tests' own, on a free port of the loopback address."""

import os
import secrets
import shutil
import socket
import subprocess
import tempfile
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import psycopg2

USER, PASSWORD = "etl", "pg-s3cret"
# Redshift's driver knows only md5. Text sorts by its bytes there, as in the C locale.
_INITDB = ["--username", USER, "--auth", "md5", "--encoding", "UTF8", "--locale", "C.UTF-8", "--no-sync"]
_SETTINGS = "-c listen_addresses=127.0.0.1 -c unix_socket_directories= -c fsync=off -c jit=off -c timezone=UTC"


def programs():
    """The folder with initdb and pg_ctl, if there is one."""
    found = [*sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")), shutil.which("initdb")]
    return next((Path(path).parent for path in found if path), None)


@dataclass
class Server:
    port: int

    def connect(self, database):
        connection = psycopg2.connect(host="127.0.0.1", port=self.port, user=USER, password=PASSWORD, dbname=database)
        connection.autocommit = True
        return connection

    def run(self, database, sql, parameters=None):
        with closing(self.connect(database)) as connection, connection.cursor() as cursor:
            cursor.execute(sql, parameters)
            return cursor.fetchall() if cursor.description else []

    def new_database(self):
        name = f"test_{secrets.token_hex(4)}"
        self.run("postgres", f"create database {name}")
        return name

    def url(self, database):
        return f"postgresql://{USER}@127.0.0.1:{self.port}/{database}"


@contextmanager
def started(settings=""):
    # PostgreSQL refuses to run as root, and its own user cannot enter pytest's folders.
    owner = "postgres" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory(prefix="kds_etl-postgresql-") as folder:
        if owner:
            shutil.chown(folder, owner)

        def run(program, *arguments):
            command = [programs() / program, "--pgdata", f"{folder}/data", *arguments]
            done = subprocess.run(command, user=owner, cwd=folder, capture_output=True, text=True)
            assert not done.returncode, done.stdout + done.stderr

        Path(folder, "password").write_text(PASSWORD)
        Path(folder, "password").chmod(0o644)
        run("initdb", "--pwfile", "password", *_INITDB)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        run("pg_ctl", "start", "--wait", "--log", "log", "--options", f"-p {port} {_SETTINGS} {settings}")
        try:
            yield Server(port)
        finally:
            run("pg_ctl", "stop", "--mode", "immediate")

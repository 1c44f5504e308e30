"""Runs the product's dbt programs in forks of one process that has imported dbt, which is half of each one's time.

Commands that a test starts as processes of their own still start dbt afresh.
"""

import gc
import importlib
import json
import os
import runpy
import socket
import socketserver
import subprocess
import sys
import tempfile
from contextlib import ExitStack

_PRELOADED = ("cli.main", "task.build", "task.compile", "adapters.duckdb", "adapters.redshift")
# Hands its arguments, environment and standard streams to the server, and exits with the answer.
_CLIENT = """
import json, os, socket, sys
link = socket.socket(socket.AF_UNIX)
link.connect(sys.argv[1])
socket.send_fds(link, [b" "], [0, 1, 2])
link.sendall(json.dumps([sys.argv[2:], dict(os.environ), os.getcwd()]).encode() + b"\\n")
sys.exit((link.recv(1) or b"\\1")[0])
"""


class WarmDbt(ExitStack):
    """The server starts when it is first needed."""

    _address = None

    def program_command(self, name, *arguments):
        if not self._address:
            address = f"{self.enter_context(tempfile.TemporaryDirectory())}/dbt"
            server = self.enter_context(
                subprocess.Popen([sys.executable, "-P", __file__, address], stdout=subprocess.PIPE)
            )
            self.callback(server.kill)
            server.stdout.readline()
            self._address = address
        return [sys.executable, "-S", "-c", _CLIENT, self._address, name, *map(str, arguments)]


class _Server(socketserver.ForkingMixIn, socketserver.UnixStreamServer):
    parent = os.getppid()

    def service_actions(self):
        super().service_actions()
        if os.getppid() != self.parent:
            sys.exit()


class _Program(socketserver.StreamRequestHandler):
    def handle(self):
        for standard, given in enumerate(socket.recv_fds(self.request, 1, 3)[1]):
            os.dup2(given, standard)
        sys.argv, environment, folder = json.loads(self.rfile.readline())
        os.environ.clear()
        os.environ.update(environment)
        os.chdir(folder)
        try:
            runpy.run_module(f"kds_etl.dbt.programs.{sys.argv[0]}", run_name="__main__")
        except SystemExit as exited:
            if isinstance(exited.code, str):
                print(exited.code, file=sys.stderr)
            sys.stdout.flush()
            self.wfile.write(bytes([bool(exited.code)]))


if __name__ == "__main__":
    for module in _PRELOADED:
        importlib.import_module(f"dbt.{module}")
    gc.freeze()
    with _Server(sys.argv[1], _Program) as listening:
        print(flush=True)
        listening.serve_forever()

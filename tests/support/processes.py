"""Long-lived commands for tests."""

import os
import signal
import socket
import subprocess
import time
from contextlib import contextmanager, suppress

from tests.support.site import COMMAND


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def eventually(condition, seconds=120):
    """The limit only ends a test that would hang. Nothing here measures speed."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.25)
    return value


@contextmanager
def running(root, *arguments):
    """The command's output goes to `process.log`."""
    log = root / f"{arguments[0]}.log"
    with log.open("w") as file:
        process = subprocess.Popen(
            [COMMAND, *map(str, arguments)], cwd=root, stdout=file, stderr=file, start_new_session=True
        )
    process.log = log
    try:
        yield process
    finally:
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.wait(30)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        print(log.read_text()[-4000:])

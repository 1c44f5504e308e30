import os
from contextlib import ExitStack

import pytest

from tests.live import database
from tests.support import debezium, mysql, postgresql


@pytest.fixture
def new_database():
    """Starts "postgresql" or "mysql" for one test, with any more settings of the server."""

    def start(dialect, *settings):
        if dialect == "mysql" and not mysql.program():
            pytest.fail("MySQL's mysqld is not on PATH")
        return servers.enter_context(database.started(dialect, *settings))

    if not (debezium.installed() and postgresql.programs()):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Java, pydbzengine or PostgreSQL is not installed")
    with ExitStack() as servers:
        yield start

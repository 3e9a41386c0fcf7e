import subprocess
import sys
from contextlib import contextmanager

import duckdb
import pytest

HOLD = "import sys, duckdb; db = duckdb.connect(sys.argv[1], sys.argv[2] == 'True'); print(flush=True); input()"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "warehouse.duckdb"


@pytest.fixture
def sql(path):
    def sql(statements):
        with duckdb.connect(path) as db:
            return db.execute(statements).fetchall()

    return sql


@pytest.fixture
def held(path):
    """Hold the database in another process, until the block ends or the function that it yields is called."""

    @contextmanager
    def held(read_only=False):
        command = [sys.executable, "-c", HOLD, path, str(read_only)]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
            try:
                assert process.stdout.readline(), "the other process could not open the database"
                yield process.terminate
            finally:
                process.terminate()

    return held

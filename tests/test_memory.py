"""What a process may use, and DuckDB within it."""

import mmap
import subprocess
import sys
import tempfile
from pathlib import Path

import duckdb
import psutil
import pytest

from kinscore.memory import allowance, free_memory
from kinscore.warehouse import Connection
from kinscore.warehouse.database import Database
from kinscore.warehouse.session import NO_DOWNLOADS

GROUPS = {
    "a pod's limit above the container's": (
        "0::/pods/one/task",
        {"pods/one/task/memory.max": "max", "pods/one/memory.max": "5000", "pods/memory.max": "9000"},
    ),
    "a container that sees only its own group": ("0::/", {"memory.max": "5000\n"}),
    "version 1": ("4:memory:/docker/a:b\n2:cpu,cpuacct:/\n0::/", {"memory/memory.limit_in_bytes": "5000"}),
}


@pytest.mark.parametrize("case", GROUPS)
def test_the_limit_of_a_container_is_found(case, tmp_path):
    assert allowance(tmp_path).source == "this machine has"
    membership, limits = GROUPS[case]
    files = {"proc/self/cgroup": membership} | {f"sys/fs/cgroup/{name}": text for name, text in limits.items()}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert allowance(tmp_path) == (5000, "this container's limit is")


def test_addresses_that_are_only_reserved_count_towards_a_run_but_not_towards_duckdb(monkeypatch):
    with mmap.mmap(-1, 10**9, mmap.MAP_PRIVATE, 0):
        cap = psutil.Process().memory_info().vms + 10**8
        monkeypatch.setattr("resource.getrlimit", lambda _: (cap, cap))
        assert allowance().size > psutil.Process().memory_info().rss + 10**9
        assert free_memory() < 2 * 10**8


# The table holds 700 MB, and once DuckDB has had its threads the process may take 600 MB more.
FILL_UNDER_A_CAP = """
import os, resource, psutil
from kinscore.warehouse.session import scratch

with scratch("nodes"):
    pass
resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 600_000_000,) * 2)
with scratch("nodes") as session:
    session.run("CREATE TABLE wide AS SELECT i, repeat('x', 1000) || i AS text FROM range(700000) AS t(i)")
    (folder,) = {os.path.dirname(path) for (path,) in session.run("SELECT path FROM duckdb_temporary_files()")}
    print(*session.run("SELECT max(i) FROM wide")[0], oct(os.stat(folder).st_mode), os.path.dirname(folder))
    print(*os.listdir())
"""


def test_a_query_larger_than_a_cap_spills_to_a_private_folder_that_is_removed(tmp_path, monkeypatch):
    (spill := tmp_path / "tmp").mkdir()
    (working := tmp_path / "working").mkdir(0o555)
    monkeypatch.setenv("TMPDIR", str(spill))
    done = subprocess.run([sys.executable, "-c", FILL_UNDER_A_CAP], cwd=working, capture_output=True, text=True)
    assert done.stdout.split() == ["699999", "0o40700", str(spill)], done.stderr
    assert not [*spill.iterdir()]


def test_a_connections_own_settings_stay(tmp_path):
    file, settings = (
        str(tmp_path / "w.duckdb"),
        "SELECT current_setting('memory_limit'), current_setting('temp_directory')",
    )
    duckdb.connect(file).close()
    extra = {"memory_limit": "300MiB", "settings": {"temp_directory": str(tmp_path / "own.tmp")}}
    with Database("nodes", connection=Connection("w", "duckdb", file, extra=extra)).open(read_only=True) as session:
        assert session.run(settings) == [("300.0 MiB", str(tmp_path / "own.tmp"))]
    with Database("nodes", file).open(read_only=True) as session:
        assert Path(session.run(settings)[0][1]).parent == Path(tempfile.gettempdir())


def test_a_database_that_the_user_has_open_keeps_every_setting(tmp_path):
    with duckdb.connect(file := str(tmp_path / "w.duckdb"), config=NO_DOWNLOADS) as own:
        own.execute("SET memory_limit = '300MiB'")
        before = own.sql("FROM duckdb_settings()").fetchall()
        with Database("output", file).open(read_only=False):
            pass
        assert own.sql("FROM duckdb_settings()").fetchall() == before


def test_a_connection_that_is_kept_from_other_files_opens(tmp_path):
    extra = {"settings": {"enable_external_access": False}}
    connection = Connection("w", "duckdb", str(tmp_path / "w.duckdb"), extra=extra)
    with Database("output", connection=connection).open(read_only=False) as session:
        assert session.run("SELECT current_setting('enable_external_access')") == [(False,)]

import gc
import logging
import os
import runpy
import signal
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent

# Idle BLAS and OpenMP threads spin, which takes the cores from the other workers.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")

# Images often turn bytecode off, and then every process that a test starts compiles the whole package again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False

_SITE = ROOT / "tests" / "support" / "site"
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(_SITE), os.environ.get("PYTHONPATH")]))
runpy.run_path(str(_SITE / "sitecustomize.py"))

# A shell's background job ignores Ctrl-C, and the tests that send it would then wait for ever.
signal.signal(signal.SIGINT, signal.default_int_handler)

# What a fixture of each name sets, in the tests' process and in their Airflow's.
SHORT_CUTS = {
    "few_trees": ("kinscore.models.learners.trees._MAX_ROUNDS", 10),
    "quick_diagnostics": ("kinscore.diagnostics.likelihood._QUICK_WORK", {True: 0, False: 0}),
    "no_screening": ("kinscore.diagnostics.resampled._QUICK_NODES", 0),
}

# These start first, so that no worker is left alone with one at the end. The demo finds its kernels compiled by then.
SLOWEST = ["airflow", "tests/validation/test_training.py", "tests/demo/test_installed.py"]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Give one worker all the files that share the session's Airflow, and any other file to one worker."""
    with_airflow = {item.path for item in items if "_airflow" in item.fixturenames}

    def group(item):
        return "airflow" if item.path in with_airflow else item.nodeid.partition("::")[0]

    items.sort(key=lambda item: SLOWEST.index(group(item)) if group(item) in SLOWEST else len(SLOWEST))
    for item in items:
        item.add_marker(pytest.mark.xdist_group(group(item)))


def pytest_collection_finish():
    """Spare every later garbage collection a walk through all that has been imported."""
    gc.freeze()


@pytest.fixture(autouse=True)
def _log_level():
    """The command line sets it, and later tests in the same process read the log."""
    level = logging.getLogger("kinscore").level
    yield
    logging.getLogger("kinscore").setLevel(level)


@pytest.fixture
def few_trees(monkeypatch):
    """Stop boosting early, for tests that do not rest on its accuracy. It is a baseline in every fold."""
    monkeypatch.setattr(*SHORT_CUTS["few_trees"])


@pytest.fixture(scope="session")
def shared():
    """The folder beside the checkout that holds the public data sets (data/) and peers' results (reference/)."""
    folder = ROOT.parent / "shared"
    if not (folder / "data").is_dir():
        reason = f"the public data sets are not in {folder / 'data'}"
        if os.environ.get("CI"):
            pytest.fail(reason)
        pytest.skip(reason)
    return folder


@pytest.fixture
def quick_diagnostics(monkeypatch):
    """Skip the likelihood tests, as on a large graph. They are a quarter of a small run."""
    monkeypatch.setattr(*SHORT_CUTS["quick_diagnostics"])


@pytest.fixture
def no_screening(monkeypatch):
    """Leave screening and the effective sample size out of the diagnostics, as on a large graph."""
    monkeypatch.setattr(*SHORT_CUTS["no_screening"])


@pytest.fixture
def job(tmp_path, few_trees, quick_diagnostics):
    """A small regression job, as a dict, whose files are in ``tmp_path``. Its links help."""
    from tests.support.warehouse import small_job

    return small_job(tmp_path)


@pytest.fixture(scope="session")
def s3():
    """An S3 server on loopback, which the environment points at for the rest of the session."""
    from tests.support.s3 import s3_server

    with s3_server() as server:
        yield server


@pytest.fixture(scope="session")
def _postgres():
    from tests.support.postgres import postgres_server

    with postgres_server() as server:
        yield server


@pytest.fixture
def postgres(_postgres):
    """An empty database on a real Postgres server."""
    return _postgres.emptied()


@pytest.fixture(scope="session")
def _airflow(tmp_path_factory):
    from tests.support.airflow import Airflow

    with Airflow(tmp_path_factory.mktemp("airflow")) as airflow:
        yield airflow


@pytest.fixture
def airflow(_airflow, request, monkeypatch):
    """A real Airflow on SQLite, with an empty folder of DAGs."""
    _airflow.clear_dags()
    monkeypatch.setattr(_airflow, "patches", [SHORT_CUTS[name] for name in SHORT_CUTS if name in request.fixturenames])
    return _airflow

"""A job of 1,000 nodes from the command line: warm, with an empty compilation cache, and from a read-only install.

Each runs from a copy of the package that has bytecode, as pip leaves it.
"""

import compileall
import os
import shutil
import sys
import tempfile
from pathlib import Path
from statistics import median

import yaml

import kinscore
from benchmarks.results import Figure
from benchmarks.whole_job import FEATURES, measure, write_tables

SIZE, TRIES = 1000, 5
JOBS = [("amount", "auto"), ("churned", "auto"), ("churned", "ising"), ("amount", "lag")]
# These compile kernels of their own.
OTHERS = [
    *(("churned", model) for model in ("dependency_network", "markov_network", "clustering_tree", "probability_tree")),
    *((None, model) for model in ("auto", "latent_space", "block_model")),
]
# Root writes anywhere, unless it gives that up.
OBEYING_MODES = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []


def run(_sizes):
    with tempfile.TemporaryDirectory() as name:
        write_tables(folder := Path(name), SIZE)
        install = folder / "install" / "kinscore"
        shutil.copytree(Path(kinscore.__file__).parent, install, ignore=shutil.ignore_patterns("__pycache__"))
        compileall.compile_dir(install, quiet=1)
        for number, (target, model) in enumerate(JOBS + OTHERS):
            write_job(folder, target, model)
            label, is_default = f"{target or 'links'} by {model}", (target, model) in JOBS
            cache = {"NUMBA_CACHE_DIR": str(folder / f"cache {number}")}
            cold = seconds(folder, cache)
            warm = median(seconds(folder, cache) for _ in range(TRIES if is_default else 1))
            yield Figure(f"{label}: seconds", warm, at_most=3 if is_default else None)
            if is_default:
                again = median(seconds(folder, cache, is_rerun=True) for _ in range(TRIES))
                yield Figure(f"{label}: seconds of a rerun", again, at_most=3)
            yield Figure(f"{label}: seconds added by an empty cache", cold - warm, at_most=10)
        yield from read_only(folder, install)


def read_only(folder, install):
    write_job(folder, *JOBS[0])
    for each in [install, *install.rglob("*")]:
        each.chmod(0o555)
    (folder / "tmp").mkdir(0o700)
    settings = {"HOME": str(install), "XDG_CACHE_HOME": str(install), "TMPDIR": str(folder / "tmp")}
    cold, *others = (seconds(folder, settings, prefix=OBEYING_MODES) for _ in range(1 + TRIES))
    yield Figure("read-only install and home: seconds", median(others), at_most=3)
    yield Figure("read-only install and home: seconds added to the first run", cold - median(others), at_most=10)
    yield Figure("read-only install and home: kernels written there", len(list(install.rglob("*.nbc"))), at_most=0)


def write_job(folder, target, model):
    job = {"name": "small", "nodes": "nodes.parquet", "edges": "edges.parquet", "model": model}
    job |= {"target": target, "features": FEATURES} if target else {"task": "links"}
    # These are timed for their kernels, and some find nothing in so few labels.
    job |= {"gate": False} if (target, model) in OTHERS else {}
    (folder / "job.yaml").write_text(yaml.safe_dump(job | {"output": {"database": "out/out.duckdb", "table": "t"}}))


def seconds(folder, settings, is_rerun=False, prefix=()):
    """Unless it is a rerun, the job starts with no output, model or artifact."""
    if not is_rerun:
        shutil.rmtree(folder / "out", ignore_errors=True)
        (folder / "out").mkdir()
    env = os.environ | {"PYTHONPATH": str(folder / "install"), "NUMBA_CACHE_DIR": ""} | settings
    return measure([*prefix, sys.executable, "-P", "-m", "kinscore", "run", folder / "job.yaml"], env)[0]

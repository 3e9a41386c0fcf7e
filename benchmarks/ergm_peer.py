"""The ergm's sampler and estimates beside those of R's ergm, whose Rscript is in RSCRIPT or on the PATH."""

import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv

from benchmarks.results import Figure
from kinscore.ergm_terms import parse_terms
from kinscore.models.links.ergm import Ergm
from kinscore.models.links.ergm.chain import Chain
from kinscore.models.links.ergm.statistics import Statistics
from tests.links.graphs import ergm_draws

STEPS = 3_000_000
GWESP = "gwesp(0.5, fixed=TRUE)"
# The terms, R's words for them, whether links are directed, and the coefficients, with log(nodes) added to the first.
MODELS = {
    "edges, nodecov": (["edges", {"nodecov": "x"}], 'edges + nodecov("x")', False, [1.8, 0.3]),
    "edges, mutual": (["edges", "mutual"], "edges + mutual", True, [1.3, 2.0]),
    "edges, triangle": (["edges", "triangle"], "edges + triangle", False, [1.8, 0.1]),
    "nodematch, gwesp, gwdegree": (
        ["edges", {"nodematch": "group"}, "gwesp", "gwdegree"],
        f'edges + nodematch("group") + {GWESP} + gwdegree(0.5, fixed=TRUE)',
        False,
        [0.8, 1.5, 0.7, 0.5],
    ),
    "directed, mutual, gwesp": (["edges", "mutual", "gwesp"], f"edges + mutual + {GWESP}", True, [0.9, 2.0, 0.4]),
}


def find_r():
    rscript = shutil.which(os.environ.get("RSCRIPT", "Rscript"))
    has_ergm = rscript and not subprocess.run([rscript, "-e", "library(ergm)"], capture_output=True).returncode
    return rscript if has_ergm else None


def ask_r(rscript, data, task, words, *numbers):
    with tempfile.TemporaryDirectory() as folder:
        csv.write_csv(pa.table(data.features.columns), Path(folder) / "nodes.csv")
        csv.write_csv(pa.table({"src": data.src, "dst": data.dst}), Path(folder) / "links.csv")
        arguments = [Path(__file__).with_name("ergm.R"), folder, task, words, data.directed, *numbers]
        printed = subprocess.check_output([rscript, *map(str, arguments)], text=True)
    return np.array(printed.splitlines()[-1].split(), float)


def drawn(name, size):
    terms, _, directed, (first, *rest) = MODELS[name]
    coefficients = np.array([first - np.log(size), *rest])
    return next(ergm_draws(terms, coefficients, size, directed)), coefficients


def speed(rscript, name, size):
    """Both take tie / no tie steps on one thread, from the same draw of the model. Neither's setting up counts."""
    (terms, words, *_), (data, coefficients) = MODELS[name], drawn(name, size)
    chain = Chain(Statistics(parse_terms(terms), data), data, np.random.default_rng(0), plain=True)
    start = time.process_time()
    chain.run(coefficients, 1, STEPS)
    own, title = STEPS / (time.process_time() - start), f"{name}, {size:,} nodes"
    yield Figure(f"{title}: million proposals a second", own / 1e6)
    if rscript:
        yield Figure(f"{title}: times R's", own / ask_r(rscript, data, "speed", words, STEPS, *coefficients)[0], 2)


def agreement(rscript, name):
    (terms, words, *_), (data, _) = MODELS[name], drawn(name, 100)
    own = np.array([(term.estimate, term.classical_std_error) for term in Ergm(terms, "mcmc").fit(data).terms()]).T
    peer = ask_r(rscript, data, "fit", words).reshape(2, -1)
    yield Figure(
        f"{name}: largest gap from R's estimates, in errors", np.abs((own[0] - peer[0]) / peer[1]).max(), at_most=0.3
    )
    yield Figure(f"{name}: largest relative gap from R's errors", np.abs(own[1] / peer[1] - 1).max(), at_most=0.2)


def run(sizes):
    if not (rscript := find_r()):
        print("R is skipped: no Rscript with the ergm package is in RSCRIPT or on the PATH.")
    for name in MODELS:
        for size in (100, 2000, min(20_000, *sizes)):
            yield from speed(rscript, name, size)
        if rscript and "gwesp" in name:
            yield from agreement(rscript, name)

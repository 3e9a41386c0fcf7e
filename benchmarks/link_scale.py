"""Time and peak memory of one fit of each model of links, on communities with hubs."""

import sys
import tempfile
import time
from pathlib import Path

from benchmarks.results import Figure
from benchmarks.whole_job import measure
from kinscore.models.links import LINK_MODELS
from tests.links.graphs import communities

# A label, and the model's name and options.
CASES = {
    "auto": ("auto", {}),
    "latent_space": ("latent_space", {}),
    "ergm": ("ergm", {}),
    "block_model": ("block_model", {}),
}


def time_fit(label, size):
    name, options = CASES[label]
    model = LINK_MODELS[name](**options)
    # Compilation is not part of a fit.
    model.fit(communities(3000))
    data = communities(size)
    start = time.perf_counter()
    model.fit(data)
    return time.perf_counter() - start


def run(sizes):
    for label in CASES:
        seconds = {}
        for size in sizes:
            with tempfile.NamedTemporaryFile("r") as result:
                _, memory = measure([sys.executable, "-m", __name__, label, str(size), result.name])
                seconds[size] = float(result.read())
            yield Figure(f"{label}, {size:,} nodes: seconds to fit", seconds[size])
            yield Figure(f"{label}, {size:,} nodes: peak GB", memory, at_most=4)
        few, many = min(sizes), max(sizes)
        if few < many:
            name = f"{label}: time at {many:,} nodes over that at {few:,}"
            yield Figure(name, seconds[many] / seconds[few], at_most=1.3 * many / few)


if __name__ == "__main__":
    Path(sys.argv[3]).write_text(str(time_fit(sys.argv[1], int(sys.argv[2]))))

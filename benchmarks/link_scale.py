"""Time and peak memory of one fit of each model of links, on communities with hubs."""

import sys
import tempfile
from pathlib import Path

from benchmarks.results import Figure
from benchmarks.timing import timed
from benchmarks.whole_job import measure
from kinscore.models.links import LINK_MODELS
from tests.links.graphs import communities

MODELS = [name for name in LINK_MODELS if name != "constant"]


def time_fit(label, size):
    model = LINK_MODELS[label]()
    # Compilation is not part of a fit.
    model.fit(communities(3000))
    return timed(model.fit, communities(size))[0]


def run(sizes):
    for label in MODELS:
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
